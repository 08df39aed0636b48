package detect

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/driver"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// restrict applies CUDA_VISIBLE_DEVICES, which NVML and nvidia-smi ignore.
func restrict(machine Machine, instances map[string]string, list string) Machine {
	all := machine.GPUs
	chosen, exact := choose(all, instances, list, os.Getenv("CUDA_DEVICE_ORDER") == "PCI_BUS_ID")
	if !exact {
		if seen, ok := seenByCUDA(all); ok {
			chosen = seen
		} else {
			machine.Reason = fmt.Sprintf("%s=%q does not tell which of these GPUs are meant, so all that it could mean count; "+
				"name them by UUID, or set CUDA_DEVICE_ORDER=PCI_BUS_ID", visibleDevices, list)
		}
	}
	machine.GPUs = nil
	for _, i := range chosen {
		machine.GPUs = append(machine.GPUs, all[i])
	}
	for i, gpu := range all {
		if !slices.Contains(chosen, i) {
			machine.Hidden = append(machine.Hidden, gpu)
		}
	}
	if len(chosen) == 0 {
		machine.State, machine.Reason = NoGPU, fmt.Sprintf("%s=%q hides every GPU", visibleDevices, list)
	}
	return machine
}

// choose returns the indexes of the GPUs that a list names, in its order. When
// that is not exact, it returns every GPU that the list could mean.
func choose(gpus []GPU, instances map[string]string, list string, busOrder bool) (chosen []int, exact bool) {
	// CUDA numbers the fastest GPU first, and equal ones in bus order as NVML does.
	numbered := busOrder || !slices.ContainsFunc(gpus, func(gpu GPU) bool { return gpu.Name != gpus[0].Name })
	exact = true
	var ordinals []int
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		var meant []int
		switch ordinal, isOrdinal := leadingNumber(entry); {
		case strings.HasPrefix(entry, "MIG-"):
			meant = parentsOf(gpus, instances, entry)
		case !isOrdinal:
			meant = withUUID(gpus, entry)
		case slices.Contains(ordinals, ordinal):
			return nil, true // a repeated number voids the whole list
		case ordinal < len(gpus):
			ordinals, meant = append(ordinals, ordinal), []int{ordinal}
			if !numbered {
				meant = indexes(gpus, func(GPU) bool { return true })
			}
		}
		if len(meant) == 0 {
			break // an invalid entry ends the list
		}
		exact = exact && len(meant) == 1
		for _, i := range meant {
			if !slices.Contains(chosen, i) {
				chosen = append(chosen, i)
			}
		}
	}
	return chosen, exact || len(ordinals) == len(gpus)
}

// leadingNumber reads an entry as the driver does, for which "1st" is 1.
func leadingNumber(entry string) (int, bool) {
	entry = strings.TrimPrefix(entry, "+")
	number, err := strconv.Atoi(strings.TrimSuffix(entry, strings.TrimLeft(entry, "0123456789")))
	return number, err == nil
}

// withUUID returns the one GPU whose UUID begins with prefix, if there is just one.
func withUUID(gpus []GPU, prefix string) []int {
	digits, isUUID := strings.CutPrefix(prefix, "GPU-")
	if !isUUID || digits == "" {
		return nil
	}
	found := indexes(gpus, func(gpu GPU) bool { return strings.HasPrefix(gpu.UUID, "GPU-"+strings.ToLower(digits)) })
	if len(found) > 1 {
		return nil
	}
	return found
}

// parentsOf returns the GPUs that a MIG instance may belong to.
func parentsOf(gpus []GPU, instances map[string]string, id string) []int {
	// Before driver 470, an instance is MIG-GPU-<uuid>/<gi>/<ci>.
	if parent, _, isPath := strings.Cut(strings.TrimPrefix(id, "MIG-"), "/"); isPath {
		return withUUID(gpus, parent)
	}
	return indexes(gpus, func(gpu GPU) bool {
		for instance, parent := range instances {
			if parent == gpu.UUID && strings.HasPrefix(instance, id) {
				return true
			}
		}
		return gpu.MIG && len(instances) == 0 // listing them can need privileges
	})
}

// seenByCUDA asks the CUDA driver which GPUs it shows in this environment.
func seenByCUDA(gpus []GPU) (seen []int, ok bool) {
	devices, err := driver.Devices()
	if err != nil {
		return nil, false
	}
	for _, device := range devices {
		found := withUUID(gpus, device.UUID)
		if len(found) == 0 {
			return nil, false
		}
		if !slices.Contains(seen, found[0]) {
			seen = append(seen, found[0])
		}
	}
	return seen, true
}

func indexes(gpus []GPU, wanted func(GPU) bool) []int {
	var found []int
	for i, gpu := range gpus {
		if wanted(gpu) {
			found = append(found, i)
		}
	}
	return found
}
