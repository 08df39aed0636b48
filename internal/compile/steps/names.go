package steps

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/gogpu/gogpu/internal/compile/action"
)

// nvcc names a temporary file after its process id and a running number, and leaves the
// architecture out if there is only one:
//
//	/tmp/tmpxft_00007644_00000000-7_k.compute_75.ptx
//
// The name ends up in other files, and in the object. So each file is renamed after
// what it holds, whatever other architectures are built beside it. The name keeps its
// shape, by which tools find the source in an object's symbols:
//
//	/proc/self/fd/9/tmpxft_00000000_00000000-0_k.compute_75.ptx

// After the renaming, these start the name and the path of each temporary file.
const (
	nameStart = "tmpxft_00000000_00000000-0_"
	prefix    = action.Folder + "/" + nameStart
)

// rename gives the temporary files of steps, which nvcc would put in the folder temp, their lasting names.
func rename(steps []*step, temp string) {
	// A path always ends at a quote. Some options take the name alone.
	file := regexp.MustCompile(`(` + regexp.QuoteMeta(temp) + `/)?tmpxft_[0-9a-f]{8}_[0-9a-f]{8}-([^"]*)`)
	parts := regexp.MustCompile(`^\d+_(.*?)(?:\.(?:compute|sm|lto)_\w+)*(\.(?:cpp[14]\.ii|cudafe1\.[a-z.]+|ptx|ltoir|cubin|module_id|fatbin(?:\.c)?))$`)
	holds := contents(steps, file)
	names, taken := map[string]string{}, map[string]bool{}
	for _, s := range steps {
		s.setCommand(file.ReplaceAllStringFunc(s.command, func(path string) string {
			match := file.FindStringSubmatch(path)
			old := match[2]
			if names[old] == "" {
				// A file of an unknown kind keeps its number, and so does the second of two alike.
				if names[old] = parts.ReplaceAllString(old, "${1}"+holds[old]+"${2}"); taken[names[old]] {
					names[old] = old
				}
				taken[names[old]] = true
			}
			if match[1] == "" {
				return nameStart + names[old]
			}
			return prefix + names[old]
		}))
	}
}

// contents returns the architecture of each file that belongs to only one, as ".compute_80" or ".compute_80.sm_86".
func contents(steps []*step, file *regexp.Regexp) map[string]string {
	holds := map[string]string{}
	for _, s := range steps {
		if !s.isOfOneArch() {
			continue
		}
		var inherited string
		for _, match := range file.FindAllStringSubmatch(s.command, -1) {
			name := match[2]
			if isShared := strings.HasSuffix(name, ".module_id") || strings.HasSuffix(name, ".fatbin.c"); !isShared {
				inherited = cmp.Or(inherited, holds[name])
				holds[name] = cmp.Or(holds[name], inherited+"."+s.value("-arch"))
			}
			if s.tool == action.Cicc {
				inherited = ""
			}
		}
	}
	return holds
}

// detachHostStub keeps the host's architecture out of cudafe++'s command.
//
// cudafe++ only writes an #include of the stub file that one cicc makes. If that is
// given a name without the architecture, the step stays the same when a newer GPU
// joins the fleet. The name must then be made a link to the real file.
func (l *listing) detachHostStub() error {
	split := l.first(action.Cudafe)
	if split == nil {
		return nil
	}
	stub := split.value("--stub_file_name")
	for _, s := range l.steps {
		if s.tool == action.Cicc && s.value("--stub_file_name") == action.Folder+"/"+stub {
			l.hostsCicc = s
		}
	}
	if l.hostsCicc == nil {
		return unrecognised("gogpu cannot tell which step writes %s", stub)
	}
	l.hostStub = strings.TrimSuffix(split.value("--gen_c_file_name"), ".cpp") + ".host.stub.c"
	split.setCommand(strings.Replace(split.command, `"`+stub+`"`, `"`+strings.TrimPrefix(l.hostStub, action.Folder+"/")+`"`, 1))
	return nil
}
