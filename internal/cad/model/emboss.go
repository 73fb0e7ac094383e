package model

import (
	"math"
	"slices"

	"ksupervise/internal/cad/lettering"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/script"
)

// fontLimit is the size of the largest font file. One that covers Chinese has about 20 MiB.
const fontLimit = 32 << 20

const faceTooSmall = "feature.emboss-text.face-too-small"

func (h host) Font(path string) ([]byte, error) {
	path, err := h.Locate(path)
	if err != nil {
		return nil, err
	}
	return readFile(h.b.ctx, path, fontLimit)
}

// FillOutlines cuts a sheet along every outline, and keeps the pieces that the outlines wind round.
func (h host) FillOutlines(outlines []outline.Outline) (outline.Profile, error) {
	b := h.b.builder(h.b.ctx)
	box, inked := lettering.Bounds(outlines), lettering.Inked(outlines)
	var edges []occt.Shape
	for _, s := range slices.Concat(outlines...) {
		edges = append(edges, b.Edge(s))
	}
	var p outline.Profile
	if !b.Try(func() {
		margin := box.Size()
		pieces := b.Divided(b.upward(outline.Filled(rectangle(box.Min.Sub(margin), box.Max.Add(margin)))), edges...)
		var kept []occt.Shape
		for _, piece := range b.Faces(pieces) {
			if b.Err() != nil {
				return
			}
			if inked(innerPoint(b.Mesh(piece))) {
				kept = append(kept, piece)
			}
		}
		b.demand(kept != nil)
		p = b.outlinesOf(b.Compound(kept...))
	}) {
		b.fail(occt.Failed, "Try another font.", "OpenCASCADE could not join the overlapping outlines of the text.")
	}
	return outcome(b, p)
}

func rectangle(low, high mesh.Vec) outline.Outline {
	return outline.Polygon(mesh.Vec{low[0], low[1]}, mesh.Vec{high[0], low[1]}, mesh.Vec{high[0], high[1]}, mesh.Vec{low[0], high[1]})
}

// innerPoint returns the middle of the largest triangle.
func innerPoint(m *mesh.Mesh) (p mesh.Vec) {
	largest := 0.0
	for i := range m.Triangles {
		a, b, c := m.Corners(i)
		if area := b.Sub(a).Cross(c.Sub(a)).Len(); area > largest {
			largest, p = area, a.Add(b).Add(c).Scale(1.0/3)
		}
	}
	return p
}

// letters are the solids that embossText adds or removes.
type letters struct {
	solids occt.Shape
	on     Face
}

// caps sorts the letters' faces into those that follow the face that they stand on, and their walls.
func (b *builder) caps(l *letters) (caps, walls []Face) {
	for _, f := range b.Topology(l.solids).Faces {
		if f.Surface == l.on.Surface && (f.Surface == "CYLINDER" || lineAngle(f.Normal, l.on.Normal) < 1) {
			caps = append(caps, f)
		} else {
			walls = append(walls, f)
		}
	}
	return caps, walls
}

// letterFaces returns the faces to which an emboss node gives a name.
func (b *builder) letterFaces(body *Body, name string) (traces []occt.Shape) {
	names := []string{"embossed-text", "embossed-text-wall"}
	if body.node.Amount < 0 {
		names = []string{"engraved-text-floor", "engraved-text-wall"}
	}
	if !slices.Contains(names, name) {
		return nil
	}
	faces, walls := b.caps(body.letters)
	if name == names[1] {
		faces = walls
	}
	for _, f := range faces {
		traces = append(traces, f.Shape)
	}
	return traces
}

