package render

import (
	"slices"

	"ksupervise/internal/cad/mesh"
)

// coatData is the player's Coat.
type coatData struct {
	First     int       `json:"first"`
	Count     int       `json:"count"`
	Base      bool      `json:"base"`
	Color     *rgb      `json:"color"`
	Metalness float64   `json:"metalness"`
	Roughness float64   `json:"roughness"`
	Opacity   float64   `json:"opacity"`
	Maps      []mapData `json:"maps"`
}

type mapData struct {
	Role   string    `json:"role"`
	Key    string    `json:"key"`
	Matrix []float64 `json:"matrix"`
}

// sortByCoat puts the indices in the order of the coats, and gives each corner of a textured triangle a vertex of its own.
func (s *surface) sortByCoat(coats []mesh.Coat) (data []coatData) {
	if len(coats) == 0 {
		return nil
	}
	corners, rest := make([][]uint32, len(s.normals)), s.indices
	for t, normal := range s.normals {
		if normal != (mesh.Vec{}) { // shade has left out the others
			corners[t], rest = rest[:3], rest[3:]
		}
	}
	s.indices, s.uvs = nil, make([]float32, len(s.vertices)/vertexSize*2)
	for _, coat := range coats {
		d := coatData{First: len(s.indices), Base: coat.Base, Metalness: coat.Metalness, Roughness: coat.Roughness, Opacity: coat.Opacity, Maps: []mapData{}}
		if color, ok := parseColor(coat.Color); ok {
			d.Color = &color
		}
		for _, m := range coat.Maps {
			d.Maps = append(d.Maps, mapData{m.Role, m.Key, slices.Concat(m.Matrix[0][:], m.Matrix[1][:])})
		}
		for i, t := range coat.Triangles {
			for k, index := range corners[t] {
				if coat.UVs != nil {
					s.vertices = append(s.vertices, s.vertices[vertexSize*index:][:vertexSize]...)
					index = uint32(len(s.uvs) / 2)
					s.uvs = append(s.uvs, float32(coat.UVs[i][k][0]), float32(coat.UVs[i][k][1]))
				}
				s.indices = append(s.indices, index)
			}
		}
		d.Count = len(s.indices) - d.First
		data = append(data, d)
	}
	return data
}

// sendImages sends the images that no loaded mesh uses yet. The player drops one with the last mesh that uses it.
func (p *Player) sendImages(coats []mesh.Coat, loaded ...map[meshKey]loadedMesh) (keys []string, err error) {
	var present []string
	for _, meshes := range loaded {
		for _, m := range meshes {
			present = append(present, m.images...)
		}
	}
	for _, coat := range coats {
		for _, m := range coat.Maps {
			if !slices.Contains(present, m.Key) && !slices.Contains(keys, m.Key) {
				if err := p.send(m.File, "image", m.Key); err != nil {
					return nil, err
				}
			}
			keys = append(keys, m.Key)
		}
	}
	return keys, nil
}
