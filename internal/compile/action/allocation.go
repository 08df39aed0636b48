package action

import (
	"fmt"
	"strconv"
	"strings"
)

// An Allocation is the Slurm job that this process runs in.
type Allocation struct {
	ID           string
	Nodes, Cores int

	// One of these is set if the cluster hands out memory. They are in MiB.
	memoryPerNode, memoryPerCore int64
}

// FindAllocation reads the variables that salloc and sbatch set.
func FindAllocation(getenv func(string) string) (Allocation, bool) {
	a := Allocation{ID: getenv("SLURM_JOB_ID")}
	a.memoryPerNode, _ = strconv.ParseInt(getenv("SLURM_MEM_PER_NODE"), 10, 64)
	a.memoryPerCore, _ = strconv.ParseInt(getenv("SLURM_MEM_PER_CPU"), 10, 64)
	// "72(x2),36" stands for three nodes.
	for group := range strings.SplitSeq(getenv("SLURM_JOB_CPUS_PER_NODE"), ",") {
		cores, nodes := 0, 1
		if read, _ := fmt.Sscanf(group, "%d(x%d)", &cores, &nodes); read > 0 {
			a.Nodes, a.Cores = a.Nodes+nodes, a.Cores+cores*nodes
		}
	}
	return a, a.ID != "" && a.Cores > 0
}

// srunOptions asks srun for one core, and for no more of anything else than the program
// needs. By default srun takes all of a node's memory and GPUs, and so runs alone there.
func (a Allocation) srunOptions(expectedMemory int64) []string {
	options := []string{"--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--exact", "--gres=none", "--mpi=none"}
	// Slurm kills a program that exceeds its share, so the share is generous.
	wanted, coresPerNode := (expectedMemory+expectedMemory/2)>>20, int64(a.Cores/a.Nodes)
	cores := int64(1)
	switch {
	case a.memoryPerNode > 0:
		options = append(options, fmt.Sprint("--mem=", min(max(wanted, a.memoryPerNode/coresPerNode), a.memoryPerNode)))
	case a.memoryPerCore > 0:
		cores = min(wanted/a.memoryPerCore+1, coresPerNode)
	}
	return append(options, fmt.Sprint("--cpus-per-task=", cores))
}
