package detect

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
)

// A reportKind names the program that printed a report.
type reportKind string

const (
	smiLog      reportKind = "nvidia-smi -q"
	deviceQuery reportKind = "deviceQuery"
	collectEnv  reportKind = "collect_env"
	nodeReport  reportKind = "kubectl describe node"
)

// A report is an output that spreads one machine's facts over many lines, among
// hundreds that do not matter. Its GPUs are added when it ends, since the driver may follow them.
type report struct {
	kind  reportKind
	where string

	// opened holds the opening lines so far. One that comes again starts the next machine's report.
	opened map[string]bool

	machine gencode.Target // what holds for all of its GPUs
	gpus    []Sighting
	stated  int // the number of GPUs that it says it has

	listsGPUs bool       // the last line belongs to collect_env's list of GPUs
	node      kubeObject // for a nodeReport

	// isBehindPrompt tells that a command was typed since it began.
	isBehindPrompt, isClosed bool
}

type opening struct {
	kind reportKind

	// line has a group for the words that a report has only once. Lines about one GPU have none.
	line *regexp.Regexp
}

type reportPatternSet struct {
	openings                                                            []opening
	element, bus, licence, device, count, cuda, failure, foreign, keyed *regexp.Regexp
}

var reportPatterns = sync.OnceValue(func() reportPatternSet {
	return reportPatternSet{
		// People cut reports short and filter them with grep, so each line that matters can be the first.
		openings: []opening{
			{smiLog, regexp.MustCompile(`(?i)^(?:=*\s*(NVSMI LOG)|(<\?xml)|(Driver Version|KMD Version|Attached GPUs)\s*:|Product Name\s*:)`)},
			{deviceQuery, regexp.MustCompile(`(?i)^(?:.*(deviceQuery)\S* Starting|(CUDA Device Query)|(Detected) \d+ CUDA|Device \d+:\s*")`)},
			{collectEnv, regexp.MustCompile(`(?i)^(?:(Collecting environment information)|(PyTorch version|Is CUDA available|GPU models and configuration|Nvidia driver version)\s*:)`)},
			{nodeReport, regexp.MustCompile(`^(?:(Name):\s+[a-z0-9][\w.-]*$|(Labels):\s|[\w.-]+\.[a-z]+/[\w.-]+=[\w.-]*$)`)},
		},
		element: regexp.MustCompile(`^<(\w+)>(.*)</\w+>$`),
		bus:     regexp.MustCompile(`(?i)^(GPU |<gpu id=")[\da-f]+:[\da-f]+:[\da-f]+\.`),
		keyed:   regexp.MustCompile(`=|:(\s|$)|^<`),
		licence: regexp.MustCompile(`(?i)\bvirtual\b|\bv?gaming$`),
		device:  regexp.MustCompile(`(?i)^Device \d+:\s*"(.*)"`),
		count:   regexp.MustCompile(`(?i)^(?:Detected|Attached GPUs\s*:|<attached_gpus>)\s*(\d+)`),
		cuda:    regexp.MustCompile(`(?i)^CUDA Driver Version[ /:a-z\t]*(\d+\.\d+)`),
		failure: regexp.MustCompile(`(?i)^(Failed to initialize NVML|NVIDIA-SMI has failed|No devices were found|Unable to determine the device|Error from server|cudaGetDeviceCount returned|Killed$)` +
			`|command not found$|^ssh: |ssh exited with`),
		// The start of nvidia-smi's table, a line of nvidia-smi -L or of sinfo, and the heading of a file.
		foreign: regexp.MustCompile(`(?i)^\|\s*NVIDIA-SMI|^GPU \d+: |^\S+[|\s]\s*gpu:\w|^==> `),
	}
})

// readReport reads a line that starts a report or belongs to its host's open one.
func (r *inventoryReader) readReport(line inventoryLine) bool {
	kind, once := openingOf(line.text)
	open := line.host.report
	if kind != "" && (open == nil || open.kind != kind || open.opened[once] || open.isPast(once)) {
		r.closeReport(open)
		open = r.openReport(line, kind)
	}
	if open == nil {
		return false
	}
	if once != "" {
		open.opened[once] = true
	}
	if open.readGPU(line) {
		r.reports++
		return true
	}
	if kind == "" && r.endsReport(open, line) {
		r.closeReport(open)
		line.host.report = nil
		return false
	}
	if open.kind == nodeReport {
		r.readDescribedNode(line)
	} else {
		r.readFact(open, line)
	}
	return true
}

// isPast reports whether the report has its GPUs and its driver already, so that an opening
// line must be the next machine's. Only collect_env prints such a line after its GPUs.
func (p *report) isPast(once string) bool {
	return once != "" && len(p.gpus) > 0 && p.kind != collectEnv && !p.machine.Driver.IsZero()
}

func openingOf(text string) (kind reportKind, once string) {
	for _, opening := range reportPatterns().openings {
		if match := opening.line.FindStringSubmatch(text); match != nil {
			return opening.kind, strings.ToLower(strings.Join(match[1:], ""))
		}
	}
	return "", ""
}

func (r *inventoryReader) openReport(line inventoryLine, kind reportKind) *report {
	line.host.report = &report{kind: kind, where: line.where, opened: map[string]bool{}}
	r.longReports, r.isFromProgram = append(r.longReports, line.host.report), true
	return line.host.report
}

