package detect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/gogpu/gogpu/gencode"
)

const sinfoQuery = `sinfo -a -h -N -o '%N|%G|%f'`

type slurmPatternSet struct{ gpu, withoutGPU, otherMaker, migSlice, featurePrefix *regexp.Regexp }

var slurmPatterns = sync.OnceValue(func() slurmPatternSet {
	return slurmPatternSet{
		// GRES is a list of name[:type][:no_consume]:count[(sockets)]. A bare name counts one.
		gpu: regexp.MustCompile(`(?i)(?:^|[\s|,;=/:"])gpu:([^\s|,;("]+)|\|\s*gpu\s*(?:[|,(]|$)`),
		// The header, a node without GRES, and one with other GRES.
		withoutGPU:    regexp.MustCompile(`(?i)(^|[\s|,;"])(GRES|\(null\))($|[\s|,;"])|^[\w.,*\[\]-]+\s*[\s|]\s*[a-z]\w*(:\w+)?:\d+[KMGT]?($|[\s|,(])`),
		otherMaker:    regexp.MustCompile(`(?i)^(amd|radeon|instinct|intel|mi\d\d)`),
		migSlice:      regexp.MustCompile(`(?i)^\d+g\.\d+gb`),
		featurePrefix: regexp.MustCompile(`(?i)^gpu([_-]?(sku|model|type))?[:_=-]?`),
	}
})

// readSlurm reads a line of sinfo that has the GRES column.
func (r *inventoryReader) readSlurm(line inventoryLine) bool {
	entries := slurmPatterns().gpu.FindAllStringSubmatchIndex(line.text, -1)
	isBareName := func(entry []int) bool { return entry[2] < 0 }
	withoutGPU := slurmPatterns().withoutGPU.MatchString(line.text)
	typed := slices.DeleteFunc(slices.Clone(entries), isBareName)
	switch {
	case len(typed) > 0:
		entries = typed // a bare "gpu" beside them is a feature or a partition
	case withoutGPU:
		return true
	case len(entries) == 0:
		return false
	}
	where := line.where
	if columns := splitColumns(line.text[:entries[0][0]]); len(columns) > 0 {
		where += " (" + columns[0] + ")"
	}
	features := line.text[entries[len(entries)-1][1]:]
	// In another order of columns, features are known by being a list. A single word may be the node's name.
	for _, column := range strings.FieldsFunc(line.text[:entries[0][0]], func(r rune) bool { return r == '|' || unicode.IsSpace(r) }) {
		if strings.Contains(column, ",") && !strings.Contains(column, "[") {
			features += "," + column
		}
	}
	for _, entry := range entries {
		gres := "1"
		if !isBareName(entry) {
			gres = line.text[entry[2]:entry[3]]
		}
		r.readGRES(where, gres, features, processorIn(line.text), len(entries) == 1)
	}
	r.isFromProgram = true
	return true
}

// readGRES reads what follows "gpu:". The node's features can stand in for the
// type only when they cannot be about another of its GPUs.
func (r *inventoryReader) readGRES(where, gres, features string, processor gencode.Processor, isOnlyEntry bool) {
	parts := strings.Split(strings.ReplaceAll(gres, "no_consume:", ""), ":")
	kind, count := strings.Join(parts[:len(parts)-1], ":"), parts[len(parts)-1]
	if count == "" || !isNumeric(count) {
		// A narrow column makes gpu:a10 of gpu:a100:4.
		r.unidentified.add(where, fmt.Sprintf("%q has no count, so it may be cut short", "gpu:"+gres), "import the output of `"+sinfoQuery+"`")
		return
	}
	if count == "0" || slurmPatterns().otherMaker.MatchString(kind) {
		return
	}
	_, err := r.lookupGPU(kind)
	if err == nil {
		r.add(where, gencode.Target{Name: kind, Processor: processor})
		return
	}
	featuresApply := isOnlyEntry || slurmPatterns().migSlice.MatchString(kind)
	if name := r.gpuInFeatures(features); name != "" && featuresApply {
		r.add(where, gencode.Target{Name: name, Processor: processor})
		return
	}
	reason, _, _ := strings.Cut(err.Error(), "\n")
	if kind == "" {
		reason = fmt.Sprintf("%q does not say which GPU it is", "gpu:"+gres)
	}
	r.unidentified.add(where, reason, "run `"+smiQuery+"` on that node with srun, and import that")
}

// gpuInFeatures returns the GPU that a node's features name, or "" if they name none or disagree.
func (r *inventoryReader) gpuInFeatures(features string) (found string) {
	var capability gencode.Capability
	for _, feature := range splitColumns(features) {
		name := slurmPatterns().featurePrefix.ReplaceAllString(feature, "")
		// Racks and processors have such names too: a2, p4, g5, 6000.
		isTooShort := len(name) <= 2 && !strings.EqualFold(name, "t4") && !strings.EqualFold(name, "l4")
		isVague := name == feature && (isNumeric(name) || isTooShort)
		gpu, err := r.lookupGPU(name)
		if err != nil || isVague {
			continue
		}
		if capability != 0 && capability != gpu.Capability {
			return ""
		}
		found, capability = name, gpu.Capability
	}
	return found
}

// processorIn finds the feature that names a node's processor, in whichever column.
func processorIn(line string) gencode.Processor {
	for _, word := range splitColumns(line) {
		if processor, err := gencode.ParseProcessor(word); err == nil {
			return processor
		}
	}
	return ""
}

func splitColumns(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`|,;"`, r) })
}
