package fleet

import (
	"strings"
	"testing"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
)

func TestChoose(t *testing.T) {
	// The releases are pinned, so that a new row in the tables changes nothing here.
	releases := lists.Filter(gencode.Releases(), func(r gencode.Release) bool {
		return r.OnCondaForge && r.Version.Before(gencode.Version{Major: 13, Minor: 3})
	})
	for _, test := range []struct{ gpus, driver, want string }{
		{"", "", "13.2"},
		{"T4 H100", "", "13.2"},
		{"V100 H100", "", "12.9"},
		{"T4", "535", "12.9"}, // 12.2's PTX would be readable, but it lacks newer GPUs
		{"T4", "580", "13.0"}, // the same GPUs as 13.2, and readable PTX
		{"V100 107", "", "12.9"},
		{"K80", "", "none"},
		{"T4", "470", "none"},
	} {
		var targets []gencode.Target
		for gpu := range strings.FieldsSeq(test.gpus) {
			target, err := gencode.ParseTarget(gpu)
			if err != nil {
				t.Fatal(err)
			}
			target.Driver, _ = gencode.ParseDriver(test.driver)
			targets = append(targets, target)
		}
		got := "none"
		if release, ok := choose(releases, targets, func(gencode.Release) bool { return true }); ok {
			got = release.Version.String()
		}
		if got != test.want {
			t.Errorf("choose(%s, driver %q) = %s, want %s", test.gpus, test.driver, got, test.want)
		}
	}
}
