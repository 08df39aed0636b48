package nvcc

import (
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Piece is a part of a run's device code that can fail by itself. It is either a
// pass with its images, or SASS that gogpu has added to one of the caller's passes.
type Piece struct {
	// Arch is the pass, or the architecture of the added SASS.
	Arch gencode.Arch

	// Targets are those that get their code from it.
	Targets []gencode.Target

	// Added tells that gogpu asked for it, and the caller did not.
	Added bool

	// Failed tells that it does not compile, or has a flaw.
	Failed bool

	// pass is the virtual architecture that the piece is compiled for.
	// isAssembly is set if the piece is only the SASS that is assembled from that pass.
	pass       gencode.Arch
	isAssembly bool

	// isUnproven marks a pass in which the caller's kernels may not work: see flaws.go.
	isUnproven bool
}

// piecesOf divides a plan. follows tells that it was made from the caller's passes.
func piecesOf(plan gencode.Plan, callers []gencode.Pair, follows bool) []Piece {
	var pieces []Piece
	for _, pair := range plan.Pairs {
		piece := Piece{Arch: pair.Virtual, pass: pair.Virtual, Added: !slices.Contains(virtualArchs(callers), pair.Virtual)}
		piece.isUnproven = piece.Added && follows
		if !piece.Added && pair.Kind == gencode.SASS && !slices.Contains(callers, pair) {
			piece.Arch, piece.Added, piece.isAssembly = pair.Arch, true, true
		}
		i := slices.IndexFunc(pieces, piece.equals)
		if i < 0 {
			i, pieces = len(pieces), append(pieces, piece)
		}
		for _, service := range plan.Served {
			if plan.Pairs[service.Selection.Picked] == pair {
				pieces[i].Targets = append(pieces[i].Targets, service.Target)
			}
		}
	}
	return pieces
}

func (p Piece) equals(other Piece) bool {
	return p.Arch == other.Arch && p.pass == other.pass && p.isAssembly == other.isAssembly
}

// pieceOf returns the index of the piece that one of the run's pairs belongs to.
func (r run) pieceOf(pair gencode.Pair) int {
	assembly := Piece{Arch: pair.Arch, pass: pair.Virtual, isAssembly: true}
	if i := slices.IndexFunc(r.pieces, assembly.equals); i >= 0 && pair.Kind != gencode.PTX {
		return i
	}
	return slices.IndexFunc(r.pieces, Piece{Arch: pair.Virtual, pass: pair.Virtual}.equals)
}

func (r run) pairsOf(piece Piece) []gencode.Pair {
	return lists.Filter(r.pairs, func(pair gencode.Pair) bool { return r.pieces[r.pieceOf(pair)].equals(piece) })
}

// withoutPiece returns the run without a piece's code. Its targets stay.
func (r run) withoutPiece(piece Piece) run {
	r = r.withArchs(lists.Without(r.pairs, r.pairsOf(piece)), r.host)
	r.pieces = slices.DeleteFunc(slices.Clone(r.pieces), piece.equals)
	return r
}

// withoutLocals returns the run without some GPUs of this machine, and the code that was added for them alone.
func (r run) withoutLocals(locals []gencode.Target) run {
	for _, piece := range r.pieces {
		if piece.Added && len(piece.Targets) > 0 && len(lists.Without(piece.Targets, locals)) == 0 {
			r = r.withoutPiece(piece)
		}
	}
	r.targets = lists.Without(r.targets, locals)
	return r
}
