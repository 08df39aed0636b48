package main

import (
	"bytes"
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A contender is a command to time.
type contender struct {
	name    string
	command []string
	env     []string

	// prepare is a shell command that runs before each turn, untimed.
	prepare string

	// fails tells that the command must not succeed.
	fails bool

	// mayFail is for a command whose ending is itself the result.
	mayFail bool

	// watchMemory samples the memory of all its processes.
	watchMemory bool

	// sitsOut is how many rounds it misses after each turn, for a slow command among quick ones.
	sitsOut int
}

// A result holds the medians of a contender's turns.
type result struct {
	seconds, cpuSeconds, megabytes float64

	// output is what a single turn printed.
	output string
}

// race runs the contenders in turns, so that a drift of the machine affects all alike.
func (b bench) race(rounds int, contenders ...contender) []result {
	turns := make([][]result, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			if round%(c.sitsOut+1) != 0 {
				continue
			}
			if c.prepare != "" {
				b.time(contender{command: []string{"sh", "-c", c.prepare}, env: c.env})
			}
			turns[i] = append(turns[i], b.time(c))
		}
	}
	medians := make([]result, len(contenders))
	for i, results := range turns {
		count := len(results)
		slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.megabytes, b.megabytes) })
		medians[i].megabytes = results[count/2].megabytes
		slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.cpuSeconds, b.cpuSeconds) })
		medians[i].cpuSeconds = results[count/2].cpuSeconds
		slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.seconds, b.seconds) })
		medians[i].seconds = (results[(count-1)/2].seconds + results[count/2].seconds) / 2
		fmt.Printf("%-32s %9.4f s (%.4f to %.4f, %d turns)", contenders[i].name, medians[i].seconds, results[0].seconds, results[count-1].seconds, count)
		if contenders[i].watchMemory {
			fmt.Printf(" %6.0f MB", medians[i].megabytes)
		}
		fmt.Println()
	}
	return medians
}

func (b bench) time(c contender) result {
	mark := "GOGPU_TEST_BENCH=" + b.dir
	cmd := exec.Command(c.command[0], c.command[1:]...)
	cmd.Dir = b.dir
	folders := []string{"GOGPU_CACHE=" + filepath.Join(b.dir, ".cache"), "XDG_DATA_HOME=" + filepath.Join(b.dir, ".data")}
	cmd.Env = slices.Concat(cmd.Environ(), folders, []string{mark, "MAKEFLAGS=", "GOGPU_NVCC=" + b.nvcc}, c.env)
	// A file, since a daemon would keep a pipe open.
	output := must(os.Create(filepath.Join(b.dir, ".output")))
	cmd.Stdout, cmd.Stderr = output, output
	done, peak := make(chan struct{}), make(chan float64, 1)
	if c.watchMemory {
		go func() { peak <- peakMegabytes(mark, done) }()
	} else {
		peak <- 0
	}
	start := time.Now()
	err := cmd.Run()
	elapsed := time.Since(start)
	close(done)
	check(output.Close())
	printed := string(must(os.ReadFile(output.Name())))
	if (err != nil) != c.fails && !c.mayFail {
		log.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
	return result{elapsed.Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), <-peak, printed}
}

// peakMegabytes samples the resident memory of all marked processes together.
func peakMegabytes(mark string, done <-chan struct{}) float64 {
	peak := 0
	for pause := 2 * time.Millisecond; ; pause = min(pause+time.Millisecond, 100*time.Millisecond) {
		pages := 0
		for _, dir := range must(filepath.Glob("/proc/[0-9]*")) {
			if environment, _ := os.ReadFile(dir + "/environ"); !bytes.Contains(environment, []byte(mark)) {
				continue
			}
			sizes, _ := os.ReadFile(dir + "/statm")
			if fields := strings.Fields(string(sizes)); len(fields) > 1 {
				pages += must(strconv.Atoi(fields[1]))
			}
		}
		peak = max(peak, pages)
		select {
		case <-done:
			return float64(peak*os.Getpagesize()) / 1e6
		case <-time.After(pause):
		}
	}
}
