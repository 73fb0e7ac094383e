package meshfile

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ksupervise/internal/cad/mesh"
)

type triangle = [3]mesh.Vec

// cube has sides of 10.
func cube(at mesh.Vec) (triangles []triangle) {
	corner := func(i int) mesh.Vec {
		return at.Add(mesh.Vec{float64(i & 1), float64(i >> 1 & 1), float64(i >> 2)}.Scale(10))
	}
	for _, q := range [][4]int{{0, 2, 3, 1}, {4, 5, 7, 6}, {0, 1, 5, 4}, {2, 6, 7, 3}, {0, 4, 6, 2}, {1, 3, 7, 5}} {
		triangles = append(triangles, triangle{corner(q[0]), corner(q[1]), corner(q[2])}, triangle{corner(q[0]), corner(q[2]), corner(q[3])})
	}
	return triangles
}

func meshOf(triangles []triangle) *mesh.Mesh {
	m := &mesh.Mesh{}
	for i, t := range triangles {
		m.Vertices, m.Triangles = append(m.Vertices, t[:]...), append(m.Triangles, [3]int{3 * i, 3*i + 1, 3*i + 2})
	}
	return m
}

func stl(triangles ...[]triangle) []byte {
	return STL([]Object{{Mesh: meshOf(slices.Concat(triangles...))}})
}

func flipped(t triangle) triangle { return triangle{t[0], t[2], t[1]} }

func volumeOf(t *testing.T, format string, data []byte) (volume float64, shells int, err error) {
	t.Helper()
	solids, err := ReadSolids(t.Context(), format, data, 1e-6, 10_000)
	for _, solid := range solids {
		if !solid.Watertight() || !(solid.Volume() > 0) {
			t.Errorf("the solid %v is open or inside out", solid)
		}
		volume, shells = volume+solid.Volume(), shells+len(solid.Shells())
	}
	return volume, shells, err
}

// Each round damages a cube in ways that leave its shape as it is, turns it, and rounds it to single precision.
func TestFaultsThatLeaveTheShapeCertainAreMended(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		triangles := cube(mesh.Vec{})
		for range 1 + round%8 {
			i := random.IntN(len(triangles))
			a, b, c := triangles[i][0], triangles[i][1], triangles[i][2]
			if p := a.Add(b.Sub(a).Scale(0.1 + 0.8*random.Float64())); b.Sub(a).Cross(c.Sub(a)).Len() > 1 {
				triangles = slices.Replace(triangles, i, i+1, triangle{c, a, p}, triangle{b, c, p}) // a T-junction
				if random.IntN(2) == 0 {
					triangles = append(triangles, triangle{a, b, p}) // closed by a triangle without area
				}
			}
		}
		switch some := triangles[random.IntN(len(triangles))]; round % 5 {
		case 0:
			triangles = append(triangles, some, some)
		case 1:
			triangles = append(triangles, flipped(some))
		case 2:
			triangles = append(triangles, triangles...)
		case 3:
			triangles = append(triangles, triangle{some[0], some[0], some[1]}, triangle{{20, 0, 0}, {21, 0, 0}, {22, 0, 0}})
		}
		m := meshOf(triangles).Transformed(mesh.Rotation(mesh.Vec{1, 2, 3}, float64(round%3*round), mesh.Vec{5, 5, 5}))
		if volume, shells, err := volumeOf(t, "stl", STL([]Object{{Mesh: m}})); err != nil || shells != 1 || math.Abs(volume-1000) > 1e-2 {
			t.Errorf("round %d: %v in %d shells, %v", round, volume, shells, err)
		}
	}
}

func TestBodiesThatTouchStayWhole(t *testing.T) {
	for at, want := range map[mesh.Vec]int{{10, 0, 0}: 1, {10, 10, 0}: 2, {10, 10, 10}: 2} {
		if volume, shells, err := volumeOf(t, "stl", stl(cube(mesh.Vec{}), cube(at))); err != nil || shells != want || math.Abs(volume-2000) > 1e-9 {
			t.Errorf("with a cube at %v: %v in %d shells, %v", at, volume, shells, err)
		}
	}
}

func TestNoHoleIsFilledAndNoTriangleTurned(t *testing.T) {
	c := cube(mesh.Vec{})
	for _, file := range [][]byte{stl(c[1:]), stl(c[1:], []triangle{flipped(c[0])}), stl(c[2:], c[2:])} {
		if _, _, err := volumeOf(t, "stl", file); !errors.Is(err, ErrOpen) {
			t.Errorf("got %v", err)
		}
	}
}

// slit returns a cube of which one triangle has a corner moved along the top face, which opens two thin gaps.
func slit(width float64) []triangle {
	c := cube(mesh.Vec{})
	c[2][1] = c[2][1].Add(mesh.Vec{-width, width, 0}.Scale(math.Sqrt2 / 2))
	return c
}

func TestHairlineCracksAreClosed(t *testing.T) {
	// In this one a sliver of 0.03 by 0.0005 mm is missing from the middle of the top.
	top := cube(mesh.Vec{})[2:4]
	a, b, c, d := top[0][0], top[0][1], top[0][2], top[1][2]
	p, q, r := mesh.Vec{5, 5, 10}, mesh.Vec{5.03, 5, 10}, mesh.Vec{5.03, 5.0005, 10}
	pierced := slices.Replace(cube(mesh.Vec{}), 2, 4, []triangle{{a, b, p}, {b, q, p}, {b, c, q}, {c, r, q}, {c, d, r}, {d, p, r}, {d, a, p}}...)
	for _, triangles := range [][]triangle{pierced, slit(0.0001), slit(0.001)} {
		if volume, shells, err := volumeOf(t, "stl", stl(triangles)); err != nil || shells != 1 || math.Abs(volume-1000) > 0.05 {
			t.Errorf("%v in %d shells, %v", volume, shells, err)
		}
	}
}

