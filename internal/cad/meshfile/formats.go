package meshfile

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"strings"
	"unicode"

	"ksupervise/internal/cad/mesh"
)

// OBJ returns the objects as a Wavefront OBJ file, in millimetres.
func OBJ(objects []Object) []byte {
	data, first := []byte("# kernelcad, millimetres\n"), 1
	for _, o := range objects {
		name := strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) || r == '\\' { // a backslash joins lines
				return '_'
			}
			return r
		}, o.Name)
		data = fmt.Appendf(data, "o %s\n", name)
		for _, v := range o.Mesh.Vertices {
			data = fmt.Appendf(data, "v %.6f %.6f %.6f\n", v[0], v[1], v[2])
		}
		for _, t := range o.Mesh.Triangles {
			data = fmt.Appendf(data, "f %d %d %d\n", first+t[0], first+t[1], first+t[2])
		}
		first += len(o.Mesh.Vertices)
	}
	return data
}

const (
	contentTypes3MF = xml.Header + `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="model" ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/></Types>`
	relationships3MF = xml.Header + `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
		`<Relationship Target="/3D/3dmodel.model" Id="rel0" Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/></Relationships>`
)

// ThreeMF returns the objects as a 3MF file, with their names and colours.
func ThreeMF(objects []Object) []byte {
	var materials, meshes, items, file bytes.Buffer // writes to these cannot fail
	for i, o := range objects {
		var name bytes.Buffer
		_ = xml.EscapeText(&name, []byte(o.Name))
		fmt.Fprintf(&materials, `<base name="%s" displaycolor="#%X"/>`, &name, o.Color)
		fmt.Fprintf(&items, `<item objectid="%d"/>`, i+2)
		fmt.Fprintf(&meshes, `<object id="%d" name="%s" type="model" pid="1" pindex="%d"><mesh><vertices>`, i+2, &name, i)
		for _, v := range o.Mesh.Vertices {
			fmt.Fprintf(&meshes, "<vertex x=\"%.6f\" y=\"%.6f\" z=\"%.6f\"/>\n", v[0], v[1], v[2])
		}
		meshes.WriteString("</vertices><triangles>")
		for _, t := range o.Mesh.Triangles {
			fmt.Fprintf(&meshes, "<triangle v1=\"%d\" v2=\"%d\" v3=\"%d\"/>\n", t[0], t[1], t[2])
		}
		meshes.WriteString("</triangles></mesh></object>")
	}
	model := fmt.Sprintf(xml.Header+`<model unit="millimeter" xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02">`+
		`<resources><basematerials id="1">%s</basematerials>%s</resources><build>%s</build></model>`, &materials, &meshes, &items)
	archive := zip.NewWriter(&file)
	for _, entry := range [][2]string{{"[Content_Types].xml", contentTypes3MF}, {"_rels/.rels", relationships3MF}, {"3D/3dmodel.model", model}} {
		w, _ := archive.Create(entry[0])
		_, _ = w.Write([]byte(entry[1]))
	}
	_ = archive.Close()
	return file.Bytes()
}

// shaded returns vertices with normals that are smooth within each face only.
func shaded(m *mesh.Mesh) (points, normals []mesh.Vec, indices []byte) {
	index := map[[2]int]int{}
	for i, t := range m.Triangles {
		for j, v := range t {
			key := [2]int{v, m.FaceIDs[i]}
			if _, ok := index[key]; !ok {
				index[key] = len(points)
				points, normals = append(points, m.Vertices[v]), append(normals, mesh.Vec{0, 0, 1e-12}) // never of length 0
			}
			p := m.Vertices[v]
			angle := m.Vertices[t[(j+1)%3]].Sub(p).Angle(m.Vertices[t[(j+2)%3]].Sub(p))
			normals[index[key]] = normals[index[key]].Add(m.Normal(i).Scale(angle))
			indices = binary.LittleEndian.AppendUint32(indices, uint32(index[key]))
		}
	}
	for i := range normals {
		normals[i] = normals[i].Unit()
	}
	return points, normals, indices
}

