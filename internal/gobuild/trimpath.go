package gobuild

import (
	"os"
	"regexp"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// trimmedToolkit stands for the toolkit's folder in a program built with -trimpath.
const trimmedToolkit = "/cuda"

// reproducibleFlags keeps the builder's folders and random numbers out of an object.
func (c *compiler) reproducibleFlags(t *task) []string {
	// Otherwise the object names a temporary file, with nvcc's process number.
	flags := []string{"--objdir-as-tempdir"}
	// Symbols that must be unique to a source, as in an anonymous namespace, get a hash
	// of its absolute path. Where that is not enough, nvcc adds a random number.
	if t.source != "" {
		content, _ := os.ReadFile(t.set.abs(t.source))
		name := cache.Key(t.source, objcache.TextSum(content))
		flags = append(flags, "-Xcudafe=--orig_src_path_name,"+name, "-Xcicc=--orig_src_path_name,"+name)
		if !c.toolkit.Version.Before(gencode.Version{Major: 12, Minor: 9}) {
			flags = append(flags, "--frandom-seed="+name)
		}
	}
	// The values of -Xcompiler reach a shell without quotes.
	isPlain := regexp.MustCompile(`^[\pL\pN_./@+-]+$`).MatchString
	if isPlain(c.toolkit.Root) && c.toolkit.Root != "/usr" {
		flags = append(flags, "-Xcompiler=-ffile-prefix-map="+c.toolkit.Root+"="+trimmedToolkit)
	}
	if dir := t.set.from.Dir(); isPlain(dir) && cmdline.Parse(t.flags, dir, os.Getenv).Has(cmdline.HostDebug) {
		flags = append(flags, "-Xcompiler=-ffile-prefix-map="+dir+"=.")
	}
	return flags
}

// warnOfUntrimmed names the flags with which nvcc writes absolute paths into device code, whatever it is told.
func (s *session) warnOfUntrimmed(packages []*kernelPackage) {
	for _, pkg := range packages {
		for _, set := range pkg.linked {
			if set.parsedFlags(os.Getenv).Has(cmdline.DeviceDebug, cmdline.LineInfo) {
				text.Warn(s.console, problem.New("%s: -trimpath cannot keep this machine's folders out of kernels built with -G or -lineinfo", set.At).
					Fix("remove that flag for a release").Error())
			}
		}
	}
}
