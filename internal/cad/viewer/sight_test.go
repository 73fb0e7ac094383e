package viewer

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

const lidOverRib = `return {lid: box(300, 200, 2).translate(0, 0, 30), rib: box(100, 60, 30).translate(100, 70, 0)}`

var fromTop = view{Axes: [3]mesh.Vec{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, Width: 1000, Height: 1000}

func TestAClickSelectsNoEdgeBehindAThinWall(t *testing.T) {
	v, _ := showing(t, build(t, lidOverRib))
	shapes := v.now().shown.shapes
	const radius = 2.4 // four pixels, when the model is fitted
	down := func(x, y float64) Ray { return Ray{mesh.Vec{x, y, 400}, mesh.Vec{0, 0, -1}} }
	if got := down(100, 100).pick(shapes, radius); got.ShapeIndex != 0 || got.Kind != "face" {
		t.Errorf("over the rib's edge: %+v", got)
	}
	if got := down(100, 100).pick(shapes[1:], radius); got.Kind != "edge" || shapes[1].detail(*got)["middle"] != (mesh.Vec{100, 100, 30}) {
		t.Errorf("without the lid: %+v", got)
	}
	for _, x := range []float64{-1, 0, 1} {
		if got := down(x, 100).pick(shapes, radius); got.Kind != "edge" || shapes[0].detail(*got)["middle"] != (mesh.Vec{0, 100, 32}) {
			t.Errorf("at the lid's rim, x = %g: %+v", x, got)
		}
	}
	// From above, at any slant, the lid covers the rib's upper edges. Its own upper edges can always be picked.
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		toEye := mesh.Vec{2*random.Float64() - 1, 2*random.Float64() - 1, 0.3 + random.Float64()}.Unit()
		through := func(p mesh.Vec) *Selection { return Ray{p.Add(toEye.Scale(400)), toEye.Scale(-1)}.pick(shapes, radius) }
		if got := through(mesh.Vec{100, 100, 30}); got.ShapeIndex != 0 || got.Kind != "face" {
			t.Fatalf("towards the rib from %v: %+v", toEye, got)
		}
		if got := through(mesh.Vec{150, 0, 32}); got.Kind != "edge" || shapes[0].detail(*got)["middle"] != (mesh.Vec{150, 0, 32}) {
			t.Fatalf("towards the rim from %v: %+v", toEye, got)
		}
	}
}

// faceAt returns the face of a part that has its centroid at a height.
func faceAt(shape *Shape, z float64) Selection {
	return Selection{ShapeIndex: shape.Index, Kind: "face", ID: slices.IndexFunc(shape.faces, func(f model.Face) bool { return shape.placed(f.Centroid)[2] == z })}
}

func TestWhatIsOutOfSightIsKnownAndCanBeShown(t *testing.T) {
	v, _ := showing(t, build(t, lidOverRib))
	m := v.now().shown
	top, underside, ribTop := faceAt(m.shapes[0], 32), faceAt(m.shapes[0], 30), faceAt(m.shapes[1], 30)
	_, err := v.Select(t.Context(), Change{Selections: []Selection{top, underside, ribTop}, Generation: 1})
	harness.Must(t, err)
	withoutLid, elsewhere := fromTop, fromTop
	withoutLid.Hidden, elsewhere.Center = []int{0}, mesh.Vec{2000, 0, 0}
	inSight := func(from view) (some []bool) {
		for _, samples := range v.now().seen(from) {
			some = append(some, slices.Contains(samples, true))
		}
		return some
	}
	if got := fmt.Sprint(inSight(fromTop), inSight(withoutLid), inSight(elsewhere)); got != "[true false false] [false false true] [false false false]" {
		t.Errorf("in sight: %s", got)
	}
	if got := m.bestOutlook(underside, fromTop); got.Alone || got.ToEye[2] >= 0 {
		t.Errorf("the lid's underside: %+v", got)
	}
	if got := m.bestOutlook(ribTop, fromTop); !got.Alone || got.ToEye[2] <= 0 {
		t.Errorf("the rib's top: %+v", got)
	}
}

func TestARimHasItsRadius(t *testing.T) {
	v, _ := showing(t, build(t, `return extrudeRoundedRect(40, 30, 5, 2).subtract(cylinder(9, 3.25).translate(1, 2, -3)).translate(0, 0, 10)`))
	shape, radii := v.now().shown.shapes[0], map[any]int{}
	for _, e := range shape.edges {
		d := shape.detail(Selection{Kind: "edge", ID: e.Index})
		if radii[d["radius"]]++; d["radius"] == 3.25 && d["center"] != (mesh.Vec{1, 2, d["middle"].(mesh.Vec)[2]}) {
			t.Errorf("the rim: %v", d)
		}
	}
	if len(radii) != 3 || radii[5.0] != 8 || radii[3.25] != 2 {
		t.Errorf("got %v", radii)
	}
}

func TestTheEvaluationThatWasAskedForLastCounts(t *testing.T) {
	m := build(t, `return box(1, 1, 1)`)
	v, _ := showing(t, m)
	expect := func(want string) {
		t.Helper()
		now := v.now()
		if got := fmt.Sprintf("shows %s; %s ok %v; building %q", now.shown.name, now.review.Name, now.review.OK, now.building); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	show := func(e *Evaluation) bool {
		_, outdated, err := e.Show(t.Context(), m, e.name, nil)
		harness.Must(t, err)
		return outdated
	}
	slow, failing, quick := v.Begin(2, "slow"), v.Begin(3, "failing"), v.Begin(4, "quick")
	expect(`shows pair; pair ok true; building "quick"`)
	if show(quick) || !show(slow) {
		t.Error("only the slow one is outdated")
	}
	failing.Fail(t.Context(), nil)
	expect(`shows quick; quick ok true; building ""`)

	slow, failing = v.Begin(5, "slow"), v.Begin(6, "failing")
	failing.Fail(t.Context(), nil)
	show(slow)
	expect(`shows slow; failing ok false; building ""`)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if v.Begin(7, "cancelled").Fail(ctx, nil); !v.now().review.Cancelled {
		t.Error("the review does not say that it was cancelled")
	}
	expect(`shows slow; cancelled ok false; building ""`)
}
