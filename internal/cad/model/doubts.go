package model

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/script"
)

// This file finds the places where the rules of the language give what a script's author is
// unlikely to have meant. A feature follows the rule and warns. A study is refused.

// noticeable is the distance, in mm, from which two places count as different.
const noticeable = 0.01

// A FaceSummary names a face in the result of a study.
type FaceSummary struct {
	Index    int       `json:"faceIndex"`
	Surface  string    `json:"surfaceType"`
	Area     float64   `json:"areaMm2"`
	Centroid mesh.Vec  `json:"centroid"`
	Normal   *mesh.Vec `json:"normal,omitempty"` // of a flat face
}

// FaceSummaries is a list of faces that reads well in a message.
type FaceSummaries []FaceSummary

// Summarize names faces.
func Summarize(faces []Face) (list FaceSummaries) {
	for _, f := range faces {
		s := FaceSummary{Index: f.Index, Surface: f.Surface, Area: mesh.Round(f.Area, 6), Centroid: f.Centroid}
		if f.Surface == "PLANE" {
			s.Normal = new(mesh.RoundVec(f.Normal, 6))
		}
		list = append(list, s)
	}
	return list
}

func (list FaceSummaries) String() string {
	const shown = 6
	var words []string
	for _, f := range list[:min(len(list), shown)] {
		words = append(words, fmt.Sprintf("face %d (%.5g mm² at %s)", f.Index, f.Area, pointText(f.Centroid)))
	}
	if len(list) > shown {
		words = append(words, fmt.Sprintf("and %d more", len(list)-shown))
	}
	return strings.Join(words, ", ")
}

// pointText writes a point as a script would.
func pointText(p mesh.Vec) string {
	p = mesh.RoundVec(p, 4)
	return fmt.Sprintf("[%g, %g, %g]", p[0], p[1], p[2])
}

func inOnePlane(faces []Face) bool {
	return !slices.ContainsFunc(faces, func(f Face) bool {
		return f.Surface != "PLANE" || lineAngle(f.Normal, faces[0].Normal) > 1e-2 || math.Abs(f.Point.Sub(faces[0].Point).Dot(faces[0].Normal)) > 1e-3
	})
}

// tooWide returns an error if what a study's selector found may be more than was meant, or else nil.
// A load or a flow that is spread over a face too many gives a result that looks right and is not.
func tooWide(body *Body, selector script.Faces, found []Face, code, what string) *diag.Diagnostic {
	query, isQuery := queryOf(body.node, selector)
	switch {
	case !isQuery || len(found) < 2:
		return nil
	case slices.ContainsFunc(found, func(f Face) bool { return f.Surface == "PLANE" }) && !inOnePlane(found):
		return diag.New(code, fmt.Sprintf("The query for %s matches %d faces that are not in one plane: %v.", what, len(found), Summarize(found)),
			"Give atX, atY or atZ with tolerance: 0.01; without it they reach 1 mm. If you mean several planes, give a list with one query for each.")
	case query.Near != nil:
		return diag.New(code, fmt.Sprintf("The query for %s matches %d faces, since near only sorts them: %v.", what, len(found), Summarize(found)),
			"Narrow it, such as with containsPoint. If you mean them all, leave out near.")
	}
	return nil
}

// queryOf returns a selector's query, or that for which its name stands in some faceLabels.
func queryOf(n *script.Node, selector script.Faces) (script.FaceQuery, bool) {
	if selector.Name == "" {
		return selector.Query, true
	}
	for step := range history(n) {
		if label, ok := step.Labels[selector.Name]; ok && label.Name == "" {
			return label.Query, true
		}
	}
	return script.FaceQuery{}, false
}

// history returns the nodes, and all that they were made from.
func history(nodes ...*script.Node) map[*script.Node]bool {
	seen := map[*script.Node]bool{}
	for queue := slices.Clone(nodes); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, queue[0].Inputs...)
		}
	}
	return seen
}

