package config

import (
	"strings"
	"testing"
)

func readKernelList(key string, words []string) error {
	_, err := parseText("[[kernel]]\npackage = 'a'\n" + pair(key, words))
	return err
}

func TestAllowedFlags(t *testing.T) {
	for _, flags := range [][]string{
		{"-O3", "-g", "-G", "-lineinfo", "--use_fast_math", "--expt-relaxed-constexpr", "--extended-lambda"},
		{"-std=c++17", "--std", "c++20", "-maxrregcount=64", "--fmad=false", "--default-stream", "per-thread"},
		{"-DN=4", "-D", "FAST", "-UDEBUG", "-Iinclude", "-I", "../my héaders", "-isystem=/opt/x", "-L/opt/lib"},
		{"-Xcompiler", "-fPIC,-Wall,-march=native", "-Xcompiler=-O2 -fopenmp", "-Xptxas", "-v", "-Xptxas=-dlcm=cg"},
		{"-Werror", "all-warnings", "-Wno-deprecated-gpu-targets", "-diag-suppress=177,550", "-Xcudafe", "--diag_suppress=177"},
	} {
		if err := readKernelList("flags", flags); err != nil {
			t.Error(err)
		}
	}
}

func TestRefusedFlags(t *testing.T) {
	for _, flags := range [][]string{
		{"-ccbin", "./cc"}, {"-ccbin=./cc"}, {"--compiler-bindir=."}, {"-run"}, {"-o", "x"}, {"-odir=x"}, {"-keep"}, {"-MF", "x"},
		{"--options-file", "x"}, {"-optf=x"}, {"@x"}, {"other.cu"}, {"-O3", "x.o"}, {"-I"}, {"-Xlinker", "-T"},
		{"-Xcompiler", "-fplugin=x.so"}, {"-Xcompiler=-Wall,-wrapper,x"}, {"-Xcompiler", "-Wall -B."}, {"-Xcompiler=-Wl,-g"},
		{"-Xcompiler=@x"}, {"-Xcompiler", "-specs=x"}, {"-Xptxas=-o=x"}, {"-Xptxas", "--options-file=x"},
		{"-DX=$(x)"}, {"-DX=`x`"}, {"-DX=a;b"}, {"-DX=a\nb"}, {`-DX="`}, {"-Ia|b"}, {"-I@x"}, {"-Ia,-B."}, {"-Ia -B."}, {"-std=c++17 -B."},
	} {
		if err := readKernelList("flags", flags); err == nil || !strings.Contains(err.Error(), allowVariable) {
			t.Errorf("%q: %v", flags, err)
		}
	}
	for _, lib := range []string{"-Wl,-x", "a b", "../x", ":x.so", "@x", "$(x)"} {
		if err := readKernelList("libs", []string{lib}); err == nil {
			t.Errorf("the library %q is accepted", lib)
		}
	}
}

func TestEnvironmentWidensTheList(t *testing.T) {
	t.Setenv(allowVariable, `-ccbin g\+\+-\d+|-keep|:libx\.a`)
	if err := readKernelList("flags", []string{"-ccbin", "g++-12", "-keep", "-O3"}); err != nil {
		t.Error(err)
	}
	if err := readKernelList("libs", []string{":libx.a"}); err != nil {
		t.Error(err)
	}
	for _, flags := range [][]string{{"-ccbin", "./cc"}, {"-keep-dir=x"}, {"-keep", "x.o"}} {
		if readKernelList("flags", flags) == nil {
			t.Errorf("%q is accepted", flags)
		}
	}
	t.Setenv(allowVariable, "(")
	if err := readKernelList("flags", []string{"-keep"}); err == nil || !strings.HasPrefix(err.Error(), allowVariable) {
		t.Errorf("a bad expression gives %v", err)
	}
}
