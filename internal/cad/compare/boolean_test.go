package compare

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

const cubeOBJ = `# a cube of quadrilaterals
v 0 0 0
v 1 0 0
v 1 1 0
v 0 1 0
v 0 0 1
v 1 0 1
v 1 1 1
v 0 1 1
f 4 3 2 1
f 5/1 6/1 7/1 8/1
f 1//1 2//1 6//1 5//1
f 2 3 7 6
f 3 4 8 7
f -5 -8 -4 -1
`

func cube(t *testing.T, size float64, at mesh.Vec) *mesh.Mesh {
	m, err := meshfile.ReadSolids(t.Context(), "obj", []byte(cubeOBJ), defaultTolerance, 12)
	harness.Must(t, err)
	return m[0].Transformed(mesh.Scaling(mesh.Vec{size, size, size}).Then(mesh.Translation(at)))
}

func inline(data []byte) Input { return Input{Data: base64.StdEncoding.EncodeToString(data)} }

func objects(meshes ...*mesh.Mesh) (list []meshfile.Object) {
	for _, m := range meshes {
		list = append(list, meshfile.Object{Name: "part", Mesh: m})
	}
	return list
}

func stl(meshes ...*mesh.Mesh) Input { return inline(meshfile.STL(objects(meshes...))) }

// volume runs an operation, and measures the file that it returns.
func volume(t *testing.T, operation string, a, b Input) float64 {
	t.Helper()
	r, err := Boolean(t.Context(), BooleanOptions{Operation: operation, A: a, B: b})
	harness.Must(t, err)
	m, err := meshfile.ReadSTL(r.Data, defaultTolerance, triangleLimit)
	harness.Must(t, err)
	if !m.Watertight() || len(m.Triangles) != r.Triangles || !near(m.Volume(), r.Volume) {
		t.Errorf("%s: the file has %d triangles and %g mm3, the reply %d and %g", operation, len(m.Triangles), m.Volume(), r.Triangles, r.Volume)
	}
	return r.Volume
}

func TestOperations(t *testing.T) {
	cavity := cube(t, 4, mesh.Vec{3, 3, 3})
	cavity.Reverse()
	a, b := cube(t, 10, mesh.Vec{}), stl(cube(t, 10, mesh.Vec{5, 5, 0}))
	for i, c := range []struct {
		operation string
		a, b      Input
		want      float64
	}{
		{"union", stl(a), b, 1750},
		{"subtract", inline(meshfile.OBJ(objects(a))), b, 750},
		{"intersect", inline(meshfile.ThreeMF(objects(a))), b, 250},
		{"union", stl(a), stl(a), 1000},
		{"union", stl(a), stl(cube(t, 10, mesh.Vec{10, 0, 0})), 2000},
		{"subtract", stl(a), stl(cube(t, 1, mesh.Vec{50, 0, 0})), 1000},
		{"subtract", stl(a), stl(cavity), 1000 - 64},
		{"intersect", stl(a, cavity), b, 250 - 16},
		{"subtract", stl(a), stl(cube(t, 10, mesh.Vec{10, 0, 0})), 1000},
		{"subtract", stl(a), stl(cube(t, 5, mesh.Vec{})), 875},
		{"union", stl(a), stl(cube(t, 10, mesh.Vec{10, 10, 0})), 2000},
		{"union", stl(a, cube(t, 10, mesh.Vec{10, 0, 0})), b, 2500},
		{"intersect", stl(a, cube(t, 10, mesh.Vec{2, 0, 1})), b, 250 + 7*5*9 - 5*5*9},
		{"intersect", stl(a, cube(t, 2, mesh.Vec{12, 12, 1})), b, 250 + 8},
	} {
		if got := volume(t, c.operation, c.a, c.b); !near(got, c.want) {
			t.Errorf("case %d: got %g, want %g", i, got, c.want)
		}
	}
}

func TestVolumesAddUpAtAnyAngle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3 {
		turn := mesh.Rotation(mesh.Vec{random.Float64(), random.Float64(), 1}, 360*random.Float64(), mesh.Vec{8, 8, 8})
		a, b := stl(cube(t, 10, mesh.Vec{})), stl(cube(t, 8, mesh.Vec{4, 4, 4}).Transformed(turn))
		if common := volume(t, "intersect", a, b); !near(volume(t, "union", a, b)+common, 1512) || !near(volume(t, "subtract", a, b)+common, 1000) {
			t.Errorf("the volumes do not add up for %v", turn)
		}
	}
}

