package outlinefile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// hatch reads the area that a HATCH fills. Many hatches only decorate, so one that cannot be used is a warning.
func (d *dxfReader) hatch(e *entity, t mesh.Transform) error {
	loops, err := d.hatchLoops(e, e.raised(e.get(30)).Then(t))
	switch {
	case errors.Is(err, errTooMany) || d.ctx.Err() != nil:
		return cmp.Or(d.ctx.Err(), err)
	case err != nil:
		d.warn("the HATCH at %v was left out: %v", e.at, err)
	case len(loops) > 0:
		// Style 0 fills every other ring, 1 only the outermost, and 2 everything.
		d.hatches = append(d.hatches, d.nest(loops, cmp.Or(map[float64]int{1: 2, 2: 1}[e.get(75)], len(loops))))
	}
	return d.ctx.Err()
}

func (d *dxfReader) hatchLoops(e *entity, t mesh.Transform) (loops []outline.Outline, err error) {
	if e.fault != nil {
		return nil, e.fault
	}
	if len(e.groups) > maxEntityNumbers {
		return nil, errTooMany
	}
	boundary := e.groups
	if end := slices.IndexFunc(boundary, func(g group) bool { return g.code == 75 || g.code == 98 }); end >= 0 {
		boundary = boundary[:end] // the pattern and the seed points follow
	}
	const isPolyline, isTextBox = 2, 8
	for _, path := range boundary.each(92) {
		if path.flag(92, isTextBox) {
			continue
		}
		j, edges := &joiner{reader: d.reader}, path.each(72)
		read := d.hatchEdge
		if path.flag(92, isPolyline) {
			edges, read = []groups{path}, d.hatchPolyline
		}
		for _, edge := range edges {
			curves, err := read(edge, t)
			if err = cmp.Or(err, j.add(curves)); err != nil {
				return nil, err
			}
		}
		if err := j.finish(); err != nil {
			return nil, err
		}
		if len(j.closed) == 0 && len(j.open) > 0 {
			return nil, openError(j.open[0])
		}
		loops = append(loops, j.closed...)
	}
	return loops, nil
}

func (d *dxfReader) hatchPolyline(path groups, t mesh.Transform) ([]curve, error) {
	return d.place(vertexChain(path.each(10), true, false), t)
}

func (d *dxfReader) hatchEdge(edge groups, t mesh.Transform) ([]curve, error) {
	first, last := edge.get(50), edge.get(51)
	if edge.or(73, 1) == 0 { // clockwise, and so are its angles
		first, last = -last, -first
	}
	switch edge.get(72) {
	case 1:
		return d.place(outline.Outline{line(edge.point(10), edge.point(11))}, t)
	case 2:
		return d.place(circleArc(edge.get(40), first, last), mesh.Translation(edge.point(10)).Then(t))
	case 3:
		major, ratio := edge.point(11), edge.get(40)
		parameter := func(degrees float64) float64 { // unlike an ELLIPSE, it has true angles
			sin, cos := math.Sincos(degrees * math.Pi / 180)
			return math.Atan2(sin, ratio*cos) * 180 / math.Pi
		}
		frame := mesh.Frame(edge.point(10), major, mesh.Vec{-major[1], major[0], 0}.Scale(ratio), mesh.Vec{})
		return d.place(circleArc(1, parameter(first), parameter(last)), frame.Then(t))
	case 4:
		return d.spline(edge, spline{degree: int(edge.or(94, 3)), weights: edge.all(42)}, edge.get(74) == 1, t)
	}
	return nil, fmt.Errorf("there is no kind of edge %v", edge.get(72))
}

// polygonOf follows an outline to within 1/10,000 of its size.
func polygonOf(o outline.Outline) []mesh.Vec {
	return o.Corners(mesh.BoxOf(o.Corners(math.Inf(1))...).Size().Len() / 1e4)
}

// nest makes regions of loops that do not cross: a loop inside an odd number of others is a hole.
// Loops inside depths or more others are left out.
func (r *reader) nest(loops []outline.Outline, depths int) (profile outline.Profile) {
	type ring struct {
		outline.Outline
		area          float64
		polygon       []mesh.Vec
		box           mesh.Box
		depth, region int
	}
	rings := make([]ring, len(loops))
	for i, o := range loops {
		polygon := polygonOf(o)
		rings[i] = ring{Outline: o, area: o.Area(), polygon: polygon, box: mesh.BoxOf(polygon...)}
		if r.ctx.Err() != nil {
			return nil
		}
	}
	slices.SortStableFunc(rings, func(a, b ring) int { return cmp.Compare(b.area, a.area) })
	for i := 0; i < len(rings) && r.ctx.Err() == nil; i++ {
		own, p := &rings[i], rings[i].Outline[0].At(1/math.Pi) // an odd point, which is unlikely to touch another loop
		for k := i - 1; k >= 0; k-- {
			if around := &rings[k]; around.box.Overlaps(mesh.Box{Min: p, Max: p}, 0) && outline.Winding(around.polygon, p) != 0 {
				own.depth, own.region = around.depth+1, around.region
				break
			}
		}
		switch {
		case own.depth >= depths:
		case own.depth%2 == 1:
			profile[own.region].Holes = append(profile[own.region].Holes, own.Outline)
		default:
			own.region, profile = len(profile), append(profile, outline.Region{Outer: own.Outline})
		}
	}
	return profile
}

// newHatches returns those that have a loop which is not among the outlines. The others only shade what is drawn.
func (d *dxfReader) newHatches() []outline.Profile {
	if len(d.hatches) == 0 {
		return nil
	}
	// Two outlines count as the same if they have the same area, and their boxes the same centre.
	type mark struct {
		center mesh.Vec
		size   float64
	}
	markOf := func(o outline.Outline) mark { return mark{mesh.BoxOf(polygonOf(o)...).Center(), math.Sqrt(o.Area())} }
	var marks []mark
	for i := 0; i < len(d.closed) && d.ctx.Err() == nil; i++ {
		marks = append(marks, markOf(d.closed[i]))
	}
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.center[0], b.center[0]) })
	isNew := func(o outline.Outline) bool {
		if d.ctx.Err() != nil {
			return true
		}
		m := markOf(o)
		reach := 2*d.Tolerance + m.size/500
		i, _ := slices.BinarySearchFunc(marks, m.center[0]-reach, func(a mark, x float64) int { return cmp.Compare(a.center[0], x) })
		for ; i < len(marks) && marks[i].center[0] <= m.center[0]+reach; i++ {
			if marks[i].center.Sub(m.center).Len() <= reach && math.Abs(marks[i].size-m.size) <= 2*d.Tolerance+m.size/1e5 {
				return false
			}
		}
		return true
	}
	return slices.DeleteFunc(d.hatches, func(p outline.Profile) bool { return !slices.ContainsFunc(p.Outlines(), isNew) })
}
