package lists

import "slices"

// All reports whether every item matches, which is true of an empty list.
func All[T any](list []T, matches func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !matches(item) })
}

// Count returns how many items match.
func Count[T any](list []T, matches func(T) bool) (count int) {
	for _, item := range list {
		if matches(item) {
			count++
		}
	}
	return count
}

// Find returns the first item that matches, or else the zero value.
func Find[T any](list []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i], true
	}
	return item, false
}
