package model

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/occt"
)

// mergeLimit is the number of triangles up to which those in one plane become one face.
// Beyond it, merging them and meshing them again takes more memory than OpenCASCADE has.
const mergeLimit = 100_000

// readMeshes makes the shape of an STL or 3MF file: the union of its objects.
func (b *builder) readMeshes(body *Body) occt.Shape {
	n, format := body.node, strings.ToUpper(body.node.Op)
	objects, err := meshfile.ReadSolids(b.ctx, n.Op, b.assets[n.Asset], n.Amount, n.Limit)
	switch {
	case b.ctx.Err() != nil:
		b.Fail(Diagnose(b.ctx.Err()))
	case errors.Is(err, meshfile.ErrOpen):
		b.fail(badImport, "Repair it, or raise the option tolerance to close a small gap.", "Cannot use the %s file: %v.", format, err)
	case err != nil:
		b.fail(badImport, "", "Cannot use the %s file: %v.", format, err)
	}
	return b.sound("The "+format+" file's mesh makes no valid solid.", "Repair it: its triangles cross, or have no area.", func() occt.Shape {
		if shells := fineAndApart(objects); shells != nil {
			return b.unmerged(body, shells)
		}
		var solids []occt.Shape
		for _, object := range objects {
			solids = append(solids, b.enclosed(object))
		}
		if len(solids) == 1 {
			return solids[0]
		}
		return b.boolean(occt.Fuse, solids[0], solids[1:]...)
	})
}

// fineAndApart returns the closed surfaces of the objects, if they have more
// than mergeLimit triangles and need no Boolean operation. Otherwise it returns nil.
func fineAndApart(objects []*mesh.Mesh) (shells []*mesh.Mesh) {
	triangles := 0
	for _, object := range objects {
		triangles += len(object.Triangles)
	}
	if triangles <= mergeLimit {
		return nil
	}
	var boxes []mesh.Box
	for _, object := range objects {
		for _, shell := range object.Shells() {
			var corners []mesh.Vec
			for i := range shell.Triangles {
				p, q, r := shell.Corners(i)
				corners = append(corners, p, q, r)
			}
			box := mesh.BoxOf(corners...)
			if len(boxes) == 1000 || shell.Volume() < 0 || slices.ContainsFunc(boxes, func(other mesh.Box) bool { return box.Overlaps(other, 1e-5) }) {
				return nil
			}
			shells, boxes = append(shells, shell), append(boxes, box)
		}
	}
	return shells
}

// unmerged makes a solid of each closed surface, with a face for each triangle. They are the body's mesh as well.
func (b *builder) unmerged(body *Body, shells []*mesh.Mesh) occt.Shape {
	b.warn(body.node, fineMesh, "Use a coarser mesh or STEP to select faces, and the tool mesh_boolean to combine fine meshes.",
		"The mesh has more than %d triangles, so those in one plane stay separate faces.", mergeLimit)
	var solids []occt.Shape
	all := mesh.NewWelder(1e-10)
	for _, shell := range shells {
		solids = append(solids, b.Faceted(shell))
		for i := range shell.Triangles {
			p, q, r := shell.Corners(i)
			all.Add(p, q, r, len(all.Triangles))
		}
	}
	body.mesh = new(all.Mesh)
	body.mesh.TraceEdges()
	return b.Compound(solids...)
}

// enclosed makes a solid of each closed surface; one that faces inward is a cavity.
func (b *builder) enclosed(m *mesh.Mesh) occt.Shape {
	shells, volumes := m.Shells(), map[*mesh.Mesh]float64{}
	for _, shell := range shells {
		volumes[shell] = shell.Volume()
	}
	slices.SortStableFunc(shells, func(a, b *mesh.Mesh) int { return cmp.Compare(math.Abs(volumes[b]), math.Abs(volumes[a])) })
	solid := func(shell *mesh.Mesh) occt.Shape {
		if volumes[shell] < 0 {
			shell.Reverse()
		}
		s, _ := b.Simplified(b.Faceted(shell)) // the caller checks it
		return s
	}
	s := solid(shells[0])
	for rest := shells[1:]; len(rest) > 0 && b.Err() == nil; { // one operation for each run of solids or of cavities
		cavity, op := volumes[rest[0]] < 0, occt.Fuse
		if cavity {
			op = occt.Cut
		}
		var tools []occt.Shape
		for ; len(rest) > 0 && volumes[rest[0]] < 0 == cavity; rest = rest[1:] {
			tools = append(tools, solid(rest[0]))
		}
		s = b.boolean(op, s, tools...)
	}
	return s
}
