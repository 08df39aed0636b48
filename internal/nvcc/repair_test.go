package nvcc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/toolchain"
)

func archOf(t *testing.T, number string) gencode.Arch {
	t.Helper()
	arch, err := gencode.ParseArch(number)
	if err != nil {
		t.Fatal(err)
	}
	return arch
}

// decided returns the run of a command line under CUDA 13.0, which need not be installed.
// A GPU with a star after its number is this machine's.
func decided(t *testing.T, gpus, args string) run {
	t.Helper()
	f := &fleet.Fleet{Config: config.Default()}
	for gpu := range strings.FieldsSeq(gpus) {
		number, isLocal := strings.CutSuffix(gpu, "*")
		target := gencode.Target{Name: number, Arch: archOf(t, number), Local: isLocal}
		if isLocal {
			f.Local = append(f.Local, target)
		} else {
			f.Declared = append(f.Declared, target)
		}
	}
	toolkit := &toolchain.Toolkit{Toolkit: gencode.FindRelease(gencode.Version{Major: 13}).Toolkit()}
	job := Job{Fleet: f, Toolkit: toolkit, Dir: t.TempDir()}
	runs, err := newCall(job).decider().runs(cmdline.Parse(strings.Fields(args), job.Dir, func(string) string { return "" }))
	if err != nil {
		t.Fatal(err)
	}
	return runs[0]
}

// shortly writes a line with each pair as "80:sm_90".
func shortly(line cmdline.Line) string {
	return strings.NewReplacer("-gencode=arch=compute_", "", ",code=", ":").Replace(strings.Join(line.Words(), " "))
}

func TestRepairs(t *testing.T) {
	const wholeList = `-Xcompiler=-U__CUDA_ARCH_LIST__,-D__CUDA_ARCH_LIST__=750\,900`
	pass75, pass90 := archOf(t, "75"), archOf(t, "90")
	failed, undefined := attempt{failed: true}, attempt{failed: true, stderr: "undefined reference to `k()'"}
	for _, test := range []struct {
		name, gpus, args string
		attempt          attempt
		failing          string // the architectures of the pieces that failed
		want             string // the next line, or "" for no repair
	}{
		{"a clean compile", "75 90", "-c k.cu", attempt{}, "", ""},
		{"an error of the host", "75 90", "-c k.cu", failed, "", ""},
		{"a declared GPU's pass", "75 90", "-c k.cu", failed, "75", ""},
		{"the caller's pass", "90", "-c k.cu -arch=sm_75", failed, "75 90", ""},
		{"the forward PTX", "90a", "-c k.cu", failed, "90", "-c k.cu 90a:sm_90a"},
		{"the forward PTX and more", "75 90a", "-c k.cu", failed, "75 90", ""},
		{"a local GPU", "90 75*", "-c k.cu", failed, "75", "-c k.cu 90:sm_90 90:compute_90 " + wholeList},
		{"a local GPU that runs older code", "80 86*", "-c k.cu", failed, "86", "-c k.cu 80:sm_80 80:compute_80"},
		{"a flaw on a local GPU", "90 75*", "-c k.cu -arch=sm_90", attempt{}, "75", "-c k.cu 90:sm_90 90:compute_90 " + wholeList},
		{"a local GPU that is the whole fleet", "75* 90*", "-c k.cu", failed, "75", ""},
		{"SASS beside the caller's that fits", "89 90", "-c k.cu -arch=sm_80", failed, "89", "-c k.cu 80:sm_80 80:sm_90 80:compute_80"},
		{"SASS that nothing stands in for", "90", "-c k.cu -arch=compute_80 -code=sm_80 -gencode arch=compute_100a,code=sm_100a", failed, "90", ""},
		{"SASS in whose place another pass would run", "80 89", "-c k.cu -arch=compute_86", failed, "86 89", ""},
		{"a kernel that only the oldest pass defines", "75 90", "k.cu", undefined, "", "k.cu 90:sm_90 90:compute_90 75:sm_75"},
		{"an undefined reference with one pass", "75 90", "k.cu -arch=sm_75", undefined, "", ""},
		{"a pass that saw more", "75 90", "-c k.cu", attempt{symbols: []symbols{{pass75: {"a", "b"}, pass90: {"a"}}}}, "", "-c k.cu 90:sm_90 90:compute_90 75:sm_75"},
		{"a pass that saw others", "75 90", "-c k.cu -arch=sm_90", attempt{symbols: []symbols{{pass75: {"a", "b"}, pass90: {"c"}}}}, "", ""},
		{"LTO that misleads CUB", "90", "-dlink -dlto -arch=sm_80 k.o", attempt{isMislabelled: true}, "", "-dlink -arch=sm_80 k.o 80:sm_90"},
	} {
		r, a := decided(t, test.gpus, test.args), test.attempt
		a.toolkit, a.pieces = gencode.Version{Major: 13}, slices.Clone(r.pieces)
		for i, piece := range a.pieces {
			a.pieces[i].Failed = slices.Contains(strings.Fields(test.failing), piece.Arch.Number())
		}
		proposed, found := propose(r, a)
		if got := shortly(proposed.run.line); got != test.want || found != (test.want != "") {
			t.Errorf("%s:\n got %q\nwant %q", test.name, got, test.want)
		}
		if added := lists.Without(virtualArchs(proposed.run.pairs), virtualArchs(r.pairs)); len(added) > 0 {
			t.Errorf("%s: the repair adds %v", test.name, added)
		}
		if _, again := withHost(proposed.run, r.host); again && proposed.run.hostIsSettled {
			t.Errorf("%s: the host can be changed back", test.name)
		}
	}
}

