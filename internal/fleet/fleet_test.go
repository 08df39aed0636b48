package fleet

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/gpu/probe"
)

const mixedFleet = `driver = "535"
target = [
  { gpu = "T4" },
  { name = "training", gpu = "H100", arch = "90a", driver = "550" },
  { name = "old", gpu = "A100", driver = "470" },
]
`

func machineWith(name string, capability gencode.Capability) detect.Machine {
	driver, _ := gencode.ParseDriver("580.65.06")
	return detect.Machine{State: detect.Ready, Driver: driver, GPUs: []detect.GPU{{Name: name, Capability: capability}}}
}

func configIn(t *testing.T, dir, source string) *config.Config {
	t.Helper()
	path := filepath.Join(dir, config.FileName)
	if err := os.WriteFile(path, []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	c, err := config.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func fleetOn(t *testing.T, m detect.Machine, c *config.Config, options Options) *Fleet {
	t.Helper()
	f, err := assemble(c, options, func() probe.Result { return probe.Result{Machine: m} })
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// brief writes targets as name/arch/driver, with a star for a local one.
func brief(targets []gencode.Target) string {
	var words []string
	for _, target := range targets {
		word := target.Name + "/" + target.Arch.Number() + "/" + target.Driver.String()
		if target.Local {
			word = "*" + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestOverrides(t *testing.T) {
	for _, test := range []struct {
		source, variable string
		options          Options
		want             string
	}{
		{mixedFleet, "", Options{}, "T4/75/535 training/90a/550 old/80/470 *H200/90a/580.65.06"},
		{mixedFleet + "build.local = false", " ", Options{}, "T4/75/535 training/90a/550 old/80/470"},
		{mixedFleet + "build.local = false", "Local", Options{}, "*H200/90a/580.65.06"},
		{mixedFleet, "TRAINING, t4;T4,", Options{}, "training/90a/550 T4/75/535"},
		{mixedFleet, "A100,sm_90,H100,L4,B200", Options{}, "A100/80/470 sm_90/90/550 H100/90a/550 L4/89/535 B200/100/570.26"},
		{mixedFleet, "local", Options{Targets: []string{"RTX 4090,8.0"}}, "RTX 4090/89/535 8.0/80/470"},
		{mixedFleet, "", Options{Driver: "470"}, "T4/75/470 training/90a/520.61.05 old/80/470 *H200/90a/580.65.06"},
		{mixedFleet, "", Options{Targets: []string{"H100"}, Driver: "470"}, "H100/90a/470"},
		{mixedFleet, "B200", Options{OS: "windows"}, "B200/100/570.65"},
		{"", "", Options{Driver: "535"}, "H200/90/535"},
	} {
		t.Setenv(TargetsVariable, test.variable)
		f := fleetOn(t, machineWith("H200", 90), configIn(t, t.TempDir(), test.source), test.options)
		if got := brief(f.Targets()); got != test.want {
			t.Errorf("%q, %+v:\n got %s\nwant %s", test.variable, test.options, got, test.want)
		}
	}
}

func TestSimulatorDoesNotAnswerForARealGPU(t *testing.T) {
	c := configIn(t, t.TempDir(), `target = [{ name = "sim", gpu = "V100", via = "gpgpu-sim" }]`)
	for _, test := range []struct {
		word, driver string
		want         gencode.Via
	}{
		{"sim", "535", gencode.GPGPUSim},
		{"V100", "", gencode.GPGPUSim},
		{"7.0", "", gencode.GPGPUSim},
		{"V100", "535", gencode.Direct},
		{"7.0", "535", gencode.Direct},
		{"V100S", "", gencode.Direct},
	} {
		got := fleetOn(t, detect.Machine{}, c, Options{Targets: []string{test.word}, Driver: test.driver}).Targets()
		if len(got) != 1 || got[0].Via != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestBadOverridesNameTheirSource(t *testing.T) {
	c := configIn(t, t.TempDir(), mixedFleet)
	t.Setenv(TargetsVariable, "trainng")
	for want, options := range map[string]Options{
		`GOGPU_TARGETS: "trainng" is neither`: {},
		`--target: "RTX 6000" is ambiguous`:   {Targets: []string{"RTX 6000"}},
		"--target is empty":                   {Targets: []string{""}},
		"--driver: ":                          {Driver: "12.4"},
		"--via: ":                             {Via: "ssh"},
	} {
		if _, err := assemble(c, options, nil); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMachineIsProbedOnlyWhenNeeded(t *testing.T) {
	probes := 0
	machine := func() probe.Result { probes++; return probe.Result{} }
	f, err := assemble(configIn(t, t.TempDir(), mixedFleet), Options{Targets: []string{"T4"}}, machine)
	if err != nil || probes != 0 {
		t.Fatalf("%d probes, %v", probes, err)
	}
	f.Machine()
	if f.Machine(); probes != 1 {
		t.Errorf("%d probes", probes)
	}
}

func TestBrokenDriver(t *testing.T) {
	broken := detect.Machine{State: detect.DriverBroken, Reason: "version mismatch"}
	f := fleetOn(t, broken, configIn(t, t.TempDir(), mixedFleet), Options{})
	if f.RequireTargets() != nil || len(f.Warnings) != 1 || !strings.Contains(f.Warnings[0], broken.Reason) {
		t.Errorf("with targets: %v, warnings %q", f.RequireTargets(), f.Warnings)
	}
	f = fleetOn(t, broken, config.Default(), Options{})
	if err := f.RequireTargets(); err == nil || !strings.Contains(err.Error(), broken.Reason) || !strings.Contains(err.Error(), "gogpu init") {
		t.Errorf("without targets: %v", err)
	}
}

func TestOrigin(t *testing.T) {
	c := configIn(t, t.TempDir(), mixedFleet)
	for _, test := range []struct {
		options Options
		want    [2]int
	}{
		{Options{Targets: []string{"T4"}}, [2]int{3, 1}},
		{Options{Targets: []string{"training"}, Driver: "560"}, [2]int{4, 0}},
		{Options{Targets: []string{"8.0"}}, [2]int{0, 5}},
		{Options{Targets: []string{"L4"}}, [2]int{0, 1}},
	} {
		f := fleetOn(t, detect.Machine{}, c, test.options)
		if gpuAt, driverAt := f.Origin(f.Declared[0]); [2]int{gpuAt.Line, driverAt.Line} != test.want {
			t.Errorf("%+v: got %v and %v, want lines %v", test.options, gpuAt, driverAt, test.want)
		}
	}
}

const rules = `target = [{ gpu = "T4" }, { name = "training", gpu = "H100" }, { name = "spare", gpu = "H200" }]
rule = [
  { files = "hopper/common.cu", kernels = "hopper::common", ptx = false },
  { files = ["hopper/**", "**/flash/*.cu"], kernels = ["hopper::*", "scan"], targets = "training" },
  { files = ["wgmma", "linked/*.cu"], targets = "90a" },
  { files = "next/**", targets = "B200" },
]
verify.allow_partial = ["**/libtorch_cuda.so", "lib/*.a"]
`

func TestForSource(t *testing.T) {
	outside := t.TempDir()
	root := filepath.Join(outside, "flash")
	for _, err := range []error{
		os.MkdirAll(filepath.Join(root, "hopper"), 0o777),
		os.WriteFile(filepath.Join(outside, "b.cu"), nil, 0o666),
		os.Symlink(root, filepath.Join(outside, "alias")),
		os.Symlink(outside, filepath.Join(root, "linked")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	c := configIn(t, root, rules)
	const whole, training, variant = "T4/75/ training/90/ spare/90/ *GH200/90/580.65.06", "training/90/ *GH200/90/580.65.06",
		"training/90a/ spare/90a/ *GH200/90a/580.65.06"
	for _, test := range []struct{ file, variable, want string }{
		{"flash/main.cu", "", whole},
		{"flash/hopper/common.cu", "", whole},
		{"flash/src/hopper/a.cu", "", whole},
		{"flash/hopper/a/b.cu", "", training},
		{"alias/hopper/a.cu", "", training},
		{"build/_deps/flash/a.cu", "", training},
		{"flash/wgmma/a.cu", "", variant},
		{"b.cu", "", variant},
		{"flash/next/a.cu", "", "B200/100/"},
		{"flash/hopper/a.cu", "T4", "training/90/"},
		{"flash/wgmma/a.cu", "T4,sm_90", "sm_90/90a/"},
	} {
		t.Setenv(TargetsVariable, test.variable)
		f := fleetOn(t, machineWith("GH200", 90), c, Options{})
		if got := brief(f.ForSource(filepath.Join(outside, test.file)).Targets); got != test.want {
			t.Errorf("%s with %q:\n got %s\nwant %s", test.file, test.variable, got, test.want)
		}
	}
}

func TestExcuses(t *testing.T) {
	f := fleetOn(t, machineWith("GH200", 90), configIn(t, t.TempDir(), rules), Options{})
	for _, test := range []struct {
		kernels []string
		want    []string
	}{
		{[]string{"hopper::gemm(float*)", "void hopper::copy<(1)/(2)>(int (&) [3])"}, []string{"T4", "spare"}},
		{[]string{"scan", "scan(int)", "void scan<a<b> >(void (*)(int))"}, []string{"T4", "spare"}},
		{[]string{"hopper::gemm(float*)", "saxpy(float*)"}, nil},
		{[]string{"hopper::common(int)"}, nil},
		{[]string{"void launch<hopper::Tile>(hopper::Args)"}, nil},
		{[]string{"scan_all(int)"}, nil},
		{nil, nil},
	} {
		var excused []string
		for _, target := range f.Targets() {
			if f.Excuses(target, test.kernels) {
				excused = append(excused, target.Name)
			}
		}
		if !slices.Equal(excused, test.want) {
			t.Errorf("%q are excused on %q, want %q", test.kernels, excused, test.want)
		}
	}
}

func TestAllowsPartial(t *testing.T) {
	f := fleetOn(t, detect.Machine{}, configIn(t, t.TempDir(), rules), Options{})
	t.Chdir(f.Config.Dir())
	for path, want := range map[string]bool{
		"/opt/torch/libtorch_cuda.so": true, "libtorch_cuda.so": true, "torch.whl/lib/libtorch_cuda.so": true,
		"lib/x.a": true, "/lib/x.a": false, "other/lib/x.a": false, "libmine.so": false,
	} {
		if f.AllowsPartial(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestProposedGlobMatchesItsFile(t *testing.T) {
	dir := t.TempDir()
	for _, source := range []string{filepath.Join(dir, "gemm[fp8]", "a.cu"), filepath.Join(dir, "{old}.cu"), "/elsewhere/k[1].cu"} {
		f := fleetOn(t, detect.Machine{}, configIn(t, dir, mixedFleet), Options{})
		rule := f.ProposeRule(nil, []string{"T4"})
		rule.Files = []string{f.GlobFor(source)}
		f = fleetOn(t, detect.Machine{}, configIn(t, dir, mixedFleet+strings.Join(rule.Lines(), "\n")), Options{})
		if f.ForSource(source).Rule == nil {
			t.Errorf("%q does not match %s", rule.Files, source)
		}
	}
}
