package detect

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/libcuda"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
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
	machine.GPUs = lists.Map(chosen, func(i int) GPU { return all[i] })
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
	var ordinals, named []int
	for entry := range strings.SplitSeq(list, ",") {
		meant, seen := withUUID(gpus, entry), &named
		ordinal, isOrdinal := leadingNumber(entry)
		if isOrdinal && ordinal >= 0 && ordinal < len(gpus) {
			meant, seen = []int{ordinal}, &ordinals
		}
		switch {
		case len(meant) == 0:
			meant = parentsOf(gpus, instances, entry)
		case slices.Contains(*seen, meant[0]):
			return nil, true // a repeated GPU voids the whole list
		default:
			*seen = append(*seen, meant[0])
		}
		if len(meant) == 0 {
			break // an invalid entry ends the list
		}
		if isOrdinal && !numbered {
			meant = indexes(gpus, func(GPU) bool { return true })
		}
		exact = exact && len(meant) == 1
		chosen = text.Distinct(append(chosen, meant...))
	}
	// What numbers and UUIDs mean in one list is undocumented.
	mixed := len(ordinals) > 0 && len(named) > 0 && len(chosen) > 1
	return chosen, !mixed && (exact || len(ordinals) == len(gpus))
}

// leadingNumber reads an entry as the driver does, for which " 1st" is 1.
func leadingNumber(entry string) (int, bool) {
	entry = strings.TrimSpace(entry)
	number, err := strconv.Atoi(strings.TrimSuffix(entry, strings.TrimLeft(entry, "+-0123456789")))
	return number, err == nil
}

// abbreviates reports whether an entry is the beginning of a UUID. The driver
// minds neither case, nor dashes, nor whether it says GPU or MIG, nor what
// follows the last digit.
func abbreviates(entry, uuid string) bool {
	digits := func(id string) string {
		if !strings.HasPrefix(id, "GPU-") && !strings.HasPrefix(id, "MIG-") {
			return ""
		}
		return strings.ToLower(strings.TrimSpace(strings.ReplaceAll(id[len("GPU-"):], "-", "")))
	}
	given, whole := digits(entry), digits(uuid)
	return given != "" && whole != "" && strings.HasPrefix(whole, given[:min(len(given), len(whole))])
}

// withUUID returns the GPU whose UUID an entry abbreviates, if there is just one.
func withUUID(gpus []GPU, entry string) []int {
	if found := indexes(gpus, func(gpu GPU) bool { return abbreviates(entry, gpu.UUID) }); len(found) == 1 {
		return found
	}
	return nil
}

// parentsOf returns the GPUs that an entry may name a MIG instance of.
func parentsOf(gpus []GPU, instances map[string]string, entry string) []int {
	id, isInstance := strings.CutPrefix(entry, "MIG-")
	if !isInstance {
		return nil
	}
	return indexes(gpus, func(gpu GPU) bool {
		// Before driver 470, an instance is MIG-GPU-<uuid>/<gi>/<ci>.
		if parent, _, isPath := strings.Cut(id, "/"); isPath {
			return gpu.MIG && abbreviates(parent, gpu.UUID)
		}
		for instance, parent := range instances {
			if parent == gpu.UUID && abbreviates(entry, instance) {
				return true
			}
		}
		return gpu.MIG && len(instances) == 0 // listing them can need privileges
	})
}

// seenByCUDA asks the CUDA driver which GPUs it shows in this environment.
func seenByCUDA(gpus []GPU) (seen []int, ok bool) {
	devices, err := libcuda.Devices()
	if err != nil {
		return nil, false
	}
	for _, device := range devices {
		found := withUUID(gpus, device.UUID)
		if len(found) == 0 {
			return nil, false
		}
		seen = append(seen, found...)
	}
	return text.Distinct(seen), true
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
