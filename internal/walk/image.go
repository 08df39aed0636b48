package walk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/walk/oci"
)

// registry finds the image once, so that every sweep reads the same one, whatever becomes of its tag.
func (w *walker) registry(reference string) sweep {
	if w.Registry == nil {
		return func() []*Item { return skip(place{}, NoReader, "image") }
	}
	image, err := w.Registry.Pull(w.ctx, reference, w.Platform)
	return func() []*Item { return w.images(place{}, []oci.Image{image}, err) }
}

// beginsSavedImage guesses from a tar file's first name whether it holds
// images. Those cannot be read as a stream, since the list of layers comes last.
func beginsSavedImage(archive io.Reader) bool {
	for member, err := range members(tarFormat, archive) {
		if err != nil {
			break // reading it as a stream reports the damage
		}
		first, _, _ := strings.Cut(cleanName(member.Name), "/")
		if first == "" {
			continue
		}
		return slices.Contains([]string{"blobs", "index.json", "oci-layout", "manifest.json", "repositories", "version"}, first) || namedByDigest(first)
	}
	return false
}

func namedByDigest(name string) bool {
	const digestLength = 64
	digest, _, _ := strings.Cut(strings.TrimPrefix(name, "sha256:"), ".")
	return len(digest) == digestLength && strings.Trim(digest, "0123456789abcdef") == ""
}

// savedImages walks the images in a tar file, and the files beside them.
func (w *walker) savedImages(at place, archive *io.SectionReader) []*Item {
	index, err := indexTar(archive)
	if err != nil {
		return w.failImage(at, err)
	}
	images, err := oci.Layout(index.open).Images(w.Platform)
	items := w.images(at.nth(0), images, err)
	holdsMore := len(images) == 0
	for name, file := range index.files {
		if !holdsMore && !oci.IsPart(images, name) {
			holdsMore = isOfInterest(name, file)
		}
	}
	if err != nil || !holdsMore || !w.wants(at.nth(1)) {
		return items
	}
	return append(items, w.plainArchive(at.nth(1), tarFormat, fromStart(archive), images)...)
}

// isOfInterest reports whether the walk would have anything to say of a file.
func isOfInterest(name string, file *io.SectionReader) bool {
	head, err := readHead(fromStart(file))
	isMisnamed := namedLikeArchive(name) || fatbin.CheckName(fatbin.Location{Member: name}, head) != nil
	return err != nil || sniff(name, head) != unknown || isMisnamed
}

// images walks each image of a file, or reports why they could not be listed.
func (w *walker) images(at place, images []oci.Image, err error) []*Item {
	if err != nil {
		return w.failImage(at, err)
	}
	var items []*Item
	for i, image := range images {
		inner := at.nth(i)
		if len(images) > 1 {
			inner.member = joinMembers(at.member, image.Name)
		}
		items = append(items, w.image(inner, image)...)
	}
	return items
}

func (w *walker) failImage(at place, err error) []*Item {
	item, name := at.item(), w.path
	if at.member != "" {
		name += "(" + at.member + ")"
	}
	item.Err = fmt.Errorf("%s: %w", name, err)
	if _, isLimit := errors.AsType[limitError](err); !isLimit {
		item.unpackFault = err
	}
	return []*Item{item}
}

// mostLayersAtOnce bounds the connections to a registry, and the memory of the decompressors.
const mostLayersAtOnce = 6

// image reads the layers side by side, and then stacks them.
func (w *walker) image(at place, image oci.Image) []*Item {
	if at.depth > maxNesting {
		return w.failImage(at, errTooDeep())
	}
	var size int64
	for _, layer := range image.Layers {
		size += min(max(layer.Size, 0), maxUnpacked)
	}
	if at.budget == nil {
		at.budget = newBudget(size, freeStreamExpansion)
	}
	inside := at
	inside.installed, inside.inImage, inside.builtWithAPT = false, true, image.BuiltWithAPT

	layers := make([][]entry, len(image.Layers))
	group, ctx := errgroup.WithContext(w.ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostLayersAtOnce))
	for _, i := range largestFirst(len(layers), func(i int) int64 { return image.Layers[i].Size }) {
		if !w.wants(inside.nth(i)) {
			continue
		}
		w.Progress.Total.Add(min(max(image.Layers[i].Size, 0), maxUnpacked))
		group.Go(func() (err error) {
			if layers[i], err = w.layer(ctx, inside.nth(i), image.Layers[i]); err != nil {
				return fmt.Errorf("layer %d of %d (%s) could not be read: %w", i+1, len(layers), image.Layers[i].Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		// Without one layer, nobody knows which files the image has.
		return w.failImage(at, err)
	}
	files := newTree(at.budget)
	for i := range layers {
		if err := files.addLayer(layers[i]); err != nil {
			return w.failImage(at, err)
		}
		layers[i] = nil
	}
	return (&Root{Member: at.member, Image: &image, top: files.top}).adopt(w.remaining(at, files))
}

func (w *walker) layer(ctx context.Context, at place, layer oci.Layer) ([]entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	blob, err := layer.Open()
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	stored := newReadAhead(meter{blob, func(n int64) error {
		w.Progress.Done.Add(n)
		return ctx.Err()
	}})
	defer stored.close()
	head, err := readHead(stored)
	if err != nil {
		return nil, err
	}
	content := io.MultiReader(bytes.NewReader(head), stored)
	var entries []entry
	if format := sniff("", head); !format.isCompression() {
		entries, err = w.entries(at, tarFormat, content, nil)
	} else if unpacked, release, refusal := decompress(format, content, at.budget); refusal != nil {
		err = refusal
	} else {
		entries, err = w.entries(at, tarFormat, unpacked, nil)
		release()
	}
	if _, isLimit := errors.AsType[limitError](err); isLimit {
		return nil, err
	}
	if errors.Is(err, errNoEnd) {
		err = nil // some builders write layers so, and the digest shows a real truncation
	}
	// A wrong digest shows at the very end, and explains any fault before it.
	_, mismatch := io.Copy(io.Discard, stored)
	return entries, cmp.Or(mismatch, err)
}
