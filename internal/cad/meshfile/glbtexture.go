package meshfile

import (
	"encoding/binary"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/texture"
)

// glbImages are the images of a GLB file. Each is also the texture of the same index.
type glbImages struct {
	keys  []string
	files [][]byte
	types []string
}

// add returns the index of an image, which it makes only once.
func (g *glbImages) add(key string, encode func() (file []byte, mediaType string)) int {
	if !slices.Contains(g.keys, key) {
		file, mediaType := encode()
		g.keys, g.files, g.types = append(g.keys, key), append(g.files, file), append(g.types, mediaType)
	}
	return slices.Index(g.keys, key)
}

// dress gives an object's material its textures. It returns the sets of coordinates that
// they use, with a pair of numbers for each corner of each triangle.
func (g *glbImages) dress(o Object, material, pbr map[string]any) (coordinates [][]byte) {
	var matrices [][2][3]float64
	use := func(m mesh.Map, image int) map[string]any {
		if !slices.Contains(matrices, m.Matrix) {
			var data []byte
			for _, corners := range o.UVs {
				for _, uv := range corners {
					uv = m.Place(uv)
					data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(uv[0])))
					data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(1-uv[1]))) // glTF's v runs downward
				}
			}
			matrices, coordinates = append(matrices, m.Matrix), append(coordinates, data)
		}
		return map[string]any{"index": image, "texCoord": slices.Index(matrices, m.Matrix)}
	}
	whole := func(m mesh.Map) map[string]any {
		return use(m, g.add(m.Key, func() ([]byte, string) { return texture.Portable(m.File) }))
	}
	var rough, metal, either mesh.Map
	for _, m := range o.Maps {
		switch m.Role {
		case "albedo":
			pbr["baseColorTexture"] = whole(m)
		case "normal":
			material["normalTexture"] = whole(m)
		case "emissive":
			material["emissiveTexture"], material["emissiveFactor"] = whole(m), []int{1, 1, 1}
		case "roughness":
			rough, either = m, m
		case "metalness":
			metal, either = m, m
		}
	}
	if either.File != nil {
		pbr["metallicRoughnessTexture"] = use(either, g.add(rough.Key+"+"+metal.Key, func() ([]byte, string) { return texture.Pack(rough.File, metal.File), "image/png" }))
	}
	return coordinates
}

// unshared gives each corner of each triangle a vertex of its own, as the coordinates of a texture need.
func unshared(points, normals []mesh.Vec, indices []byte) (ownPoints, ownNormals []mesh.Vec, ownIndices []byte) {
	for index := range slices.Chunk(indices, 4) {
		i := binary.LittleEndian.Uint32(index)
		ownIndices = binary.LittleEndian.AppendUint32(ownIndices, uint32(len(ownPoints)))
		ownPoints, ownNormals = append(ownPoints, points[i]), append(ownNormals, normals[i])
	}
	return ownPoints, ownNormals, ownIndices
}
