package viewer

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
	"ksupervise/render"
)

// describedFaces is how many faces of a model are described, with their edges. That makes
// every evaluation slower. The faces of further parts can still be selected.
const describedFaces = 1000

// shown is a model as the viewer keeps it. It never changes.
type shown struct {
	number     int64 // of its evaluation
	name, code string
	features   []model.Feature
	params     []model.Param
	bounds     mesh.Box
	shapes     []*Shape
	// drawing is what the page replays. It is made when a page first asks.
	drawing func() (json.RawMessage, error)
}

// A Shape is a part, or what one feature made, as rays and selections see it.
type Shape struct {
	Index     int    `json:"shapeIndex"` // among the model's parts; -1 if it is none of them
	Name      string `json:"name"`
	FeatureID string `json:"featureId"`

	key       string
	mesh      *mesh.Mesh
	placement mesh.Transform
	// These are nil unless the shape is described. They are not placed.
	faces []model.Face
	edges []model.Edge
	lines map[int][]mesh.Vec // by the edge's index; a seam has none
}

// Shapes returns a model's parts. With a featureID it returns those that this
// feature made, or if there is none, the feature's own shape.
func Shapes(ctx context.Context, m *model.Model, featureID string) (shapes []*Shape, err error) {
	for i, part := range m.Parts {
		if featureID != "" && featureID != m.FeatureOf(i) {
			continue
		}
		shape := &Shape{Index: i, Name: part.Name, FeatureID: m.FeatureOf(i), key: part.Key, placement: part.Placement}
		if shape.mesh, err = part.Body.Mesh(ctx); err != nil {
			return nil, err
		}
		shapes = append(shapes, shape)
	}
	if shapes != nil {
		return shapes, nil
	}
	body, err := m.Shape(ctx, featureID)
	if err != nil {
		return nil, err
	}
	surface, err := body.Mesh(ctx)
	return []*Shape{{Index: -1, FeatureID: featureID, mesh: surface, placement: mesh.Identity()}}, err
}

func newShown(ctx context.Context, m *model.Model, name string) (*shown, error) {
	scene, err := picture.Whole(ctx, m)
	if err != nil {
		return nil, err
	}
	s := &shown{name: name, code: m.Code(), features: m.Features, params: m.Params, bounds: scene.Bounds}
	s.drawing = sync.OnceValues(func() (json.RawMessage, error) { return record(scene) })
	if s.shapes, err = Shapes(ctx, m, ""); err != nil {
		return nil, err
	}
	left := describedFaces
	for i, shape := range s.shapes {
		if twin := slices.IndexFunc(s.shapes[:i], func(other *Shape) bool { return other.key == shape.key }); twin >= 0 {
			shape.faces, shape.edges, shape.lines = s.shapes[twin].faces, s.shapes[twin].edges, s.shapes[twin].lines
		} else if count := shape.faceCount(); count <= left {
			left -= count
			if err := shape.describe(ctx, m.Parts[i].Body); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// record returns the player's calls for a scene. The page sets the size and the camera itself.
func record(scene render.Scene) (json.RawMessage, error) {
	return render.Record(scene, render.Shot{Width: 768, Height: 768, Triad: true, Camera: render.Camera{Width: 1, Height: 1}})
}

func (s *Shape) faceCount() int {
	if len(s.mesh.FaceIDs) == 0 {
		return 0
	}
	return slices.Max(s.mesh.FaceIDs) + 1
}

func (s *Shape) describe(ctx context.Context, body *model.Body) (err error) {
	if s.faces, err = body.Faces(ctx, nil); err != nil {
		return err
	}
	if s.edges, err = body.Edges(ctx, nil); err != nil {
		return err
	}
	s.lines = edgeLines(s.mesh, s.edges)
	return nil
}

// edgeLines finds each edge's line in the mesh. The mesh has one line for all the edges that join
// two faces without a break, so its lines are cut where edges end.
func edgeLines(m *mesh.Mesh, edges []model.Edge) map[int][]mesh.Vec {
	welder := mesh.NewWelder(1e-3)
	isEnd, between := map[int]bool{}, map[[2]int][]model.Edge{}
	pair := func(a, b mesh.Vec) [2]int {
		i, j := welder.Vertex(a), welder.Vertex(b)
		return [2]int{min(i, j), max(i, j)}
	}
	for _, e := range edges {
		if ends := pair(e.Start, e.End); len(e.Faces) == 2 && e.Faces[0] != e.Faces[1] {
			isEnd[ends[0]], isEnd[ends[1]], between[ends] = true, true, append(between[ends], e)
		}
	}
	atEnd := func(p mesh.Vec) bool { return isEnd[welder.Vertex(p)] }
	lines := map[int][]mesh.Vec{}
	for _, line := range m.Edges {
		if first := slices.IndexFunc(line, atEnd); first > 0 && line[0] == line[len(line)-1] { // a loop may start anywhere
			line = slices.Concat(line[first:], line[1:first+1])
		}
		for len(line) > 1 {
			end := 1 + slices.IndexFunc(line[1:], atEnd)
			if end == 0 {
				break
			}
			piece, nearest, index := line[:end+1], math.Inf(1), -1
			for _, e := range between[pair(piece[0], piece[end])] {
				if d := distanceTo(piece, e.Middle); d < nearest {
					nearest, index = d, e.Index
				}
			}
			if line = line[end:]; index >= 0 {
				lines[index] = piece
			}
		}
	}
	return lines
}

func distanceTo(line []mesh.Vec, p mesh.Vec) float64 {
	least := math.Inf(1)
	for i := range len(line) - 1 {
		a, b := line[i].Sub(p), line[i+1].Sub(p)
		least = min(least, mix(a, b, nearestShare(a, b)).Len())
	}
	return least
}

// nearestShare returns how far along the line from a to b, from 0 to 1, it is nearest to the origin.
func nearestShare(a, b mesh.Vec) float64 {
	along := b.Sub(a)
	return min(max(-a.Dot(along)/max(along.Dot(along), 1e-30), 0), 1)
}

func mix(a, b mesh.Vec, share float64) mesh.Vec { return a.Add(b.Sub(a).Scale(share)) }
