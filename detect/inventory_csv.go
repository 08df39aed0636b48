package detect

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
)

// A csvHeader holds the columns that matter, each -1 when absent.
type csvHeader struct{ columns, name, capability, driver int }

type csvPatternSet struct {
	brand, capability *regexp.Regexp
	drivers           []*regexp.Regexp // the surest form first
}

var csvPatterns = sync.OnceValue(func() csvPatternSet {
	return csvPatternSet{
		brand:      regexp.MustCompile(`(?i)\b(NVIDIA|Tesla|GeForce|Quadro|GRID|TITAN|Jetson|RTX|GTX|Graphics) +[^ ]|\(nvgpu\)`),
		capability: regexp.MustCompile(`^\d\d?\.\d$`),
		drivers: []*regexp.Regexp{
			regexp.MustCompile(`^[3-9]\d\d\.\d+\.\d+$`),
			regexp.MustCompile(`^[3-9]\d\d\.\d*[1-9]\d*$`), // not 400.00, a power limit
		},
	}
})

// splitFields parts a line as nvidia-smi writes it, or as a spreadsheet saves it again.
func splitFields(text string) []string {
	reader := csv.NewReader(strings.NewReader(text))
	reader.LazyQuotes = true
	if at := strings.IndexAny(text, "\t;|"); at >= 0 && !strings.Contains(text, ", ") {
		reader.Comma = rune(text[at])
	}
	fields, err := reader.Read()
	if err != nil {
		return []string{text}
	}
	for i, field := range fields {
		fields[i] = strings.Trim(field, " \t\"")
	}
	return fields
}

func (h *host) readHeader(text string) bool {
	fields := splitFields(strings.ToLower(text))
	column := func(names ...string) int {
		return slices.IndexFunc(fields, func(field string) bool { return slices.Contains(names, strings.ReplaceAll(field, " ", "_")) })
	}
	header := csvHeader{len(fields), column("name", "gpu_name"), column("compute_cap"), column("driver_version", "kmd_version")}
	if max(header.name, header.capability, header.driver) < 0 {
		return false
	}
	h.header = header
	return true
}

// readUnderHeader reads a row that has the shape of the host's last header.
// A later host's rows may have another, and no header of their own.
func (r *inventoryReader) readUnderHeader(line inventoryLine) bool {
	header, fields := line.host.header, splitFields(line.text)
	if len(fields) != header.columns || header.columns == 1 {
		return false
	}
	field := func(column int) string {
		if column < 0 || isAbsent(fields[column]) {
			return ""
		}
		return fields[column]
	}
	seen := gencode.Target{Name: field(header.name), OS: systemOf(fields)}
	arch, archErr := parseKnownArch(field(header.capability))
	driver, driverErr := gencode.ParseDriver(field(header.driver))
	switch {
	case archErr != nil && field(header.capability) != "", driverErr != nil && field(header.driver) != "":
		if r.readWithoutHeader(line) && (driverErr == nil || len(driverFields(fields)) > 0) {
			return true
		}
		r.addUnread(line)
	case seen.Name == "" && archErr != nil:
		r.unidentified.add(line.where, "the row has neither a GPU's name nor its compute capability", querySMI)
	default:
		seen.Arch, seen.Driver = arch, driver
		r.add(line.where, seen)
	}
	r.isFromProgram = true
	return true
}

// readWithoutHeader tells the columns of a row by their content.
func (r *inventoryReader) readWithoutHeader(line inventoryLine) bool {
	fields := splitFields(line.text)
	seen := gencode.Target{Name: r.nameField(fields), OS: systemOf(fields)}
	capabilities, drivers := capabilityFields(fields), driverFields(fields)
	if len(capabilities) == 1 {
		seen.Arch = capabilities[0]
	}
	if seen.Name == "" && seen.Arch.Capability == 0 {
		if len(drivers) == 0 || len(fields) == 1 {
			return false
		}
		seen.Name = line.text // a row with a driver is about a GPU, which is then reported as unknown
	}
	if len(drivers) == 0 && strings.Contains(seen.Name, "Thor") {
		// JetPack 7 has driver 580.00. On other GPUs such a number is a power limit.
		drivers = lists.Filter(fields, func(field string) bool {
			branch, isRound := strings.CutSuffix(field, ".00")
			return isRound && isBranch(branch)
		})
	}
	if len(drivers) > 1 {
		r.unread.add(line.where, fmt.Sprintf("the driver could be %s", strings.Join(drivers, " or ")), "keep the header line: leave out noheader")
	} else if len(drivers) == 1 {
		seen.Driver = r.parseReportedDriver(line.where, drivers[0])
	}
	r.add(line.where, seen)
	r.isFromProgram = r.isFromProgram || len(fields) > 1 || csvPatterns().brand.MatchString(seen.Name)
	r.addFurtherNames(line, fields, seen)
	return true
}

// nameField prefers a brand's name, since a host may be called a100.
func (r *inventoryReader) nameField(fields []string) string {
	const maxNameWords = 10 // more make a sentence about NVIDIA, not a name
	for _, field := range fields {
		brand := csvPatterns().brand.FindStringIndex(field)
		if brand == nil {
			continue
		}
		standsAsName := brand[0] == 0 || len(fields) > 1
		if r.isKnown(field) || standsAsName && len(strings.Fields(field)) <= maxNameWords {
			return field
		}
	}
	for i, field := range fields {
		isPowerState := i > 0 && (field == "P4" || field == "P6")
		if r.isKnown(field) && !isPowerState && (len(fields) == 1 || !isNumeric(field)) {
			return field
		}
	}
	return ""
}

// addFurtherNames keeps the rest of a typed list such as "T4, A100, H100".
func (r *inventoryReader) addFurtherNames(line inventoryLine, fields []string, first gencode.Target) {
	if first.Arch.Capability != 0 || !first.Driver.IsZero() {
		return
	}
	isBranded := csvPatterns().brand.MatchString
	isList := !isBranded(first.Name) && fields[0] == first.Name
	for _, field := range fields {
		if field != first.Name && field != "" && (isList || isBranded(field)) {
			r.add(line.where, gencode.Target{Name: field})
		}
	}
}

func isNumeric(field string) bool { return strings.Trim(field, "0123456789.") == "" }

func capabilityFields(fields []string) []gencode.Arch {
	const kepler = 30 // lower numbers are versions of the board's firmware
	var archs []gencode.Arch
	for _, field := range fields {
		if !csvPatterns().capability.MatchString(field) {
			continue
		}
		if arch, err := parseKnownArch(field); err == nil && arch.Capability >= kepler {
			archs = append(archs, arch)
		}
	}
	return archs
}

func driverFields(fields []string) []string {
	for _, pattern := range csvPatterns().drivers {
		if found := lists.Filter(fields, pattern.MatchString); len(found) > 0 {
			return found
		}
	}
	// Only people write a bare branch, and they write few columns.
	const maxTypedColumns = 3
	return lists.Filter(fields, func(field string) bool { return len(fields) <= maxTypedColumns && isBranch(field) })
}

func isBranch(field string) bool {
	driver, err := gencode.ParseDriver(field)
	return err == nil && !strings.Contains(field, ".") && slices.ContainsFunc(gencode.Releases(), func(release gencode.Release) bool {
		return gencode.FirstDriver(release.Version, gencode.Linux).Major() == driver.Major()
	})
}

// systemOf reads the driver_model column, which has a value only on Windows.
func systemOf(fields []string) gencode.OS {
	if slices.ContainsFunc(fields, namesWindowsMode) {
		return gencode.Windows
	}
	return ""
}
