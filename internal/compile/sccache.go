package compile

import (
	"os"
	"path/filepath"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
)

// breaksSccache reports code whose steps sccache does not recognise, and leaves out.
func breaksSccache(pairs []gencode.Pair) bool {
	sassFrom := map[gencode.Arch]gencode.Arch{}
	for _, pair := range pairs {
		other, taken := sassFrom[pair.Virtual]
		if pair.Kind == gencode.LTO || pair.Kind == gencode.SASS && taken && other != pair.Arch {
			return true
		}
		if pair.Kind == gencode.SASS {
			sassFrom[pair.Virtual] = pair.Arch
		}
	}
	return false
}

// withRevocableOutput names the output through a link that ends with this call.
// sccache's server finishes a compile whose client was killed, and would leave
// an object that nobody verified.
func (r run) withRevocableOutput(line cmdline.Line) cmdline.Line {
	output := line.Outputs()[0]
	folder, name := filepath.Split(line.Resolve(output))
	link, err := r.Guard.ScratchPath("output")
	if err != nil || os.Symlink(folder, link) != nil {
		return line
	}
	if line.Has(cmdline.DepsWithCompile, cmdline.OwnDepsWithCompile) && !line.Has(cmdline.DepTarget) {
		line = line.With("-MT", output)
	}
	return line.Without(cmdline.OutputFile).With("-o", filepath.Join(link, name))
}
