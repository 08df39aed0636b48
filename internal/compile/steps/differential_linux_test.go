package steps

import (
	"bytes"
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/testenv"
)

var (
	cases = flag.Int("cases", 8, "how many random compiles TestSameAsNVCC compares")
	seed  = flag.Uint64("seed", 1, "which random compiles and edits are made")
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// An outcome is all that a compile leaves, by name: its status, its streams, and each file or section.
type outcome map[string]string

const earlierOutput = "an earlier output"

// compile runs nvcc in a fresh copy of the test's sources in dir, or with a machine its steps.
func compile(t *testing.T, dir, version string, args []string, m *machine) (outcome, error) {
	t.Helper()
	check(t, os.RemoveAll(dir), os.CopyFS(dir, os.DirFS("testdata")), os.Mkdir(filepath.Join(dir, "out"), 0o777))
	check(t, os.WriteFile(filepath.Join(dir, "with space.h"), nil, 0o666))
	// Device debug information holds the sources' times.
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return backdate(path) }))
	return compileIn(t, dir, testenv.NVCC(t, version), args, m)
}

func backdate(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)) }

func compileIn(t *testing.T, dir, program string, args []string, m *machine) (outcome, error) {
	t.Helper()
	line := cmdline.Parse(args, dir, os.Getenv)
	check(t, os.WriteFile(line.Resolve(line.Outputs()[0]), []byte(earlierOutput), 0o666))
	var stdout, stderr bytes.Buffer
	nvcc := proc.Command{Path: program, Args: args, Dir: dir, Stdout: &stdout, Stderr: &stderr}
	g := guard.Start(nil, nil)
	defer g.Finish()
	temp, err := g.TempDir()
	check(t, err)
	if m == nil {
		nvcc.Env = []string{"TMPDIR=" + temp}
		err = nvcc.Run(t.Context(), g)
	} else {
		check(t, Eligible(program, gencode.Version{Major: 13}, line))
		err = m.run(t, Compile{NVCC: nvcc, Line: line, Guard: g})
	}
	left := outcome{"status": fmt.Sprint(err), "stdout": stdout.String(), "stderr": stderr.String()}
	for _, pattern := range []string{"*.*", "out/*"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			left.add(t, path)
		}
	}
	// Only the names of temporary files, and ptxas's own timings, differ from one run of nvcc to the next.
	random := regexp.MustCompile(`[\w/-]*tmpxft_[\w.-]*|Compile time = [\d.]+`)
	for name, content := range left {
		left[name] = random.ReplaceAllString(content, "*")
	}
	return left, err
}

func (o outcome) add(t *testing.T, path string) {
	content, err := os.ReadFile(path)
	check(t, err)
	name := filepath.Base(path)
	o.addContent(t, name, content)
	if file, err := fatbin.Open(path); err == nil {
		defer file.Close()
		for _, module := range file.Modules {
			for i, entry := range module.Entries {
				payload, err := module.Payload(i)
				check(t, err)
				o.addContent(t, fmt.Sprint(name, " image ", i, " ", entry.Image), payload)
			}
		}
	}
}

// addContent takes a file or an image apart, since the names of temporary files in it differ in length from nvcc's.
func (o outcome) addContent(t *testing.T, name string, content []byte) {
	object, err := action.ParseCubin(content)
	if err != nil {
		o[name] = withoutLengthsOfNames(content)
		return
	}
	// The rest of the header has only offsets and counts.
	o[name+" header"] = string(content[:24]) + string(content[48:52])
	for i, section := range object.Sections {
		// The host's debug information names temporary folders.
		isHostsDebug := object.Machine != elf.EM_CUDA && strings.Contains(section.Name, ".debug_")
		if data, _ := section.Data(); !isHostsDebug && section.Type != elf.SHT_SYMTAB && section.Type != elf.SHT_STRTAB {
			// A section of zeros has a size and no data.
			o[fmt.Sprint(name, " ", i, " ", section.Name)] = fmt.Sprint(section.Flags, section.Size-uint64(len(data)), withoutLengthsOfNames(data))
		}
	}
	symbols, err := object.Symbols()
	check(t, err)
	o[name+" symbols"] = fmt.Sprint(symbols)
}

// withoutLengthsOfNames handles the note in which CUDA 13's ptxas names its files under -G. Of the
// note it keeps the text. Of a fatbin around one it keeps nothing, since its images are compared.
func withoutLengthsOfNames(data []byte) string {
	_, note, hasNote := bytes.Cut(data, []byte("\x00ptxas\x00Cuda compilation tools"))
	switch {
	case !hasNote || !bytes.Contains(note, []byte("tmpxft_")):
		return string(data)
	case bytes.Contains(data, []byte(elfMagic)):
		return ""
	default:
		return strings.TrimRight(string(note), "\x00")
	}
}

func (o outcome) compare(t *testing.T, nvcc outcome) {
	t.Helper()
	all := maps.Clone(o)
	maps.Copy(all, nvcc)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got, want := o[name], nvcc[name]; got != want {
			at := 0
			for at < min(len(got), len(want)) && got[at] == want[at] {
				at++
			}
			t.Errorf("%s differs from nvcc's at byte %d:\n got %.300q\nwant %.300q", name, at, got[max(at-60, 0):], want[max(at-60, 0):])
		}
	}
}

const turingAndAmpere = "-gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=[sm_80,compute_80]"

