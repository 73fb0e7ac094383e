package model

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"image"
	"image/png"
	"math"
	"os"
	"reflect"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
	"ksupervise/tests/harness"
)

func TestATextureStaysOnItsPartAndGoesIntoGLB(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var file bytes.Buffer
	harness.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 3, 3))))
	write(t, dir, "a.png", file.String())
	m := runFile(t, Source{File: write(t, dir, "a.kcad.ts",
		`return box(4, 2, 1).wrapTexture({path: 'a.png', repeat: [2, 3]}, {type: 'flat'}).finish('abs').rotateZ(param('turn', 90))`)})

	path := dir + "/a.glb"
	sure(m.Export(t.Context(), ExportOptions{Format: "glb", Path: path}))(t)
	glb := sure(os.ReadFile(path))(t)
	length := int(binary.LittleEndian.Uint32(glb[12:]))
	var document struct {
		Meshes []struct {
			Primitives []struct{ Attributes map[string]int }
		}
		BufferViews []struct{ ByteOffset, ByteLength int }
		Images      []struct{ BufferView int }
	}
	harness.Must(t, json.Unmarshal(glb[20:20+length], &document))
	view := func(i int) []byte {
		return glb[28+length+document.BufferViews[i].ByteOffset:][:document.BufferViews[i].ByteLength]
	}
	if len(document.Images) != 1 || !bytes.Equal(view(document.Images[0].BufferView), file.Bytes()) {
		t.Fatalf("the image is not in the file: %s", glb[20:20+length])
	}
	attributes := document.Meshes[0].Primitives[0].Attributes
	var points [36][3]float32
	var uvs [36][2]float32
	sure(binary.Decode(view(attributes["POSITION"]), binary.LittleEndian, &points))(t)
	sure(binary.Decode(view(attributes["TEXCOORD_0"]), binary.LittleEndian, &uvs))(t)
	for i, p := range points { // the turned box reaches from x = -2 to 0, and from y = 0 to 4
		if want := [2]float32{p[0] + 2, 1 - p[1]*3/4}; uvs[i] != want {
			t.Errorf("%v is at %v on the image, want %v", p, uvs[i], want)
		}
	}

	_, before, err := m.Parts[0].Coats(t.Context())
	harness.Must(t, err)
	_, after, err := sure(m.With(t.Context(), map[string]any{"turn": 30.0}))(t).Parts[0].Coats(t.Context())
	if err != nil || len(before) != 1 || !reflect.DeepEqual(before, after) {
		t.Errorf("turning the part moved its texture: %v", err)
	}
}

// Variable fonts have outlines that cross themselves. A pentagram is one, and is filled to its middle.
func TestAnOutlineThatCrossesItselfIsFilled(t *testing.T) {
	t.Parallel()
	var points []mesh.Vec
	for i := range 5 {
		points = append(points, mesh.Rotation(mesh.Vec{0, 0, 1}, 144*float64(i), mesh.Vec{}).Column(0))
	}
	star := sure(host{newBench(t).builder(t.Context())}.FillOutlines([]outline.Outline{outline.Polygon(points...)}))(t)
	if !star.Plain() || len(star[0].Outer) != 10 {
		t.Fatalf("got %v", star)
	}
	near(t, "the area", math.Abs(outline.SignedArea(star[0].Outer.Corners(1))), 5*math.Tan(pi/5)*math.Cos(2*pi/5), 1e-9)
}
