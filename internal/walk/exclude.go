package walk

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gogpu/gogpu/internal/problem"
)

// Check reports options that cannot be used.
func (o Options) Check() error {
	for _, pattern := range o.Exclude {
		if strings.Trim(pattern, "/") == "" || !doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
			return problem.New("%q is not a pattern for paths", pattern).
				Fix("write a name or a path, with * and ** as wildcards, such as 'libcudss*' or 'lib/**/tests'")
		}
	}
	system, processor, _ := strings.Cut(o.Platform, "/")
	if hasBothParts := system != "" && processor != ""; o.Platform != "" && !hasBothParts {
		return problem.New("%q is not a platform", o.Platform).Fix("write linux/amd64 or linux/arm64")
	}
	return nil
}

// Matches reports whether a pattern, as in [Options.Exclude], names a member of the named path.
func Matches(pattern, named, member string) bool {
	pattern = path.Clean(filepath.ToSlash(pattern))
	within, atTop := strings.CutPrefix(pattern, "/")
	if !atTop {
		within = "**/" + pattern
	}
	// A trailing /** also matches the folder or file itself.
	return doublestar.MatchUnvalidated(within+"/**", member) ||
		strings.Contains(pattern, "/") && doublestar.MatchUnvalidated(pattern+"/**", path.Join(filepath.ToSlash(named), member))
}

func (w *walker) excludes(at place) bool {
	for _, pattern := range w.Exclude {
		if Matches(pattern, w.path, at.member) {
			w.excluded.Add(1)
			return true
		}
	}
	return false
}
