package gencode_test

import (
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// target reads "ARCH[,WORD]...", where a word is a driver, cuda=V, an OS, a layer, "local" or "Thor".
func target(text string) gencode.Target {
	words := strings.Split(text, ",")
	parsed := gencode.Target{Arch: must(gencode.ParseArch(words[0]))}
	for _, word := range words[1:] {
		cuda, isCUDA := strings.CutPrefix(word, "cuda=")
		switch {
		case isCUDA:
			parsed.CUDA = must(gencode.ParseVersion(cuda))
		case word == "local":
			parsed.Local = true
		case word == "Thor":
			parsed.Model = word
		case word == "windows":
			parsed.OS = gencode.Windows
		case word == "cricket" || word == "gpgpu-sim":
			parsed.Via = gencode.Via(word)
		default:
			parsed.Driver = must(gencode.ParseDriver(word))
		}
	}
	return parsed
}

func targets(text string) []gencode.Target {
	var all []gencode.Target
	for word := range strings.FieldsSeq(text) {
		all = append(all, target(word))
	}
	return all
}

// pairs reads "sm_80 compute_80".
func pairs(text string) []gencode.Pair {
	var all []gencode.Pair
	for word := range strings.FieldsSeq(text) {
		kind, _, _ := strings.Cut(word, "_")
		all = append(all, gencode.NewPair(gencode.Kind(kind), must(gencode.ParseArch(word))))
	}
	return all
}

// images reads "NAME@TOOLKIT[+CODEC] ...".
func images(text string) []gencode.Image {
	var all []gencode.Image
	for word := range strings.FieldsSeq(text) {
		word, codec, _ := strings.Cut(word, "+")
		name, version, _ := strings.Cut(word, "@")
		image := pairs(name)[0].Image(must(gencode.ParseVersion(version)))
		image.Compression = gencode.Compression(codec)
		all = append(all, image)
	}
	return all
}

func toolkit(version string) gencode.Toolkit {
	return gencode.FindRelease(must(gencode.ParseVersion(version))).Toolkit()
}
