package compile

import (
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/text"
)

// When nvcc runs the steps of a compile, gogpu can only give it --threads. That
// changes how nvcc fails: the status is always 255, and an error is printed once
// for each architecture. The user did not ask for threads, and should see neither.
//
// So the messages are held. If they show an error in the source, gogpu prints
// them up to the end of the first tool's report, and ends with the status that
// this tool has. Any other failure may have come from the threads themselves
// (too little memory, or device links that race for one file), and nvcc is run
// again without them.

// usefulThreads is how many architectures nvcc can compile at once for a line.
func (r Runner) usefulThreads(line cmdline.Line) int {
	compilesDeviceCode := len(line.DeviceSources()) > 0 && line.Phase() >= cmdline.Fatbin && !line.WritesNoCode()
	hasOption := !r.Toolkit.Version.Before(gencode.Version{Major: 11, Minor: 2})
	// The caller's own choice wins, and a source on stdin could not be read for a second try.
	if !compilesDeviceCode || !hasOption || line.Has(cmdline.Threads, cmdline.Jobserver) || line.ReadsStdin() {
		return 1
	}
	asked, _ := line.Archs(r.Toolkit.Toolkit)
	return len(text.Distinct(lists.Map(asked.Pairs, func(pair gencode.Pair) gencode.Arch { return pair.Arch })))
}

// failedWithThreads is the status with which a parallel nvcc ends every failure.
const failedWithThreads = 255

// leaveToNVCC has nvcc run the steps of a line, with as many of the wanted threads as there are idle cores.
func (r run) leaveToNVCC(ctx context.Context, line cmdline.Line, via launcher, want int) error {
	job := wholeJob(line)
	if want > 1 {
		want = int(min(int64(want), r.Lease.SpareMemory()/job.ExpectedMemory()))
	}
	threads := r.Lease.Threads(want, r.HasSiblings)
	job.Cores = threads
	nvcc, err := r.command(ctx, line, via, threads)
	held := proc.Hold(r.Stderr)
	if threads > 1 {
		nvcc.Stderr = held
	}
	if err == nil {
		// TMPDIR must outlast this call for the caller of a dry run, who may carry out its
		// steps there, and for sccache's server, which this call may start.
		err = r.execute(ctx, nvcc, job, !line.Has(cmdline.DryRun) && via.name != config.Sccache)
	}
	for range threads - 1 {
		r.Lease.Yield()
	}
	failure, failed := errors.AsType[Failure](err)
	if threads == 1 || !failed || failure.Status != failedWithThreads {
		held.Release()
		return err
	}
	if failure.Stderr, failure.Status = firstReport(held.String(), line.Phase()); failure.Status == 0 {
		return r.leaveToNVCC(ctx, line, via, 1)
	}
	_, _ = io.WriteString(r.Stderr, failure.Stderr)
	return failure
}

// firstReport returns the messages and the status that nvcc would have given
// without threads. The status is 0 unless the messages show an error in the source.
func firstReport(messages string, phase cmdline.Phase) (report string, status int) {
	if mentions(strings.ToLower(messages), "out of memory", "memory allocation", "killed signal", "nvcc error") {
		return "", 0
	}
	if ends := regexp.MustCompile(`(?m)^\d+ errors? detected in the compilation of .*\n`).FindAllStringIndex(messages, -1); ends != nil {
		// cudafe++ runs alone and ends with 2. One cicc runs for each architecture, and ends with 1.
		if len(ends) == 1 && phase != cmdline.Fatbin {
			return messages[:ends[0][1]], 2
		}
		return messages[:ends[0][1]], 1
	}
	if end := regexp.MustCompile(`(?m)^ptxas .*error +:(?s:.*?)(^ptxas fatal .*\n|\z)`).FindStringIndex(messages); end != nil {
		return messages[:end[1]], failedWithThreads
	}
	// The host compiler, which also preprocesses, may colour the word.
	if regexp.MustCompile(`:\d+:\d+:\S* \S*(fatal )?error: `).MatchString(messages) {
		return withoutRepeats(messages), 1
	}
	return "", 0
}

// withoutRepeats keeps one copy of a run of lines with which text ends several times.
func withoutRepeats(text string) string {
	lines := slices.Collect(strings.Lines(text))
	keep := len(lines)
	for length := 1; 2*length <= len(lines); length++ {
		end := len(lines)
		for end >= 2*length && slices.Equal(lines[end-length:end], lines[end-2*length:end-length]) {
			end -= length
		}
		keep = min(keep, end)
	}
	return strings.Join(lines[:keep], "")
}