func TestBlameTriesOnlyWhatItMust(t *testing.T) {
	const ofCompiler, ofAssembler = "1 error detected in the compilation of k.cu", "ptxas error   : too much"
	for _, test := range []struct {
		gpus, args, stderr string
		status             int
		failing, want      string // what does not compile; and what is blamed, after how many trials
	}{
		{"75 80 90", "-c k.cu", ofCompiler, 2, "75 80 90", "[] 0"},
		{"75 80 86 89 90", "-c k.cu", ofCompiler, 1, "75 80 86 89 90", "[sm_75 sm_80 sm_86 sm_89 sm_90] 2"},
		{"75 80 90", "-c k.cu", ofCompiler, 1, "80", "[sm_80] 3"},
		{"80 89 90", "-c k.cu -arch=sm_80", ofCompiler, 1, "80 89 90", "[sm_80 sm_89 sm_90] 0"},
		{"80 89 90", "-c k.cu -arch=sm_80", ofAssembler, 255, "89", "[sm_89] 3"},
		{"75 89 90", "-c k.cu -arch=sm_80", ofCompiler, 1, "75", "[sm_75] 2"},
	} {
		trials := 0
		failure := compile.Failure{Exit: proc.Exit{Status: test.status, Stderr: test.stderr}}
		var blamed []gencode.Arch
		for _, piece := range blame(decided(t, test.gpus, test.args), failure, func(piece Piece) bool {
			trials++
			return !slices.Contains(strings.Fields(test.failing), piece.Arch.Number())
		}) {
			if piece.Failed {
				blamed = append(blamed, piece.Arch)
			}
		}
		if got := fmt.Sprint(blamed, trials); got != test.want {
			t.Errorf("%s for %s, of which %s fail: got %s, want %s", test.args, test.gpus, test.failing, got, test.want)
		}
	}
}

func TestCodeTellsWhatIsSurplus(t *testing.T) {
	r := decided(t, "86 90", "-c k.cu -arch=all-major")
	if got := fmt.Sprint(r.surplus); got != "[sm_75 sm_100 sm_110 sm_120]" {
		t.Errorf("got %s", got)
	}
}
