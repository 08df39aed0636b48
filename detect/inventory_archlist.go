package detect

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/text"
)

// archAssignment matches what precedes a list where it is set: in a shell, a
// Dockerfile, a CMake file, command or cache, or a Spack spec.
var archAssignment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^((export|env|arg|set)\b[\s(]*|set_\w+\s*\(.*\s|(.*\s)?-D\s*)?\w*(CUDA_ARCH\w*|CUDAARCHS)(:\w+)?[\s=]+`)
})

// ParseArchList reads an architecture list of CMake ("80-real;90") or of
// PyTorch ("8.0 9.0+PTX", "Ampere"), with or without its variable's name. It
// returns each architecture once, in the order given.
func ParseArchList(list string) ([]gencode.Arch, error) {
	list = archAssignment().ReplaceAllString(strings.TrimSpace(list), "")
	for _, end := range []string{" CACHE ", "#", " -D", " -G", " -S", " -B", " ."} {
		list, _, _ = strings.Cut(list, end)
	}
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;,"'[]()\`, r) }
	var archs []gencode.Arch
	for word := range strings.FieldsFuncSeq(list, isSeparator) {
		named, err := parseArchWord(word)
		if err != nil {
			return nil, err
		}
		archs = append(archs, named...)
	}
	if len(archs) == 0 {
		return nil, errors.New("the architecture list is empty")
	}
	return text.Distinct(archs), nil
}

func parseArchWord(word string) ([]gencode.Arch, error) {
	name := strings.ToLower(word)
	for _, suffix := range []string{"-real", "-virtual", "+ptx"} {
		name = strings.TrimSuffix(name, suffix)
	}
	if slices.Contains([]string{"native", "all", "all-major", "auto", "common", "off"}, name) {
		return nil, fmt.Errorf("%q names no GPU: it depends on the machine or the toolkit", word)
	}
	if numbers := torchGeneration(name); numbers != "" {
		return ParseArchList(numbers)
	}
	arch, err := parseKnownArch(name)
	return []gencode.Arch{arch}, err
}

// torchGeneration expands a name as torch.utils.cpp_extension does.
func torchGeneration(name string) string {
	return map[string]string{
		"kepler": "3.5", "kepler+tesla": "3.7",
		"maxwell": "5.0 5.2", "maxwell+tegra": "5.3",
		"pascal": "6.0 6.1",
		"volta":  "7.0", "volta+tegra": "7.2",
		"turing": "7.5",
		"ampere": "8.0 8.6", "ampere+tegra": "8.7",
		"ada":       "8.9",
		"hopper":    "9.0",
		"blackwell": "10.0 10.3 12.0 12.1", "blackwell+tegra": "11.0",
		"rubin": "10.7",
	}[name]
}

// readArchList reads a line that is a whole list, or is plainly meant as one.
func (r *inventoryReader) readArchList(line inventoryLine) bool {
	archs, err := ParseArchList(line.text)
	if err != nil {
		if !archAssignment().MatchString(line.text) && !r.beginsAsArchList(line.text) {
			return false
		}
		r.unidentified.add(line.where, err.Error(), `list compute capabilities, as in "80;90" or "8.0 9.0"`)
	}
	for _, arch := range archs {
		r.add(line.where, gencode.Target{Arch: arch})
	}
	return true
}

// beginsAsArchList tells a list with a bad entry from a row that begins with a capability.
func (r *inventoryReader) beginsAsArchList(text string) bool {
	end := strings.IndexAny(text, "; ,")
	if end < 0 {
		return false
	}
	_, err := parseArchWord(strings.Trim(text[:end], `"'`))
	fields := splitFields(text)
	if err != nil || r.nameField(fields) != "" || len(driverFields(fields)) > 0 {
		return false
	}
	return !strings.Contains(text, ", ") || len(capabilityFields(fields)) > 1
}
