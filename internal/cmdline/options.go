package cmdline

import (
	"strings"
	"sync"
)

// An Option is one of nvcc's options, by its long name.
type Option string

// The options that gogpu acts on. The zero value marks an input file.
const (
	Input Option = ""
	Other Option = "?"

	Arch    Option = "gpu-architecture"
	Code    Option = "gpu-code"
	Gencode Option = "generate-code"
	LTO     Option = "dlink-time-opt"
	RDC     Option = "relocatable-device-code"

	Threads      Option = "threads"
	Jobserver    Option = "jobserver"
	CompressMode Option = "compress-mode"
	NoCompress   Option = "no-compress"
	Cudart       Option = "cudart"

	OutputFile  Option = "output-file"
	OutputDir   Option = "output-directory"
	Language    Option = "x"
	Library     Option = "library"
	LibraryPath Option = "library-path"
	LinkerFlags Option = "linker-options"
	optionsFile Option = "options-file"

	IncludePath   Option = "include-path"
	SystemInclude Option = "system-include"
	Define        Option = "define-macro"
	Undefine      Option = "undefine-macro"
	Standard      Option = "std"
	PreInclude    Option = "pre-include"
	HostDebug     Option = "debug"
	DeviceDebug   Option = "device-debug"
	LineInfo      Option = "generate-line-info"

	HostCompiler      Option = "compiler-bindir"
	CompilerFlags     Option = "compiler-options"
	forwardToCompiler Option = "forward-unknown-to-host-compiler"
	forwardToLinker   Option = "forward-unknown-to-host-linker"
	forwardToBoth     Option = "forward-unknown-opts"

	DepsWithCompile    Option = "generate-dependencies-with-compile"
	OwnDepsWithCompile Option = "generate-nonsystem-dependencies-with-compile"
	DepFile            Option = "dependency-output"
	DepTarget          Option = "dependency-target-name"
	DepPhonies         Option = "generate-dependency-targets"

	keep       Option = "keep"
	saveTemps  Option = "save-temps"
	timing     Option = "time"
	Run        Option = "run"
	RunArgs    Option = "run-args"
	DryRun     Option = "dryrun"
	clean      Option = "clean-targets"
	syntaxOnly Option = "fdevice-syntax-only"

	help       Option = "help"
	version    Option = "version"
	listCode   Option = "list-gpu-code"
	listArch   Option = "list-gpu-arch"
	deps       Option = "generate-dependencies"
	ownDeps    Option = "generate-nonsystem-dependencies"
	onlyCpp    Option = "preprocess"
	onlyCuda   Option = "cuda"
	onlyPTX    Option = "ptx"
	onlyCubin  Option = "cubin"
	onlyFat    Option = "fatbin"
	tileCubin  Option = "tilecubin"
	tileFat    Option = "tilefatbin"
	tileIR     Option = "tilebc"
	optixIR    Option = "optix-ir"
	ltoIR      Option = "ltoir"
	compile    Option = "compile"
	deviceC    Option = "device-c"
	deviceW    Option = "device-w"
	deviceLink Option = "device-link"
	lib        Option = "lib"
	link       Option = "link"
)

// The options as "long:short", or one word where both are the same. Those that
// take a value are all listed, so that a value is never read as an option or a
// file. Of the others, only those are listed that matter to gogpu or begin like -l.
const (
	valued = `gpu-architecture:arch gpu-code:code generate-code:gencode output-file:o output-directory:odir x
		library:l library-path:L include-path:I define-macro:D undefine-macro:U system-include:isystem pre-include:include
		compiler-options:Xcompiler linker-options:Xlinker archive-options:Xarchive ptxas-options:Xptxas
		nvlink-options:Xnvlink fatbin-options:Xfatbin cicc-options:Xcicc cudafe-options:Xcudafe
		nvasm-options:Xnvasm nvdisasm-options:Xnvdisasm options-file:optf threads:t compress-mode
		dependency-output:MF dependency-target-name:MT relocatable-device-code:rdc compiler-bindir:ccbin
		archiver-binary:arbin cudart cudadevrt libdevice-directory:ldir target-directory:target-dir
		optimization-info:opt-info optimize:O Ofast-compile:Ofc dopt ftemplate-backtrace-limit ftemplate-depth std
		machine:m static-global-template-stub device-entity-has-hidden-visibility split-compile split-compile-extended
		fdevice-time-trace keep-dir time run-args input-drive-prefix:idp dependency-drive-prefix:ddp drive-prefix:dp
		entries:e maxrregcount ftz prec-div prec-sqrt fmad default-stream Werror diag-error diag-suppress diag-warn
		host-linker-script:hls brief-diagnostics:brief-diag jump-table-density:jtd device-stack-protector
		frandom-seed fdevice-sanitize qpp-config version-ident:dQ sanitize
		nvprune-options:Xnvprune tileiras-options:Xtileiras apply-controls fmax-errors`
	switches = `compile:c device-c:dc device-w:dw device-link:dlink link lib run cuda ptx cubin fatbin optix-ir ltoir
		tilecubin tilefatbin tilebc
		preprocess:E generate-dependencies:M generate-nonsystem-dependencies:MM generate-dependencies-with-compile:MD
		generate-nonsystem-dependencies-with-compile:MMD generate-dependency-targets:MP dlink-time-opt:dlto lto
		debug:g device-debug:G generate-line-info:lineinfo dryrun clean-targets:clean fdevice-syntax-only no-compress jobserver
		forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts keep save-temps
		help:h version:V list-gpu-code:code-ls list-gpu-arch:arch-ls`
)

type spelling struct {
	option     Option
	takesValue bool
}

// spellings maps each way to write an option, such as "-o" and "--output-file".
type spellings map[string]spelling

var allSpellings = sync.OnceValue(func() spellings {
	all := make(spellings, 256)
	for table, takesValue := range map[string]bool{valued: true, switches: false} {
		for entry := range strings.FieldsSeq(table) {
			long, short, differ := strings.Cut(entry, ":")
			if !differ {
				short = long
			}
			known := spelling{Option(long), takesValue}
			if long == "lto" {
				known.option = LTO
			}
			all["--"+long], all["-"+short] = known, known
		}
	}
	return all
})

// read names the option in a word. needsNext tells that its value is the next word.
func (s spellings) read(text string) (option Option, value string, needsNext bool) {
	if text == "-" || !strings.HasPrefix(text, "-") {
		return Input, text, false
	}
	name, value, attached := strings.Cut(text, "=")
	if known, ok := s[name]; ok {
		return known.option, value, known.takesValue && !attached
	}
	// These short options may have their value attached, as in -lm and -t4.
	option, isShort := map[byte]Option{'l': Library, 'L': LibraryPath, 'I': IncludePath, 'D': Define, 'U': Undefine}[text[1]]
	switch rest := text[2:]; {
	case isShort:
		return option, rest, false
	case text[1] == 't' && strings.Trim(rest, "0123456789") == "":
		return Threads, rest, false
	}
	return Other, "", false
}
