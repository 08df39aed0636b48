package hint

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// archList matches the architectures in a namespace such as THRUST_200802_SM_800_900_NS.
// It counts digits, since in a mangled name more of them may follow.
const archList = `((?:1\d|[2-9])\d0(?:_(?:1\d|[2-9])\d0)*)`

// hintNamespace explains a function that both files have, under different names.
func (f failure) hintNamespace() string {
	match := regexp.MustCompile(`(?i:undefined (?:reference|symbol)).*?((?:THRUST|CUB|_V)_\d{6}_(?:SM_)?)` + archList).FindStringSubmatch(f.Stderr)
	if match == nil {
		return ""
	}
	wanted, namespace := match[2], regexp.MustCompile(match[1]+archList)
	contrast := "another list"
	if input, list, found := f.findOtherList(namespace, wanted); found {
		contrast = fmt.Sprintf("%s (%s)", describeArchList(list), input)
	} else if len(f.sources()) == 0 && len(f.linkInputs()) > 0 {
		return "" // all agree, so the function is simply missing
	}
	fix := "build both for the same architectures, in a build folder of their own"
	if rules := f.Job.Fleet.Config.Rules; len(rules) > 0 {
		fix = fmt.Sprintf("put both files under the same [[rule]] (%s) or under none", rules[0].At)
	}
	return problem.New("Thrust and CUB put the list of architectures into their namespace, so a file built for %s cannot pass their types to one built for %s",
		describeArchList(wanted), contrast).Fix("%s, or pass raw pointers between them", fix).Error()
}

func (f failure) findOtherList(namespace *regexp.Regexp, wanted string) (input, list string, found bool) {
	for _, input := range f.linkInputs() {
		if list, found := findInFile(f.resolve(input), namespace, wanted); found {
			return input, list, true
		}
	}
	return "", "", false
}

// findInFile returns the first group of a match other than the given one. It
// reads in overlapping windows, since libraries can be of any size.
func findInFile(path string, pattern *regexp.Regexp, except string) (string, bool) {
	const stride, overlap = 1 << 20, 512
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	window := make([]byte, stride+overlap)
	for offset := int64(0); ; offset += stride {
		n, err := file.ReadAt(window, offset)
		for _, at := range pattern.FindAllSubmatchIndex(window[:n], -1) {
			// A match that starts in the overlap may be cut short, and the next window has it whole.
			isWhole := at[0] < stride || err == io.EOF
			if group := string(window[at[2]:at[3]]); group != except && isWhole {
				return group, true
			}
		}
		if err != nil {
			return "", false
		}
	}
}

// describeArchList turns "800_900" into "sm_80+sm_90".
func describeArchList(list string) string {
	names := strings.Split(list, "_")
	for i, name := range names {
		names[i] = "sm_" + strings.TrimSuffix(name, "0")
	}
	return strings.Join(names, "+")
}

// A share is what one architecture adds to a link.
type share struct {
	bytes  int64
	needed bool // some target's driver would pick it
}

// hintLinkSize shows what each architecture costs, when a link outgrows 32-bit offsets.
func (f failure) hintLinkSize() string {
	overflow := `relocation truncated to fit|relocation overflow|relocation R_\w+ out of range|failed to convert GOTPCREL|PC-relative offset overflow|\.eh_frame_hdr entry overflow`
	if !regexp.MustCompile(overflow).MatchString(f.Stderr) {
		return ""
	}
	shares := f.measureInputs()
	if len(shares) == 0 && len(f.sources()) == 0 {
		return ""
	}
	var total, spare int64
	var rows, unneeded []string
	for _, image := range slices.SortedFunc(maps.Keys(shares), compareImages) {
		s := shares[image]
		total += s.bytes
		row := fmt.Sprintf("  %-13s %10s", image, text.Size(s.bytes))
		if !s.needed && len(f.Job.Fleet.Targets()) > 0 {
			row, unneeded, spare = row+"  no target needs it", append(unneeded, image.String()), spare+s.bytes
		}
		rows = append(rows, row)
	}
	hint := problem.New("the linked file is larger than the 2 GB that its code can address")
	if total > 0 {
		hint.What, hint.Why = fmt.Sprintf("%s; its inputs hold %s of device code:", hint.What, text.Size(total)), rows
	}
	if total < 256<<20 {
		hint.Because("look also for large static arrays, which need -Xcompiler -mcmodel=medium")
	}
	fix := "drop architectures"
	if len(unneeded) > 0 {
		fix = fmt.Sprintf("drop %s to save %s (caller_archs = \"replace\" does so)", strings.Join(unneeded, ", "), text.Size(spare))
	}
	return hint.Fix(`%s, set optimize = "size" under [build] in gpu.toml, or split it into shared libraries`, fix).Error()
}

// measureInputs skips what it cannot read: a hint is worth giving from the rest.
func (f failure) measureInputs() map[gencode.Image]share {
	shares := map[gencode.Image]share{}
	for _, input := range slices.DeleteFunc(f.linkInputs(), fsutil.NamesSharedLibrary) {
		file, err := fatbin.Open(f.resolve(input))
		if err != nil {
			continue
		}
		for _, module := range file.Modules {
			images := module.Images()
			var picked []int
			for _, target := range f.Job.Fleet.Targets() {
				picked = append(picked, gencode.Select(images, target).Picked)
			}
			for i, entry := range module.Entries {
				key := gencode.Image{Kind: entry.Kind, Arch: entry.Arch}
				needed := slices.Contains(picked, i) || entry.Kind == gencode.LTO
				shares[key] = share{shares[key].bytes + entry.Size, shares[key].needed || needed}
			}
		}
		_ = file.Close()
	}
	keepForwardPTX(shares)
	return shares
}

// keepForwardPTX spares the highest PTX, which serves GPUs newer than the fleet.
func keepForwardPTX(shares map[gencode.Image]share) {
	for _, image := range slices.Backward(slices.SortedFunc(maps.Keys(shares), compareImages)) {
		if image.Kind == gencode.PTX {
			shares[image] = share{shares[image].bytes, true}
			return
		}
	}
}

func compareImages(a, b gencode.Image) int {
	return cmp.Or(cmp.Compare(b.Kind, a.Kind), a.Arch.Compare(b.Arch))
}
