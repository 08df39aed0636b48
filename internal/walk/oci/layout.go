package oci

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
)

// A Layout opens the files of an OCI layout, of docker save or of skopeo's dir:, and gives their sizes.
type Layout func(name string) (io.ReadCloser, int64, error)

// Folder returns the layout whose files lie in a folder. No name and no link leads out of it.
func Folder(folder string) Layout {
	return func(name string) (io.ReadCloser, int64, error) {
		root, err := os.OpenRoot(folder)
		if err != nil {
			return nil, 0, err
		}
		defer root.Close()
		// Opening a FIFO would wait for ever.
		info, err := root.Stat(name)
		if err != nil {
			return nil, 0, err
		} else if !info.Mode().IsRegular() {
			return nil, 0, fmt.Errorf("%s is not a regular file", name)
		}
		file, err := root.Open(name)
		return file, info.Size(), err
	}
}

// Images returns none, and no error, for files that are not those of an image.
func (l Layout) Images(platform string) ([]Image, error) {
	if marker, err := l.open(spec.ImageLayoutFile); err == nil {
		_ = marker.Close()
		index, err := decodeManifest(readDocument(l.open(spec.ImageIndexFile)))
		if err != nil {
			return nil, fmt.Errorf("index.json could not be read: %w", err)
		}
		return newChooser(l, platform).images(index, "", "")
	}
	// Many things are called manifest.json, and only an image's have these forms.
	raw, unreadable := readDocument(l.open("manifest.json"))
	if listed, err := decode[[]dockerImage](raw, unreadable); err == nil && len(*listed) > 0 && (*listed)[0].Config != "" {
		return l.dockerImages(*listed, platform)
	}
	if top, err := decodeManifest(raw, unreadable); err == nil && top.describesImages() {
		return Resolve(flatLayout{l}, raw, "", platform)
	}
	return nil, nil
}

// IsLayoutPart reports whether a path below the top of an OCI layout is one that the format gives a meaning.
func IsLayoutPart(name string) bool {
	folder, base := path.Split(name)
	isAmongBlobs := folder == "blobs/sha256/" || folder == "blobs/sha512/"
	isBlob := isAmongBlobs && digest.Algorithm(path.Base(folder)).Validate(base) == nil
	return isBlob || name == spec.ImageLayoutFile || name == spec.ImageIndexFile
}

// IsPart reports whether a file of a layout belongs to its images, for any platform, and does not merely lie beside them.
func IsPart(images []Image, name string) bool {
	if IsLayoutPart(name) || digest.SHA256.Validate(name) == nil {
		return true
	}
	return slices.ContainsFunc(images, func(image Image) bool {
		return slices.ContainsFunc(image.Layers, func(layer Layer) bool { return layer.File == name })
	})
}

// A flatLayout is what skopeo writes for dir:, with each part under its digest at the top.
type flatLayout struct{ files Layout }

func (f flatLayout) Manifest(part spec.Descriptor) (io.ReadCloser, error) {
	return f.files.openChecked(part.Digest.Encoded()+".manifest.json", part.Digest)
}

func (f flatLayout) Blob(part spec.Descriptor) (io.ReadCloser, error) {
	return f.files.openChecked(part.Digest.Encoded(), part.Digest)
}

func (l Layout) open(name string) (io.ReadCloser, error) {
	content, _, err := l(name)
	return content, err
}

// Manifest opens a manifest of an OCI layout.
func (l Layout) Manifest(part spec.Descriptor) (io.ReadCloser, error) { return l.Blob(part) }

// Blob opens a part of an OCI layout.
func (l Layout) Blob(part spec.Descriptor) (io.ReadCloser, error) {
	return l.openChecked(path.Join(spec.ImageBlobsDir, part.Digest.Algorithm().String(), part.Digest.Encoded()), part.Digest)
}

func (l Layout) openChecked(name string, want digest.Digest) (io.ReadCloser, error) {
	content, err := l.open(name)
	if err != nil {
		return nil, err
	}
	return &checkedReader{content, want.Algorithm().Digester(), want}, nil
}

// A checkedReader ends in an error unless its content has the right digest.
type checkedReader struct {
	io.ReadCloser
	digester digest.Digester
	want     digest.Digest
}

func (r *checkedReader) Read(buffer []byte) (int, error) {
	n, err := r.ReadCloser.Read(buffer)
	r.digester.Hash().Write(buffer[:n])
	if errors.Is(err, io.EOF) {
		if got := r.digester.Digest(); got != r.want {
			err = fmt.Errorf("damaged: its digest is %s, and should be %s", got, r.want)
		}
	}
	return n, err
}

// A dockerImage is an entry of manifest.json, as docker save wrote it before Docker 25, and as crane and skopeo do.
type dockerImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (l Layout) dockerImages(listed []dockerImage, platform string) ([]Image, error) {
	if len(listed) > maxManifests {
		return nil, fmt.Errorf("it is over the limit of %d manifests", maxManifests)
	}
	c := newChooser(l, platform)
	var images []Image
	for n, entry := range listed {
		config, err := decode[configuration](readDocument(l.open(entry.Config)))
		if err != nil {
			return nil, fmt.Errorf("the configuration %s could not be read: %w", entry.Config, err)
		}
		layers := make([]Layer, len(entry.Layers))
		for i, name := range entry.Layers {
			if layers[i], err = l.dockerLayer(name); err != nil {
				return nil, fmt.Errorf("layer %d of %d could not be read: %w", i+1, len(layers), err)
			}
		}
		image, err := c.assemble(append(entry.RepoTags, fmt.Sprint("image-", n+1))[0], config, layers)
		if err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	return images, nil
}

func (l Layout) dockerLayer(name string) (Layer, error) {
	content, size, err := l(name)
	if err != nil {
		return Layer{}, err
	}
	defer content.Close()
	layer := Layer{Name: name, Size: size, File: path.Clean(name), Open: func() (io.ReadCloser, error) { return l.open(name) }}
	// This format states no digests of stored layers, but crane and skopeo name the files after them.
	stem, _, _ := strings.Cut(name, ".")
	if want := digest.NewDigestFromEncoded(digest.SHA256, stem); want.Validate() == nil {
		layer.Name, layer.Open = short(want), func() (io.ReadCloser, error) { return l.openChecked(name, want) }
	}
	return layer, nil
}
