package hint

import (
	"context"
	"regexp"

	"github.com/gogpu/gogpu/internal/hostcc"
	"github.com/gogpu/gogpu/internal/problem"
)

// hintCompiler explains a host compiler that is too new for the toolkit.
func (f failure) hintCompiler() string {
	match := regexp.MustCompile(`unsupported (GNU|clang) version!`).FindStringSubmatch(f.Stderr)
	if match == nil || f.Job.Toolkit == nil {
		return ""
	}
	refused := map[string]hostcc.Family{"GNU": hostcc.GCC, "clang": hostcc.Clang}[match[1]]
	ctx, allowed := context.Background(), hostcc.LimitsOf(f.Job.Toolkit)
	if allowed[refused] == 0 {
		return ""
	}
	subject := "the host compiler"
	if c, err := hostcc.Identify(ctx, hostcc.For(f.line())); err == nil && !allowed.Accept(c) {
		subject = c.String()
	}
	return problem.New("%s", hostcc.TooNew(subject, f.Job.Toolkit, allowed, refused)).Fix("%s", hostcc.Fix(ctx, allowed, refused)).Error()
}
