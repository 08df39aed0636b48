package nvcc

import (
	"io"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// reachLinks is for the call by which CMake identifies the compiler. CMake learns from nvcc's log
// how to link. So the log is held until release is called, and then shown with gogpu as the linker.
func (c *call) reachLinks() (release func()) {
	tree := c.tree()
	if tree.WillHaveModule() || ledger.OfExec().Build.ID != "" {
		return func() {} // the module and gogpu exec see every link already
	}
	stderr, log := c.Stderr, &strings.Builder{}
	c.Stderr = log
	return func() {
		edited, isFirst := buildtree.LeadLinksToGogpu(c.Dir, log.String())
		_, _ = io.WriteString(stderr, edited)
		if isFirst && tree.MayLinkWithoutCUDA() {
			var note strings.Builder
			text.Say(&note, "note: "+problem.New("the final link of a target that has C++ or Fortran sources will not be verified").
				Because("CMake gives that link to the compiler of that language; compiles and the links of other CUDA targets are verified").
				Fix(`build with "gogpu exec -- cmake --build ...", or include the CMake module that "gogpu init" writes`).Error())
			tree.TellConfiguring(note.String())
		}
	}
}
