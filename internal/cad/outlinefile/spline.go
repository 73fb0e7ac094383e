package outlinefile

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

const maxDegree = 25 // OpenCASCADE's

// A pole is a control point multiplied by its weight, and that weight.
type pole struct {
	weighted mesh.Vec
	weight   float64
}

func (p pole) point() mesh.Vec { return p.weighted.Scale(1 / p.weight) }

func (p pole) towards(q pole, share float64) pole {
	return pole{p.weighted.Add(q.weighted.Sub(p.weighted).Scale(share)), p.weight + (q.weight-p.weight)*share}
}

// A spline is a B-spline, which may be rational, and need not be clamped.
type spline struct {
	degree         int
	points         []mesh.Vec
	weights, knots []float64 // either may be empty
}

// placeSpline returns the curves of a spline. They are exact, unless it is rational and no
// circle or ellipse; then they follow it to within a hundredth of the tolerance.
func (r *reader) placeSpline(s spline, t mesh.Transform) (curves []curve, err error) {
	n, degree := len(s.points), s.degree
	switch {
	case degree < 1 || degree > maxDegree || n <= degree:
		return nil, fmt.Errorf("it has the degree %d and %d control points", degree, n)
	case len(s.knots) == 0:
		for i := range n + degree + 1 {
			s.knots = append(s.knots, float64(min(max(i, degree), n)))
		}
	case len(s.knots) != n+degree+1 || !slices.IsSorted(s.knots):
		return nil, fmt.Errorf("it needs %d knots in rising order", n+degree+1)
	}
	if len(s.weights) == 0 {
		s.weights = slices.Repeat([]float64{1}, n)
	} else if len(s.weights) != n || slices.Min(s.weights) < 1e-9 {
		return nil, errors.New("it needs a positive weight for each control point")
	}
	poles := make([]pole, n)
	for i, p := range s.points {
		poles[i] = pole{t.Point(p).Scale(s.weights[i]), s.weights[i]}
	}
	for span := degree; span < n; span++ {
		if s.knots[span+1]-s.knots[span] <= 1e-12*(s.knots[n]-s.knots[degree]) {
			continue
		}
		pieces, err := r.placeBezier(bezierOf(poles[span-degree:span+1], s.knots[span-degree:]), 0)
		if err != nil {
			return nil, err
		}
		curves = append(curves, pieces...)
	}
	return curves, nil
}

// bezierOf returns the Bézier poles of the one span that these poles shape. Each is a value of the span's blossom.
func bezierOf(poles []pole, knots []float64) (bezier []pole) {
	degree := len(poles) - 1
	for k := range poles {
		work := slices.Clone(poles)
		for level := 1; level <= degree; level++ {
			at := knots[degree]
			if level <= k {
				at = knots[degree+1]
			}
			for i := degree; i >= level; i-- {
				work[i] = work[i-1].towards(work[i], (at-knots[i])/(knots[i+degree+1-level]-knots[i]))
			}
		}
		bezier = append(bezier, work[degree])
	}
	return bezier
}

// split cuts a Bézier curve in two.
func split(poles []pole, share float64) (before, after []pole) {
	after = slices.Clone(poles)
	for end := len(after) - 1; end >= 0; end-- {
		before = append(before, after[0])
		for i := range end {
			after[i] = after[i].towards(after[i+1], share)
		}
	}
	return before, after
}

func (r *reader) placeBezier(poles []pole, depth int) ([]curve, error) {
	var points []mesh.Vec
	rational := false
	for _, p := range poles {
		points, rational = append(points, p.point()), rational || math.Abs(p.weight/poles[0].weight-1) > 1e-12
	}
	if !rational || straight(points) {
		return r.place(outline.Outline{{Kind: outline.Bezier, Points: points}}, mesh.Identity())
	}
	last := len(poles) - 1
	if cos := poles[1].weight / math.Sqrt(poles[0].weight*poles[last].weight); last == 2 && cos < 0.9999 { // part of an ellipse
		chord := points[0].Add(points[2]).Scale(0.5)
		center := chord.Sub(points[1].Scale(cos * cos)).Scale(1 / (1 - cos*cos))
		middle, half := chord.Add(points[1].Scale(cos)).Scale(1/(1+cos)), math.Acos(cos)
		frame := mesh.Frame(center, middle.Sub(center), points[2].Sub(chord).Scale(1/math.Sin(half)), mesh.Vec{})
		return r.place(circleArc(1, -half*180/math.Pi, half*180/math.Pi), frame)
	}
	lead := func(end, next int) mesh.Vec {
		return points[end].Add(points[next].Sub(points[end]).Scale(float64(last) / 3 * poles[next].weight / poles[end].weight))
	}
	cubic := outline.Segment{Kind: outline.Bezier, Points: []mesh.Vec{points[0], lead(0, 1), lead(last, last-1), points[last]}}
	strays := func(share float64) bool {
		_, after := split(poles, share)
		return after[0].point().Sub(cubic.At(share)).Len() > r.Tolerance/100
	}
	if depth == 16 || !slices.ContainsFunc([]float64{0.25, 0.5, 0.75}, strays) {
		return r.place(outline.Outline{cubic}, mesh.Identity())
	}
	before, after := split(poles, 0.5)
	first, err := r.placeBezier(before, depth+1)
	if err != nil {
		return nil, err
	}
	second, err := r.placeBezier(after, depth+1)
	return append(first, second...), err
}

// through returns the cubic spline through points, with the lengths of the chords as its parameter.
// An end without a tangent has no curvature. If closed, the last point leads smoothly back to the first.
func through(points []mesh.Vec, startTangent, endTangent mesh.Vec, closed bool) (o outline.Outline) {
	if closed && len(points) > 0 {
		points = append(slices.Clip(points), points[0])
	}
	points = slices.CompactFunc(points, func(p, q mesh.Vec) bool { return p.Sub(q).Len() <= outline.Tolerance })
	n := len(points) - 1
	if n < 1 {
		return nil
	}
	chord := func(i int) mesh.Vec { return points[i+1].Sub(points[i]) }
	tangents := make([]mesh.Vec, n+1)
	inner := func(before, after int) mesh.Vec { // between these two chords
		a, b := chord(before), chord(after)
		return a.Unit().Scale(3).Sub(tangents[before]).Scale(b.Len()).Add(b.Unit().Scale(3).Sub(tangents[after+1]).Scale(a.Len())).Scale(0.5 / (a.Len() + b.Len()))
	}
	end := func(given, chord, neighbour mesh.Vec) mesh.Vec {
		switch {
		case given != mesh.Vec{}:
			return given.Unit()
		case closed:
			return inner(n-1, 0)
		}
		return chord.Unit().Scale(3).Sub(neighbour).Scale(0.5)
	}
	for range 50 { // each round at least halves the error
		tangents[0], tangents[n] = end(startTangent, chord(0), tangents[1]), end(endTangent, chord(n-1), tangents[n-1])
		for i := 1; i < n; i++ {
			tangents[i] = inner(i-1, i)
		}
	}
	for i := range n {
		third := chord(i).Len() / 3
		o = append(o, outline.Segment{Kind: outline.Bezier, Points: []mesh.Vec{points[i], points[i].Add(tangents[i].Scale(third)), points[i+1].Sub(tangents[i+1].Scale(third)), points[i+1]}})
	}
	return o
}
