package action

import (
	"strings"
	"testing"
)

func TestStepAsksForItsShareOfTheAllocation(t *testing.T) {
	for _, test := range []struct {
		variable, value string
		expected        int64
		want            string
	}{
		{"", "", 4 << 30, "none --cpus-per-task=1"},
		{"SLURM_MEM_PER_NODE", "60000", 100 << 20, "--mem=1000 --cpus-per-task=1"},
		{"SLURM_MEM_PER_NODE", "60000", 4 << 30, "--mem=6144 --cpus-per-task=1"},
		{"SLURM_MEM_PER_NODE", "2000", 4 << 30, "--mem=2000 --cpus-per-task=1"},
		{"SLURM_MEM_PER_CPU", "2000", 4 << 30, "none --cpus-per-task=4"},
	} {
		env := map[string]string{"SLURM_JOB_ID": "7", "SLURM_JOB_CPUS_PER_NODE": "72(x2),36", test.variable: test.value}
		allocation, found := FindAllocation(func(name string) string { return env[name] })
		got := strings.Join(allocation.srunOptions(test.expected), " ")
		if !found || allocation.Nodes != 3 || allocation.Cores != 180 || !strings.HasSuffix(got, test.want) {
			t.Errorf("%v: got %+v and %s", test, allocation, got)
		}
	}
}
