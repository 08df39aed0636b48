package walk

import (
	"cmp"
	"path"
	"strings"

	"github.com/gogpu/gogpu/internal/walk/oci"
)

// A Package is something that pip, conda or dpkg installs.
type Package struct{ Name, Version string }

func (p *Package) String() string { return strings.TrimSpace(p.Name + " " + p.Version) }

// A claim is what the records say of a file.
type claim struct {
	owner     *Package
	installed bool

	// cached is set for the installer's own copy of an installed file.
	cached bool

	// name is the one under which the file is installed. It is empty for a copy in a cache, and for a member of an archive.
	name string
}

// An address tells a file in an image from one of the same name beside the image.
type address struct {
	image *oci.Image
	path  string
}

// owners answers which package owns each item of a walk.
type owners struct {
	// base makes the records above the named folder comparable with the members below it.
	base string

	claims map[address]claim

	// packageFiles are the .deb and conda packages, by the folder or archive that holds their files.
	packageFiles map[address]*record
}

// newOwners reads the records among some items, and keeps what they say of the rest.
func newOwners(base string, items []*Item) *owners {
	o := &owners{base: base, claims: map[address]claim{}, packageFiles: map[address]*record{}}
	// The records of an image list a million files. Only one whose last name is that of an item needs a claim.
	lastNames := map[string]bool{}
	byFolder := map[address]*record{}
	var lists []*Item
	for _, item := range items {
		r := item.record
		if r == nil {
			for _, name := range append(item.names(), item.holders...) {
				lastNames[path.Base(path.Join(base, name))] = true
			}
			continue
		}
		for _, name := range item.names() {
			switch {
			case r.kind == installerMark || r.kind == dpkgStatus:
				byFolder[o.address(item, name, 1)] = r
			case r.kind == packageDescription || r.kind == condaDescription:
				o.packageFiles[o.address(item, name, r.levels)] = r
			case r.kind != unusable:
				lists = append(lists, &Item{Member: name, Root: item.Root, record: r})
			}
		}
	}
	for _, list := range lists {
		r := list.record
		if status := byFolder[o.address(list, list.Member, 2)]; r.kind == dpkgList && status != nil {
			r.Version = status.versions[r.Name]
		}
		isUnpackedWheel := r.kind == wheelList && byFolder[o.address(list, list.Member, 1)] == nil
		if around := o.packageFileAround(o.address(list, list.Member, 0)); r.kind == wheelList && around != nil && around.kind == condaDescription {
			list.Package = &around.Package
		}
		o.addList(list, !isUnpackedWheel, lastNames)
	}
	return o
}

func (o *owners) addList(list *Item, installed bool, lastNames map[string]bool) {
	r := list.record
	top := o.address(list, list.Member, r.levels)
	add := func(name string, cached bool) {
		// The first installer wins. Where conda and pip both list a file, that is conda, since conda-meta comes before lib.
		file := address{top.image, path.Join("/", top.path, name)}
		if known := o.claims[file]; known.owner == nil || installed && !known.installed {
			o.claims[file] = claim{owner: cmp.Or(list.Package, &r.Package), installed: installed, cached: cached}
		}
	}
	// conda keeps what it has installed in pkgs too, packed and unpacked. Further environments lie in envs beside that.
	var copies []string
	if r.kind == condaList {
		build := strings.TrimSuffix(path.Base(list.Member), ".json")
		copies = []string{"pkgs/" + build, "../../pkgs/" + build}
	}
	for _, folder := range copies {
		add(folder+".conda", true)
		add(folder+".tar.bz2", true)
	}
	for name := range strings.SplitSeq(r.files.String(), "\n") {
		// dpkg lists the top folder too, as ".", and that must not claim an image's own file.
		if last := path.Base(name); last == "." || !lastNames[last] {
			continue
		}
		add(name, false)
		for _, folder := range copies {
			add(folder+"/"+name, true)
		}
	}
}

func (item *Item) names() []string { return append([]string{item.Member}, item.otherNames...) }

// address returns the address of one of an item's names, or of the folder some levels above that name.
func (o *owners) address(item *Item, name string, levels int) address {
	a := address{path: above(path.Join("/", o.base, name), levels)}
	if item.Root != nil {
		a.image = item.Root.Image
	}
	return a
}

// of prefers the name under which a file is installed, since uv and conda keep another for it in their caches.
func (o *owners) of(item *Item) (best claim) {
	for _, name := range item.names() {
		c := o.claims[o.address(item, name, 0)]
		if c.installed && !c.cached {
			c.name = name
			return c
		}
		best.owner, best.installed = cmp.Or(best.owner, c.owner), best.installed || c.installed
	}
	for _, name := range item.holders {
		if c := o.claims[o.address(item, name, 0)]; c.installed {
			return claim{owner: cmp.Or(best.owner, c.owner), installed: true}
		}
	}
	if around := o.packageFileAround(o.address(item, item.Member, 0)); best.owner == nil && around != nil {
		best.owner = &around.Package
	}
	return best
}

// packageFileAround returns the description of the nearest package file that holds a path, or nil.
func (o *owners) packageFileAround(at address) (description *record) {
	for len(o.packageFiles) > 0 && description == nil && at.path != "" {
		at.path = above(at.path, 1)
		description = o.packageFiles[at]
	}
	return description
}
