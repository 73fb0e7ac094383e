package dfm

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/script"
)

// A solid is the mesh of a placed part, prepared for measuring.
type solid struct {
	*mesh.Mesh
	name       string
	body       *model.Body
	normals    []mesh.Vec
	neighbours [][3]int     // the triangle beyond each edge; edge k starts at corner k
	curved     map[int]bool // by face id
	// sag is how far the mesh of a curved face may lie from that face.
	sag  float64
	rays *rayTree
}

func newSolid(ctx context.Context, part *model.Part) (*solid, error) {
	body, err := part.Placed(ctx)
	if err != nil {
		return nil, err
	}
	surface, err := body.Mesh(ctx)
	if err != nil {
		return nil, err
	}
	return cancellable.Call(ctx, func() (*solid, error) { return prepare(script.DFMName(part.Name), body, surface) })
}

// prepare finds a mesh's normals, neighbours and curved faces, and sorts its triangles for rays.
func prepare(name string, body *model.Body, surface *mesh.Mesh) (*solid, error) {
	s := &solid{Mesh: surface, name: name, body: body, curved: map[int]bool{}, sag: surface.Bounds().Size().Len() / 4000}
	if !surface.Watertight() {
		return nil, diag.New("dfm.not-checked", fmt.Sprintf("The mesh of %q is not closed, so it cannot be measured.", s.name), "List the part under exclude.")
	}
	firstNormal, owner := map[int]mesh.Vec{}, map[[2]int]int{}
	for i, t := range surface.Triangles {
		normal, face := surface.Normal(i), surface.FaceIDs[i]
		s.normals = append(s.normals, normal)
		if first := firstNormal[face]; first == (mesh.Vec{}) {
			firstNormal[face] = normal
		} else if first.Angle(normal) > 0.01 {
			s.curved[face] = true
		}
		for k := range t {
			owner[[2]int{t[k], t[(k+1)%3]}] = i
		}
	}
	for _, t := range surface.Triangles {
		s.neighbours = append(s.neighbours, [3]int{owner[[2]int{t[1], t[0]}], owner[[2]int{t[2], t[1]}], owner[[2]int{t[0], t[2]}]})
	}
	s.rays = newRayTree(surface)
	return s, nil
}

func (s *solid) isCurved(triangle int) bool { return s.curved[s.FaceIDs[triangle]] }

func (s *solid) area(triangle int) float64 {
	a, b, c := s.Corners(triangle)
	return b.Sub(a).Cross(c.Sub(a)).Len() / 2
}

func (s *solid) middle(triangle int) mesh.Vec {
	a, b, c := s.Corners(triangle)
	return a.Add(b).Add(c).Scale(1.0 / 3)
}

// regions returns the groups of chosen triangles that hang together by their edges.
func (s *solid) regions(chosen func(triangle int) bool) (regions [][]int) {
	seen := make([]bool, len(s.Triangles))
	for first := range s.Triangles {
		if seen[first] || !chosen(first) {
			continue
		}
		region := []int{first}
		seen[first] = true
		for i := 0; i < len(region); i++ {
			for _, next := range s.neighbours[region[i]] {
				if !seen[next] && chosen(next) {
					region, seen[next] = append(region, next), true
				}
			}
		}
		regions = append(regions, region)
	}
	return regions
}

// pointsOn yields points of a triangle that are no further apart than spacing, until yield returns false.
func pointsOn(corners [3]mesh.Vec, spacing float64, yield func(mesh.Vec) bool) bool {
	// Turn the corners so that the longest side comes first, and walk along that side and up from it.
	sides := []float64{corners[1].Sub(corners[0]).Len(), corners[2].Sub(corners[1]).Len(), corners[0].Sub(corners[2]).Len()}
	k := slices.Index(sides, slices.Max(sides))
	a, b, apex := corners[k], corners[(k+1)%3], corners[(k+2)%3]
	rows := math.Ceil(b.Sub(a).Unit().Cross(apex.Sub(a)).Len()/spacing + 1e-9)
	for row := 0.5; row < rows; row++ {
		from, to := a.Add(apex.Sub(a).Scale(row/rows)), b.Add(apex.Sub(b).Scale(row/rows))
		count := math.Ceil(to.Sub(from).Len()/spacing + 1e-9)
		for i := 0.5; i < count; i++ {
			if !yield(from.Add(to.Sub(from).Scale(i / count))) {
				return false
			}
		}
	}
	return true
}

func (s *solid) corners(triangle int) [3]mesh.Vec {
	a, b, c := s.Corners(triangle)
	return [3]mesh.Vec{a, b, c}
}

// samples yields points all over the surface, at least one on each triangle, with their triangles.
// It ends early if ctx does.
func (s *solid) samples(ctx context.Context, about float64) iter.Seq2[int, mesh.Vec] {
	total := 0.0
	for i := range s.Triangles {
		total += s.area(i)
	}
	spacing := math.Sqrt(total / about)
	return func(yield func(int, mesh.Vec) bool) {
		for i := range s.Triangles {
			if s.normals[i] == (mesh.Vec{}) {
				continue
			}
			if ctx.Err() != nil || !pointsOn(s.corners(i), spacing, func(p mesh.Vec) bool { return yield(i, p) }) {
				return
			}
		}
	}
}
