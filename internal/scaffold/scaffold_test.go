package scaffold

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
)

func TestLocalGPUBecomesATarget(t *testing.T) {
	for _, test := range []struct {
		gpu          detect.GPU
		driver, flag string
		cuda         gencode.Version
		want         string
	}{
		{detect.GPU{Name: "NVIDIA H100 80GB HBM3", Capability: 90}, "550.90.07", "", gencode.Version{Major: 12, Minor: 4}, `"H100" (sm_90, driver 550.90.07)`},
		{detect.GPU{Name: "NVIDIA H100 80GB HBM3", Capability: 90}, "550.90.07", "535", gencode.Version{Major: 12, Minor: 4}, `"H100" (sm_90, driver 535)`},
		{detect.GPU{Name: "Prototype", Capability: 87}, "535.54.03", "", gencode.Version{Major: 12, Minor: 6}, `"sm_87" (driver for CUDA 12.6)`},
	} {
		driver, _ := gencode.ParseDriver(test.driver)
		path := filepath.Join(t.TempDir(), config.FileName)
		machine := detect.Machine{State: detect.Ready, Driver: driver, CUDA: test.cuda, GPUs: []detect.GPU{test.gpu, test.gpu}}
		if err := Init(Options{Config: path, Driver: test.flag, Machine: machine, Stdout: io.Discard, Stderr: io.Discard}); err != nil {
			t.Fatal(err)
		}
		c, err := config.Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if len(c.Targets) != 1 || c.Targets[0].String() != test.want {
			t.Errorf("got %v, want %s", c.Targets, test.want)
		}
	}
}
