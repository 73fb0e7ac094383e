package render

import (
	"encoding/binary"
	"math"

	"ksupervise/internal/cad/mesh"
)

const (
	// creaseAngle is the least angle, in degrees, at which two triangles meet in
	// an edge, when no face ids say otherwise. Within one face it is doubled.
	creaseAngle = 30
	// A body of more than facetedFaces faces is taken for an imported mesh: its
	// flat faces are not outlined where they meet at less than facetAngle.
	facetedFaces = 300
	facetAngle   = 20

	vertexSize = 7 // a position, a normal and a value
)

// A surface is a mesh as the player takes it: see Mesh in player/lines.js. Its
// points are relative to origin, since 32 bits would not resolve a part far from zero.
type surface struct {
	origin                        mesh.Vec
	vertices, creases, bends, uvs []float32
	indices                       []uint32

	mesh    *mesh.Mesh
	normals []mesh.Vec // of the triangles; zero for one without area
}

// newSurface finds a mesh's smooth normals and its lines. shares is nil, or has a place on the legend for each vertex.
func newSurface(m *mesh.Mesh, shares []float64) *surface {
	s := &surface{origin: m.Bounds().Center(), mesh: m, normals: make([]mesh.Vec, len(m.Triangles))}
	for i := range m.Triangles {
		s.normals[i] = m.Normal(i)
	}
	s.shade(shares)
	s.outline()
	return s
}

func (s *surface) face(triangle int) int {
	if len(s.mesh.FaceIDs) == 0 {
		return 0
	}
	return s.mesh.FaceIDs[triangle]
}

// smooth reports whether two triangles that touch belong to one smooth patch.
func (s *surface) smooth(a, b int) bool {
	limit := cosine(creaseAngle)
	if len(s.mesh.FaceIDs) > 0 {
		limit = cosine(2 * creaseAngle)
	}
	return s.face(a) == s.face(b) && s.normals[a].Dot(s.normals[b]) > limit
}

func cosine(degrees float64) float64 { return math.Cos(degrees * math.Pi / 180) }

func (s *surface) point(vertex int) mesh.Vec { return s.mesh.Vertices[vertex].Sub(s.origin) }

func appendVecs(to []float32, vecs ...mesh.Vec) []float32 {
	for _, v := range vecs {
		to = append(to, float32(v[0]), float32(v[1]), float32(v[2]))
	}
	return to
}

// shade splits each vertex into one for every smooth patch round it, with that patch's mean normal.
func (s *surface) shade(shares []float64) {
	type patch struct {
		seed   int // a triangle of it
		normal mesh.Vec
		index  uint32
	}
	patches := make([][]patch, len(s.mesh.Vertices))
	count := uint32(0)
	for t, corners := range s.mesh.Triangles {
		if s.normals[t] == (mesh.Vec{}) {
			continue
		}
		for k, vertex := range corners {
			i := 0
			for i < len(patches[vertex]) && !s.smooth(patches[vertex][i].seed, t) {
				i++
			}
			if i == len(patches[vertex]) {
				patches[vertex] = append(patches[vertex], patch{seed: t, index: count})
				count++
			}
			p, here := &patches[vertex][i], s.point(vertex)
			angle := s.point(corners[(k+1)%3]).Sub(here).Angle(s.point(corners[(k+2)%3]).Sub(here))
			p.normal = p.normal.Add(s.normals[t].Scale(angle))
			s.indices = append(s.indices, p.index)
		}
	}
	s.vertices = make([]float32, vertexSize*count)
	for vertex, around := range patches {
		for _, p := range around {
			slot := s.vertices[vertexSize*p.index:]
			appendVecs(slot[:0], s.point(vertex), p.normal.Unit())
			if shares != nil {
				slot[vertexSize-1] = float32(shares[vertex])
			}
		}
	}
}

// outline sorts the edges into creases, which are always drawn, and bends, which are drawn on the silhouette.
func (s *surface) outline() {
	firstOfFace, curved := map[int]int{}, map[int]bool{}
	for t, normal := range s.normals {
		if first, seen := firstOfFace[s.face(t)]; !seen {
			firstOfFace[s.face(t)] = t
		} else if normal != (mesh.Vec{}) && normal.Dot(s.normals[first]) < cosine(0.1) {
			curved[s.face(t)] = true
		}
	}
	flush := cosine(0.1)
	if len(firstOfFace) > facetedFaces {
		flush = cosine(facetAngle)
	}
	crease := func(a, b int) bool {
		if fa, fb := s.face(a), s.face(b); fa != fb {
			return curved[fa] || curved[fb] || s.normals[a].Dot(s.normals[b]) < flush
		}
		return !s.smooth(a, b)
	}

	waiting := map[[2]int]int{} // the one triangle seen so far at an edge
	for t, corners := range s.mesh.Triangles {
		if s.normals[t] == (mesh.Vec{}) {
			continue
		}
		for k, from := range corners {
			to := corners[(k+1)%3]
			edge := [2]int{min(from, to), max(from, to)}
			other, met := waiting[edge]
			if !met {
				waiting[edge] = t
				continue
			}
			delete(waiting, edge)
			if crease(t, other) {
				s.creases = appendVecs(s.creases, s.point(from), s.point(to))
			} else if s.normals[t].Dot(s.normals[other]) < cosine(0.01) {
				s.bends = appendVecs(s.bends, s.point(from), s.point(to), s.normals[t], s.normals[other])
			}
		}
	}
}

// encode returns the five arrays, one after the other, and their lengths.
func (s *surface) encode() (data []byte, lengths []int) {
	for _, array := range []any{s.vertices, s.indices, s.creases, s.bends, s.uvs} {
		before := len(data)
		data, _ = binary.Append(data, binary.NativeEndian, array) // their sizes are fixed
		lengths = append(lengths, (len(data)-before)/4)
	}
	return data, lengths
}
