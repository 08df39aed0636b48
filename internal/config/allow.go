package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A gpu.toml may come with a dependency, so its flags must not run a program or
// write a file. nvcc hands its sub-commands to a shell and splits values at
// commas, so values are limited to characters that mean nothing to either.

const allowVariable = "GOGPU_KERNEL_FLAGS_ALLOW"

const (
	wordPattern  = `\w[\w.+=:-]*`
	pathPattern  = `[\pL\pN_./]([\pL\pM\pN_./+=:-]| +[\pL\pN_])*`
	macroPattern = `[A-Za-z_]\w*(=[\w./+=:-]*)?`

	switchPattern = `-O[0-3]|-m64|-[gGw]|--?(` +
		`debug|device-debug|lineinfo|generate-line-info|use_fast_math|restrict|disable-warnings|` +
		`(expt-)?(relaxed-constexpr|extended-lambda)|extra-device-vectorization|res-usage|resource-usage|` +
		`src-in-ptx|source-in-ptx|err-no|display-error-number|no-err-no|no-display-error-number|` +
		`W(no-deprecated-(gpu-targets|declarations)|reorder|(ext|default-stream|missing)-[a-z-]+)|` +
		`allow-unsupported-compiler|no-?(exceptions|compress)|noeh|dlto|dlink-time-opt|` +
		`nohd(initlist|moveforward)|no-host-device-(initializer-list|move-forward))`

	wordOptionPattern = `O|optimize|std|maxrregcount|ftz|prec-div|prec-sqrt|fmad|default-stream|Werror|dopt|Ofc|Ofast-compile|` +
		`diag-(error|suppress|warn)|t|threads|split-compile|compress-mode|ftemplate-(depth|backtrace-limit)|` +
		`static-global-template-stub|device-entity-has-hidden-visibility|jtd|jump-table-density|` +
		`arch|gpu-architecture|code|gpu-code|gencode|generate-code`

	hostFlagPattern = `-O[0-3sgz]?|-Ofast|-g[0-3]?|-w|-pthread|-pedantic(-errors)?|-W[a-z][a-z0-9+-]+(=[\w+-]+)?|-m[a-z0-9][\w.-]*(=[\w.+-]+)?|` +
		`-[DU]` + macroPattern + `|-std=[\w+]+|-f(visibility|sanitize|fp-contract|diagnostics-color)=[\w-]+|` +
		`-f(no-)?(PIC|pic|PIE|pie|openmp(-simd)?|exceptions|rtti|fast-math|math-errno|finite-math-only|strict-aliasing|omit-frame-pointer|` +
		`unroll-loops|tree-vectorize|stack-protector(-\w+)?|(function|data)-sections|visibility-inlines-hidden|permissive|wrapv|(un)?signed-char)`

	ptxasFlagPattern = `-O[0-3]|-[vw]|--?(verbose|warn-[a-z-]+|Werror|warning-as-error|disable-warnings|suppress-[a-z-]+)|` +
		`--?(dlcm|dscm|flcm|fscm|(def|force)-(load|store)-cache|maxrregcount|opt-level|fmad|allow-expensive-optimizations|register-usage-level)=\w+`

	frontEndFlagPattern = `--display_error_number|--diag_(suppress|remark|warning|error)=\w+`
)

// An option is an nvcc option that takes a list of values.
type option struct{ name, value *regexp.Regexp }

type allowlist struct {
	switches, libs *regexp.Regexp
	options        []option
}

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

var builtinAllowlist = sync.OnceValue(func() allowlist {
	takes := func(names, value string) option { return option{whole(`--?(` + names + `)`), whole(value)} }
	return allowlist{whole(switchPattern), whole(`\w[\w.+-]*`), []option{
		takes(wordOptionPattern, wordPattern),
		takes(`D|U|define-macro|undefine-macro`, macroPattern),
		takes(`I|include-path|isystem|system-include|include|pre-include|L|library-path`, pathPattern),
		takes(`Xcompiler|compiler-options`, spaced(hostFlagPattern)),
		takes(`Xptxas|ptxas-options`, spaced(ptxasFlagPattern)),
		takes(`Xcudafe`, spaced(frontEndFlagPattern)),
		takes(`Xfatbin`, `--?compress-all`),
	}}
})