// randomArgs cycles through the sources, so that a small sample has them all. Device debug
// information names temporary files, so it is left uncompressed for those names to be masked.
func randomArgs(random *rand.Rand, i int) []string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] + " " }
	sources := []string{"internal.cu", "warns.cu", fmt.Sprint("fails.cu -DFAULT=", 1+random.IntN(7))}
	phase := pick("-c", "-c", "-c", "-dc", "-fatbin")
	archs := pick(turingAndAmpere, turingAndAmpere, "-arch=sm_80", "-gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_75,code=compute_75",
		"-gencode=arch=compute_80,code=[sm_80,sm_86]")
	if phase == "-dc " && random.IntN(3) == 0 {
		archs = "-gencode=arch=compute_80,code=[lto_80,sm_80] "
	}
	return strings.Fields(phase + archs + strings.TrimSpace(pick("", "./", "system/../")) + sources[i%len(sources)] + " -isystem system " +
		pick("", "-o out/k.o", "-o ./k.cu.obj") +
		pick("", "-MD", "-MMD -MP", "-MD -MT target -MF out/k.o.d", "-MMD -MF deps.txt") +
		pick("", "-O3 -DNDEBUG", "-g -O2", "-g -G -no-compress", "-lineinfo -no-compress") +
		pick("", "-Xcompiler=-fPIC,-Wall", "-ccbin g++ -Xcompiler -fvisibility=hidden", "-Xcompiler -fsanitize=address", "-Xcompiler -Wall,-Werror") +
		pick("", "-std=c++20 --expt-relaxed-constexpr --extended-lambda", "--use_fast_math -maxrregcount=32", "-Xptxas -v", "-Werror all-warnings",
			"-Xfatbin -compress-all", "--default-stream per-thread -x cu", "-Xcudafe --diag_suppress=177 -include device.h -I.",
			"-forward-unknown-to-host-compiler -Wextra --resource-usage"))
}

// TestSameAsNVCC compares a small sample. For a large one, pass -cases and -seed.
func TestSameAsNVCC(t *testing.T) { compareWithNVCC(t, nil) }

func TestSameAsNVCCOnSlurm(t *testing.T) {
	testenv.SkipOutsideCluster(t)
	granted := testenv.Shell(t, "/", "salloc --no-shell --nodes=2 --ntasks=4")
	id := regexp.MustCompile(`Granted job allocation (\d+)`).FindStringSubmatch(granted)[1]
	t.Setenv("SLURM_JOB_ID", id)
	compareWithNVCC(t, &action.Slurm{Allocation: action.Allocation{ID: id, Nodes: 2, Cores: 4}, Shared: t.TempDir(), Gogpu: testenv.Gogpu(t),
		Warn: func(message string) { t.Error(message) }})
}

// compareWithNVCC runs each random compile twice, so that the second finds its steps in the cache.
func compareWithNVCC(t *testing.T, slurm *action.Slurm) {
	versions := []string{"12.4", "12.9", "13.0", "13.2"}
	for i := range *cases {
		random := rand.New(rand.NewPCG(*seed, uint64(i)))
		version, args, cores := versions[i%len(versions)], randomArgs(random, i), []int{0, 1, 15, 15}[random.IntN(4)]
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			t.Logf("CUDA %s, %d idle cores: %s", version, cores, strings.Join(args, " "))
			dir := filepath.Join(t.TempDir(), "project")
			want, _ := compile(t, dir, version, args, nil)
			m := &machine{idle: cores, hasCache: true, slurm: slurm}
			missed, err := compile(t, dir, version, args, m)
			// Flags that nvcc refuses are left for nvcc to report.
			if strings.HasPrefix(want["stderr"], "nvcc fatal") && errors.As(err, &Unrecognised{}) {
				return
			}
			missed.compare(t, want)
			for _, job := range m.jobsOf(action.Cicc) {
				if slurm != nil && err == nil && job.place != action.OnSlurm {
					t.Errorf("cicc for %s did not run on a node", job.Arch)
				}
			}
			m.idle = 15 - cores
			hit, err := compile(t, dir, version, args, m)
			hit.compare(t, want)
			if again := m.jobsOf(action.Cudafe, action.Cicc, action.PTXAS); err == nil && len(again) > 0 {
				t.Errorf("the cache did not have %q", again[0].Args)
			}
		})
	}
}

func TestHostAndDevicesAgreeOnARandomModuleID(t *testing.T) {
	left, err := compile(t, filepath.Join(t.TempDir(), "project"), "12.9", strings.Fields("-c anonymous.cu "+turingAndAmpere), &machine{idle: 15})
	check(t, err)
	kernel, holders := regexp.MustCompile(`_ZN\d+_GLOBAL__N_\w*6hiddenEPi`), map[string][]string{}
	for name, content := range left {
		for _, found := range kernel.FindAllString(content, -1) {
			holders[found] = append(holders[found], name)
		}
	}
	if all := fmt.Sprint(holders); len(holders) != 1 || !strings.Contains(all, ".nv_fatbin") || !strings.Contains(all, ".rodata") {
		t.Errorf("want one name in the fatbin and in the host's strings, got %s", all)
	}
}

func TestFailureNamesItsArchitecture(t *testing.T) {
	for fault, want := range map[int]string{1: "[] []", 2: "[sm_80] []", 5: "[sm_80] [sm_75]", 6: "[sm_75] []"} {
		args := strings.Fields(fmt.Sprintf("-c fails.cu -isystem system -MD -DFAULT=%d %s", fault, turingAndAmpere))
		left, err := compile(t, filepath.Join(t.TempDir(), "project"), "13.0", args, &machine{idle: 1})
		failure, _ := errors.AsType[Failure](err)
		if got := fmt.Sprint(failure.Failed, failure.Compiled); got != want || failure.Status == 0 || left["fails.o"] != earlierOutput {
			t.Errorf("fault %d: %v; failed and passed are %s, want %s\n%s", fault, err, got, want, left["stderr"])
		}
	}
}
