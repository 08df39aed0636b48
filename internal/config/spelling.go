package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// New GPUs have capabilities from here up, so a lower one that the tables lack is a slip.
const firstOpenCapability gencode.Capability = 100

// ParseTarget reads a GPU's model, its number or a cloud instance type.
func ParseTarget(gpu string) (gencode.Target, error) {
	gpu = strings.TrimSpace(gpu)
	for _, suffix := range []string{"-real", "-virtual", "+PTX"} { // as copied from CMake's or PyTorch's list
		gpu = strings.TrimSuffix(gpu, suffix)
	}
	arch, numberErr := gencode.ParseArch(gpu)
	if numberErr == nil {
		if arch.Capability < firstOpenCapability && arch.Capability.Generation().Name == "" {
			return gencode.Target{}, fmt.Errorf("no GPU has compute capability %s; write the GPU's model, or a capability like 8.6", arch.Capability)
		}
		return gencode.Target{Name: strings.ToLower(gpu), Arch: arch}, nil
	}
	model, err := gencode.LookupGPU(gpu)
	if err != nil {
		if looksLikeNumber(gpu) {
			err = numberErr
		} else if len(SplitList(gpu)) > 1 {
			err = fmt.Errorf("%q is a list; write one GPU, and give each other its own [[target]]", gpu)
		}
		return gencode.Target{}, err
	}
	if strings.EqualFold(gpu, model.Name) {
		gpu = model.Name
	}
	return gencode.Target{Name: gpu, Model: model.Name, Arch: gencode.Arch{Capability: model.Capability}}, nil
}

// SplitList splits lists of GPUs at commas and semicolons only, since models have spaces.
func SplitList(lists ...string) []string {
	var words []string
	for word := range strings.FieldsFuncSeq(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ';' }) {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// ParseTargets reads a command's arguments. A word that is no GPU may begin or
// continue a name that lacks its quotes, as in RTX 4070 Ti.
func ParseTargets(arguments []string) ([]gencode.Target, error) {
	var targets []gencode.Target
	for words := SplitList(arguments...); len(words) > 0; {
		target, err := ParseTarget(words[0])
		length := 1
		for end := 2; end <= len(words); end++ {
			if _, notAlone := ParseTarget(words[end-1]); err == nil && notAlone == nil {
				break
			}
			if joined, joinErr := ParseTarget(strings.Join(words[:end], " ")); joinErr == nil {
				target, err, length = joined, nil, end
			} else if err != nil && end == 2 && !strings.ContainsAny(words[0], "0123456789") {
				err = joinErr // "RTX 6000" has more to say than "RTX"
			}
		}
		if err != nil {
			return nil, err
		}
		targets, words = append(targets, target), words[length:]
	}
	return targets, nil
}

// looksLikeNumber tells a slip such as "sm_80a" or "8.60" from a model such as "730".
func looksLikeNumber(gpu string) bool {
	gpu = strings.ToLower(gpu)
	digits := strings.TrimRight(gpu, "af")
	_, err := strconv.ParseFloat(digits, 64)
	return strings.HasPrefix(gpu, "sm_") || strings.HasPrefix(gpu, "compute_") || err == nil && (len(digits) < 3 || strings.Contains(gpu, "."))
}
