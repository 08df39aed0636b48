package doctor

import (
	_ "embed"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudaerr"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

//go:embed data/messages.tsv
var messageTable string

// A fault says whether an error comes from the architectures that a program was built for.
type fault string

const (
	faultYes     fault = "yes"
	faultMaybe   fault = "maybe"
	faultNo      fault = "no"
	faultMachine fault = "machine" // no: from how the driver is set up
	faultUnknown fault = "unknown"
)

// A knownError is a row of the tables. Only CUDA's own errors have names and hasCode.
// Another message may give the code of the error that it comes with.
type knownError struct {
	code                    gencode.Code
	hasCode                 bool
	runtimeName, driverName string
	fault                   fault
	texts                   []string
	meaning, fix            string
}

var (
	cudaErrors    = sync.OnceValue(func() []knownError { return collectErrors(cudaerr.All(), true) })
	otherMessages = sync.OnceValue(func() []knownError { return collectErrors(cudaerr.Parse(messageTable), false) })
)

func collectErrors(entries iter.Seq[cudaerr.Entry], haveCodes bool) []knownError {
	return lists.Map(slices.Collect(entries), func(e cudaerr.Entry) knownError {
		return knownError{e.Code, haveCodes, e.RuntimeName, e.DriverName, fault(e.Fault), e.Texts, e.Meaning, e.Fix}
	})
}

// errorByCode describes even a code that the table lacks, as undocumented.
func errorByCode(code gencode.Code) (known knownError, documented bool) {
	if i := slices.IndexFunc(cudaErrors(), func(e knownError) bool { return e.code == code }); i >= 0 {
		return cudaErrors()[i], true
	}
	return knownError{code: code, hasCode: true, fault: faultUnknown,
		meaning: "This code is undocumented: neither the CUDA runtime nor the driver defines it. It may come from another library, a wrapper, or a newer CUDA than gogpu knows.",
		fix:     "if it came from loading a module, give that file to `gogpu explain` or `gogpu verify`",
	}, false
}

// renumbered returns today's code for one that runtimes before CUDA 10.1 gave.
func renumbered(code gencode.Code) (gencode.Code, bool) {
	today, ok := map[gencode.Code]gencode.Code{8: 98, 11: 1, 30: 999, 38: 100, 47: 200, 48: 209, 77: 700, 78: 218}[code]
	return today, ok
}

// buildStatusPattern matches the exit status that make or Ninja adds to a failed command's output.
// It takes a line number or time stamp before that along, but no words: the output may be pasted as one line.
const buildStatusPattern = `(?m)(?:^[^\pL\n]*)?(?:` +
	`(?:\S+: +)?\*\*\* +(?:\[.*?\] +)?Error \d+|\S+: +\[.*?\] +Error \d+ \(ignored\)|FAILED: \[code=\d+\])`

// recognise finds the error in a number, a name or a pasted message.
func recognise(pasted string) (knownError, error) {
	// A log may keep a terminal's colour codes, whose last letter would join the next word.
	pasted = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`).ReplaceAllString(pasted, "")
	rest := regexp.MustCompile(buildStatusPattern).ReplaceAllString(pasted, "")
	numbers := newNumberReader()
	lines := numbers.ownLines(rest)
	query, own := oneLine(rest), oneLine(lines...)

	// The surest signs come first. Texts as short as "invalid argument" are those of
	// other libraries too, and a number outweighs one as vague as "unknown error".
	isPhrase := func(text string) bool { return strings.Count(text, " ") >= 2 }
	isCUDAsAlone := func(text string) bool {
		return isPhrase(text) && !slices.Contains([]string{"out of memory", "operation not supported", "operation not permitted", "file not found"}, text)
	}
	for _, find := range []func() (knownError, bool){
		func() (knownError, bool) { return byBareNumber(query) },
		func() (knownError, bool) { return byOtherMessage(query, true) },
		func() (knownError, bool) { return byName(query) },
		func() (knownError, bool) { return byLongestText(query, isCUDAsAlone) },
		func() (knownError, bool) { return byLongestText(own, isPhrase) },
		func() (knownError, bool) { return byOtherMessage(query, false) },
		func() (knownError, bool) {
			return byLongestText(own, func(text string) bool { return !strings.HasSuffix(text, " error") })
		},
		func() (knownError, bool) { return byBareNumber(numbers.codeIn(lines)) },
		func() (knownError, bool) { return byLongestText(own, func(string) bool { return true }) },
	} {
		if known, ok := find(); ok {
			return known, nil
		}
	}
	return knownError{}, unrecognised(oneLine(pasted), numbers.libraryIn(query), rest != pasted)
}

// unrecognised says why a message gives no error. It may speak of another library, or have a build's exit status.
func unrecognised(message, library string, hasBuildStatus bool) error {
	const fix = "give its number, its name (such as cudaErrorNoKernelImageForDevice), or the whole message"
	if message == "" {
		return problem.New("an empty message is not a CUDA error").Fix("%s; before a pipe, add 2>&1", fix)
	}
	unknown := problem.New("%.200q is not a CUDA error that gogpu knows", message)
	if library != "" {
		unknown.Because("it speaks of %s, whose statuses are not CUDA's error codes", library)
	}
	if hasBuildStatus {
		return unknown.Because("the number that make or Ninja prints is only the exit status of a command").
			Fix("give the message of that command, which the build prints too")
	}
	var names []string
	for _, known := range cudaErrors() {
		names = append(names, known.runtimeName, known.driverName)
	}
	if len(message) > 4 && len(message) < 80 {
		if near := text.Nearest(message, names); len(near) > 0 {
			return unknown.Fix("did you mean %s?", near[0])
		}
	}
	return unknown.Fix(fix)
}

func byBareNumber(query string) (knownError, bool) {
	digits, base := strings.Trim(query, "#()[]:.,"), 10
	if hex, ok := strings.CutPrefix(strings.ToLower(digits), "0x"); ok {
		digits, base = hex, 16
	}
	code, err := strconv.ParseInt(digits, base, 64)
	known, _ := errorByCode(gencode.Code(code))
	return known, err == nil
}

// hasName also takes a name without its prefix, as language bindings print it.
func (e knownError) hasName(word string, isAlone bool) bool {
	prefixes := []string{""}
	if isAlone {
		prefixes = append(prefixes, "cuda", "cudaError", "CUDA_ERROR_")
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return strings.EqualFold(prefix+word, e.runtimeName) || strings.EqualFold(prefix+word, e.driverName)
	})
}

func byName(query string) (knownError, bool) {
	for _, word := range regexp.MustCompile(`\w+`).FindAllString(query, -1) {
		for _, known := range cudaErrors() {
			// In a message, cudaSuccess is what the result was compared with.
			if known.hasName(word, word == query) && (known.code != 0 || word == query) {
				return known, true
			}
		}
	}
	return knownError{}, false
}

// byOtherMessage looks among the messages of tools and libraries. comesWithError chooses those that
// are printed beside one of CUDA's errors and say more than it does; otherwise it looks among the rest.
func byOtherMessage(query string, comesWithError bool) (knownError, bool) {
	query = strings.ToLower(query)
	isInQuery := func(text string) bool {
		return !slices.ContainsFunc(strings.Split(strings.ToLower(text), "…"), func(part string) bool { return !strings.Contains(query, part) })
	}
	for _, known := range otherMessages() {
		if (known.code != 0) == comesWithError && slices.ContainsFunc(known.texts, isInQuery) {
			return known, true
		}
	}
	return knownError{}, false
}

// byLongestText finds the error whose text the message has, among the texts that are wanted.
func byLongestText(query string, isWanted func(text string) bool) (best knownError, found bool) {
	query = strings.ToLower(query)
	longest := 0
	for _, known := range cudaErrors() {
		for _, text := range known.texts {
			if len(text) > longest && isWanted(text) && strings.Contains(query, strings.ToLower(text)) {
				best, longest = known, len(text)
			}
		}
	}
	return best, longest > 0
}
