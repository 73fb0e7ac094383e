package model

import (
	"context"
	"math"

	"ksupervise/internal/cad/mesh"
)

// A Collision is two placed parts that share volume.
type Collision struct {
	A, B   string
	Volume float64 // mm3
}

// Collisions lists the pairs of parts that overlap. Parts that only touch do not.
func (m *Model) Collisions(ctx context.Context) ([]Collision, error) {
	b := m.session.builder(ctx)
	var collisions []Collision
	for i, p := range m.Parts {
		if p.Body == nil {
			return nil, errNotBuilt
		}
		if b.Err() != nil {
			break
		}
		for _, q := range m.Parts[:i] {
			if volume := b.shared(q, p); volume > touching {
				collisions = append(collisions, Collision{q.Name, p.Name, volume})
			}
		}
	}
	return outcome(b, collisions)
}

// touching is the common volume, in mm3, up to which parts do not collide.
const touching = 1e-3

func rounded(t mesh.Transform) (units [12]int64) {
	for i := range units {
		units[i] = int64(math.Round(t[i/4][i%4] * 1e9))
	}
	return units
}

// A Difference is what turns one body into another, in mm3.
type Difference struct{ Added, Removed, Common float64 }

// Compare measures the difference of two bodies, which may belong to different models.
func Compare(ctx context.Context, base, revised *Body) (Difference, error) {
	b, other := base.session.builder(ctx), revised.shape
	if revised.session != base.session {
		data, err := revised.BREP(ctx)
		b.Fail(err)
		other = b.ReadBREP(data)
	}
	before, after := b.Volume(base.shape), b.Volume(other)
	common := before
	if base.node.Key != revised.node.Key {
		common = b.overlap(base.shape, other)
	}
	rest := func(volume float64) float64 {
		if volume-common < 1e-9*volume {
			return 0
		}
		return volume - common
	}
	return outcome(b, Difference{Added: rest(after), Removed: rest(before), Common: common})
}