func TestAnOpenMeshSaysWhereAndWhatClosesIt(t *testing.T) {
	c := cube(mesh.Vec{})
	for says, file := range map[string][]byte{
		"a gap about 0.018 mm wide at [":   stl(slit(0.05)),
		"A tolerance of 0.03 mm closes it": stl(slit(0.05)),
		"too wide for a tolerance":         stl(c[1:]),
		"face opposite ways":               stl(c[1:], []triangle{flipped(c[0])}),
	} {
		if _, _, err := volumeOf(t, "stl", file); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	if solids, err := ReadSolids(t.Context(), "stl", stl(slit(0.05)), 0.03, 100); err != nil || math.Abs(solids[0].Volume()-1000) > 2 {
		t.Errorf("with that tolerance: %v", err)
	}
}

func TestReadingCanBeStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	objects := []Object{{Mesh: meshOf(cube(mesh.Vec{}))}}
	for format, data := range map[string][]byte{"stl": STL(objects), "obj": OBJ(objects), "3mf": ThreeMF(objects)} {
		if _, err := ReadSolids(ctx, format, data, 1e-6, 100); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}

// model3MF has a cube as its object 1, and two of that as object 2. The other words go into the model and the mesh.
func model3MF(attributes, inMesh, build string) string {
	var vertices, triangles string
	for i, t := range cube(mesh.Vec{}) {
		for _, v := range t {
			vertices += fmt.Sprintf(`<vertex x="%v" y="%v" z="%v"/>`, v[0], v[1], v[2])
		}
		triangles += fmt.Sprintf(`<triangle v1="%d" v2="%d" v3="%d"/>`, 3*i, 3*i+1, 3*i+2)
	}
	const extension = "http://schemas.microsoft.com/3dmanufacturing/"
	return `<model xmlns="` + extension + `core/2015/02" xmlns:p="` + extension + `production/2015/06" xmlns:b="` + extension + `beamlattice/2017/02" ` + attributes +
		`><resources><object id="1"><mesh><vertices>` + vertices + `</vertices><triangles>` + triangles + `</triangles>` + inMesh + `</mesh></object>` +
		`<object id="2"><components><component objectid="1"/><component objectid="1" transform="-2 0 0 0 1 0 0 0 1 0 0 0"/></components></object>` +
		`<object id="3"><components><component objectid="3"/></components></object></resources><build>` + build + `</build></model>`
}

// package3MF packs a model, and further names and contents.
func package3MF(model string, more ...string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for part := range slices.Chunk(append(more, "_rels/.rels", relationships3MF, "3D/3dmodel.model", model), 2) {
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: part[0]})
		_, _ = w.Write([]byte(part[1]))
	}
	_ = archive.Close()
	return file.Bytes()
}

func Test3MF(t *testing.T) {
	const one = `<item objectid="1"/>`
	for want, file := range map[float64][]byte{
		3e6:  package3MF(model3MF(`unit="centimeter"`, "", `<item objectid="2"/>`)),
		1000: package3MF(model3MF(`requiredextensions="p"`, "", `<item objectid="1" p:path="/3D/a%20b.model"/>`), "3D/A B.model", model3MF("", "", "")),
	} {
		if volume, _, err := volumeOf(t, "3mf", file); err != nil || math.Abs(volume/want-1) > 1e-12 {
			t.Errorf("got %v, %v; want %v", volume, err, want)
		}
	}
	for says, file := range map[string][]byte{
		"requires the 3MF extension": package3MF(model3MF(`requiredextensions="p b"`, "", one)),
		`extension "x"`:              package3MF(model3MF(`requiredextensions="x"`, "", one)),
		"beam lattice":               package3MF(model3MF("", `<b:beamlattice/>`, one)),
		"nested too deeply":          package3MF(model3MF("", "", `<item objectid="3"/>`)),
		"nest more than":             package3MF(model3MF("", strings.Repeat("<a>", 300), one)),
		"negative_part":              package3MF(model3MF("", "", one), "Metadata/model_settings.config", `<part subtype="negative_part"/>`),
	} {
		if _, _, err := volumeOf(t, "3mf", file); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// The fuzz targets demand an error or closed meshes, which volumeOf checks.

func FuzzSTL(f *testing.F) {
	text := "solid a\n"
	for _, t := range cube(mesh.Vec{}) {
		text += strings.NewReplacer("[", "vertex ", "]", "\n").Replace(fmt.Sprint("facet normal 0 0 0\nouter loop\n", t[0], t[1], t[2], "endloop\nendfacet\n"))
	}
	f.Add([]byte(text))
	f.Add(stl(cube(mesh.Vec{}), cube(mesh.Vec{10, 5, 0})))
	f.Fuzz(func(t *testing.T, data []byte) { _, _, _ = volumeOf(t, "stl", data) })
}

func FuzzOBJ(f *testing.F) {
	f.Add([]byte("v 0 0 0\nv 4 0 0\nv 4 4 0\nv 0 4 0\nv 2 2 3\nv 2 0 0\nf 4 3 2 1\nf 1 6 5\nf 6 2 5\nf 2/1 3/1 5/1\nf 3 4 -2\nf 4 1 5\n"))
	f.Fuzz(func(t *testing.T, data []byte) { _, _, _ = volumeOf(t, Sniff(data), data) })
}

func Fuzz3MF(f *testing.F) {
	f.Add(model3MF(`unit="inch" requiredextensions="p"`, "", `<item objectid="2" transform="1 0 0 0 1 0 0 0 1 5 5 5"/>`))
	f.Fuzz(func(t *testing.T, model string) { _, _, _ = volumeOf(t, "3mf", package3MF(model)) })
}
