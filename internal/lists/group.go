package lists

import "slices"

// Group gathers the items that have equal keys. The groups are in the order of their first items.
func Group[T any, K comparable](list []T, keyOf func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range list {
		key := keyOf(item)
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], item)
	}
	return groups
}

// GroupFunc is [Group] for items without a key. Each joins the first group whose first item it is like.
func GroupFunc[T any](list []T, isLike func(first, item T) bool) (groups [][]T) {
	for _, item := range list {
		if i := slices.IndexFunc(groups, func(group []T) bool { return isLike(group[0], item) }); i >= 0 {
			groups[i] = append(groups[i], item)
		} else {
			groups = append(groups, []T{item})
		}
	}
	return groups
}