// Single precision makes faces that share a tilted plane cross at tiny angles.
func TestTiltedFacesThatCoincide(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 4 {
		turn := mesh.Rotation(mesh.Vec{random.Float64(), random.Float64(), 1}, 360*random.Float64(), mesh.Vec{9, 9, 9})
		a, b := stl(cube(t, 4, mesh.Vec{}).Transformed(turn)), stl(cube(t, 4, mesh.Vec{1, 2, 0}).Transformed(turn))
		if union, rest := volume(t, "union", a, b), volume(t, "subtract", a, b); !near(union, 104) || !near(rest, 40) {
			t.Errorf("got %g and %g for %v", union, rest, turn)
		}
	}
}

func TestAMissedCutIsAnError(t *testing.T) {
	a, b := ball(8, mesh.Vec{}), ball(8, mesh.Vec{7, 3, 2})
	uncut, err := meshfile.ReadSTL(meshfile.STL(objects(a, b)), defaultTolerance, triangleLimit)
	harness.Must(t, err)
	if _, err := newOperands(a, b).keep(t.Context(), operations["union"], uncut); !errors.Is(err, errOpen) {
		t.Errorf("got %v", err)
	}
}

func TestAMeshJustUnderTheDefaultLimit(t *testing.T) {
	sphere := ball(158, mesh.Vec{}) // 99,224 triangles
	if got := volume(t, "subtract", stl(sphere), stl(cube(t, 2, mesh.Vec{-1, -1, 9}))); math.Abs(sphere.Volume()-got-3.866) > 0.01 {
		t.Errorf("%g mm3 were removed", sphere.Volume()-got)
	}
}

func archive(t *testing.T, parts map[string]string) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	parts["_rels/.rels"] = `<Relationships><Relationship Target="/3D/main.model" Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/></Relationships>`
	for name, content := range parts {
		part, err := w.Create(name)
		harness.Must(t, err)
		_, err = part.Write([]byte(content))
		harness.Must(t, err)
	}
	harness.Must(t, w.Close())
	return file.Bytes()
}

func TestFilesAsProgramsSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cubeOBJ)
	harness.Must(t, err)
	const tetrahedron = `<model><resources><object id="1"><mesh><vertices>
<vertex x="0" y="0" z="0"/><vertex x="1" y="0" z="0"/><vertex x="0" y="1" z="0"/><vertex x="0" y="0" z="1"/></vertices><triangles>
<triangle v1="0" v2="2" v3="1"/><triangle v1="0" v2="1" v3="3"/><triangle v1="1" v2="2" v3="3"/><triangle v1="0" v2="3" v3="2"/>
</triangles></mesh></object></resources></model>`
	slicer := archive(t, map[string]string{"3D/Objects/a.model": tetrahedron, "3D/main.model": `<model unit="centimeter" xmlns:p="urn:p"><resources>
<object id="2"><components><component p:path="/3D/Objects/a.model" objectid="1" transform="3 0 0 0 1 0 0 0 1 5 0 0"/></components></object>
</resources><build><item objectid="2"/><item objectid="2" transform="-1 0 0 0 1 0 0 0 1 0 0 0"/></build></model>`})
	var ell strings.Builder // a prism whose ends are concave faces
	for _, z := range []int{0, 1} {
		for _, p := range [][2]int{{2, 0}, {2, 1}, {1, 1}, {1, 2}, {0, 2}, {0, 0}} {
			fmt.Fprintln(&ell, "v", p[0], p[1], z)
		}
	}
	ell.WriteString("f 6 5 4 3 2 1\nf 7 8 9 10 11 12\nf 1 2 8 7\nf 2 3 9 8\nf 3 4 10 9\nf 4 5 11 10\nf 5 6 12 11\nf 6 1 7 12")

	for name, c := range map[string]struct {
		content      string
		volume, area float64
	}{
		"MY PART.OBJ": {"\ufeff" + strings.ReplaceAll(cubeOBJ, "\n", " \r\n"), 1, 6},
		"utf-16":      {utf16, 1, 6},
		"old Mac":     {strings.ReplaceAll(cubeOBJ, "\n", "\r"), 1, 6},
		"ell.obj":     {ell.String(), 3, 14},
		"plate.3mf":   {string(slicer), 1000, 100 * (7 + math.Sqrt(19))},
	} {
		path := filepath.Join(t.TempDir(), name)
		harness.Must(t, os.WriteFile(path, []byte(c.content), 0o600))
		m, err := Input{File: path}.read(t.Context(), defaultTolerance, 100)
		harness.Must(t, err)
		area := 0.0
		for i := range m.Triangles {
			p, q, r := m.Corners(i)
			area += q.Sub(p).Cross(r.Sub(p)).Len() / 2
		}
		if !near(m.Volume(), c.volume) || !near(area, c.area) {
			t.Errorf("%s: volume %g, area %g", name, m.Volume(), area)
		}
	}
}

