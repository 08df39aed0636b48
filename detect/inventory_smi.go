package detect

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
)

type smiPatternSet struct{ banner, driver, cuda, row, listed, migDevice, cutNumber *regexp.Regexp }

var smiPatterns = sync.OnceValue(func() smiPatternSet {
	return smiPatternSet{
		banner: regexp.MustCompile(`(?i)^\|\s*NVIDIA-SMI\s+(\S+)`),
		driver: regexp.MustCompile(`(?i)(?:Driver|KMD)\s+Version:\s*([^\s|]+)`),
		cuda:   regexp.MustCompile(`(?i)CUDA(?:\s+UMD)?\s+Version:\s*([^\s|]+)`),
		// A GPU's row has an index, a name and a mode in the first of several cells.
		// Rows of processes have one cell, and those of MIG devices only numbers.
		row:       regexp.MustCompile(`(?i)^\|\s*\d+\s+([^|]*?\pL[^|]*?)(?:\s+(On|Off|N/A|ERR!|WDDM|TCC|MCDM)\*?)?\s*\|[^|]*\|`),
		listed:    regexp.MustCompile(`(?i)^GPU\s+\d+:\s+(.+?)(?:\s*\((?:UUID|S/N):.*)?$`),
		cutNumber: regexp.MustCompile(`\b[GR]TX A?\d{3,}$`),
		migDevice: regexp.MustCompile(`(?i)^MIG\s+\S+\s+Device\s+\d+:`),
	}
})

// An smiTable is one host's table. Its banner gives the driver of all its rows.
type smiTable struct {
	banner  gencode.Target
	where   string
	hasRows bool
}

const firstWSLDriver = 455

// readTable reads a line of the table that nvidia-smi prints without options.
func (r *inventoryReader) readTable(line inventoryLine) bool {
	if !strings.HasPrefix(line.text, "|") {
		return false
	}
	if banner := smiPatterns().banner.FindStringSubmatch(line.text); banner != nil {
		line.host.table = &smiTable{banner: r.readBanner(line, banner[1]), where: line.where}
		r.tables = append(r.tables, line.host.table)
	} else if row := smiPatterns().row.FindStringSubmatch(line.text); row != nil {
		line.host.table.hasRows = true
		seen := line.host.table.banner
		seen.Name = row[1]
		if namesWindowsMode(row[2]) {
			seen.OS = gencode.Windows
		}
		r.add(line.where, seen)
	}
	r.isFromProgram = true
	return true
}

func (r *inventoryReader) readBanner(line inventoryLine, toolVersion string) gencode.Target {
	var banner gencode.Target
	if match := smiPatterns().driver.FindStringSubmatch(line.text); match != nil {
		banner.Driver = r.parseReportedDriver(line.where, match[1])
		// Under WSL, a Linux nvidia-smi reports the Windows driver.
		if strings.Count(match[1], ".") == 1 && match[1] != toolVersion && banner.Driver.Major() >= firstWSLDriver {
			banner.OS = gencode.Windows
		}
	}
	if match := smiPatterns().cuda.FindStringSubmatch(line.text); match != nil {
		banner.CUDA, _ = gencode.ParseVersion(match[1]) // N/A without libcuda
	}
	return banner
}

func namesWindowsMode(word string) bool {
	word = strings.ToUpper(word)
	return word == "WDDM" || word == "TCC" || word == "MCDM"
}

// readListed reads a line of nvidia-smi -L.
func (r *inventoryReader) readListed(line inventoryLine) bool {
	match := smiPatterns().listed.FindStringSubmatch(line.text)
	if match == nil {
		return smiPatterns().migDevice.MatchString(line.text)
	}
	r.add(line.where, gencode.Target{Name: match[1]})
	r.isFromProgram = true
	return true
}

// identifyCutName identifies a name that the table has cut short, if all that it
// could be has one capability. The GPU has no name when the cut is in its number.
func identifyCutName(start string) (gencode.GPU, bool) {
	gpu, err := gencode.LookupGPU(start[:strings.LastIndexAny(start, " -")+1]) // "Tesla V100-SXM2"
	begins := gpu.Name + " "
	if err != nil { // "GeForce RTX 208"
		if begins = smiPatterns().cutNumber.FindString(start); begins == "" {
			return gpu, false
		}
	}
	for _, generation := range gencode.Generations() {
		for _, other := range gencode.KnownGPUs(generation.Capability) {
			if !strings.Contains(" "+other.Name, " "+begins) {
				continue
			}
			if gpu.Capability = cmp.Or(gpu.Capability, other.Capability); gpu.Capability != other.Capability {
				return gpu, false
			}
		}
	}
	return gpu, gpu.Capability != 0
}
