package model

import (
	"cmp"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/script"
)

const noMatch = "feature.selection.no-match"

// selectFaces returns the faces of all selectors, each of which must match some.
func (b *builder) selectFaces(body *Body, selectors ...script.Faces) (faces []Face) {
	seen := map[int]bool{}
	for _, selector := range selectors {
		if b.Err() != nil {
			return nil
		}
		matches := b.matchFaces(body, selector)
		if len(matches) == 0 {
			b.fail(noMatch, "atX, atY and atZ test a face's centre, to within tolerance (1 mm).", "No face matches the query.")
		}
		for _, f := range matches {
			if !seen[f.Index] {
				faces, seen[f.Index] = append(faces, f), true
			}
		}
	}
	return faces
}

func (b *builder) matchFaces(body *Body, selector script.Faces) []Face {
	if selector.Name != "" {
		return b.namedFaces(body, selector.Name)
	}
	q, faces := selector.Query, []Face{}
	for _, f := range b.Topology(body.shape).Faces {
		flat := f.Surface == "PLANE"
		switch {
		case !at(q.Place, f.Centroid) || q.Within != nil && (!inside(q.Within, f.Bounds.Min) || !inside(q.Within, f.Bounds.Max)):
		case q.Normal != mesh.Vec{} && !(flat && f.Normal.Angle(q.Normal) <= 8):
		case q.PlaneNormal != mesh.Vec{} && !(flat && lineAngle(f.Normal, q.PlaneNormal) <= 10):
		case q.Surface != "" && q.Surface != f.Surface || !inRange(f.Area, q.MinArea, q.MaxArea):
		case q.Contains != nil && !(f.Bounds.Overlaps(mesh.BoxOf(*q.Contains), q.Tolerance) && b.Distance(f.Shape, b.Vertex(*q.Contains)) <= q.Tolerance+1e-6):
		default:
			faces = append(faces, f)
		}
	}
	nearestFirst(faces, q.Near, func(f Face) mesh.Vec { return f.Centroid })
	return faces
}

func (b *builder) matchEdges(body *Body, selector script.Edges) []Edge {
	if b.Err() != nil {
		return nil
	}
	bordering := map[int]bool{}
	for _, f := range b.selectFaces(body, selector.Faces...) {
		for _, e := range f.Edges {
			bordering[e] = true
		}
	}
	edges := []Edge{}
	for _, e := range b.Topology(body.shape).Edges {
		switch {
		case selector.Faces != nil && !bordering[e.Index]:
		case selector.Index != nil && *selector.Index != e.Index:
		case selector.Middle != nil && selector.Middle.Sub(e.Middle).Len() > 1e-5:
		case matches(selector.Query, e):
			edges = append(edges, e)
		}
	}
	if len(edges) == 0 && (selector.Index != nil || selector.Middle != nil) {
		b.fail(noMatch, "Select the edges on the shape as it is now.", "A selected edge is not on this shape.")
	}
	nearestFirst(edges, selector.Query.Near, midpoint)
	return edges
}

func midpoint(e Edge) mesh.Vec { return e.Start.Add(e.End).Scale(0.5) }

func matches(q script.EdgeQuery, e Edge) bool {
	chord := e.End.Sub(e.Start)
	closed := chord.Len() < 1e-5
	if closed {
		chord = e.Middle.Sub(e.Start)
	}
	switch {
	case !at(q.Place, midpoint(e)) || q.Within != nil && !inside(q.Within, midpoint(e)):
	case q.Parallel != mesh.Vec{} && (closed || lineAngle(chord, q.Parallel) > q.AngleTolerance+1e-6):
	case q.Perpendicular != mesh.Vec{} && lineAngle(chord, q.Perpendicular) < 90-q.AngleTolerance-1e-6:
	case q.Convex != nil && *q.Convex != (e.Convex && e.Angle >= sharp):
	case q.Concave != nil && *q.Concave != (!e.Convex && e.Angle >= sharp):
	case q.Curve != "" && q.Curve != e.Curve || !inRange(e.Angle, q.MinAngle, q.MaxAngle):
	default:
		return true
	}
	return false
}

func at(place script.Place, p mesh.Vec) bool {
	for i, want := range place.At {
		if want != nil && math.Abs(p[i]-*want) > place.Tolerance+1e-6 {
			return false
		}
	}
	return true
}

func inside(region *mesh.Box, p mesh.Vec) bool { return region.Overlaps(mesh.BoxOf(p), 1e-5) }

func inRange(n float64, low, high *float64) bool {
	return (low == nil || n >= *low-1e-6) && (high == nil || n <= *high+1e-6)
}

// lineAngle is the angle between two lines: from 0 to 90 degrees.
func lineAngle(a, b mesh.Vec) float64 { return min(a.Angle(b), 180-a.Angle(b)) }

func nearestFirst[T any](items []T, to *mesh.Vec, place func(T) mesh.Vec) {
	if to != nil {
		slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(place(a).Sub(*to).Len(), place(b).Sub(*to).Len()) })
	}
}
