package steps

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/fsutil"
)

// If the host compiler is GCC itself, and all its options are known, the object does not
// depend on its name and nothing is written beside it. It is then written as a draft, and
// copied to its place. Only such a compile can start early, or be cached.

const (
	draftName = "gogpu-draft"
	draft     = action.Folder + "/" + draftName + ".o"
)

// canDraft reports whether the last step is such a host compile.
func (r *run) canDraft() bool {
	host := r.listed.last()
	if host.tool != action.HostCompiler || host.args == nil || !hasOnlyHostOptions(host.args) {
		return false
	}
	// With these, GCC writes a dependency file that names the output.
	if r.NVCC.Getenv("DEPENDENCIES_OUTPUT") != "" || r.NVCC.Getenv("SUNPRO_DEPENDENCIES") != "" {
		return false
	}
	info, err := os.Lstat(r.Line.Resolve(host.value("-o")))
	return slices.Contains(host.args, host.value("-o")) && (err != nil || info.Mode().IsRegular())
}

// deliver copies the draft to the output.
func (r *run) deliver() error {
	object, err := os.ReadFile(r.workspace.Path(draft))
	if err != nil {
		return unrecognised("%v", err)
	}
	// GCC's specs file can add options that no command line shows.
	for _, sign := range []string{".gnu.lto_", draftName} {
		if bytes.Contains(object, []byte(sign)) {
			return unrecognised("the host compiler has options of its own")
		}
	}
	// The assembler replaces its output too, which leaves other hard links to it alone.
	output := r.Line.Resolve(r.listed.last().value("-o"))
	_ = os.Remove(output)
	if err := os.WriteFile(output, object, 0o666); err != nil {
		return unrecognised("%v", err)
	}
	return nil
}

// hostSeal asks GCC which programs it would run and which headers they would read. It returns nil if there may be more.
func (r *run) hostSeal(job action.Job) *action.Seal {
	source, err := os.ReadFile(r.workspace.Path(r.hostSource()))
	if err != nil || mayIncludeInAssembly(source) {
		return nil
	}
	programs, commands := r.hostPrograms(job)
	headers := r.hostHeaders(job, source)
	if programs == nil || headers == nil {
		return nil
	}
	return &action.Seal{Reads: slices.Concat(job.Args[:1], programs, headers), Facts: commands}
}

// hostSource is the file that cudafe++ writes for the host compiler.
func (r *run) hostSource() string { return r.listed.first(action.Cudafe).value("--gen_c_file_name") }

// mayIncludeInAssembly looks for the assembler's directives that read a file, in either case.
func mayIncludeInAssembly(source []byte) bool {
	source = bytes.ToLower(source)
	return slices.ContainsFunc([]string{"incbin", ".include ", `.include\`}, func(word string) bool { return bytes.Contains(source, []byte(word)) })
}

// hostPrograms returns the compiler proper and the assembler. Their commands show what
// a specs file adds, and what -march=native stands for.
func (r *run) hostPrograms(job action.Job) (programs []string, commands string) {
	// With -pipe, the commands name no random file.
	job.Args, job.Stdout, job.Stderr = append(slices.Clip(job.Args), "-###", "-pipe"), nil, nil
	for line := range strings.Lines(string(job.RunAtOnce(r.Guard).Stderr)) {
		if !strings.HasPrefix(line, " ") {
			continue
		}
		words, err := shellquote.Split(line)
		if err != nil || len(words) == 0 || !isMachineCode(r.tools.find(words[0])) {
			return nil, ""
		}
		programs, commands = append(programs, r.tools.find(words[0])), commands+line
	}
	if len(programs) != 2 {
		return nil, ""
	}
	return programs, commands
}

// hostHeaders returns the files outside the workspace that the generated source includes.
func (r *run) hostHeaders(job action.Job, source []byte) (headers []string) {
	const outline, rule = prefix + "outline.cpp", prefix + "headers.d"
	// The source has megabytes, and only its directives can bring in a file. Line markers start with "# ".
	var directives []byte
	for line := range bytes.Lines(source) {
		if bytes.HasPrefix(line, []byte("#")) && !bytes.HasPrefix(line, []byte("# ")) {
			directives = append(directives, line...)
		}
	}
	job.Args = append(replaced(replaced(job.Args, r.hostSource(), outline), draft, rule), "-M", "-MT", "object")
	if os.WriteFile(r.workspace.Path(outline), directives, 0o600) != nil || job.RunAtOnce(r.Guard).Err != nil {
		return nil
	}
	text, _ := os.ReadFile(r.workspace.Path(rule))
	// A name that make and the shell escape differently leads to no file, and then the step has no key.
	names, _ := shellquote.Split(strings.TrimPrefix(string(text), "object:"))
	for _, name := range names {
		switch {
		case !strings.HasPrefix(name, action.Folder):
			headers = append(headers, fsutil.JoinUncleaned(job.Dir, name))
		case name != outline && !slices.Contains(job.Inputs, name):
			return nil
		}
	}
	// An outline that does not lead to the stub has missed something.
	if !slices.Contains(names, r.listed.hostStub) {
		return nil
	}
	return headers
}