// GLB returns the objects as binary glTF. The root node turns millimetres with
// Z up into glTF's metres with Y up. If ctx ends, it returns nil.
func GLB(ctx context.Context, objects []Object) []byte {
	type object = map[string]any
	const float, unsigned, vertexData, indexData = 5126, 5125, 34962, 34963
	var buffer []byte
	var views, accessors, meshes, materials, nodes []object
	accessor := func(data []byte, target int, a object) int {
		views = append(views, object{"buffer": 0, "byteOffset": len(buffer), "byteLength": len(data), "target": target})
		buffer, a["bufferView"] = append(buffer, data...), len(accessors)
		accessors = append(accessors, a)
		return len(accessors) - 1
	}
	single := func(v mesh.Vec) []float64 {
		return []float64{float64(float32(v[0])), float64(float32(v[1])), float64(float32(v[2]))}
	}
	var images glbImages
	primitive := func(o Object) object {
		points, normals, indices := shaded(o.Mesh)
		if o.Maps != nil {
			points, normals, indices = unshared(points, normals, indices)
		}
		box, color := mesh.BoxOf(points...), Linear(o.Color)
		pbr := object{"baseColorFactor": append(color[:], o.Opacity), "metallicFactor": o.Metalness, "roughnessFactor": o.Roughness}
		material := object{"name": o.Name, "pbrMetallicRoughness": pbr}
		if o.Opacity < 1 {
			material["alphaMode"] = "BLEND"
		}
		materials = append(materials, material)
		attributes := object{
			"POSITION": accessor(appendFloats(nil, points...), vertexData,
				object{"componentType": float, "type": "VEC3", "count": len(points), "min": single(box.Min), "max": single(box.Max)}),
			"NORMAL": accessor(appendFloats(nil, normals...), vertexData, object{"componentType": float, "type": "VEC3", "count": len(points)}),
		}
		for set, data := range images.dress(o, material, pbr) {
			attributes[fmt.Sprint("TEXCOORD_", set)] = accessor(data, vertexData, object{"componentType": float, "type": "VEC2", "count": len(points)})
		}
		return object{
			"attributes": attributes,
			"indices":    accessor(indices, indexData, object{"componentType": unsigned, "type": "SCALAR", "count": len(indices) / 4}),
			"material":   len(materials) - 1,
		}
	}
	var children []int
	for i, o := range objects {
		if ctx.Err() != nil {
			return nil
		}
		var primitives []object
		for _, piece := range o.Pieces {
			if ctx.Err() != nil {
				return nil
			}
			primitives = append(primitives, primitive(piece))
		}
		if primitives == nil {
			primitives = []object{primitive(o)}
		}
		meshes = append(meshes, object{"name": o.Name, "primitives": primitives})
		nodes, children = append(nodes, object{"name": o.Name, "mesh": i}), append(children, i)
	}
	nodes = append(nodes, object{"children": children, "rotation": []float64{-math.Sqrt2 / 2, 0, 0, math.Sqrt2 / 2}, "scale": mesh.Vec{0.001, 0.001, 0.001}})
	var sources, textures []object
	for i, file := range images.files {
		sources, textures = append(sources, object{"bufferView": len(views), "mimeType": images.types[i]}), append(textures, object{"source": i})
		views = append(views, object{"buffer": 0, "byteOffset": len(buffer), "byteLength": len(file)})
		buffer = append(append(buffer, file...), make([]byte, -len(file)&3)...)
	}
	document := object{
		"asset": object{"version": "2.0", "generator": "kernelcad"}, "scene": 0, "scenes": []object{{"nodes": []int{len(objects)}}},
		"nodes": nodes, "meshes": meshes, "materials": materials,
		"accessors": accessors, "bufferViews": views, "buffers": []object{{"byteLength": len(buffer)}},
	}
	if sources != nil {
		document["images"], document["textures"] = sources, textures
	}
	text, _ := json.Marshal(document) // finite numbers and text
	text = append(text, "   "[:-len(text)&3]...)
	number := binary.LittleEndian.AppendUint32
	data := number(number([]byte("glTF"), 2), uint32(28+len(text)+len(buffer)))
	data = append(append(number(data, uint32(len(text))), "JSON"...), text...)
	return append(append(number(data, uint32(len(buffer))), "BIN\x00"...), buffer...)
}
