package compare

import (
	"cmp"
	"context"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/occt"
)

// operands are the shells of both meshes: those of a, then from firstB those of b.
type operands struct {
	shells []*mesh.Mesh
	firstB int
	tree   *tree
	slack  float64 // see occt.Work.Split
}

// coincident is the distance up to which OpenCASCADE makes one face of two.
func (o *operands) coincident() float64 { return o.slack + 2e-7 }

// reach is the distance within which two triangles are left to OpenCASCADE to judge.
func (o *operands) reach() float64 { return 10 * o.coincident() }

func newOperands(a, b *mesh.Mesh) *operands {
	o := &operands{shells: a.Shells()}
	o.firstB, o.shells = len(o.shells), append(o.shells, b.Shells()...)
	var all []facet
	for i, shell := range o.shells {
		all = append(all, facets(shell, i)...)
	}
	o.tree = newTree(all)
	return o
}

// combine cuts the surfaces along the lines where they meet, and keeps the
// patches that have the result on one side only. OpenCASCADE's time grows with
// every face that it is given, so it gets only the triangles that may be cut.
//
// Not handled: a shell that passes through itself is not cut there.
func combine(ctx context.Context, op operation, a, b *mesh.Mesh) (result *mesh.Mesh, err error) {
	o := newOperands(a, b)
	// Faces that were drawn in one tilted plane cross at tiny angles once a file has rounded their
	// corners to single precision, so they are taken as one. If that fails, they are cut exactly.
	extent := func(m *mesh.Mesh) float64 { return max(m.Bounds().Min.Len(), m.Bounds().Max.Len()) }
	for _, o.slack = range []float64{min(extent(a), extent(b)) / (1 << 21), 0} {
		if result, err = o.cut(ctx); err == nil {
			result, err = o.keep(ctx, op, result)
		}
		if err == nil || model.Diagnose(err).Code != occt.Failed {
			break
		}
	}
	return result, err
}

var errOpen = diag.New(occt.Failed, "The meshes could not be combined into a closed surface.",
	"Check that neither passes through itself, and move one a little where they barely touch.")

// keep returns the pieces that bound the result, facing outward.
func (o *operands) keep(ctx context.Context, op operation, pieces *mesh.Mesh) (*mesh.Mesh, error) {
	result := &mesh.Mesh{Vertices: pieces.Vertices}
	for _, patch := range patches(pieces) {
		p, uniform := o.locate(ctx, patch)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !uniform {
			return nil, errOpen
		}
		inFront, inBack := op(p.front[0] > 0, p.front[1] > 0), op(p.back[0] > 0, p.back[1] > 0)
		if inFront {
			patch.Reverse()
		}
		if inFront != inBack {
			result.Triangles = append(result.Triangles, patch.Triangles...)
		}
	}
	if len(result.Triangles) == 0 {
		return nil, diag.New(emptyResult, "Nothing is left: the result has no volume.", "Check that the meshes stand where you expect, in the same units.")
	}
	if !result.Watertight() || result.Volume() <= 0 {
		return nil, errOpen
	}
	return result, nil
}

// cut returns all triangles, split so that those of different shells meet only along their edges.
func (o *operands) cut(ctx context.Context) (*mesh.Mesh, error) {
	var kernel occt.Kernel
	defer kernel.Close()
	w, pieces := kernel.Work(ctx), mesh.NewWelder(1e-6)
	var shapes []occt.Shape
	for i, shell := range o.shells {
		near := &mesh.Mesh{Vertices: shell.Vertices}
		for j, f := range facets(shell, i) {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if o.nearAnother(f) {
				near.Triangles = append(near.Triangles, shell.Triangles[j])
			} else {
				pieces.Add(f.corners[0], f.corners[1], f.corners[2], 0)
			}
		}
		if near.Triangles != nil {
			shapes = append(shapes, w.Facets(near))
		}
	}
	if shapes != nil {
		for _, f := range facets(w.Mesh(w.Split(o.slack, shapes...)), 0) {
			pieces.Add(f.corners[0], f.corners[1], f.corners[2], 0)
		}
	}
	return &pieces.Mesh, cmp.Or(w.Err(), ctx.Err())
}

func (o *operands) nearAnother(f facet) bool {
	box := f.box()
	return o.tree.search(
		func(t *tree) bool { return t.shell != f.shell && t.box.Overlaps(box, o.reach()) },
		func(g facet) bool { return g.shell != f.shell && g.box().Overlaps(box, o.reach()) },
	)
}
