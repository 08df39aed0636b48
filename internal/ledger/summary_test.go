package ledger

import (
	"strings"
	"testing"

	"github.com/gogpu/gogpu/gencode"
)

func TestSummary(t *testing.T) {
	sm := func(capability gencode.Capability) gencode.Arch { return gencode.Arch{Capability: capability} }
	fleet := []served{{Name: "T4", Driver: "535"}, {Name: "H100", Driver: "535"}}
	older := []served{fleet[0], {Name: "H100", Driver: "535", OlderPass: sm(75)}}
	for _, test := range []struct {
		results Results
		failed  bool
		want    string
	}{
		{nil, false, ""},
		{nil, true, ""},
		{Results{{Name: "k.o", Served: fleet}, {Name: "app", Served: fleet}}, false,
			"1 object and 1 program serve T4 and H100 (driver 535); not loaded on a GPU"},
		{Results{{Name: "k.o", Served: older}, {Name: "j.o", Served: older}, {Surplus: []gencode.Arch{sm(60), sm(52)}}, {Surplus: []gencode.Arch{sm(52)}}}, false,
			"2 objects serve T4 and H100 (driver 535); H100 runs compute_75 code; built, but needed by no target: sm_52 and sm_60; not loaded on a GPU"},
		{Results{{Name: "k.o", Served: fleet}}, true, "the build failed, with 1 object verified"},
		{Results{{Name: "app", Served: fleet}, {Name: "app", Served: fleet[:1], Failed: true}}, true, "app failed verification"},
	} {
		if got := strings.Join(test.results.Summary(test.failed), "; "); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestOverrideMustHoldForTheWholeBuild(t *testing.T) {
	one := result{Served: []served{{Name: "H100"}}, Override: "H100"}
	if got := (Results{one, {IsRepeat: true}, one}).Override(); got != "H100" {
		t.Errorf("got %q for a build with one override", got)
	}
	if got := (Results{one, {Served: one.Served}}).Override(); got != "" {
		t.Errorf("got %q for a build that overrides one compile", got)
	}
}