func spaced(pattern string) string { return `(` + pattern + `)( +(` + pattern + `))*` }

// allowedWords returns how many words at the start of flags make one allowed flag, or 0.
func (a allowlist) allowedWords(flags []string) int {
	flag := flags[0]
	name, value, joined := strings.Cut(flag, "=")
	switch {
	case a.switches.MatchString(flag), joined && a.allows(name, value):
		return 1
	case len(flag) > 2 && strings.ContainsAny(flag[1:2], "DUIL") && a.allows(flag[:2], flag[2:]):
		return 1
	case len(flags) > 1 && a.allows(flag, flags[1]):
		return 2
	}
	return 0
}

func (a allowlist) allows(name, values string) bool {
	for _, option := range a.options {
		if option.name.MatchString(name) {
			isRefused := func(value string) bool { return !option.value.MatchString(value) }
			return !slices.ContainsFunc(strings.Split(values, ","), isRefused)
		}
	}
	return false
}

// AllowedFlags returns those of the nvcc flags that a [[kernel]] may have.
func AllowedFlags(flags []string) []string {
	var allowed []string
	for len(flags) > 0 {
		used := builtinAllowlist().allowedWords(flags)
		allowed, flags = append(allowed, flags[:used]...), flags[max(used, 1):]
	}
	return allowed
}

// userAllows reports whether the environment allows the whole of flag.
func userAllows(flag string) (bool, error) {
	pattern := os.Getenv(allowVariable)
	if pattern == "" {
		return false, nil
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return false, fmt.Errorf("%s: %w", allowVariable, err)
	}
	return regexp.MatchString(`^(?:`+pattern+`)$`, flag)
}

// readWords is readList, except that a lone string may hold several words.
func readWords(f field) ([]string, error) {
	if line, ok := f.value.(string); ok {
		return strings.Fields(line), nil
	}
	return readList(f)
}

func readFlags(f field) ([]string, error) {
	flags, err := readWords(f)
	for rest := flags; len(rest) > 0 && err == nil; {
		used := builtinAllowlist().allowedWords(rest)
		if used == 0 {
			used, err = userAllowedWords(f, rest)
		}
		rest = rest[used:]
	}
	return flags, err
}

// userAllowedWords takes a flag that the environment allows, alone or with its value after a space.
func userAllowedWords(f field, flags []string) (int, error) {
	words := 1
	forwardsNextWord := len(flags) > 1 && strings.HasPrefix(flags[0], "-X") && !strings.Contains(flags[0], "=")
	isFollowedByValue := len(flags) > 1 && !strings.HasPrefix(flags[1], "-")
	if forwardsNextWord || isFollowedByValue {
		words = 2
	}
	for used := words; used > 0; used-- {
		if ok, err := userAllows(strings.Join(flags[:used], " ")); ok || err != nil {
			return used, err
		}
	}
	if split := strings.Fields(flags[0]); len(split) > 1 && slices.Equal(AllowedFlags(split), split) {
		return 0, f.at.mistake(fmt.Sprintf("flags: %q is several words in one", flags[0]), "give each word its own quotes")
	}
	if name, _, _ := strings.Cut(flags[0], "="); name == "-rdc" || name == "--relocatable-device-code" || name == "-dc" {
		return 0, f.at.mistake(fmt.Sprintf("flags: %q also needs a device link", flags[0]), "remove it, and add the line rdc = true")
	}
	return 0, notAllowed(f, strings.Join(flags[:words], " "))
}

func readLibs(f field) ([]string, error) {
	libs, err := readWords(f)
	for i, lib := range libs {
		if name := strings.TrimPrefix(lib, "-l"); builtinAllowlist().libs.MatchString(name) {
			libs[i] = name
			continue
		}
		if ok, err := userAllows(lib); err != nil {
			return nil, err
		} else if !ok {
			return nil, notAllowed(f, lib)
		}
	}
	return libs, err
}

func notAllowed(f field, flag string) error {
	return f.at.mistake(
		fmt.Sprintf("%s: %q is not allowed\n  a gpu.toml may use only what is known not to run a program or write a file", f.key, flag),
		fmt.Sprintf("remove it or, if you trust it, set %s to a regular expression that matches all of it", allowVariable))
}
