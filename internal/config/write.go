package config

import (
	"cmp"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/gogpu/gogpu/gencode"
)

// pair writes one key and its value as TOML.
func pair[T ~string | []string | bool](key string, value T) string {
	line, _ := toml.Marshal(map[string]T{key: value}) // cannot fail for these types
	return strings.TrimSpace(string(line))
}

func driverPair(target gencode.Target) string {
	if target.Driver.IsZero() {
		return pair("cuda", target.CUDA.String())
	}
	return pair("driver", target.Driver.String())
}

func (c *Config) targetPairs(target gencode.Target) []string {
	var pairs []string
	gpu := spellingOf(target)
	if target.Name != "" && target.Name != target.Model && !strings.EqualFold(target.Name, gpu.Name) {
		pairs = append(pairs, pair("name", target.Name))
	}
	pairs = append(pairs, pair("gpu", gpu.Name))
	if target.Arch.Variant != gpu.Arch.Variant {
		pairs = append(pairs, pair("arch", target.Arch.Number()))
	}
	gpu.OS, gpu.Via = target.OS, target.Via
	inherited := c.Inherit(gpu)
	if !target.DriverCUDA().IsZero() && driverPair(target) != driverPair(inherited) {
		pairs = append(pairs, driverPair(target))
	}
	if target.OS != "" && target.OS != cmp.Or(c.OS.Value, gencode.Linux) {
		pairs = append(pairs, pair("os", target.OS))
	}
	if target.Processor != "" && target.HostProcessor() != inherited.HostProcessor() {
		pairs = append(pairs, pair("processor", target.Processor))
	}
	if target.Via != gencode.Direct && target.Via != c.Via.Value {
		pairs = append(pairs, pair("via", target.Via))
	}
	return pairs
}

// spellingOf returns the most telling value of gpu that reads back as the target's GPU.
func spellingOf(target gencode.Target) gencode.Target {
	for _, spelling := range []string{target.Name, target.Model} {
		gpu, err := gencode.ParseTarget(spelling)
		variantFits := gpu.Arch.Variant == gencode.Plain || gpu.Arch == target.Arch
		if err == nil && SameGPU(gpu, target) && variantFits {
			return gpu
		}
	}
	return gencode.Target{Name: target.Arch.String(), Arch: target.Arch}
}

func kernelPairs(kernel Kernel) []string {
	pairs := []string{pair("sources", kernel.Sources)}
	add := func(wanted bool, line string) {
		if wanted {
			pairs = append(pairs, line)
		}
	}
	add(kernel.Package != "", pair("package", kernel.Package))
	add(cmp.Or(kernel.Output, OutputLink) != OutputLink, pair("output", kernel.Output))
	add(len(kernel.Flags.Value) > 0, pair("flags", kernel.Flags.Value))
	add(len(kernel.Libs) > 0, pair("libs", kernel.Libs))
	add(len(kernel.Tags) > 0, pair("tags", kernel.Tags))
	add(kernel.RDC, pair("rdc", true))
	add(kernel.Syso, pair("syso", true))
	return pairs
}
