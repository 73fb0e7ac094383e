package model

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFacesKeepTheirLooks(t *testing.T) {
	t.Parallel()
	const cubes = `const cube = (x) => box(10, 10, 10).translate(x, 0, 0), red = cube(0).color('#f00'), blue = cube(10).color('#00f'); return `
	const red, blue, green = "#ff0000", "#0000ff", "#00ff00"
	b := newBench(t)
	for code, want := range map[string]map[string]float64{ // the area of each colour
		`red.union(blue)`:                                               {red: 500, blue: 500},
		`red.union(blue).rotateX(30).scale(2)`:                          {red: 2000, blue: 2000},
		`red.union(blue).color('#0f0')`:                                 {green: 1000},
		`red.color('#0f0', {face: 'top'}).offsetFaces('top', 5)`:        {red: 700, green: 100},
		`red.union(cube(10))`:                                           {red: 1000},
		`cube(0).union(blue)`:                                           {"": 500, blue: 500},
		`cube(20).color('#0f0').union(red.union(blue))`:                 {red: 500, blue: 400, green: 500},
		`red.union(blue).color('#0f0').union(cube(20).color('#00f'))`:   {green: 900, blue: 500},
		`red.union(blue).mirror({plane: 'yz', offset: 20})`:             {red: 1000, blue: 800},
		`red.union(blue).union(cube(20).color('#f00')).union(cube(30))`: {red: 1400, blue: 400},
		// The notch's new faces lie in the blue cube, and the cutter's colour is nowhere.
		`red.union(blue).subtract(box(5, 5, 5).translate(15, 0, 0).color('#0f0'))`: {red: 500, blue: 500},
		`red.finish('abs', {face: 'top', color: '#0f0'}).union(blue)`:              {red: 400, green: 100, blue: 500},
	} {
		part := sure(b.run(t, cubes+code))(t).Parts[0]
		got := map[string]float64{}
		for _, piece := range sure(part.Body.Surface(t.Context()))(t).Pieces(part.Appearance) {
			for i := range piece.Mesh.Triangles {
				p, q, r := piece.Mesh.Corners(i)
				got[piece.Look.Color] += q.Sub(p).Cross(r.Sub(p)).Len() / 2
			}
		}
		if len(got) != len(want) {
			t.Errorf("%s: got %v, want %v", code, got, want)
		}
		for color, area := range want {
			near(t, code+": the area of "+color, got[color], area, 1e-6)
		}
	}

	m, path := sure(b.run(t, cubes+"red.union(blue)"))(t), filepath.Join(t.TempDir(), "a.glb")
	sure(m.Export(t.Context(), ExportOptions{Format: "glb", Path: path}))(t)
	glb := string(sure(os.ReadFile(path))(t))
	if strings.Count(glb, "baseColorFactor") != 2 || !strings.Contains(glb, "[1,0,0,1]") || !strings.Contains(glb, "[0,0,1,1]") {
		t.Errorf("the GLB file has not one red and one blue material: %.1500q", glb)
	}
	if faces := measured(t, m).Faces; faces != 6 {
		t.Errorf("colours changed the solid: it has %d faces", faces)
	}
}
