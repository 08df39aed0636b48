package doctor

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A message holds many numbers that are no CUDA error: lines, sizes, exit statuses, and
// the statuses of other libraries, which are numbered from 0 as well. So a number counts
// only if it is labelled as a result, on a line that is about CUDA and about nothing else.

// A numberReader finds the result code in the lines of a message.
type numberReader struct {
	path, library, tool, cuda, neutral *regexp.Regexp

	// Each of these has the number as its first group.
	calledCUDA, labelled, compared *regexp.Regexp

	// notCode matches what follows a size, a count or a place.
	notCode *regexp.Regexp

	// gutter matches the number before a line of a source listing.
	gutter *regexp.Regexp
}

func newNumberReader() numberReader {
	const (
		number  = `(-?\d{1,3})\b`
		between = `[ :=#(\[]+`
		result  = `error|err|code|status|result|ret|rc|returned|returns|failed|failure|failed with|CUresult|cudaError(?:_t)?`
		call    = `(?-i:cu(?:da)?[A-Z]\w+)(?:\(.*\))?`
	)
	return numberReader{
		path: regexp.MustCompile(`[^\s(]*/[^\s:()]*|[\w\\-]+\.(?:cuh?|cc?|cpp|cxx|h|hpp|inl|py|go|rs)\b`),
		library: regexp.MustCompile(`(?i)(?:\b|_)(cu(?:blas|dnn|fft|rand|sparse|solver|tensor|tlass|pti|file|dss|vid)|nccl|nv(?:rtc|ml|jpeg|jitlink|shmem|enc|vm)|` +
			`(?-i:npp|NPP|MPI|hip[A-Z]|HIP|cl[A-Z]|CL_|vk[A-Z]|VK_)|opencl|vulkan|optix|tensorrt|trt\b|magma|errno|oserror|os error|winerror|http)`),
		tool:       regexp.MustCompile(`(?i)\b(?:exit\w*|signal|segfault|nvrm|nvcc|ptxas|command|process|build|compil\w+)\b|\(\d+\): (?:error|warning) #`),
		cuda:       regexp.MustCompile(`(?i:cuda|curesult|fatbin|cubin|ptx|kernel|launch|gpu)|\bcu[A-Z]`),
		neutral:    regexp.MustCompile(`(?i)^(?:[^a-z]|\b(?:` + result + `|unknown|fatal|runtimeerror|got|with|at|in|on|line|file)\b)*$`),
		calledCUDA: regexp.MustCompile(`(?i)\bcuda(?: runtime| driver)?(?: api)?[ _]?(?:error|failure)(?:_t| code)?` + between + number),
		labelled:   regexp.MustCompile(`(?i)(?:(?:\b|_)(?:` + result + `)` + between + `|(?:error|fail).*(?:fatbin|kernel|module|` + call + `): )` + number),
		compared:   regexp.MustCompile(`(?:cudaSuccess|CUDA_SUCCESS) \(` + number + ` vs\. 0\)`),
		notCode: regexp.MustCompile(`(?i)^(?:[.,:]\d|%| ?(?:[kmgt]i?)?b\b| (?:bytes?|times?|threads?|blocks?|elements?|registers?|ms|seconds?|of|x|` +
			`out of|passed|skipped|tests?|cases?|errors|warnings?|failures|files?|attempts?|retries)\b| failed(?:,|$))`),
		gutter: regexp.MustCompile(`^\s*\d+(?: *[|:]|\t|  )`),
	}
}

// libraryIn returns the name of another library that a line speaks of, or "".
func (r numberReader) libraryIn(line string) string {
	if match := r.library.FindStringSubmatch(r.path.ReplaceAllString(line, "")); match != nil {
		return match[1]
	}
	return ""
}

// ownLines leaves out the lines about other libraries, unless they quote a CUDA error as one.
func (r numberReader) ownLines(message string) []string {
	quotes := regexp.MustCompile(`(?i)\bcuda (?:runtime |driver )?(?:error|failure|out of memory)\b`)
	namesStatus := regexp.MustCompile(`[A-Z]_STATUS_[A-Z]|\bCUFFT_[A-Z]|\bNVRTC_ERROR|\bnccl(?:Invalid|System|Internal|Remote)`)
	return slices.DeleteFunc(strings.Split(message, "\n"), func(line string) bool {
		if r.libraryIn(line) == "" {
			return false
		}
		return !quotes.MatchString(line) || namesStatus.MatchString(line)
	})
}

// codeIn returns the first number that some lines give as a CUDA error, or "".
func (r numberReader) codeIn(lines []string) string {
	find := func(pattern *regexp.Regexp, line string) string {
		for _, at := range pattern.FindAllStringSubmatchIndex(line, -1) {
			// In a message, 0 is the result of an earlier call, or what one was compared with.
			if number := line[at[2]:at[3]]; number != "0" && !r.notCode.MatchString(line[at[3]:]) {
				return number
			}
		}
		return ""
	}
	// Programs often check every library with one macro that prints "CUDA error", so on a line about
	// a library the number is that library's status. Only NCCL passes CUDA's own codes on.
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		library := r.libraryIn(line)
		return library != "" && !strings.EqualFold(library, "nccl")
	})
	for i := 1; i < len(lines); i++ {
		lines[i] = r.gutter.ReplaceAllString(lines[i], "|")
	}
	// Terminals wrap lines, and this form is clear enough to be read across them.
	code := find(r.calledCUDA, oneLine(lines...))
	for i := 0; i < len(lines) && code == ""; i++ {
		line := oneLine(lines[i])
		words := r.path.ReplaceAllString(line, "")
		isAboutCUDA := r.cuda.MatchString(words) || r.neutral.MatchString(words)
		if isAboutCUDA && r.libraryIn(line) == "" && !r.tool.MatchString(words) {
			code = cmp.Or(find(r.compared, line), find(r.labelled, line))
		}
	}
	return code
}

func oneLine(lines ...string) string {
	return strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
}
