package detect

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/driver"
)

// An smiProgram is the path of nvidia-smi.
type smiProgram string

// run returns both streams, since nvidia-smi prints its errors on stdout.
func (p smiProgram) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), driver.TimeLimit())
	defer cancel()
	command := exec.CommandContext(ctx, string(p), args...)
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	if ctx.Err() != nil {
		return "", errors.New("timed out")
	}
	return string(output), err
}

func askSMI() survey {
	program := smiProgram(driver.FindSMI())
	if program == "" {
		return absent()
	}
	found := program.query()
	if found.State != Ready {
		return found
	}
	if slices.ContainsFunc(found.GPUs, func(gpu GPU) bool { return gpu.MIG }) {
		list, _ := program.run("-L")
		found.instances = parseInstances(list)
	}
	// No query field holds the CUDA version. The library is quicker to ask than the table.
	if _, err := driver.Version(); err != nil {
		table, _ := program.run()
		found.CUDA, _ = gencode.ParseVersion(wordAfter(table, "CUDA Version:"))
	}
	return found
}

func (p smiProgram) query() survey {
	fields := []string{"name", "compute_cap", "driver_version", "uuid", "compute_mode", "mig.mode.current"}
	for {
		output, err := p.run("--query-gpu="+strings.Join(fields, ","), "--format=csv,noheader")
		// An older nvidia-smi refuses the fields that it lacks, one at a time.
		refused := slices.IndexFunc(fields, func(field string) bool { return strings.Contains(output, `"`+field+`" is not a valid field`) })
		if refused <= 0 {
			return parseQuery(fields, output, err)
		}
		fields = slices.Delete(fields, refused, refused+1)
	}
}

// parseQuery reads the answer to a query. A line counts as a GPU only if it has
// a driver version in the right column, so that no message is taken for one.
func parseQuery(fields []string, output string, runErr error) survey {
	if failure, ok := knownFailure(output); ok {
		return failure
	}
	found := survey{Machine: Machine{State: Ready}}
	for line := range strings.Lines(output) {
		row := map[string]string{}
		for i, cell := range strings.SplitN(line, ",", len(fields)) {
			row[fields[i]] = strings.TrimSpace(cell)
		}
		if version, err := gencode.ParseDriver(row["driver_version"]); err == nil {
			found.Driver, found.GPUs = version, append(found.GPUs, gpuOfRow(row))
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

func gpuOfRow(row map[string]string) GPU {
	mode := row["compute_mode"]
	gpu := GPU{
		Name:      row["name"],
		MIG:       row["mig.mode.current"] == "Enabled",
		Exclusive: strings.HasPrefix(mode, "Exclusive") || mode == "Prohibited",
	}
	if strings.HasPrefix(row["uuid"], "GPU-") {
		gpu.UUID = row["uuid"]
	}
	if arch, err := gencode.ParseArch(row["compute_cap"]); err == nil {
		gpu.Capability = arch.Capability
	}
	return gpu
}

func knownFailure(output string) (survey, bool) {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(output), phrase) })
	}
	switch {
	case says("version mismatch"):
		return versionMismatch(), true
	case says("gpu is lost", "requires reset", "unable to determine the device handle"):
		return gpuLost(), true
	case says("stub library"):
		return stubLibrary(driver.NVML), true
	case says("couldn't communicate with the nvidia driver", "driver not loaded"):
		return notLoaded(), true
	case says("no devices were found"):
		return noDevices(), true
	default:
		return survey{}, false
	}
}

// parseInstances reads nvidia-smi -L, which lists each MIG instance below its GPU.
func parseInstances(list string) map[string]string {
	instances := map[string]string{}
	var parent string
	for line := range strings.Lines(list) {
		switch uuid := strings.TrimSuffix(wordAfter(line, "(UUID:"), ")"); {
		case strings.HasPrefix(uuid, "GPU-"):
			parent = uuid
		case strings.HasPrefix(uuid, "MIG-"):
			instances[uuid] = parent
		}
	}
	return instances
}

func wordAfter(text, label string) string {
	_, rest, _ := strings.Cut(text, label)
	for word := range strings.FieldsSeq(rest) {
		return word
	}
	return ""
}
