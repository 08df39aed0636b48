package wrap

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/guard"
)

// addConfigToRules makes an edit of gpu.toml, or a change to the CMake module's stamp, rebuild the output.
func (c *call) addConfigToRules(line cmdline.Line, path string) error {
	file, regular := guard.RegularFile(path)
	if !regular {
		return nil
	}
	rules, err := os.ReadFile(file)
	if err == nil {
		extended := withPrerequisite(string(rules), c.configPrerequisite(), true)
		err = os.WriteFile(file, []byte(withPrerequisite(extended, cmakeStamp(line.Dir), true)), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot add gpu.toml to the dependency file: %w", err)
	}
	return nil
}

// unspellable are the characters that Make or Ninja misreads however they are escaped.
const unspellable = "\t\n;=%|*?[<>^`'\"&(\\"

// configPrerequisite is the path of gpu.toml, made relative if that avoids such characters.
func (c *call) configPrerequisite() string {
	path := c.Fleet.Config.Path
	if strings.ContainsAny(filepath.ToSlash(path), unspellable) {
		if relative := relativeTo(c.Dir, path); !strings.ContainsAny(filepath.ToSlash(relative), unspellable) {
			return relative
		}
	}
	return path
}

// withPrerequisite adds a file to the first Make rule. With phony it gets a rule
// of its own, so that make goes on when the file has moved.
func withPrerequisite(rules, path string, phony bool) string {
	escaped := strings.NewReplacer(" ", `\ `, "#", `\#`, "$", "$$", ":", `\:`).Replace(path)
	// A compile cache may hand back rules that have it already.
	if path == "" || !strings.Contains(rules, ":") || strings.Contains(rules, " "+escaped+"\n") || strings.Contains(rules, " "+escaped+" \\\n") {
		return rules
	}
	end := 0
	for line := range strings.Lines(rules) {
		content := strings.TrimRight(line, "\r\n")
		if !strings.HasSuffix(content, `\`) && content != "" {
			end += len(content)
			break
		}
		end += len(line)
	}
	rules = rules[:end] + " \\\n    " + escaped + "\n" + strings.TrimPrefix(strings.TrimPrefix(rules[end:], "\r"), "\n")
	if phony {
		rules += "\n" + escaped + ":\n"
	}
	return rules
}
