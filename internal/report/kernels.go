package report

import (
	"fmt"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudaerr"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// countFaults says "2 kernels and 1 variable".
func countFaults(faults []verdict.KernelFault) string {
	variables := lists.Count(faults, func(f verdict.KernelFault) bool { return f.Variable })
	var parts []string
	if variables < len(faults) {
		parts = append(parts, text.Count(len(faults)-variables, "kernel"))
	}
	if variables > 0 {
		parts = append(parts, text.Count(variables, "variable"))
	}
	return text.And(parts)
}

// explainKernels completes the message of a verdict that fails for its kernels.
func (s Style) explainKernels(p *problem.Problem, refused []verdict.KernelFault, rules []verdict.Rule) *problem.Problem {
	p.Why = verdict.DescribeEach(refused, s.All)
	var effects []string
	for _, fault := range refused {
		if code := fault.Code(); code != 0 {
			effects = appendNew(effects, cudaerr.Describe(code))
		} else if fault.Fault == kernels.Mismatched {
			effects = appendNew(effects, "no error, and wrong arguments on the GPUs whose image differs from the host's code")
		} else {
			effects = appendNew(effects, "no error, and no result")
		}
	}
	for _, effect := range effects {
		p.Because("at run time: %s", effect)
	}
	if len(rules) > 0 {
		p.Fix("or, if that is meant, add this to gpu.toml:")
	}
	for _, rule := range rules {
		p.Paste = append(append(p.Paste, "[[rule]]"), rule.Keys()...)
		if rule.More > 0 {
			p.Paste = append(p.Paste, fmt.Sprintf("# and %s; gogpu verify --all gives the whole rule", text.Count(rule.More, "more kernel")))
		}
	}
	return p
}

// excusedKernels says of each target how many kernels are known not to work there, on purpose.
func (s Style) excusedKernels(result *verdict.Result) []string {
	var notes []string
	for _, v := range result.Targets {
		excused := lists.Filter(v.Kernels, verdict.KernelFault.IsExcused)
		if len(excused) == 0 {
			continue
		}
		note := fmt.Sprintf("%s goes without %s", survey.TargetName(v.Target), countFaults(excused))
		if excused[0].Excuse != v.Excuse {
			note += ": " + string(excused[0].Excuse)
		}
		if notes = append(notes, note); s.All {
			for _, clause := range verdict.DescribeEach(excused, true) {
				notes = append(notes, "  "+clause)
			}
		}
	}
	return notes
}

type kernelsJSON struct {
	Count  int               `json:"faulty_kernels,omitempty"`
	Faults []kernelFaultJSON `json:"kernel_faults,omitempty"`
	Rules  []ruleJSON        `json:"suggested_rules,omitempty"`
}

type kernelFaultJSON struct {
	Name      string         `json:"name"`
	Fault     kernels.Fault  `json:"fault"`
	Variable  bool           `json:"variable,omitempty"`
	Caller    bool           `json:"caller,omitempty"`
	Member    string         `json:"member,omitempty"`
	Image     string         `json:"image,omitempty"`
	WorksIn   []string       `json:"works_in,omitempty"`
	CUDAError gencode.Code   `json:"cuda_error,omitempty"`
	Excuse    verdict.Excuse `json:"excuse,omitempty"`
}

type ruleJSON struct {
	Kernels  []string `json:"kernels,omitempty"`
	Packages []string `json:"packages,omitempty"`
	Binaries []string `json:"binaries,omitempty"`
	Targets  []string `json:"targets"`
}

func (s Style) kernelsJSON(result *verdict.Result, v verdict.Verdict) kernelsJSON {
	const shown = 20
	list := kernelsJSON{Count: len(v.Kernels)}
	for i, f := range v.Kernels {
		if i == shown && !s.All {
			break
		}
		list.Faults = append(list.Faults, kernelFaultJSON{Name: f.Name, Fault: f.Fault, Variable: f.Variable, Caller: f.Caller,
			Member: f.Member, Image: f.Image, WorksIn: lists.Map(f.WorksIn, gencode.Arch.String), CUDAError: f.Code(), Excuse: f.Excuse})
	}
	rules := result.RulesFor(v.Refused, s.All)
	if !v.Passes && len(rules) == 0 && result.Waiver != nil {
		rules = append(rules, *result.Waiver)
	}
	for _, rule := range rules {
		list.Rules = append(list.Rules, ruleJSON{rule.Kernels, rule.Packages, rule.Binaries, orEmpty(rule.Targets)})
	}
	return list
}
