package lists_test

import (
	"fmt"
	"testing"

	"github.com/gogpu/gogpu/internal/lists"
)

func TestGroupsKeepTheOrder(t *testing.T) {
	numbers, want := []int{5, 3, 8, 4, 9, 2}, "[[5 8 2] [3 9] [4]]"
	byKey := lists.Group(numbers, func(n int) int { return n % 3 })
	byLikeness := lists.GroupFunc(numbers, func(a, b int) bool { return a%3 == b%3 })
	if fmt.Sprint(byKey) != want || fmt.Sprint(byLikeness) != want {
		t.Errorf("Group gives %v and GroupFunc %v, want %s", byKey, byLikeness, want)
	}
}
