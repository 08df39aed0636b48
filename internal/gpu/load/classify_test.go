package load

import (
	"testing"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/libcuda"
	"github.com/gogpu/gogpu/internal/verdict"
)

func TestOnlyErrorsThatAProgramWouldMeetFail(t *testing.T) {
	whole, relocatable, deviceLinked := &fatbin.Module{}, &fatbin.Module{Relocatable: true}, &fatbin.Module{DeviceLinked: true}
	for _, test := range []struct {
		code   libcuda.Error
		log    string
		module *fatbin.Module
		want   verdict.LoadStatus
	}{
		{0, "", relocatable, verdict.LoadPassed},
		{209, "", whole, verdict.LoadFailed},
		{209, "", relocatable, verdict.LoadSkipped},
		{209, "", deviceLinked, verdict.LoadSkipped},
		{200, "", deviceLinked, verdict.LoadFailed},
		{218, "ptxas application ptx input, line 9; error   : Instruction 'wgmma.fence' not supported", whole, verdict.LoadFailed},
		{218, "ptxas fatal   : Unresolved extern function '_Z1fi'", whole, verdict.LoadSkipped},
		{218, "error   : Call to '_optix_get_launch_index_x' requires call prototype", whole, verdict.LoadSkipped},
		{500, "", whole, verdict.LoadSkipped},
		{801, "", whole, verdict.LoadSkipped},
		{12345, "", whole, verdict.LoadFailed},
	} {
		if got := classify(libcuda.Attempt{Code: test.code, Log: test.log}, test.module); got.Status != test.want {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}
