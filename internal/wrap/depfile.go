package wrap

import (
	"fmt"
	"os"
	"strings"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/guard"
)

// addConfigToRules makes an edit of gpu.toml rebuild the output.
func (c *call) addConfigToRules(line cmdline.Line, path string) error {
	file, regular := guard.RegularFile(path)
	if !regular || c.Fleet.Config.Path == "" {
		return nil
	}
	rules, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(file, []byte(withPrerequisite(string(rules), c.Fleet.Config.Path, line.Has(cmdline.DepPhonies))), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot add gpu.toml to the dependency file: %w", err)
	}
	return nil
}

// withPrerequisite adds a file to the first Make rule, and with phony a rule of its own.
func withPrerequisite(rules, path string, phony bool) string {
	escaped := strings.NewReplacer(" ", `\ `, "#", `\#`, "$", "$$", ":", `\:`).Replace(path)
	// A compile cache may hand back rules that have it already.
	if path == "" || !strings.Contains(rules, ":") || strings.Contains(rules, " "+escaped+"\n") {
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