// warnOfNeighbours warns where a feature's query finds what lies at its atX, atY or atZ, and
// also takes other faces or edges, only because the default tolerance reaches them.
func (b *builder) warnOfNeighbours(n *script.Node, input *Body) {
	check := func(kind string, place script.Place, points []mesh.Vec) {
		exact := script.Place{At: place.At, Tolerance: noticeable}
		others := slices.DeleteFunc(slices.Clone(points), func(p mesh.Vec) bool { return at(exact, p) })
		if !place.ToleranceGiven && len(others) > 0 && len(others) < len(points) {
			b.warn(n, "feature.selection.wider-than-asked", "atX, atY and atZ reach 1 mm. Add tolerance: 0.01 to leave those out, or tolerance: 1 if you mean them.",
				"The query also takes %s that only lie near the place that it names: %d of %d, the first at %s.", kind, len(others), len(points), pointText(others[0]))
		}
	}
	var faces []script.Faces
	switch n.Op {
	case "shell", "offset":
		faces = slices.Clone(n.Faces)
	case "paint":
		faces = slices.Clone(n.Paint.Faces)
	}
	for _, blend := range n.Blends {
		for _, selector := range blend.Edges {
			if faces = append(faces, selector.Faces...); selector.Query.At == [3]*float64{} {
				continue
			}
			var middles []mesh.Vec
			for _, e := range b.matchEdges(input, selector) {
				if e.Angle >= sharp {
					middles = append(middles, midpoint(e))
				}
			}
			check("edges", selector.Query.Place, middles)
		}
	}
	for _, selector := range faces {
		if selector.Query.At == [3]*float64{} {
			continue
		}
		var centres []mesh.Vec
		for _, f := range b.matchFaces(input, selector) {
			centres = append(centres, f.Centroid)
		}
		check("faces", selector.Query.Place, centres)
	}
}

const offCentre = "feature.face.off-centre"

// missedMiddle returns the way from the origin of a frame on a flat face to the middle of the face's
// box in that frame, and whether an author could take either point for the face's centre.
func (b *builder) missedMiddle(face Face, frame mesh.Transform) (way mesh.Vec, differ bool) {
	way = b.Bounds(b.Transform(face.Shape, frame.Inverse())).Center()
	if way.Len() < noticeable {
		return way, false
	}
	// An outline that repeats round the origin, as a pentagon's or a gear's does, has no other centre.
	// Then its edges' middles, taken as complex numbers, add up to zero, and so do their squares.
	var sum, squares complex128
	var size, sizeSquared float64
	filled, _ := b.Filled(face.Shape)
	for _, e := range b.Topology(filled).Edges {
		p := frame.Inverse().Point(e.Middle)
		z := complex(p[0], p[1])
		sum, squares, size, sizeSquared = sum+z, squares+z*z, size+p.Len(), sizeSquared+p.Dot(p)
	}
	return frame.Direction(way), cmplx.Abs(sum) > 1e-5*size || cmplx.Abs(squares) > 1e-5*sizeSquared
}

// warnOffCentre warns if a hole or a cutout is measured from a centroid that is not the middle of its face.
// frame and v are those of entry.
func (b *builder) warnOffCentre(n *script.Node, face Face, frame mesh.Transform, v mesh.Vec) {
	way, differ := b.missedMiddle(face, frame)
	if !differ {
		return
	}
	middle := frame.Column(3).Add(way)
	hint := "To place it by its coordinates, subtract an extrusion instead. A hole takes them as at: [x, y, z]."
	if n.Hole != nil {
		p := n.Hole.Positions[slices.IndexFunc(n.Hole.Positions, func(p script.Position) bool { return !p.World })].At
		from := func(origin mesh.Vec) string {
			return pointText(origin.Add(frame.Column(0).Scale(p[0])).Add(v.Scale(p[1])))
		}
		hint = fmt.Sprintf("Place it with at, in place of u and v. Measured from the middle, u = %g, v = %g is at: %s; it is now at: %s.", p[0], p[1], from(middle), from(frame.Column(3)))
	}
	b.warn(n, offCentre, hint, "The %s is measured from the face's centroid, %s, which is %.3g mm from the middle of the face, %s. A fillet or a notch moves the centroid.",
		n.Op, pointText(frame.Column(3)), way.Len(), pointText(middle))
}
