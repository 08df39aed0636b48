package fit

import (
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// An Advisor finds the files of a survey that a fit would help. It makes the plan that
// a fit would, and takes for granted that the right toolkit is there and that the PTX assembles.
type Advisor struct {
	mutex sync.Mutex

	// helped has the targets that gain, by the name of a file's result.
	helped map[string][]gencode.Target

	// counts has the number of those files.
	counts map[gain]int

	// able has the answers of [inventory.ableToolkits], which are costly and much the same for all files.
	able map[need][]gencode.Version
}

// A gain is what one line of advice is about.
type gain struct {
	path   string
	isCure bool
}

// mostPlanned bounds the cost of advice in a large folder. Beyond it, files are not counted.
const mostPlanned = 100

func gainOf(result *verdict.Result) gain {
	return gain{result.Path, slices.ContainsFunc(result.Targets, func(v verdict.Verdict) bool { return wantsHelp(v) && !v.Passes })}
}

func (a *Advisor) knowsEnough(g gain) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.counts[g] >= mostPlanned
}

// A need is all that decides which toolkits can carry out a recipe.
type need struct {
	arch gencode.Arch
	from gencode.Version

	// floors names the targets, with their oldest drivers.
	floors string
}

func (a *Advisor) ableToolkits(v *inventory, r *recipe) []gencode.Version {
	n := need{arch: r.arch, from: r.newestPart()}
	for _, target := range r.targets {
		n.floors += fmt.Sprintln(target, v.floor(r, target).DriverCUDA())
	}
	if _, known := a.able[n]; !known {
		a.able[n] = v.ableToolkits(r)
	}
	return a.able[n]
}

func dependsOnJIT(v verdict.Verdict) bool {
	return slices.ContainsFunc(v.Warnings, func(w verdict.Warning) bool { return w.Kind == verdict.DependsOnJIT })
}

// wantsHelp leaves out the failures that no device code can cure.
func wantsHelp(v verdict.Verdict) bool {
	isOfModules := !v.Passes && v.Holes.Count > 0 && v.Code != gencode.InsufficientDriver && v.Code != gencode.InvalidPTX
	return v.Target.Via == gencode.Direct && (isOfModules || v.RefusedJIT || dependsOnJIT(v))
}

// Visit is a value for [survey.Request.Visit].
func (a *Advisor) Visit(file *fatbin.File, content *io.SectionReader, result *verdict.Result) {
	if !slices.ContainsFunc(result.Targets, wantsHelp) || a.knowsEnough(gainOf(result)) || obstacle(file) != "" {
		return
	}
	container, err := openContainer(file, content)
	if err != nil {
		return
	}
	v, err := takeInventory(file, container, result, judge.Project, Jobs{Add: true})
	if err != nil {
		return
	}
	recipes, _ := v.recipes() // damage is the verdict's to report
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.helped == nil {
		a.helped, a.counts, a.able = map[string][]gencode.Target{}, map[gain]int{}, map[need][]gencode.Version{}
	}
	for _, r := range recipes {
		if able := a.ableToolkits(v, r); len(able) > 0 {
			r.module.made = append(r.module.made, r.entry(able[0]))
		}
	}
	for _, judged := range lists.Filter(result.Targets, wantsHelp) {
		if v.helps(judged) {
			a.helped[result.Name()] = append(a.helped[result.Name()], judged.Declared)
		}
	}
	if len(a.helped[result.Name()]) > 0 {
		a.counts[gainOf(result)]++
	}
}

// helps reports whether new entries cure all the modules that a verdict blames, or else spare some the JIT.
func (v *inventory) helps(judged verdict.Verdict) bool {
	hasSASS := func(m *module) bool {
		fit := selectFrom(slices.Concat(m.entries, m.made), judged.Target).Fit
		return m.left == "" && (fit == gencode.Native || fit == gencode.Compatible)
	}
	if judged.Passes || judged.RefusedJIT {
		isOwn := func(e entry) bool { return e.Arch.Capability == judged.Target.Arch.Capability }
		return slices.ContainsFunc(v.modules, func(m *module) bool { return slices.ContainsFunc(m.made, isOwn) })
	}
	fails := map[int]bool{}
	for _, pick := range judged.Picks {
		fails[pick.Module] = !pick.Loads
	}
	links := v.links()
	gainsSASS := func(m *module) bool { return hasSASS(m) && len(m.made) > 0 }
	gainsLinks := len(links) > 0 && lists.All(links, gainsSASS)
	isCured := func(m *module) bool {
		if m.isInput() {
			return fails[m.inFile] && gainsLinks
		}
		// A module that fails although it had SASS is cured only if zstd was in the way.
		wasPacked := gencode.Select(m.Images(), judged.Target).Fit != selectFrom(m.entries, judged.Target).Fit
		return fails[m.inFile] && hasSASS(m) && (len(m.made) > 0 || wasPacked)
	}
	return lists.Count(v.modules, isCured) >= judged.Holes.Count
}

// Advice returns a line for each path of a report that a fit would help. options are those that gave the targets.
func (a *Advisor) Advice(report *survey.Report, options fleet.Options) (lines []string) {
	var paths []string
	cured, spared := map[string][]string{}, map[string][]string{}
	for _, result := range report.Files {
		helped := lists.Filter(result.Targets, func(v verdict.Verdict) bool {
			return wantsHelp(v) && slices.Contains(a.helped[result.Name()], v.Declared)
		})
		if len(helped) == 0 || isPackageOfNVIDIA(result.Supplier) {
			continue
		}
		names := spared
		if slices.ContainsFunc(helped, func(v verdict.Verdict) bool { return !v.Passes }) {
			names = cured
		}
		paths, names[result.Path] = append(paths, result.Path), append(names[result.Path], path.Base(path.Join(result.Path, result.Member)))
	}
	for _, named := range text.Distinct(paths) {
		what := fmt.Sprintf("cure %s without a rebuild", firstOf(cured[named]))
		if len(cured[named]) == 0 {
			what = fmt.Sprintf("spare %s the JIT", firstOf(spared[named]))
		}
		lines = append(lines, fmt.Sprintf("gogpu fit can %s: %s", what, command(named, report, options)))
	}
	return lines
}

func firstOf(names []string) string {
	if len(names) >= mostPlanned {
		return fmt.Sprintf("at least %d files", mostPlanned)
	}
	return text.FirstOfFiles(names)
}

// command returns the gogpu fit to advise. It drops nothing, since the targets that were checked may be only a part of the fleet.
func command(named string, report *survey.Report, options fleet.Options) string {
	words := []string{"gogpu", "fit", "--add-only", "--in-place"}
	for _, target := range options.Targets {
		words = append(words, "--target", target)
	}
	for _, flag := range [][]string{{"--driver", options.Driver}, {"--cuda", options.CUDA}, {"--config", options.Search.Explicit}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	info, err := os.Stat(named)
	hasMember := func(result *verdict.Result) bool { return result.Path == named && result.Member != "" }
	isImageOfRegistry := err != nil
	isArchive := err == nil && !info.IsDir() && !strings.HasSuffix(named, ".whl") && slices.ContainsFunc(report.Files, hasMember)
	if isImageOfRegistry || isArchive {
		return fmt.Sprintf("run %s FOLDER where it is unpacked or installed, as in its Dockerfile", shellquote.Join(words...))
	}
	return shellquote.Join(append(words, named)...)
}
