package survey

import (
	"slices"

	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// warnOfSharedLaunchers compares a file with its followed libraries, which come in the dynamic linker's order.
func (r *run) warnOfSharedLaunchers(process []*member) {
	// NVIDIA's libraries export no templates.
	process = lists.Filter(process, func(file *member) bool {
		return file.Modules > 0 && file.Member == "" && !cudalib.IsNVIDIA(file.Path)
	})
	if len(process) < 2 {
		return
	}
	var files []*fatbin.File
	for _, result := range process {
		if result.Omitted(verdict.KernelsNotChecked).Reason != "" {
			continue // that omission offers --deep
		}
		if file, err := fatbin.Open(result.Path); err == nil {
			defer file.Close()
			files = append(files, file)
		}
	}
	warnings, err := judge.SharedLaunchers(files, r.Targets)
	if err != nil {
		r.report.Warnings = append(r.report.Warnings, "the launchers of the libraries were not compared: "+err.Error())
	}
	for _, warning := range warnings {
		i := slices.IndexFunc(process, func(file *member) bool { return file.Path == warning.File })
		process[i].Warn(warning.Kind, "%s", warning.Text)
	}
}
