package histogram

import (
	"errors"
	"math/rand/v2"
	"testing"
)

func TestCountMatchesCPU(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 255, 256, 1_000_003} {
		data := make([]byte, size)
		var want [256]uint64
		for i := range data {
			data[i] = byte(random.Uint32())
			want[data[i]]++
		}
		got, err := Count(data)
		if errors.Is(err, ErrNoGPU) {
			t.Skip(err)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got != want {
			t.Errorf("%d bytes: the GPU counted %v, the CPU %v", size, got, want)
		}
	}
}