func TestBadInput(t *testing.T) {
	good := stl(cube(t, 1, mesh.Vec{}))
	triangles := func(n int) Input { return stl(&mesh.Mesh{Vertices: make([]mesh.Vec, 1), Triangles: make([][3]int, n)}) }
	huge := filepath.Join(t.TempDir(), "huge.stl")
	harness.Must(t, errors.Join(os.WriteFile(huge, nil, 0o600), os.Truncate(huge, sizeLimit+1)))
	const facet = "facet normal 0 0 1 outer loop vertex 0 0 0 vertex 1 0 0 vertex 0 1 0 endloop endfacet\n"
	obj := func(old, new string) Input { return inline([]byte(strings.Replace(cubeOBJ, old, new, 1))) }
	threeMF := func(content string) Input { return inline(archive(t, map[string]string{"3D/main.model": content})) }
	for _, c := range []struct {
		options    BooleanOptions
		code, says string
	}{
		{BooleanOptions{Operation: "xor"}, model.InvalidArgs, "xor"},
		{BooleanOptions{Tolerance: -1}, model.InvalidArgs, "toleranceMm"},
		{BooleanOptions{}, model.InvalidArgs, "Mesh b: give either"},
		{BooleanOptions{B: Input{Data: "%%"}}, model.InvalidArgs, "base64"},
		{BooleanOptions{B: Input{Data: good.Data, Format: "ply"}}, model.InvalidArgs, "ply"},
		{BooleanOptions{B: Input{File: "/nowhere.stl"}}, model.FileRead, "/nowhere.stl"},
		{BooleanOptions{B: Input{File: "/dev/zero"}}, model.FileRead, "not a regular file"},
		{BooleanOptions{B: good, MaxTriangles: 11}, badMesh, "limit is 11"},
		{BooleanOptions{B: triangles(100_001)}, badMesh, "limit is 100000"},
		{BooleanOptions{B: triangles(250_001), MaxTriangles: 250_000}, badMesh, "limit is 250000"},
		{BooleanOptions{MaxTriangles: 250_001}, model.InvalidArgs, "maxTriangles"},
		{BooleanOptions{B: triangles(5)}, badMesh, "no triangles"},
		{BooleanOptions{B: Input{File: huge}}, badMesh, "64 MiB"},
		{BooleanOptions{B: inline([]byte(strings.Repeat(facet, 13))), MaxTriangles: 12}, badMesh, "limit of 12"},
		{BooleanOptions{B: inline([]byte(facet + facet[:50]))}, badMesh, "cut short"},
		{BooleanOptions{B: obj("f 2 3 7 6", "f 2 3 7 6\nf 1 2 3"), MaxTriangles: 12}, badMesh, "limit of 12"},
		{BooleanOptions{B: obj("f 2 3 7 6", "f"+strings.Repeat(" 1", 1001))}, badMesh, "1000 corners"},
		{BooleanOptions{B: inline([]byte("hello"))}, badMesh, "not an STL file"},
		{BooleanOptions{B: obj("f 2 3 7 6", "")}, badMesh, "not a closed surface"},
		{BooleanOptions{B: obj("f 2 3 7 6", "f 2 3 7 9")}, badMesh, "line 13: there is no vertex"},
		{BooleanOptions{B: obj("v 1 1 1", "v 1 1,5 1")}, badMesh, "line 8"},
		{BooleanOptions{B: threeMF(strings.Repeat(" ", sizeLimit+1))}, badMesh, "unpacks"},
		{BooleanOptions{B: threeMF(`<model><resources><object id="1"><components><component objectid="1"/></components></object></resources>
<build><item objectid="1"/></build></model>`)}, badMesh, "nested"},
		{BooleanOptions{Operation: "subtract", B: good}, emptyResult, "Nothing is left"},
	} {
		if c.options.A = good; c.options.Operation == "" {
			c.options.Operation = "union"
		}
		_, err := Boolean(t.Context(), c.options)
		if err == nil || model.Diagnose(err).Code != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %s with %q", err, c.code, c.says)
		}
	}
}