// endsReport recognises other outputs and error messages, since most reports have no last line of their own.
func (r *inventoryReader) endsReport(open *report, line inventoryLine) bool {
	text := line.text
	// A prefix without a digit is more likely one of the report's keys than a host.
	if match := patterns().hostPrefix.FindStringSubmatch(text); match != nil && strings.ContainsAny(match[1]+match[2], "0123456789") {
		text = match[3] + text[len(match[0]):]
	}
	switch {
	case reportPatterns().failure.MatchString(text), reportPatterns().foreign.MatchString(text):
		return true
	case archAssignment().MatchString(text):
		return open.kind != collectEnv || open.isBehindPrompt // vLLM's collect_env lists such variables
	}
	// In a row of CSV, only a bus address or a time has a colon.
	if reportPatterns().keyed.MatchString(text) {
		return false
	}
	const maxTypedName = 24
	fields := splitFields(text)
	_, notArchs := ParseArchList(text)
	mayBeTypedName := len(fields[0]) <= maxTypedName && strings.ContainsAny(fields[0], "0123456789")
	mayNameGPU := csvPatterns().brand.MatchString(text) || mayBeTypedName
	isRow := len(fields) > 1 && (len(driverFields(fields)) > 0 || new(host).readHeader(text))
	return notArchs == nil || isRow || mayNameGPU && r.isKnown(r.nameField(fields))
}

// keyAndValue splits "Key : value", or an element of nvidia-smi -q -x. The key is in lower case.
func keyAndValue(text string) (key, value string) {
	key, value, _ = strings.Cut(text, ":")
	if element := reportPatterns().element.FindStringSubmatch(text); element != nil {
		key, value = strings.ReplaceAll(element[1], "_", " "), element[2]
	}
	return strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
}

// readGPU reads a line that begins or names one of the report's GPUs.
func (p *report) readGPU(line inventoryLine) bool {
	key, value := keyAndValue(line.text)
	add := func(name string) bool {
		p.gpus = append(p.gpus, Sighting{gencode.Target{Name: name}, line.where})
		return true
	}
	switch p.kind {
	case smiLog:
		if reportPatterns().bus.MatchString(line.text) {
			return add("")
		}
		// A virtual GPU has a second product name, which is that of its licence.
		if key != "product name" || reportPatterns().licence.MatchString(value) {
			return false
		}
		if last := len(p.gpus) - 1; last >= 0 && p.gpus[last].Name == "" {
			p.gpus = p.gpus[:last]
		}
		return add(value)
	case deviceQuery:
		match := reportPatterns().device.FindStringSubmatch(line.text)
		return match != nil && add(match[1])
	case collectEnv:
		text, startsList := line.text, key == "gpu models and configuration"
		if startsList {
			text = value
		}
		match := smiPatterns().listed.FindStringSubmatch(text)
		isListEntry := match != nil || smiPatterns().migDevice.MatchString(text)
		p.listsGPUs = startsList || p.listsGPUs && isListEntry
		if p.listsGPUs && match != nil {
			return add(match[1])
		}
		return startsList && csvPatterns().brand.MatchString(text) && add(text)
	}
	return false
}

// readFact takes what a line says of the machine. The versions of runtimes and toolkits say nothing of its driver.
func (r *inventoryReader) readFact(p *report, line inventoryLine) {
	key, value := keyAndValue(line.text)
	word, _, _ := strings.Cut(value, " ")
	if match := reportPatterns().count.FindStringSubmatch(line.text); match != nil {
		p.stated, _ = strconv.Atoi(match[1])
	}
	if match := reportPatterns().cuda.FindStringSubmatch(line.text); match != nil {
		key, word = "cuda umd version", match[1]
	}
	switch key {
	case "driver version", "kmd version", "nvidia driver version":
		if value != "Could not collect" && value != "No CUDA" && !isAbsent(value) {
			p.machine.Driver = cmp.Or(r.parseReportedDriver(line.where, word), p.machine.Driver)
		}
	case "cuda version", "cuda umd version":
		isOfDriver := p.kind == smiLog || key == "cuda umd version"
		if version, err := gencode.ParseVersion(word); err == nil && isOfDriver {
			p.machine.CUDA = version
		}
	case "cuda capability major/minor version number":
		if len(p.gpus) > 0 {
			p.gpus[len(p.gpus)-1].Arch, _ = parseKnownArch(word)
		}
	case "current", "current dm", "cuda device driver mode (tcc or wddm)":
		if namesWindowsMode(word) {
			p.machine.OS = gencode.Windows
		}
	case "os", "python platform":
		// WSL runs on the Windows driver, and its kernel has Microsoft's name.
		if lower := strings.ToLower(value); strings.Contains(lower, "windows") || strings.Contains(lower, "microsoft") {
			p.machine.OS = gencode.Windows
		}
		p.machine.Processor = cmp.Or(p.machine.Processor, processorIn(strings.NewReplacer("(", " ", ")", " ").Replace(value)))
	}
}

func (r *inventoryReader) closeReport(p *report) {
	if p == nil || p.isClosed {
		return
	}
	p.isClosed = true
	if p.kind == nodeReport {
		p.node.Metadata.Name = cmp.Or(p.node.Metadata.Name, "at "+p.where)
		r.readNode(p.node)
		return
	}
	for _, gpu := range p.gpus {
		seen := p.machine
		if seen.Name, seen.Arch = gpu.Name, gpu.Arch; isAbsent(gpu.Name) && gpu.Arch.Capability == 0 {
			r.unidentified.add(gpu.Where, fmt.Sprintf("the output of %s does not name this GPU", p.kind), querySMI)
		} else {
			r.add(gpu.Where, seen)
		}
	}
	if len(p.gpus) == 0 {
		r.unread.add(p.where, fmt.Sprintf("the output of %s lists no GPU", p.kind), querySMI)
	} else if len(p.gpus) < p.stated {
		r.unread.add(p.where, fmt.Sprintf("the output of %s shows %d of %d GPUs", p.kind, len(p.gpus), p.stated), "give the whole output")
	}
}
