package main

import (
	"errors"
	"testing"
)

func TestStepsMatchCPU(t *testing.T) {
	steps, err := launch(CollatzFatbin, "collatz", 100_003)
	if errors.Is(err, errNoGPU) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range steps {
		var want uint32
		for n := uint64(i + 1); n != 1; want++ {
			if n%2 == 0 {
				n /= 2
			} else {
				n = 3*n + 1
			}
		}
		if got != want {
			t.Fatalf("%d takes %d steps on the GPU, %d on the CPU", i+1, got, want)
		}
	}
}
