package detect

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/libcuda"
)

// An smiProgram is the path of nvidia-smi.
type smiProgram string

// run returns both streams, since nvidia-smi prints its errors on stdout.
func (p smiProgram) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, libcuda.TimeLimit())
	defer cancel()
	command := exec.CommandContext(ctx, string(p), args...)
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	if ctx.Err() != nil {
		return "", errors.New("timed out")
	}
	return string(output), err
}

func askSMI(ctx context.Context) answer {
	program := smiProgram(libcuda.FindSMI())
	if program == "" {
		return absent()
	}
	found := program.query(ctx)
	if found.State != Ready {
		return found
	}
	if slices.ContainsFunc(found.GPUs, func(gpu GPU) bool { return gpu.MIG }) {
		list, _ := program.run(ctx, "-L")
		found.instances = parseInstances(list)
	}
	// No query field holds the CUDA version. The library is quicker to ask than the table.
	if _, err := libcuda.Version(); err != nil {
		table, _ := program.run(ctx)
		if match := smiPatterns().cuda.FindStringSubmatch(table); match != nil {
			found.CUDA, _ = gencode.ParseVersion(match[1])
		}
	}
	return found
}

func (p smiProgram) query(ctx context.Context) answer {
	const essential = 3
	fields := []string{"name", "compute_cap", "driver_version", "uuid", "compute_mode", "mig.mode.current"}
	for {
		output, err := p.run(ctx, "--query-gpu="+strings.Join(fields, ","), "--format=csv,noheader")
		found := parseQuery(output, err)
		_, hasExited := errors.AsType[*exec.ExitError](err)
		// An older nvidia-smi refuses the fields that it lacks, one at a time.
		refused := slices.IndexFunc(fields, func(field string) bool { return strings.Contains(output, `"`+field+`" is not a valid field`) })
		switch {
		case refused > 0:
			fields = slices.Delete(fields, refused, refused+1)
		case hasExited && found.State == DriverBroken && !found.conclusive && len(fields) > essential:
			fields = fields[:essential]
		default:
			return found
		}
	}
}

// parseQuery reads the answer to a query. Stand-ins for nvidia-smi often print
// other columns than those asked for, or the table.
func parseQuery(output string, runErr error) answer {
	if failure, ok := knownFailure(output); ok {
		return failure
	}
	found := answer{Machine: Machine{State: Ready}}
	for line := range strings.Lines(output) {
		if gpu, version, ok := parseRow(line); ok {
			found.Driver, found.GPUs = version, append(found.GPUs, gpu)
		}
	}
	if strings.Contains(output, "| NVIDIA-SMI ") {
		inventory, _ := ReadInventory(output)
		for _, seen := range inventory.GPUs {
			found.Driver, found.GPUs = seen.Driver, append(found.GPUs, GPU{Name: seen.Name, Capability: seen.Arch.Capability})
		}
	}
	// A damaged infoROM is a warning with an exit status of its own.
	if len(found.GPUs) > 0 && (runErr == nil || strings.Contains(output, "infoROM")) {
		return found
	}
	message, _, _ := strings.Cut(strings.TrimSpace(output), "\n")
	switch {
	case message != "":
		return unexplained("nvidia-smi failed: %.200q", strings.TrimSpace(message))
	case runErr != nil:
		return unexplained("nvidia-smi failed: %v", runErr)
	default:
		return noDevices()
	}
}

// parseRow tells cells by their content. A line is a GPU's only if it has a driver
// version, a known name or nothing but a capability, so that no message is taken for one.
func parseRow(line string) (gpu GPU, version gencode.Driver, ok bool) {
	cells := strings.Split(line, ",")
	for i, cell := range cells {
		cell = strings.TrimSpace(cell)
		cells[i] = cell
		switch {
		case strings.HasPrefix(cell, "GPU-"):
			gpu.UUID = cell
		case cell == "Enabled":
			gpu.MIG = true
		case strings.HasPrefix(cell, "Exclusive") || cell == "Prohibited":
			gpu.Exclusive = true
		case !isNumeric(cell):
			gpu.Name = cmp.Or(gpu.Name, cell)
		case version.IsZero() && (strings.Contains(cell, ".") || isBranch(cell)):
			version, _ = gencode.ParseDriver(cell)
		}
	}
	if archs := capabilityFields(cells); len(archs) > 0 {
		gpu.Capability = archs[0].Capability
	}
	if gpu.Name == "" && gpu.Capability != 0 {
		gpu.Name = gencode.Arch{Capability: gpu.Capability}.String()
		return gpu, version, true
	}
	_, unknown := gencode.LookupGPU(gpu.Name)
	return gpu, version, unknown == nil || gpu.Name != "" && !version.IsZero()
}

func knownFailure(output string) (answer, bool) {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(output), phrase) })
	}
	switch {
	case says("version mismatch"):
		return versionMismatch(), true
	case says("gpu is lost", "requires reset", "unable to determine the device handle"):
		return gpuLost(), true
	case says("stub library"):
		return stubLibrary(libcuda.NVML), true
	case says("couldn't communicate with the nvidia driver", "driver not loaded"):
		return notLoaded(), true
	case says("no devices were found"):
		return noDevices(), true
	default:
		return answer{}, false
	}
}

// parseInstances reads nvidia-smi -L, which lists each MIG instance below its GPU.
func parseInstances(list string) map[string]string {
	instances := map[string]string{}
	var parent string
	for _, match := range regexp.MustCompile(`\(UUID:\s*((GPU|MIG)-[^\s)]+)`).FindAllStringSubmatch(list, -1) {
		if uuid, kind := match[1], match[2]; kind == "GPU" {
			parent = uuid
		} else {
			instances[uuid] = parent
		}
	}
	return instances
}
