package viewer

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

// A Ray starts at a point and goes on without end.
type Ray struct{ origin, direction mesh.Vec }

// NewRay returns a ray. The direction's length does not matter.
func NewRay(origin, direction mesh.Vec) (Ray, error) {
	const far = 1e9
	if !(origin.Len() <= far && direction.Len() > 1e-100 && direction.Len() < 1e100) {
		return Ray{}, diag.New(model.InvalidArgs, "A ray needs an origin within 1e9 mm of zero, and a direction that is not [0, 0, 0].", "")
	}
	return Ray{origin, direction.Scale(1 / direction.Len())}, nil
}

// A Hit is where a ray first meets a face of the display mesh.
type Hit struct {
	FaceID    int        `json:"face_id"`
	Part      string     `json:"part,omitempty"`
	Point     mesh.Vec   `json:"point"`
	Distance  float64    `json:"distance"`
	Normal    mesh.Vec   `json:"normal"`    // outward
	Selection *Selection `json:"selection"` // nil unless the shape is a part
}

// Hits returns one hit for each face that the ray meets: nearest first, then by part and by face.
func (r Ray) Hits(shapes []*Shape) []Hit {
	hits := []Hit{}
	for _, shape := range shapes {
		local, first := r.within(shape), map[int]Hit{}
		for i, face := range shape.mesh.FaceIDs {
			distance, meets := local.meets(shape.mesh.Corners(i))
			if known, seen := first[face]; !meets || seen && known.Distance <= distance {
				continue
			}
			hit := Hit{FaceID: face, Part: shape.Name, Distance: distance, Point: tidy(r.origin.Add(r.direction.Scale(distance))), Normal: shape.turned(shape.mesh.Normal(i))}
			if shape.Index >= 0 {
				hit.Selection = &Selection{shape.Index, "face", face, shape.FeatureID}
			}
			first[face] = hit
		}
		for _, face := range slices.Sorted(maps.Keys(first)) {
			hits = append(hits, first[face])
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(a.Distance, b.Distance) })
	return hits
}

// within returns the ray as a shape sees it before it is placed.
func (r Ray) within(shape *Shape) Ray {
	back := shape.placement.Inverse()
	return Ray{back.Point(r.origin), back.Point(r.direction).Sub(back.Point(mesh.Vec{}))}
}

// meets returns the distance to a triangle, by the method of Möller and Trumbore. Its border counts, and so does its back.
func (r Ray) meets(a, b, c mesh.Vec) (distance float64, ok bool) {
	const slack = 1e-9
	ab, ac := b.Sub(a), c.Sub(a)
	p := r.direction.Cross(ac)
	determinant := ab.Dot(p)
	if math.Abs(determinant) <= slack*ab.Len()*ac.Len() {
		return 0, false
	}
	s := r.origin.Sub(a)
	q := s.Cross(ab)
	u, v, distance := s.Dot(p)/determinant, r.direction.Dot(q)/determinant, ac.Dot(q)/determinant
	return rounded(max(distance, 0)), u >= -slack && v >= -slack && u+v <= 1+slack && distance >= -slack
}

// placed returns a point of the shape where it stands, and turned a direction.
func (s *Shape) placed(p mesh.Vec) mesh.Vec { return tidy(s.placement.Point(p)) }
func (s *Shape) turned(d mesh.Vec) mesh.Vec {
	return tidy(s.placement.Point(d).Sub(s.placement.Point(mesh.Vec{})))
}

// rounded drops the noise of arithmetic, so that equal distances tie.
func rounded(x float64) float64 { return mesh.Round(x, 7) }

func tidy(v mesh.Vec) mesh.Vec { return mesh.RoundVec(v, 7) }