func (b *builder) emboss(body, input *Body) occt.Shape {
	n := body.node
	face := b.oneFace(input, n.Faces[0], "text")
	var solids, footprint occt.Shape
	switch {
	case b.Err() != nil:
	case face.Surface == "PLANE":
		solids, footprint = b.flatLetters(n, face)
	case face.Surface == "CYLINDER":
		solids, footprint = b.wrappedLetters(n, face)
	default:
		b.fail(script.Unsupported, "Extrude sketch.text, and intersect it with an offset copy of the shape.",
			"embossText needs a flat or cylindrical face; this one is of the type %s.", face.Surface)
	}
	body.letters = &letters{solids, face}
	const hint = "Make the text smaller, or move it with anchorU, anchorV and align."
	switch share := b.Area(b.Boolean(occt.Common, footprint, face.Shape)) / b.Area(footprint); {
	case share < noise:
		b.fail("feature.emboss-text.boolean-noop", hint, "The text misses the face.")
	case share < 1-10*noise:
		b.warn(n, faceTooSmall, hint, "%.1f %% of the text lies off the face.", 100*(1-share))
	}
	if n.Amount < 0 {
		return b.cut(input.shape, solids)
	}
	result := b.boolean(occt.Fuse, input.shape, solids)
	if len(b.Solids(result)) > len(b.Solids(input.shape)) {
		b.fail(faceTooSmall, hint, "Some letters lie wholly off the face, and would float.")
	} else if !b.changed(input.shape, result) {
		b.fail("feature.emboss-text.boolean-noop", "", "The text adds nothing: it lies inside the shape.")
	}
	return result
}

// anchored moves a text to its anchor within a face's extent, and checks that it can fit there.
func (b *builder) anchored(n *script.Node, extent mesh.Box) outline.Profile {
	room, ink := extent.Size(), lettering.Bounds(n.Profile.Outlines()).Size()
	if ink[0] > room[0] || ink[1] > room[1] {
		b.fail(faceTooSmall, "Make the text smaller or shorter, or turn it.", "The text measures %.4g x %.4g mm, and the face %.4g x %.4g.", ink[0], ink[1], room[0], room[1])
	}
	return n.Profile.Transformed(mesh.Translation(mesh.Vec{extent.Min[0] + n.Anchor[0]*room[0], extent.Min[1] + n.Anchor[1]*room[1], 0}))
}

// flatLetters returns the letters on a flat face, and the faces on which they stand. They read from outside, and on a side wall Z is up.
func (b *builder) flatLetters(n *script.Node, f Face) (solids, footprint occt.Shape) {
	right := mesh.Vec{0, 0, 1}.Cross(f.Normal).Unit()
	if math.Abs(f.Normal[2]) >= max(math.Abs(f.Normal[0]), math.Abs(f.Normal[1]))-1e-9 {
		right = mesh.Vec{1, 0, 0}.Sub(f.Normal.Scale(f.Normal[0])).Unit()
	}
	frame := mesh.Frame(f.Point, right, f.Normal.Cross(right), f.Normal)
	footprint = b.Transform(b.profile(b.anchored(n, b.Bounds(b.Transform(f.Shape, frame.Inverse())))), frame)
	return b.Prism(footprint, f.Normal.Scale(n.Amount)), footprint
}

// wrappedLetters does the same on a cylinder, round which the text runs.
func (b *builder) wrappedLetters(n *script.Node, f Face) (solids, footprint occt.Shape) {
	c := f.Cylinder()
	if c.Axis.Dot(mesh.Vec{1e-4, 1e-2, 1}) < 0 {
		c.Axis = c.Axis.Scale(-1)
	}
	foot := c.Origin.Add(c.Axis.Scale(f.Point.Sub(c.Origin).Dot(c.Axis)))
	out := f.Point.Sub(foot).Unit()
	frame := mesh.Frame(foot, out, c.Axis.Cross(out), c.Axis)
	box, half := b.Bounds(b.Transform(f.Shape, frame.Inverse())), c.Turn*f.Radius/2
	p, other := b.anchored(n, mesh.Box{Min: mesh.Vec{-half, box.Min[2]}, Max: mesh.Vec{half, box.Max[2]}}), f.Radius+n.Amount
	if c.Concave {
		p, other = p.Transformed(mesh.Scaling(mesh.Vec{-1, 1, 1})), f.Radius-n.Amount
	}
	if other < 1e-3 {
		b.fail(script.InvalidArgs, "", "embossText: depth must be less than the face's radius, %g.", f.Radius)
	}
	solids = b.sound("The text cannot be wrapped round the face.", "", func() occt.Shape {
		return b.Transform(b.Wrapped(p, f.Radius, min(f.Radius, other), max(f.Radius, other)), frame)
	})
	var feet []occt.Shape
	caps, _ := b.caps(&letters{solids, f})
	for _, face := range caps {
		if math.Abs(face.Radius-f.Radius) < 1e-6 {
			feet = append(feet, face.Shape)
		}
	}
	return solids, b.Compound(feet...)
}
