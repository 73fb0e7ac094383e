package dfm

import (
	"context"
	"errors"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/tests/harness"
)

func TestMeasuringAMeshIsCancelled(t *testing.T) {
	s, err := prepare("tetrahedron", nil, &mesh.Mesh{
		Vertices:  []mesh.Vec{{0, 0, 0}, {9, 0, 0}, {0, 9, 0}, {0, 0, 9}},
		Triangles: [][3]int{{0, 2, 1}, {0, 1, 3}, {1, 2, 3}, {2, 0, 3}}, FaceIDs: []int{0, 1, 2, 3},
	})
	harness.Must(t, err)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newGrid(cancelled, s); !errors.Is(err, context.Canceled) {
		t.Errorf("voxels: got %v", err)
	}
	p := &printed{solid: s, upright: s.Mesh}
	for ctx, wantLedge := range map[context.Context]bool{t.Context(): true, cancelled: false} {
		if ledge, _ := p.judgeOverhang(ctx, []int{0}, nil, 1, 1); ledge.size > 0 != wantLedge {
			t.Errorf("with the error %v: got %v", ctx.Err(), ledge)
		}
	}
}
