package slots

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A buildTool is a program other than make that has started this process as one of several jobs.
type buildTool struct {
	found bool
	jobs  int // 0 when unlimited or not given
}

func findBuildTool() buildTool {
	pid := os.Getppid()
	// The tool may start gogpu through a shell and a launcher or two.
	for range 4 {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		_, rest, _ := strings.Cut(string(stat), "(")
		name, rest, _ := strings.Cut(rest, ") ")
		if slices.Contains([]string{"ninja", "ninja-build", "samu"}, name) {
			words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			return buildTool{true, ninjaJobs(strings.Split(string(words), "\x00"))}
		}
		if name == "xargs" || name == "parallel" {
			return buildTool{found: true}
		}
		if fields := strings.Fields(rest); len(fields) > 1 {
			pid, _ = strconv.Atoi(fields[1])
		}
	}
	return buildTool{}
}

// ninjaJobs returns the value of the last -j, which may follow other letters, as in -vj1.
func ninjaJobs(words []string) (jobs int) {
	for i, word := range words {
		count, isJobs := strings.CutPrefix(strings.TrimLeft(word, "-vn"), "j")
		if !isJobs || !strings.HasPrefix(word, "-") {
			continue
		}
		if count == "" && i+1 < len(words) {
			count = words[i+1]
		}
		jobs, _ = strconv.Atoi(count)
	}
	return jobs
}
