package binding

import (
	"fmt"
	"regexp"
	"slices"
)

// isShared tells CUDA's own structs, for which package cuda has types with the same fields.
func isShared(t Type) bool {
	switch t.Tag {
	case "__half", "__nv_bfloat16":
		return len(t.Fields) == 1 && t.Fields[0].Basic == "uint16" && t.Size == 2
	case "__half2", "__nv_bfloat162", "dim3":
		return isVector(t)
	default:
		return isVector(t) && regexp.MustCompile(`^(u?(char|short|int|long|longlong)|float|double)[1-4](_(16|32)a)?$`).MatchString(t.Tag)
	}
}

func isVector(t Type) bool {
	count := len(t.Fields)
	if count == 0 || count > 4 || t.Size != int64(count)*t.Fields[0].Size {
		return false
	}
	first := t.Fields[0]
	isUniform := !slices.ContainsFunc(t.Fields, func(f Field) bool {
		isComponent := f.Kind == Number || f.Shared
		return !isComponent || f.Basic != first.Basic || f.Tag != first.Tag
	})
	return isUniform && slices.Equal(fieldNames(t.Fields), []string{"X", "Y", "Z", "W"}[:count])
}

// sharedType returns the type in package cuda for a struct that is Shared.
func (r *renderer) sharedType(t Type) string {
	switch t.Tag {
	case "__half":
		return "cuda.Half"
	case "__nv_bfloat16":
		return "cuda.BFloat16"
	default:
		return fmt.Sprintf("cuda.Vec%d[%s]", len(t.Fields), r.typeName(t.Fields[0].Type))
	}
}
