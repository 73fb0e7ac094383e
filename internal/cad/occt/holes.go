package occt

import (
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// A bore is the faces that make one cylindrical wall. low and high are places along the first one's axis.
type bore struct {
	Face
	faces     []int
	low, high float64
}

func (b *bore) along(p mesh.Vec) float64 { return p.Sub(b.origin).Dot(b.axis) }

func (b *bore) offAxis(p mesh.Vec) float64 { return p.Sub(b.origin).Cross(b.axis).Len() }

func (b *bore) reach(t *Topology, f Face) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, i := range f.Edges {
		for _, p := range []mesh.Vec{t.Edges[i].Start, t.Edges[i].Middle, t.Edges[i].End} {
			low, high = min(low, b.along(p)), max(high, b.along(p))
		}
	}
	return low, high
}

// join takes in a face of the same cylinder that touches the bore.
func (b *bore) join(t *Topology, f Face) bool {
	const near = 1e-4
	low, high := b.reach(t, f)
	if math.Abs(f.Radius-b.Radius) > near || f.axis.Cross(b.axis).Len() > 1e-6 || b.offAxis(f.origin) > near || low > b.high+near || high < b.low-near {
		return false
	}
	if low < b.high-near && high > b.low+near {
		b.turn += f.turn
	} else {
		b.turn = max(b.turn, f.turn)
	}
	b.faces, b.low, b.high = append(b.faces, f.Index), min(b.low, low), max(b.high, high)
	return true
}

// closed reports whether most of the rim at one end meets a floor: by a concave
// edge, or by a blend that narrows the bore.
func (b *bore) closed(t *Topology, high bool) bool {
	balance := 0.0
	for _, face := range b.faces {
		for _, i := range t.Faces[face].Edges {
			e := t.Edges[i]
			other := slices.IndexFunc(e.Faces, func(f int) bool { return !slices.Contains(b.faces, f) })
			if other < 0 || (b.along(e.Middle) > (b.low+b.high)/2) != high {
				continue
			}
			widens := slices.ContainsFunc(t.Faces[e.Faces[other]].Edges, func(j int) bool { return b.offAxis(t.Edges[j].Middle) > b.Radius+1e-4 })
			if e.Angle > 1 && e.Convex || e.Angle <= 1 && widens {
				balance -= e.Length
			} else {
				balance += e.Length
			}
		}
	}
	return balance > 0
}

// Holes finds the holes of a shape. A counterbore is a blind hole of its own.
func (w *Work) Holes(s Shape) []Hole {
	t := w.Topology(s)
	var bores []*bore
	for _, f := range t.Faces {
		if w.Err() != nil {
			return nil
		}
		if f.concave && !slices.ContainsFunc(bores, func(b *bore) bool { return b.join(t, f) }) {
			b := &bore{Face: f, faces: []int{f.Index}}
			b.low, b.high = b.reach(t, f)
			bores = append(bores, b)
		}
	}
	holes := []Hole{}
	for _, b := range bores {
		lowClosed, highClosed := b.closed(t, false), b.closed(t, true)
		if b.turn < 1.5*math.Pi-1e-6 || lowClosed && highClosed {
			continue
		}
		hole := Hole{Diameter: 2 * b.Radius, Depth: math.Round((b.high-b.low)*1e6) / 1e6, Kind: "through"}
		if lowClosed || highClosed {
			hole.Kind = "blind"
		}
		mouth, inward := b.low, b.axis
		// A through hole is described from its upper end.
		if lowClosed || !highClosed && b.axis.Dot(mesh.Vec{1e-4, 1e-2, 1}) > 0 {
			mouth, inward = b.high, b.axis.Scale(-1)
		}
		hole.Origin, hole.Direction = tidy(b.origin.Add(b.axis.Scale(mouth))), inward.Add(mesh.Vec{})
		holes = append(holes, hole)
	}
	return holes
}
