package outlinefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// insUnits are the lengths in mm of the values of $INSUNITS.
var insUnits = map[float64]float64{0: 1, 1: 25.4, 2: 304.8, 4: 1, 5: 10, 6: 1000, 7: 1e6, 8: 25.4e-6, 9: 0.0254, 10: 914.4, 12: 1e-6, 13: 0.001, 14: 100}

const (
	maxBlockNesting  = 32
	maxEntityNumbers = 6 * maxCurves
	maxWork          = 30_000_000 // 30 for each entity and 1 for each of its numbers, in every copy of a block
)

// A dxfReader draws the entities of a DXF file.
type dxfReader struct {
	joiner
	*dxfFile
	hatches []outline.Profile
	inside  []*entity // the blocks that are being drawn
	work    int
	hidden  int
}

// ReadDXF returns the closed outlines and the hatches that a DXF file shows. The file is binary, or text without a byte order mark.
func ReadDXF(ctx context.Context, data []byte, options Options) (*Drawing, error) {
	file, err := parseDXF(ctx, data)
	if err != nil {
		return nil, err
	}
	unit := cmp.Or(Units[options.Unit], insUnits[file.header["$INSUNITS"]])
	if unit == 0 {
		return nil, fmt.Errorf("its unit ($INSUNITS %v) is not known; give the option units", file.header["$INSUNITS"])
	}
	d := &dxfReader{joiner: joiner{reader: &reader{Options: options, ctx: ctx}}, dxfFile: file}
	if options.Unit == "" && file.header["$INSUNITS"] == 0 {
		d.assumed = file.assumedUnit()
	}
	scale := mesh.Scaling(mesh.Vec{unit, unit, unit})
	model := slices.DeleteFunc(slices.Clone(file.entities), func(e *entity) bool { return e.get(67) == 1 })
	if len(model) == 0 && len(file.entities) > 0 {
		d.warn("its model space has no shapes, so its paper space was read")
		model = file.entities
	}
	if err := d.drawAll(model, scale, "0"); err != nil {
		return nil, err
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	return d.conclude(len(model) < len(file.entities))
}

func (d *dxfReader) conclude(hasPaper bool) (*Drawing, error) {
	if run := d.brokenOutline(); run != nil && (d.closed != nil || d.hatches == nil) {
		return nil, openError(run)
	}
	profiles := append(filled(d.closed), d.newHatches()...)
	switch {
	case d.ctx.Err() != nil:
		return nil, d.ctx.Err()
	case len(profiles) > 0:
	case len(d.warnings) > 0:
		return nil, errors.New("it has no closed outline; " + d.warnings[len(d.warnings)-1])
	case d.hidden > 0:
		return nil, fmt.Errorf("it shows no closed outline; %d entities are invisible, or on layers that are off or frozen", d.hidden)
	case hasPaper:
		return nil, errors.New("it has no closed outline in model space; its paper space is not read")
	default:
		return nil, errors.New("it has no closed outline")
	}
	d.warnOfOpenLines()
	if d.high-d.low > d.Tolerance {
		d.warnings = append(d.warnings, fmt.Sprintf("its outlines lie at heights from z = %.6g to %.6g mm, and were all put at z = 0", d.low, d.high))
	}
	if d.clipped {
		d.warnings = append(d.warnings, "it has clipped blocks, which were read whole")
	}
	return d.drawing(profiles), nil
}

// drawAll draws what is shown of the entities. Those on layer 0 take the layer of the INSERT that draws them.
func (d *dxfReader) drawAll(entities []*entity, t mesh.Transform, layerZero string) error {
	for _, e := range entities {
		if err := d.spend(e); err != nil {
			return err
		}
		name := e.layer
		if name == "0" {
			name = layerZero
		}
		// Freezing a layer hides a whole block on it. Switching it off leaves the entities that have layers of their own.
		if layer := d.layers[name]; e.get(60) == 1 || layer.frozen || layer.off && e.kind != "INSERT" {
			d.hidden++
			continue
		}
		if err := d.draw(e, t, name); err != nil {
			return err
		}
	}
	return nil
}

func (d *dxfReader) spend(e *entity) error {
	if d.work += 30 + len(e.groups) + len(e.members); d.work > maxWork {
		return errors.New("its blocks make too many copies")
	}
	return d.ctx.Err()
}

func (d *dxfReader) draw(e *entity, t mesh.Transform, layer string) error {
	switch {
	case e.kind == "HATCH":
		return d.hatch(e, t)
	case e.fault != nil:
		return e.fault
	case e.kind == "INSERT":
		return d.insert(e, t, layer)
	case e.kind == "SOLID" || e.kind == "TRACE":
		d.warn("filled triangles and quadrilaterals (%s), such as arrowheads, were left out", e.kind)
		return nil
	}
	if len(e.groups) > maxEntityNumbers {
		return errTooMany
	}
	curves, err := d.curvesOf(e, t)
	switch {
	case errors.Is(err, errTooMany) || d.ctx.Err() != nil:
		return cmp.Or(d.ctx.Err(), err)
	case err != nil:
		return fmt.Errorf("the %.40s at %v: %w", e.kind, e.at, err)
	case e.kind == "LINE" && tiny(curves[0].Segment, d.Tolerance):
		return nil // one along Z is a dot from above
	}
	return d.add(curves)
}

// plane maps an entity's own coordinates to those of the world, by DXF's "arbitrary axis algorithm".
func (e *entity) plane() mesh.Transform {
	z := cmp.Or(e.point(210).Unit(), mesh.Vec{0, 0, 1})
	x := mesh.Vec{0, 0, 1}.Cross(z)
	if math.Abs(z[0]) < 1.0/64 && math.Abs(z[1]) < 1.0/64 {
		x = mesh.Vec{0, 1, 0}.Cross(z)
	}
	return mesh.Frame(mesh.Vec{}, x.Unit(), z.Cross(x.Unit()), z)
}

// raised is plane, for an entity that lies at a height in its own coordinates.
func (e *entity) raised(elevation float64) mesh.Transform {
	return mesh.Translation(mesh.Vec{0, 0, elevation}).Then(e.plane())
}

// insert draws a block, or an array of it.
func (d *dxfReader) insert(e *entity, t mesh.Transform, layer string) error {
	block := d.blocks[e.name]
	switch {
	case block == nil:
		return fmt.Errorf("the INSERT at %v needs the block %.80q, which it does not define", e.at, e.name)
	case block.fault != nil:
		return block.fault
	case block.flag(70, 4|8) && len(block.members) == 0:
		return fmt.Errorf("the block %.80q is a reference to another drawing, which is not opened; bind it into this one", e.name)
	case slices.Contains(d.inside, block):
		return fmt.Errorf("the block %.80q contains itself", e.name)
	case len(d.inside) == maxBlockNesting:
		return fmt.Errorf("its blocks nest more than %d deep", maxBlockNesting)
	}
	d.inside = append(d.inside, block)
	defer func() { d.inside = d.inside[:len(d.inside)-1] }()
	scaled := mesh.Translation(block.point(10).Scale(-1)).Then(mesh.Scaling(mesh.Vec{cmp.Or(e.get(41), 1), cmp.Or(e.get(42), 1), cmp.Or(e.get(43), 1)}))
	placed := mesh.Rotation(mesh.Vec{0, 0, 1}, e.get(50), mesh.Vec{}).Then(mesh.Translation(e.point(10))).Then(e.plane()).Then(t)
	columns, rows, step := max(1, e.get(70)), max(1, e.get(71)), mesh.Vec{e.get(44), e.get(45), 0}
	for row := 0.0; row < rows && (row == 0 || step[1] != 0); row++ {
		for column := 0.0; column < columns && (column == 0 || step[0] != 0); column++ {
			if err := d.spend(block); err != nil {
				return err
			}
			if err := d.drawAll(block.members, scaled.Then(mesh.Translation(mesh.Vec{column * step[0], row * step[1], 0})).Then(placed), layer); err != nil {
				return err
			}
		}
	}
	return nil
}

// curvesOf returns an entity's curves. LINE, ELLIPSE, SPLINE and a 3D POLYLINE are in world coordinates.
func (d *dxfReader) curvesOf(e *entity, t mesh.Transform) ([]curve, error) {
	switch e.kind {
	case "LINE":
		return d.place(outline.Outline{line(e.point(10), e.point(11))}, t)
	case "CIRCLE", "ARC":
		if e.get(40) <= 0 {
			return nil, errors.New("it has no radius")
		}
		return d.place(circleArc(e.get(40), e.get(50), e.get(51)), mesh.Translation(e.point(10)).Then(e.plane()).Then(t))
	case "ELLIPSE":
		major := e.point(11)
		minor := e.plane().Column(2).Cross(major).Scale(e.get(40))
		if minor.Len() == 0 {
			return nil, errors.New("it has no radius")
		}
		first, last := e.get(41), e.get(42)
		if math.Abs(last-first-2*math.Pi) < 1e-5 { // files round it
			last = first
		}
		return d.place(circleArc(1, first*180/math.Pi, last*180/math.Pi), mesh.Frame(e.point(10), major, minor, mesh.Vec{}).Then(t))
	case "SPLINE":
		return d.spline(e.groups, spline{degree: int(e.or(71, 3)), weights: e.all(41)}, e.flag(70, 1|2), t)
	case "LWPOLYLINE":
		return d.place(vertexChain(e.each(10), e.flag(70, 1), false), e.raised(e.get(38)).Then(t))
	case "POLYLINE":
		if e.flag(70, 16|64) {
			return nil, errors.New("it is a mesh, and does not lie in the XY plane")
		}
		var vertices []groups
		for _, v := range e.members {
			if d.work += len(v.groups); v.fault != nil {
				return nil, v.fault
			}
			if !v.flag(70, 16) { // not the control point of a fitted spline
				vertices = append(vertices, v.groups)
			}
		}
		if e.flag(70, 8) {
			return d.place(vertexChain(vertices, e.flag(70, 1), true), t)
		}
		return d.place(vertexChain(vertices, e.flag(70, 1), false), e.raised(e.get(30)).Then(t))
	}
	return nil, errors.New("it is not supported; convert it to lines, arcs, splines or polylines, or put it on a layer that is off")
}

// spline completes s from the groups that a SPLINE and the edge of a HATCH have in common.
func (d *dxfReader) spline(gs groups, s spline, closed bool, t mesh.Transform) ([]curve, error) {
	if s.points, s.knots = gs.points(10), gs.all(40); len(s.points) > 0 {
		return d.placeSpline(s, t)
	}
	fitted := gs.points(11)
	if len(fitted) > maxCurves {
		return nil, errTooMany
	}
	d.warn("it has splines with fit points only, which CAD programs draw a little differently")
	return d.place(through(fitted, gs.point(12), gs.point(13), closed), t)
}

// vertexChain joins the vertices of a polyline. One in space has heights, and no bulges.
func vertexChain(vertices []groups, closed, inSpace bool) outline.Outline {
	var points []mesh.Vec
	var bulges []float64
	for _, v := range vertices {
		p, bulge := v.point(10), 0.0
		if !inSpace {
			p[2], bulge = 0, v.get(42)
		}
		points, bulges = append(points, p), append(bulges, bulge)
	}
	if closed && len(points) > 0 {
		points = append(points, points[0])
	}
	return polyline(points, bulges)
}
