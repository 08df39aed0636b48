package walk

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
)

// zip walks a wheel, a .conda package or any other zip file.
func (w *walker) zip(at place, content *io.SectionReader) []*Item {
	archive, err := zip.NewReader(content, content.Size())
	// Names are only shown, never used as paths.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		item := at.item()
		item.Err = w.damage(at, content.Size(), "truncated or damaged: the list of members should end here: %v", err)
		item.unpackFault = err
		return []*Item{item}
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader) // faster than the standard one
	if len(archive.File) > maxZipMembers {
		return w.fail(at, overLimit("it is over the limit of %d members", maxZipMembers))
	}
	var members []*zip.File
	for _, member := range archive.File {
		if err := at.budget.addMember(member.Name, ""); err != nil {
			return w.fail(at, err)
		}
		if member.Mode().IsRegular() && !w.excludes(at.within(member.Name)) {
			members = append(members, member)
		}
	}
	found := make([][]*Item, len(members))
	order := largestFirst(len(members), func(i int) int64 { return int64(members[i].CompressedSize64) })
	w.pool.Each(len(order), func(n int) {
		i := order[n]
		inner := at.within(members[i].Name).nth(i)
		if w.ctx.Err() != nil || !w.wants(inner) {
			return
		}
		found[i] = w.zipMember(inner, members[i])
		for _, item := range found[i] {
			item.addName(inner.member, inner.member)
		}
	})
	return slices.Concat(found...)
}

// largestFirst orders indexes so that no large file is left for last, when the other cores have nothing to do.
func largestFirst(n int, size func(i int) int64) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(size(b), size(a)) })
	return order
}

func (w *walker) zipMember(at place, member *zip.File) []*Item {
	stream, err := member.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return skip(at, UnknownArchive, "zip with another method than deflate")
	}
	if err != nil {
		return w.fail(at, err)
	}
	defer stream.Close()
	head, err := readHead(stream)
	if err != nil {
		return w.fail(at, err)
	}
	// A zip file states its sizes, and archive/zip holds it to them. So a bomb is refused before any work.
	size := int64(min(member.UncompressedSize64, maxUnpacked+1))
	format := sniff(at.member, head)
	isReadWhole := format == binary || format == zipFormat
	isTooLarge := isReadWhole && size > maxBinarySize
	if format != unknown && !isTooLarge {
		if err := at.budget.spend(size); err != nil {
			return w.fail(at, err)
		}
	}
	return finish(w.stream(at, io.MultiReader(bytes.NewReader(head), stream), size))
}
