package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text/charset"
)

// Read reads and checks the file at path.
func Read(path string) (*Config, error) {
	doc, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	return doc.config()
}

// ReadKernels reads the [[kernel]] tables alone, for a dependency, whose fleet does not count.
func ReadKernels(path string) (*Config, error) {
	doc, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	doc.top.fields = slices.DeleteFunc(doc.top.fields, func(f field) bool { return f.key != "kernel" })
	doc.tables = doc.named("kernel")
	return doc.config()
}

func readDocument(path string) (*document, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	content, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, charset.Decode(content))
}

func readFile(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return nil, problem.New("%s is a link to %s, which does not exist", fsutil.Short(path), target).
				Fix("restore that file, or remove the link")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", fsutil.Short(path), cmp.Or(errors.Unwrap(err), err))
	}
	return content, nil
}

func (d *document) config() (*Config, error) {
	if err := d.checkKeys(); err != nil {
		return nil, err
	}
	c := Default()
	c.Path = d.top.at.File
	if err := c.readPlatform(d.top); err != nil {
		return nil, err
	}
	// Rules refer to the targets and to [build], wherever those stand in the file.
	for _, kind := range []struct {
		name string
		read func(*table) error
	}{{"target", c.readTarget}, {"build", c.readBuild}, {"verify", c.readVerify}, {"rule", c.readRule}, {"kernel", c.readKernel}} {
		for _, t := range d.named(kind.name) {
			if err := kind.read(t); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}

// readPlatform reads the keys that the top level and a [[target]] share.
func (c *Config) readPlatform(t *table) error {
	err := cmp.Or(
		setting(t, "driver", &c.Driver, parsed(gencode.ParseDriver)),
		setting(t, "cuda", &c.CUDA, parsed(gencode.ParseVersion)),
		setting(t, "os", &c.OS, parsed(gencode.ParseOS)),
		setting(t, "processor", &c.Processor, parsed(gencode.ParseProcessor)),
		setting(t, "via", &c.Via, parsed(gencode.ParseVia)),
	)
	if err == nil && !c.Driver.At.IsZero() && !c.CUDA.At.IsZero() {
		return c.CUDA.At.mistake(fmt.Sprintf("cuda and driver (line %d) both name the oldest driver", c.Driver.At.Line),
			"keep one of the two; to require a toolkit version, set toolkit under [build]")
	}
	return err
}

func (c *Config) readBuild(t *table) error {
	return cmp.Or(
		setting(t, "local", &c.Build.Local, readBool),
		setting(t, "ptx", &c.Build.PTX, readBool),
		setting(t, "optimize", &c.Build.Optimize, choice(gencode.Speed, gencode.Size)),
		setting(t, "caller_archs", &c.Build.CallerArchs, choice(Extend, Replace, Keep, Trust)),
		setting(t, "toolkit", &c.Build.Toolkit, parsed(gencode.ParseConstraint)),
		setting(t, "launcher", &c.Build.Launcher, choice(Sccache, Ccache)),
		setting(t, "cache", &c.Build.Cache, readBool),
		setting(t, "cores", &c.Build.Cores, parsed(ParseCores)),
		setting(t, "memory", &c.Build.Memory, parsed(ParseSize)),
	)
}

func (c *Config) readVerify(t *table) error {
	return cmp.Or(
		setting(t, "jit", &c.Verify.JIT, choice(Allow, Warn, Error)),
		setting(t, "load", &c.Verify.Load, choice(LoadAuto, LoadRequire, LoadOff)),
		setting(t, "unchecked", &c.Verify.Unchecked, choice(Warn, Error)),
		setting(t, "empty_kernels", &c.Verify.EmptyKernels, choice(Allow, Warn, Error)),
		value(t, "allow_partial", &c.Verify.AllowPartial, readGlobs),
		setting(t, "container_mode", &c.Verify.ContainerMode, choice(Legacy, CDI)),
	)
}

func (c *Config) readRule(t *table) error {
	rule := Rule{At: t.at, PTX: c.Build.PTX, CallerArchs: c.Build.CallerArchs}
	err := cmp.Or(
		value(t, "files", &rule.Files, readGlobs),
		value(t, "kernels", &rule.Kernels, readList),
		value(t, "packages", &rule.Packages, readGlobs),
		value(t, "binaries", &rule.Binaries, readGlobs),
		value(t, "targets", &rule.Targets, func(f field) ([]gencode.Target, error) { return c.readRuleTargets(f, rule) }),
		setting(t, "ptx", &rule.PTX, readBool),
		setting(t, "caller_archs", &rule.CallerArchs, choice(Extend, Replace, Keep, Trust)),
	)
	switch {
	case err != nil:
	case len(rule.Files)+len(rule.Kernels) == 0 && !rule.IsForShipped():
		return t.at.mistake("this [[rule]] matches nothing", `add files = ["kernels/hopper/**"], kernels = ["hopper::*"] or packages = ["xformers"]`)
	case rule.IsForShipped() && rule.Targets == nil:
		return t.at.mistake("this [[rule]] does not say which targets those files are meant for", `add targets = ["H100"], or targets = [] for none`)
	}
	c.Rules = append(c.Rules, rule)
	return err
}

func (c *Config) readRuleTargets(f field, rule Rule) ([]gencode.Target, error) {
	words, err := readList(f)
	// A shipped file may be meant for no target, but a source must be compiled for some.
	mayBeEmpty := rule.IsForShipped() && len(rule.Files)+len(rule.Kernels) == 0
	if err == nil && len(words) == 0 && !mayBeEmpty {
		return nil, f.at.mistake("targets is empty", "name a target, or remove the line to mean the whole fleet")
	}
	targets := []gencode.Target{}
	for _, word := range words {
		meant, err := c.RuleTargets(word)
		if err != nil {
			return nil, f.wrongValue(err)
		}
		targets = append(targets, meant...)
	}
	return targets, err
}
