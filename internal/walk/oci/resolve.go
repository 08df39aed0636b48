package oci

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	spec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// Resolve returns the images for a platform that a manifest describes or lists. It returns at least one.
func Resolve(store Store, raw []byte, name, platform string) ([]Image, error) {
	top, err := decodeManifest(raw, nil)
	if err != nil {
		return nil, fmt.Errorf("the manifest could not be read: %w", err)
	}
	return newChooser(store, platform).images(top, name, digest.FromBytes(raw))
}

// A chooser picks the images for one platform out of a store.
type chooser struct {
	store  Store
	wanted spec.Platform

	// insists is set when the user named the platform. Otherwise an image for any one platform will do.
	insists bool

	manifests int
}

func newChooser(store Store, platform string) *chooser {
	return &chooser{store: store, wanted: parsePlatform(cmp.Or(platform, "linux/amd64")), insists: platform != ""}
}

func (c *chooser) fits(platform spec.Platform) bool {
	sameVariant := c.wanted.Variant == "" || platform.Variant == "" || platform.Variant == c.wanted.Variant
	return platform.OS == c.wanted.OS && platform.Architecture == c.wanted.Architecture && sameVariant
}

// An artifactError says that a manifest describes something else than an image, such as a signature.
type artifactError struct{ kind string }

func (e artifactError) Error() string {
	return "it is not a container image, but an artifact of type " + e.kind
}

// images returns the image of a manifest, or those of an index that are for the wanted
// platform. The pin is empty for the index of a layout, which no tag leads to.
func (c *chooser) images(m *manifest, name string, pin digest.Digest) ([]Image, error) {
	if m.Config != nil {
		image, err := c.image(m, name)
		image.Digest = pin.String()
		return []Image{image}, err
	}
	parts := slices.DeleteFunc(slices.Clone(m.Manifests), isAttachment)
	if len(parts) == 0 && len(m.Manifests) > 0 {
		return nil, artifactError{cmp.Or(m.Manifests[0].ArtifactType, "attestation")}
	}
	chosen, others := c.choose(parts)
	var images []Image
	var artifact error
	for _, part := range chosen {
		if c.manifests++; c.manifests > maxManifests {
			return nil, fmt.Errorf("it is over the limit of %d manifests", maxManifests)
		}
		inner, err := decodeManifest(readDocument(c.store.Manifest(part)))
		if errors.Is(err, fs.ErrNotExist) && part.Platform != nil {
			// docker save keeps the whole index, but only the platforms that were pulled.
			wanted := part.Platform.OS + "/" + part.Platform.Architecture
			lacks := problem.New("it lists an image for %s, but does not hold it", wanted).Fix("pull it with docker pull --platform %s, and save it again", wanted)
			if len(others) > 0 {
				lacks.Fix("or choose one that it may hold with --platform: %s", strings.Join(others, ", "))
			}
			return nil, lacks
		} else if err != nil {
			return nil, fmt.Errorf("the manifest %s could not be read: %w", part.Digest, err)
		}
		tag := cmp.Or(part.Annotations["io.containerd.image.name"], part.Annotations[spec.AnnotationRefName])
		found, err := c.images(inner, cmp.Or(tag, name, short(part.Digest)), cmp.Or(pin, part.Digest))
		if _, isArtifact := errors.AsType[artifactError](err); isArtifact {
			// An index need not say of a manifest that it is an artifact.
			artifact = err
			continue
		} else if err != nil {
			return nil, err
		}
		for _, image := range found {
			image.OtherPlatforms = append(image.OtherPlatforms, others...)
			images = append(images, image)
		}
	}
	switch {
	case len(images) > 0:
		return images, nil
	case len(others) > 0:
		return nil, c.lacksPlatform(others)
	case artifact != nil:
		return nil, artifact
	default:
		return nil, problem.New("it lists no image").Fix("name an image in the OCI format, or in Docker's of schema 2")
	}
}

// choose returns the parts of an index that may be for the wanted platform, and names the platforms of the rest.
func (c *chooser) choose(parts []spec.Descriptor) (chosen []spec.Descriptor, others []string) {
	if len(parts) == 1 && !c.insists {
		return parts, nil
	}
	for _, part := range parts {
		if part.Platform == nil || c.fits(*part.Platform) {
			chosen = append(chosen, part)
		} else if name := platformName(*part.Platform); !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	return chosen, others
}

// isAttachment recognises the attestations, signatures and other artifacts that an index lists among its images.
func isAttachment(part spec.Descriptor) bool {
	manifestTypes := []string{"", spec.MediaTypeImageManifest, spec.MediaTypeImageIndex, dockerManifest, dockerIndex}
	isAttestation := part.Platform != nil && part.Platform.OS == "unknown"
	refersToAnother := part.Annotations["io.containerd.manifest.subject"] != ""
	return isAttestation || refersToAnother || !isImageConfig(part.ArtifactType) || !slices.Contains(manifestTypes, part.MediaType)
}

// isImageConfig reports whether a media type, which may be missing, is that of an image's configuration.
func isImageConfig(mediaType string) bool {
	return mediaType == "" || mediaType == spec.MediaTypeImageConfig || mediaType == dockerConfig
}

// isData recognises a layer that is a document, and no file system. Cosign's
// signatures and attestations have such layers under an ordinary configuration.
func isData(layer spec.Descriptor) bool { return strings.HasSuffix(layer.MediaType, "+json") }

func (c *chooser) lacksPlatform(has []string) error {
	return problem.New("it has no image for %s, only for %s", platformName(c.wanted), text.And(has)).Fix("choose one, as in --platform %s", has[0])
}

func (c *chooser) image(m *manifest, name string) (Image, error) {
	if !isImageConfig(m.Config.MediaType) {
		return Image{}, artifactError{m.Config.MediaType}
	}
	parts := slices.DeleteFunc(slices.Clone(m.Layers), isData)
	if len(parts) == 0 && len(m.Layers) > 0 {
		return Image{}, artifactError{m.Layers[0].MediaType}
	}
	config, err := decode[configuration](readDocument(c.store.Blob(*m.Config)))
	if err != nil {
		return Image{}, fmt.Errorf("the configuration %s could not be read: %w", m.Config.Digest, err)
	}
	layers := make([]Layer, len(parts))
	for i, part := range parts {
		if strings.HasSuffix(part.MediaType, "+encrypted") {
			return Image{}, problem.New("its layers are encrypted").Fix("decrypt it with skopeo copy --decryption-key")
		}
		layers[i] = Layer{Name: short(part.Digest), Size: part.Size, Open: func() (io.ReadCloser, error) { return c.store.Blob(part) }}
	}
	return c.assemble(name, config, layers)
}

func (c *chooser) assemble(name string, config *configuration, layers []Layer) (Image, error) {
	if len(layers) > maxLayers {
		return Image{}, fmt.Errorf("it is over the limit of %d layers", maxLayers)
	}
	platform := platformName(config.Platform)
	if c.insists && config.Architecture != "" && !c.fits(config.Platform) {
		return Image{}, c.lacksPlatform([]string{platform})
	}
	builtWithAPT := slices.ContainsFunc(config.History, buildStep.runsAPT)
	return Image{Name: name, Platform: platform, Env: config.Config.Env, BuiltWithAPT: builtWithAPT, Layers: layers}, nil
}

// short abbreviates a digest as docker does.
func short(d digest.Digest) string { return d.Encoded()[:12] }
