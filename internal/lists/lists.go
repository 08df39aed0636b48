// Package lists selects and converts the items of slices. Unlike [slices.DeleteFunc], it leaves its arguments unchanged.
package lists

import "slices"

// Filter returns the items for which keep is true.
func Filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}

// Map returns what convert makes of each item, or nil for an empty list.
func Map[T, R any](list []T, convert func(T) R) []R {
	results := slices.Grow([]R(nil), len(list))
	for _, item := range list {
		results = append(results, convert(item))
	}
	return results
}

// Without returns the items of all that are not among some.
func Without[T comparable](all, some []T) []T {
	unwanted := map[T]bool{}
	for _, item := range some {
		unwanted[item] = true
	}
	return Filter(all, func(item T) bool { return !unwanted[item] })
}
