package mesh

import (
	"math/rand/v2"
	"testing"
)

func TestRigidTransformsComeApartAndInvert(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	vec := func() Vec { return Vec{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()} }
	for i := range 1000 {
		degrees := []float64{0, 180, 1e-6, 179.9999999, random.Float64()*720 - 360}[i%5]
		m, p := Rotation(vec(), degrees, vec()), vec()
		axis, angle := m.AxisAngle()
		again := Rotation(axis, angle, Vec{}).Then(Translation(m.Column(3)))
		if !m.Rigid() || again.Point(p).Sub(m.Point(p)).Len() > 1e-12 || m.Then(m.Inverse()).Point(p).Sub(p).Len() > 1e-12 {
			t.Fatalf("%v came apart into %v degrees about %v", m, angle, axis)
		}
	}
}

func TestOnlyAClosedMeshIsWatertight(t *testing.T) {
	m := &Mesh{Vertices: []Vec{{0, 0, 0}, {6, 0, 0}, {0, 6, 0}, {0, 0, 6}}, Triangles: [][3]int{{0, 2, 1}, {0, 1, 3}, {0, 3, 2}, {1, 2, 3}}, FaceIDs: []int{0, 1, 2, 2}}
	if m.TraceEdges(); len(m.Edges) != 3 {
		t.Errorf("three faces meet along %v", m.Edges)
	}
	if mirrored := m.Transformed(Scaling(Vec{-1, 1, 1})); !mirrored.Watertight() || mirrored.Volume() != 36 {
		t.Errorf("the mirrored volume is %v", mirrored.Volume())
	}
	if m.Triangles[0] = [3]int{0, 1, 2}; m.Watertight() {
		t.Error("a flipped triangle goes unnoticed")
	}
	if m.Triangles = m.Triangles[1:]; m.Watertight() {
		t.Error("a missing triangle goes unnoticed")
	}
}
