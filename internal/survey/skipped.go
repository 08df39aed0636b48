package survey

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// isTestData recognises the cubins and objects that packages such as numba keep for their own tests.
func isTestData(item *walk.Item, format fatbin.Format) bool {
	_, within, _ := strings.Cut(item.Member, "-packages/")
	return item.Installed && format != fatbin.SharedLibrary && format != fatbin.Program && strings.Contains(cmp.Or(within, item.Member), "/tests/")
}

func skipOmission(item *walk.Item) verdict.Omission {
	omission := verdict.Omission{Reason: verdict.Reason(item.Skipped)}
	switch item.Skipped {
	case walk.NoReader:
		omission.Detail, omission.Blocks = fmt.Sprintf("it is packed (%s), and only the gogpu command opens that", item.Detail), true
		omission.Fix = "unpack it and name the folder, or run gogpu verify"
	case walk.UnknownArchive:
		// An installed package or an image does not run code from an archive that merely lies in it.
		isInert := item.Installed || item.Root != nil
		omission.Detail, omission.Blocks = fmt.Sprintf("it is packed in a way that gogpu does not read (%s)", item.Detail), !isInert
		omission.Fix = "unpack it and name the folder"
	case walk.DamagedArchive:
		omission.Detail = "it is an archive that does not unpack"
	case walk.BrokenLink:
		omission.Detail = "it is a link that leads nowhere"
	}
	return omission
}
