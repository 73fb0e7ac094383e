package viewer

import (
	"encoding/json"
	"maps"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/render"
)

// A highlight is what the page draws to show what is selected.
type highlight struct {
	State
	// Faces are the player's calls, or null. There is a body for each selected face, named like its part.
	Faces json.RawMessage `json:"faces"`
	// Lines has for each selection its edge, or the borders of its face.
	Lines [][][]mesh.Vec `json:"lines"`
}

func (now snapshot) highlight() (h highlight, err error) {
	h.State, h.Lines = now.state, [][][]mesh.Vec{}
	var faces []render.Body
	for _, s := range now.state.Selections {
		shape := now.shown.shapes[s.ShapeIndex]
		if s.Kind == "edge" {
			h.Lines = append(h.Lines, [][]mesh.Vec{shape.fineLine(s.ID)})
			continue
		}
		face := shape.face(s.ID).Transformed(shape.placement)
		if h.Lines = append(h.Lines, borders(face)); len(face.Triangles) > 0 {
			faces = append(faces, render.Body{Name: shape.Name, Mesh: face})
		}
	}
	if faces != nil {
		h.Faces, err = record(render.Scene{Bodies: faces})
	}
	return h, err
}

// face returns the triangles of one face.
func (s *Shape) face(id int) *mesh.Mesh {
	face, copied := &mesh.Mesh{}, map[int]int{}
	for i, triangle := range s.mesh.Triangles {
		if s.mesh.FaceIDs[i] != id {
			continue
		}
		for k, vertex := range triangle {
			if _, known := copied[vertex]; !known {
				copied[vertex], face.Vertices = len(face.Vertices), append(face.Vertices, s.mesh.Vertices[vertex])
			}
			triangle[k] = copied[vertex]
		}
		face.Triangles, face.FaceIDs = append(face.Triangles, triangle), append(face.FaceIDs, 0)
	}
	return face
}

// borders returns the loops along which a mesh is open.
func borders(m *mesh.Mesh) [][]mesh.Vec {
	sides := map[[2]int]bool{}
	for _, t := range m.Triangles {
		for k := range t {
			sides[[2]int{t[k], t[(k+1)%3]}] = true
		}
	}
	next := map[int][]int{}
	for side := range sides {
		if !sides[[2]int{side[1], side[0]}] {
			next[side[0]] = append(next[side[0]], side[1])
		}
	}
	loops := [][]mesh.Vec{}
	for _, at := range slices.Sorted(maps.Keys(next)) {
		loop := []mesh.Vec{m.Vertices[at]}
		for len(next[at]) > 0 {
			ways := next[at]
			next[at] = ways[1:]
			at = ways[0]
			loop = append(loop, m.Vertices[at])
		}
		if len(loop) > 1 {
			loops = append(loops, loop)
		}
	}
	return loops
}
