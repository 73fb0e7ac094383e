package model

import (
	"slices"
	"testing"

	"ksupervise/internal/cad/mesh"
)

const mechanism = `
const turn = param('turn', 0), slide = param('slide', 0), length = param('length', 20);
const at = (value, axis) => ({type: 'axis', origin: {kind: 'vec3', value}, axis});
const a = assembly('arm');
a.part('base', box(10, 10, 5), {at: [100, 0, 0]}).connector('pivot', at([5, 5, 5], [0, 0, 1]))
 .part('post', box(2, 2, 9), {connectors: {foot: {origin: [0, 0, 0]}}});
a.part('arm', box(length, 2, 2), {at: [9, 9, 9]}).connector('pivot', at([0, 1, 0], [0, 0, 1])).connector('rail', at([4, 1, 2], [1, 0, 0]));
a.part('rider', cylinder(3, 1).color('gear')).connector('rail', at([0, -1, 0], [0, 0, 1]));
a.part('stop', box(4, 2, 9), {at: [103, 15, 0]}).connector('top', at([0, 0, 9]));
a.mate('shoulder', 'base.pivot', 'arm.pivot', 'revolute', {pose: turn, limitsDeg: [0, 180]});
a.mate('carriage', 'arm.rail', 'rider.rail', 'prismatic', {pose: slide});
a.mate('weld', 'stop.top', 'post.foot', 'fastened');
return a.model();
`

func placedBounds(t *testing.T, m *Model, name string) mesh.Box {
	t.Helper()
	part := sure(m.Part(name))(t)
	return sure(sure(part.Placed(t.Context()))(t).Measure(t.Context()))(t).Bounds
}

func TestMatesPlaceParts(t *testing.T) {
	t.Parallel()
	m := run(t, mechanism)
	sameBox(t, placedBounds(t, m, "base"), box(100, 0, 0, 110, 10, 5))
	sameBox(t, placedBounds(t, m, "arm"), box(105, 4, 5, 125, 6, 7))
	sameBox(t, placedBounds(t, m, "rider"), box(108, 5, 7, 110, 7, 10)) // upright, although the rail lies along X
	// The post comes first in its group, so the stop moves to it.
	sameBox(t, placedBounds(t, m, "post"), box(0, 0, 0, 2, 2, 9))
	sameBox(t, placedBounds(t, m, "stop"), box(0, 0, -9, 4, 2, 0))

	posed := sure(m.With(t.Context(), map[string]any{"turn": 90, "slide": 10}))(t)
	sameBox(t, placedBounds(t, posed, "arm"), box(104, 5, 5, 106, 25, 7))
	sameBox(t, placedBounds(t, posed, "rider"), box(103, 18, 7, 105, 20, 10))
	longer := sure(m.With(t.Context(), map[string]any{"length": 30}))(t)
	for i, p := range m.Parts {
		if posed.Parts[i].Body != p.Body || (longer.Parts[i].Key != p.Key) != (p.Name == "arm") {
			t.Errorf("%s is rebuilt when it need not be, or not when it must", p.Name)
		}
	}
}

func TestCollisionsAreCommonVolumes(t *testing.T) {
	t.Parallel()
	m := run(t, `
		const a = assembly(), rail = a.part('rail', box(30, 4, 2), {connectors: {top: {origin: [0, 0, 2], axis: [1, 0, 0]}}});
		a.part('stop', box(2, 4, 4), {connectors: {c: {origin: [-20, 0, 0]}}, connect: {connector: 'c', to: rail.connector('top')}});
		a.part('slider', box(4, 4, 4)).connector('c', {origin: [0, 0, 0]});
		return a.mate('slide', 'rail.top', 'slider.c', 'prismatic').solvedModel({slide: param('x', 16)});`)
	if touching := sure(m.Collisions(t.Context()))(t); len(touching) != 0 {
		t.Errorf("parts that touch collide: %v", touching)
	}
	hit := sure(sure(m.With(t.Context(), map[string]any{"x": 17.5}))(t).Collisions(t.Context()))(t)
	if len(hit) != 1 || hit[0].A != "stop" || hit[0].B != "slider" {
		t.Fatalf("got %v", hit)
	}
	near(t, "the common volume", hit[0].Volume, 24, 1e-9)
}

func TestStudiesFindTheirFaces(t *testing.T) {
	t.Parallel()
	m := run(t, `
		const beam = box(100, 10, 4).translate(0, 0, 6);
		beam.feaStudy({material: 'steel', fixed: 'left', loads: [{faces: {atX: 100}, force: [0, 0, -5], name: 'tip'}], minSafetyFactor: 2});
		return beam;`)
	inline := sure(m.InlineStudy(t.Context(), map[string]any{
		"material": "mild-steel", "fixed": "left", "loads": []any{map[string]any{"faces": map[string]any{"byNormal": "X"}, "force": []any{0.0, 0.0, -5.0}}},
	}))(t)
	for _, s := range []*Study{m.Studies[0], inline} {
		if s.Material.E != 200000 || len(s.Fixed) != 1 || s.Fixed[0].Centroid != (mesh.Vec{0, 5, 8}) ||
			len(s.Loads[0].Faces) != 1 || s.Loads[0].Faces[0].Centroid != (mesh.Vec{100, 5, 8}) || s.Loads[0].Force[2] != -5 {
			t.Errorf("got %+v", s)
		}
	}
}

func TestCompareAcrossModels(t *testing.T) {
	t.Parallel()
	base, revised := run(t, `return box(10, 10, 10)`), run(t, `return box(10, 10, 12).translate(1, 0, 0)`)
	d := sure(Compare(t.Context(), whole(t, base), whole(t, revised)))(t)
	near(t, "the common volume", d.Common, 900, 1e-9)
	near(t, "the added volume", d.Added, 300, 1e-9)
	near(t, "the removed volume", d.Removed, 100, 1e-9)
}

func TestHolesAreFound(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	down := mesh.Vec{0, 0, -1}
	through, blind := Hole{Diameter: 4, Depth: 10, Kind: "through", Origin: mesh.Vec{20, 15, 10}, Direction: down}, Hole{Diameter: 8, Depth: 3, Kind: "blind", Origin: mesh.Vec{20, 15, 10}, Direction: down}
	for code, want := range map[string][]Hole{
		`plate().hole('top', {diameter: 4, depth: 'through'})`:                                                              {through},
		`plate().hole('top', {diameter: 8, depth: 4}).fillet(1, {concave: true})`:                                           {blind},
		`plate().hole('top', {diameter: 4, depth: 99}).translate(-40, 0, 0).reflect('yz')`:                                  {through},
		`plate().subtract(path().moveTo(0,5).lineTo(4,7).lineTo(4,10).lineTo(0,10).close().revolve().translate(20, 15, 0))`: {blind},
		`plate().cutout(path().moveTo(-2,0).bulgeArc(2,0,1).bulgeArc(-2,0,1).close(), {face: 'top', depth: 'through'})`:     {through},
		`plate().subtract(extrudeRoundedRect(9, 4, 2, 10).translate(20, 15, 0)).union(cylinder(20, 3))`:                     {},
	} {
		got := sure(whole(t, sure(b.run(t, prelude+"return "+code))(t)).Holes(t.Context()))(t)
		if !slices.Equal(got, want) {
			t.Errorf("%s\ngot  %v\nwant %v", code, got, want)
		}
	}
}
