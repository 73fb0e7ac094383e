package occt

import (
	"context"
	"strings"
	"testing"

	"ksupervise/internal/cad/mesh"
)

// endsWhenAsked is a context that is cancelled once it has been asked a number of times.
type endsWhenAsked struct {
	context.Context
	asksLeft int
}

func (c *endsWhenAsked) Err() error {
	if c.asksLeft--; c.asksLeft < 0 {
		return context.Canceled
	}
	return nil
}

func TestWritingAMeshStopsWhenCancelled(t *testing.T) {
	m := &mesh.Mesh{Vertices: []mesh.Vec{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}}}
	for range 100 {
		m.Triangles = append(m.Triangles, [3]int{0, 1, 2})
	}
	m.Triangles = append(m.Triangles, [3]int{0, 0, 1}) // its error shows that the end was reached
	for asks, want := range map[int]string{1000: "without area", 10: "interrupted"} {
		w := new(Kernel).Work(&endsWhenAsked{t.Context(), asks})
		w.Facets(m)
		if err := w.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("cancelled after %d checks: got %v, want %q", asks, err, want)
		}
	}
}
