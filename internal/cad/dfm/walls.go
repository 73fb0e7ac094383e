package dfm

import (
	"context"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// wallSamples is about how many rays measure one part's walls, beyond one for each triangle.
const wallSamples = 20_000

// Walls is the thinnest wall that was found in a part.
type Walls struct {
	Part string `json:"part"`
	// Thinnest is nil if no two faces of the part are opposite one another.
	Thinnest *float64  `json:"thinnestMm"`
	Location *mesh.Vec `json:"location,omitempty"`
	Samples  int       `json:"sampleCount"`
	OK       bool      `json:"ok"`
}

// A wall is the thickness of the material behind a point of the surface.
type wall struct {
	at        mesh.Vec
	thickness float64
	doubt     float64 // how far the mesh may have falsified the thickness
}

// most returns the greatest thickness that the exact solid may have there.
func (w wall) most() float64 { return w.thickness + w.doubt }

// wallAt casts a ray inward. It is no wall if the ray leaves through a face that
// is more than 45 degrees from opposite: near any edge, such a ray is as short as one likes.
func (s *solid) wallAt(triangle int, p mesh.Vec) (w wall, found bool) {
	normal := s.normals[triangle]
	h := s.rays.cast(p, normal.Scale(-1))
	if h.triangle < 0 {
		return wall{}, false
	}
	w = wall{at: p, thickness: h.distance, doubt: 1e-4}
	if s.isCurved(triangle) || s.isCurved(h.triangle) {
		w.doubt = s.sag + 0.01*h.distance
	}
	return w, normal.Angle(s.normals[h.triangle]) > 135.01
}

// thinnestWall returns the wall that is surely the thinnest, or nil, and the number of rays.
func (s *solid) thinnestWall(ctx context.Context) (thinnest *wall, rays int) {
	for triangle, p := range s.samples(ctx, wallSamples) {
		if w, found := s.wallAt(triangle, p); found && (thinnest == nil || w.most() < thinnest.most()) {
			thinnest = &w
		}
		rays++
	}
	return thinnest, rays
}

func (c *checker) checkWalls(s *solid) error {
	w, rays := s.thinnestWall(c.ctx)
	found := Walls{Part: s.name, Samples: rays, OK: w == nil || w.most() >= c.spec.MinWall}
	if w == nil {
		c.report(diag.Warn, "dfm.not-checked", "", "No two faces of %q are opposite one another, so it has no wall that can be measured.", s.name)
	} else {
		found.Thinnest, found.Location = new(rounded(w.thickness)), new(roundedPoint(w.at))
	}
	if !found.OK {
		c.report(diag.Error, "dfm.wall.too-thin", "Thicken it, or blunt the edge if the part tapers to one there.",
			"%q has a wall of %.3g mm at %s; minWall is %g.", s.name, w.thickness, place(w.at), c.spec.MinWall)
	}
	c.Walls = append(c.Walls, found)
	return nil
}
