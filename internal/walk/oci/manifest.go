package oci

import (
	_ "crypto/sha256" // package digest knows the algorithms that are linked
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	spec "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	// maxDocumentSize bounds a manifest or a configuration. Registries refuse manifests of over 4 MiB.
	maxDocumentSize = 16 << 20

	// maxManifests bounds the manifests that one index may lead to, and maxLayers the layers of an image.
	maxManifests = 1000
	maxLayers    = 1000
)

// Docker's media types, which are older than those of the OCI and mean the same.
const (
	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	dockerIndex    = "application/vnd.docker.distribution.manifest.list.v2+json"
	dockerConfig   = "application/vnd.docker.container.image.v1+json"
)

func readDocument(content io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer content.Close()
	raw, err := io.ReadAll(io.LimitReader(content, maxDocumentSize+1))
	if len(raw) > maxDocumentSize {
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxDocumentSize)
	}
	return raw, err
}

func decode[T any](raw []byte, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	document := new(T)
	return document, json.Unmarshal(raw, document)
}

// A manifest describes an image or an index. The fields tell which, since the media type is optional.
type manifest struct {
	Manifests []spec.Descriptor
	Config    *spec.Descriptor
	Layers    []spec.Descriptor
}

func (m *manifest) describesImages() bool { return m.Config != nil || len(m.Manifests) > 0 }

// decodeManifest checks the digests too, since they become the names of files and parts of addresses.
func decodeManifest(raw []byte, err error) (*manifest, error) {
	m, err := decode[manifest](raw, err)
	if err != nil {
		return nil, err
	}
	parts := slices.Concat(m.Manifests, m.Layers)
	if m.Config != nil {
		parts = append(parts, *m.Config)
	}
	for _, part := range parts {
		if err := part.Digest.Validate(); err != nil {
			return nil, fmt.Errorf("%q is not a digest: %w", part.Digest, err)
		}
	}
	return m, nil
}

// A configuration is the part of an image's that bears on a verdict.
type configuration struct {
	spec.Platform
	Config  struct{ Env []string }
	History []buildStep
}

type buildStep struct {
	Command string `json:"created_by"`
}

func (s buildStep) runsAPT() bool {
	return strings.Contains(s.Command, "apt-get ") || strings.Contains(s.Command, "apt install") || strings.Contains(s.Command, "dpkg ")
}

func parsePlatform(name string) (platform spec.Platform) {
	platform.OS, name, _ = strings.Cut(name, "/")
	platform.Architecture, platform.Variant, _ = strings.Cut(name, "/")
	return platform
}

func platformName(platform spec.Platform) string {
	if platform.OS == "" {
		return ""
	}
	return path.Join(platform.OS, platform.Architecture, platform.Variant)
}
