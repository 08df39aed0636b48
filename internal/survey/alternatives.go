package survey

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// Files can stand in for one another: a CUDA 13 build with a CUDA 12 fallback, or
// one cubin for each GPU. Within an installed package, the package chooses, and
// one that loads is enough. Anywhere else they may belong to different programs,
// so a failure stands, and its fix names the other file.

func (m *member) packageChooses() bool { return m.item.Installed && m.item.Package != nil }

// packageName is empty for a member without an owner.
func (m *member) packageName() string {
	if m.item.Package == nil {
		return ""
	}
	return m.item.Package.Name
}

// A packageKey tells one installation of a package from all others.
type packageKey struct {
	owner *walk.Package
	root  *walk.Root
}

func (m *member) packageKey() packageKey { return packageKey{m.item.Package, m.item.Root} }

// A packageCode describes the device code of an installed package.
type packageCode struct {
	judge.Range

	// general are the members that hold its general modules.
	general []*member
}

// findRanges finds the general modules of each installed package.
func (c *collection) findRanges() {
	c.codeOf = map[packageKey]*packageCode{}
	withCode := lists.Filter(c.members, func(m *member) bool { return m.Modules > 0 && m.packageChooses() })
	for _, files := range lists.Group(withCode, (*member).packageKey) {
		whole := judge.RangeOf(lists.Map(files, func(m *member) verdict.Reach { return m.Reach }))
		c.codeOf[files[0].packageKey()] = &packageCode{whole, lists.Filter(files, func(m *member) bool { return whole.IsGeneral(m.Reach) })}
	}
}

// A family is the members that may stand in for one another.
type family struct {
	members []*member

	// sound remembers the first member that serves each host, or nil. A cache of kernels has thousands of one name.
	sound map[host]*member
}

func (c *collection) findFamilies() {
	type key struct {
		packageKey
		name string
	}
	// "cu" and "sm" count only at the start of a word, or prism2 and prism3 would be one name.
	numbered := regexp.MustCompile(`((?:^|[^A-Za-z])(?:cu|sm_?)|cuda(?:_v|[-_])?|compute_)\d+[af]*`)
	keyOf := func(m *member) key {
		if m.packageChooses() {
			return key{m.packageKey(), withoutNumbers(m, numbered)}
		}
		return key{packageKey{root: m.item.Root}, path.Base(m.Member)}
	}
	for _, members := range lists.Group(lists.Filter(c.members, func(m *member) bool { return m.Modules > 0 }), keyOf) {
		if len(members) > 1 {
			f := &family{members, map[host]*member{}}
			for _, m := range members {
				m.family = f
			}
		}
	}
}

// withoutNumbers gives one path to libfoo_cuda118.so and libfoo_cuda126.so, to
// cu12/libfoo.so and cu13/fallback/libfoo.so, and to k.sm_80.cubin and k.sm_90a.cubin.
func withoutNumbers(m *member, numbered *regexp.Regexp) string {
	folder, base := path.Split(strings.ReplaceAll(m.Member, "/fallback/", "/"))
	name := folder + withoutOwnCapability(base, m.Reach.Capabilities)
	// A match takes the character before its word, so one that follows another directly is found in a second round.
	for numbered.MatchString(name) {
		name = numbered.ReplaceAllString(name, "$1/")
	}
	if m.format == fatbin.Cubin || m.format == fatbin.Fatbin || m.format == fatbin.PTX {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// withoutOwnCapability gives one name to _75_C.so and _90_C.so. A bare number
// could mean anything, so it counts only if the file has code for that capability.
func withoutOwnCapability(name string, builtFor []gencode.Capability) string {
	words := strings.FieldsFunc(name, func(c rune) bool { return strings.ContainsRune("_-.", c) })
	for _, word := range words {
		number, err := strconv.Atoi(strings.TrimRight(word, "af"))
		if err == nil && slices.Contains(builtFor, gencode.Capability(number)) {
			return strings.Replace(name, word, "/", 1)
		}
	}
	return name
}
