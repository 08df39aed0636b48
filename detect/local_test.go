package detect

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestChoose(t *testing.T) {
	same := []GPU{{Name: "T4", UUID: "GPU-aa11"}, {Name: "T4", UUID: "GPU-aa22"}, {Name: "T4", UUID: "GPU-bb33"}}
	mixed := []GPU{{Name: "T4", UUID: "GPU-aa11"}, {Name: "A100", UUID: "GPU-aa22", MIG: true}, {Name: "H100", UUID: "GPU-bb33", MIG: true}}
	instances := map[string]string{"MIG-cc44": "GPU-aa22", "MIG-dd55": "GPU-bb33"}
	for _, test := range []struct {
		gpus      []GPU
		instances map[string]string
		list      string
		busOrder  bool
		want      []int
		doubtful  bool
	}{
		{gpus: same, list: ""},
		{gpus: same, list: "-1"},
		{gpus: same, list: "NoDevFiles"},
		{gpus: same, list: "3,0"},
		{gpus: same, list: "0,0"},
		{gpus: same, list: "2,0", want: []int{2, 0}},
		{gpus: same, list: " 1, 2", want: []int{1, 2}},
		{gpus: same, list: "1,", want: []int{1}},
		{gpus: same, list: "1st", want: []int{1}},
		{gpus: same, list: "0,2,-1,1", want: []int{0, 2}},
		{gpus: same, list: "GPU-aa"},
		{gpus: same, list: "GPU-"},
		{gpus: same, list: "GPU-b,GPU-AA2", want: []int{2, 1}},
		{gpus: same, list: "GPU-aa11,GPU-ff,GPU-bb33", want: []int{0}},
		{gpus: same, list: "MIG-cc44"},
		{gpus: same, list: "-0", want: []int{0}},
		{gpus: same, list: " GPU-aa11"},
		{gpus: same, list: "GPU-aa11,GPU-aa1"},
		{gpus: same, list: "GPU-a-a22x,MIG-bb33", want: []int{1, 2}},
		{gpus: same, list: "MIG-GPU-aa22/1/0"},
		{gpus: same, list: "0,GPU-bb33", want: []int{0, 2}, doubtful: true},
		{gpus: mixed, list: "0", want: []int{0, 1, 2}, doubtful: true},
		{gpus: mixed, list: "0", busOrder: true, want: []int{0}},
		{gpus: mixed, list: "2,1,0", want: []int{0, 1, 2}},
		{gpus: mixed, list: "3"},
		{gpus: mixed, list: "GPU-bb33", want: []int{2}},
		{gpus: mixed, list: "MIG-GPU-aa22/1/0", want: []int{1}},
		{gpus: mixed, instances: instances, list: "MIG-dd55", want: []int{2}},
		{gpus: mixed, instances: instances, list: "MIG-ee66"},
		{gpus: mixed, list: "MIG-dd55", want: []int{1, 2}, doubtful: true},
	} {
		got, exact := choose(test.gpus, test.instances, test.list, test.busOrder)
		if !slices.Equal(got, test.want) || exact == test.doubtful {
			t.Errorf("%+v: got %v, exact %v", test, got, exact)
		}
	}
}

func TestMessagesOfSMIAreNeverGPUs(t *testing.T) {
	for output, want := range map[string]State{
		"Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 535.104\n":          DriverBroken,
		"Failed to initialize NVML: Unknown Error\n":                                                           DriverBroken,
		"Tesla T4, 7.5, 535.54.03\nUnable to determine the device handle for GPU0000:3B:00.0: Unknown Error\n": DriverBroken,
		"[GPU requires reset], [GPU requires reset], 535.54.03\n":                                              DriverBroken,
		"error 1, 8.6, try again\n": DriverBroken,
		"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. Make sure that it runs.\n": NoDriver,
		"No devices were found\n": NoGPU,
	} {
		for _, runErr := range []error{nil, errors.New("exit status 9")} {
			if got := parseQuery(output, runErr); got.State != want || len(got.GPUs) > 0 || got.Reason == "" {
				t.Errorf("%q (%v): got %+v, want %s", output, runErr, got.Machine, want)
			}
		}
	}
}

func TestWarningsOfSMIDoNotHideGPUs(t *testing.T) {
	output := "Tesla T4, 7.5, 535.54.03\r\nWARNING: infoROM is corrupted at gpu 0000:00:04.0\r\n"
	got := parseQuery(output, errors.New("exit status 14"))
	if want := []GPU{{Name: "Tesla T4", Capability: 75}}; got.State != Ready || !slices.Equal(got.GPUs, want) || got.Driver.String() != "535.54.03" {
		t.Errorf("got %+v", got.Machine)
	}
}

func TestAnswersOfSMIInOtherShapes(t *testing.T) {
	for output, want := range map[string]string{
		"Tesla T4, 535.54.03, 7.5":                            "[{Tesla T4  7.5 false false}] 535.54.03",
		"index, name, uuid\n0, GPU-1, X900, 700.00, 14.0, 70": "[{X900 GPU-1 14.0 false false}] 700.00",
		"NVIDIA GeForce GT 720, 470.86":                       "[{NVIDIA GeForce GT 720  0.0 false false}] 470.86",
		"8.6\n8.6":                                            "[{sm_86  8.6 false false} {sm_86  8.6 false false}] ",
		"| NVIDIA-SMI 550.54.15  Driver Version: 550.54.15 |\n|   0  Tesla T4   Off | 00000000:00:04.0 Off |   0 |": "[{T4  7.5 false false}] 550.54.15",
	} {
		if found := parseQuery(output, nil); fmt.Sprint(found.GPUs, " ", found.Driver) != want {
			t.Errorf("%q: got %+v, want %s", output, found.Machine, want)
		}
	}
}

func TestTargetsAreDistinct(t *testing.T) {
	machine := Machine{GPUs: []GPU{{Name: "T4", UUID: "a", Capability: 75}, {Name: "L4", Capability: 89}, {Name: "T4", UUID: "b", Capability: 75}}}
	targets := machine.Targets()
	if len(targets) != 2 || targets[0].Arch.Capability != 75 || targets[1].Arch.Capability != 89 || !targets[0].Local {
		t.Errorf("got %+v", targets)
	}
}
