package dfm

import (
	"maps"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// mouldingSamples is about how many points of a part are tried, beyond one for each triangle.
const mouldingSamples = 4000

// sharpAngle is the angle between two faces' normals, in degrees, above which their edge is a corner.
const sharpAngle = 30

// faults has, for each face that breaks one rule, a place where it does.
type faults map[int]mesh.Vec

func (c *checker) checkMoulding(s *solid) error {
	rules := c.spec.Moulding
	faces, err := s.body.Faces(c.ctx, nil)
	if err != nil {
		return err
	}
	edges, err := s.body.Edges(c.ctx, nil)
	if err != nil {
		return err
	}
	undercut, thin, thick, unmeasured, sharp := faults{}, faults{}, faults{}, faults{}, faults{}
	for i, p := range s.samples(c.ctx, mouldingSamples) {
		face := s.FaceIDs[i]
		if _, known := undercut[face]; !known && s.trapped(i, p, rules.PullDirection) {
			undercut[face] = p
		}
		_, knownThick := thick[face]
		switch w, opposed := s.wallAt(i, p); {
		case w.thickness == 0:
			unmeasured[face] = p
		case opposed && w.most() < rules.MinWall:
			thin[face] = p
		case !knownThick && w.thickness-w.doubt > rules.MaxWall && s.bulky(i, p, rules.MaxWall):
			thick[face] = p
		}
	}
	for _, e := range edges {
		if !e.Convex && e.Angle > sharpAngle && rules.MinRadius > 0 {
			sharp[e.Faces[0]] = e.Middle
		}
	}
	for _, f := range faces {
		if f.Concave() && f.Turn() < 1.5*math.Pi && f.Radius < rules.MinRadius-1e-6 {
			sharp[f.Index] = f.Centroid
		}
	}
	report := func(found faults, severity, code, hint, what string, figure any) {
		if len(found) > 0 {
			first := slices.Min(slices.Collect(maps.Keys(found)))
			c.report(severity, "dfm.moulding."+code, hint, "%q has "+what+" on face %d, at %s. Such faces: %d.", s.name, figure, first, place(found[first]), len(found))
		}
	}
	report(s.undrafted(rules.PullDirection, rules.MinDraft), diag.Error, "draft-insufficient", "Taper the walls that run along the pull.", "less than %g° of draft", rules.MinDraft)
	report(undercut, diag.Error, "undercut", "Remove what hides the face, or choose another pullDirection.", "an undercut for a pull along %s", place(rules.PullDirection))
	report(thin, diag.Error, "thin-wall", "Thicken it.", "a wall below %g mm", rules.MinWall)
	report(thick, diag.Error, "thick-wall", "Hollow it out.", "a wall above %g mm", rules.MaxWall)
	report(sharp, diag.Error, "sharp-corner", "Fillet it.", "an inside corner with a radius below %g mm", rules.MinRadius)
	report(unmeasured, diag.Warn, "unmeasured", "Check the wall there yourself.", "%s that could not be measured", "a wall")
	return nil
}

// undrafted returns the faces of which more than a tenth runs along the pull. Any
// rounded face does so in a narrow band, where the halves of the mould part.
func (s *solid) undrafted(pull mesh.Vec, minDraft float64) faults {
	whole, upright, found := map[int]float64{}, map[int]float64{}, faults{}
	for i, face := range s.FaceIDs {
		whole[face] += s.area(i)
		if math.Abs(s.normals[i].Dot(pull)) < sine(minDraft*0.98) {
			upright[face], found[face] = upright[face]+s.area(i), s.middle(i)
		}
	}
	maps.DeleteFunc(found, func(face int, _ mesh.Vec) bool { return upright[face] <= whole[face]/10 })
	return found
}

// trapped reports whether neither half of a mould can leave a point of the surface.
func (s *solid) trapped(triangle int, p, pull mesh.Vec) bool {
	from := p.Add(s.normals[triangle].Scale(2 * s.sag)) // clear of the mesh's own unevenness
	for _, way := range []mesh.Vec{pull, pull.Scale(-1)} {
		// A ray that first meets a face from behind started within the wall across a narrow corner.
		if h := s.rays.cast(from, way); h.triangle < 0 || s.normals[h.triangle].Dot(way) > 0 {
			return false
		}
	}
	return true
}

// bulky reports whether the material behind a point is thicker than limit in every
// direction. The ray from the rim of a thin wall is long too, since it runs along that wall.
func (s *solid) bulky(triangle int, p mesh.Vec, limit float64) bool {
	const coarseness = 1.06 // none of these directions need be square to the wall
	normal := s.normals[triangle]
	center := p.Sub(normal.Scale(limit / 2))
	for i := range 62 {
		way := mesh.Vec{float64(i%5 - 2), float64(i/5%5 - 2), float64(i/25 - 2)}.Unit()
		if math.Abs(way.Dot(normal)) < sine(45) && s.rays.cast(center, way).distance+s.rays.cast(center, way.Scale(-1)).distance <= limit*coarseness {
			return false
		}
	}
	return true
}
