package model

import (
	"archive/zip"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/script"
	"ksupervise/tests/harness"
)

// awkward would be code, or the end of a string, in Tcl, STEP, XML, JavaScript and a shell.
const awkward = `l'été "[exec touch x]" $y {z} <&> \ 'kcad1' 🔩`

var pair = fmt.Sprintf(`
	const peg = cylinder(10, 2).color('#ff8000');
	return assembly(%[1]s).part(%[1]s, box(10, 20, 5).hole('top', {diameter: 4, depth: 'through'}).rotateZ(90))
		.part('../peg', peg, {at: [30, 0, 0]}).part('peg', peg, {at: [40, 0, 0]}).model();`, literal(awkward))

const pairVolume = 1000 - 20*pi + 80*pi

func export(t *testing.T, m *Model, format, path string) []byte {
	t.Helper()
	sure(m.Export(t.Context(), ExportOptions{Format: format, Path: path}))(t)
	return sure(os.ReadFile(path))(t)
}

func TestSTEPKeepsPartsAndNames(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), awkward)
	path := filepath.Join(dir, awkward+".step")
	export(t, run(t, pair), "step", path)
	report := sure(InspectSTEP(t.Context(), path, nil))(t)
	if report.SolidCount != 3 || report.Solids[0].Name != awkward || report.Solids[1].Name != "../peg" || len(report.Solids[0].Holes) != 1 {
		t.Fatalf("got %+v", report)
	}
	sameBox(t, report.Solids[0].Bounds, box(-20, 0, 0, 0, 10, 5))

	bundle := sure(ImportSTEP(t.Context(), path, dir+"/bundle", "", nil))(t)
	if bundle.OccurrenceCount != 3 || bundle.DefinitionCount != 2 {
		t.Errorf("got %+v", bundle)
	}
	m := runFile(t, Source{File: bundle.Script})
	near(t, "the bundle's volume", measured(t, m).Volume, pairVolume, 1e-9)
	sameBox(t, placedBounds(t, m, awkward), &report.Solids[0].Bounds)
	sameBox(t, placedBounds(t, m, "peg"), box(38, -2, 0, 42, 2, 10))
	if _, err := ImportSTEP(t.Context(), path, dir+"/bundle", "", nil); err == nil || Diagnose(err).Code != OutputExists {
		t.Errorf("a second import: %v", err)
	}

	file := write(t, dir, "use.kcad.ts", fmt.Sprintf(`return [await lib.fromSTEP(%[1]s, {solid: 0}), await lib.fromSTEP(%[1]s, {solid: 'peg'}), await lib.fromSTEP(%[1]s)]`, literal(awkward+".step")))
	near(t, "the imported volume", measured(t, runFile(t, Source{File: file})).Volume, 1000+20*pi+pairVolume, 1e-9)
}

func TestMeshFormatsHoldTheModel(t *testing.T) {
	t.Parallel()
	m, dir := run(t, pair), t.TempDir()
	check := func(format string, got *mesh.Mesh) {
		t.Helper()
		near(t, format, got.Volume(), pairVolume, 0.005)
		if box := got.Bounds(); !got.Watertight() || box.Min[0] != -20 || box.Max[0] != 42 {
			t.Errorf("%s: watertight %v, bounds %v", format, got.Watertight(), box)
		}
	}
	check("stl", sure(meshfile.ReadSTL(export(t, m, "stl", dir+"/m.stl"), 1e-9, 1e6))(t))

	obj := &mesh.Mesh{}
	for line := range strings.Lines(string(export(t, m, "obj", dir+"/m.obj"))) {
		var v mesh.Vec
		var f [3]int
		if _, err := fmt.Sscanf(line, "v %g %g %g", &v[0], &v[1], &v[2]); err == nil {
			obj.Vertices = append(obj.Vertices, v)
		} else if _, err := fmt.Sscanf(line, "f %d %d %d", &f[0], &f[1], &f[2]); err == nil {
			obj.Triangles = append(obj.Triangles, [3]int{f[0] - 1, f[1] - 1, f[2] - 1})
		}
	}
	check("obj", obj)
	export(t, m, "3mf", dir+"/m.3mf")
	check("3mf", read3MF(t, dir+"/m.3mf"))
	check("glb", readGLB(t, export(t, m, "glb", dir+"/m.glb")))

	files := sure(m.ExportParts(t.Context(), ExportOptions{Format: "stl", Path: dir + "/parts"}, nil))(t)
	if entries := sure(os.ReadDir(dir + "/parts"))(t); len(entries) != 3 || files[1].Path != dir+"/parts/_.._peg.stl" {
		t.Errorf("got %v in %v", files, entries)
	}
}

func read3MF(t *testing.T, path string) *mesh.Mesh {
	archive := sure(zip.OpenReader(path))(t)
	defer archive.Close()
	var model struct {
		Colors []struct {
			Value string `xml:"displaycolor,attr"`
		} `xml:"resources>basematerials>base"`
		Objects []struct {
			Name     string `xml:"name,attr"`
			Vertices []struct {
				X float64 `xml:"x,attr"`
				Y float64 `xml:"y,attr"`
				Z float64 `xml:"z,attr"`
			} `xml:"mesh>vertices>vertex"`
			Triangles []struct {
				A int `xml:"v1,attr"`
				B int `xml:"v2,attr"`
				C int `xml:"v3,attr"`
			} `xml:"mesh>triangles>triangle"`
		} `xml:"resources>object"`
	}
	harness.Must(t, xml.NewDecoder(sure(archive.Open("3D/3dmodel.model"))(t)).Decode(&model))
	if model.Objects[0].Name != awkward || model.Colors[1].Value != "#FF8000" {
		t.Errorf("the name is %q and the colours are %v", model.Objects[0].Name, model.Colors)
	}
	m := &mesh.Mesh{}
	for _, o := range model.Objects {
		first := len(m.Vertices)
		for _, v := range o.Vertices {
			m.Vertices = append(m.Vertices, mesh.Vec{v.X, v.Y, v.Z})
		}
		for _, f := range o.Triangles {
			m.Triangles = append(m.Triangles, [3]int{first + f.A, first + f.B, first + f.C})
		}
	}
	return m
}

func readGLB(t *testing.T, data []byte) *mesh.Mesh {
	size := binary.LittleEndian.Uint32(data[12:])
	if string(data[:4]) != "glTF" || int(binary.LittleEndian.Uint32(data[8:])) != len(data) || size%4 != 0 {
		t.Fatal("the GLB header is wrong")
	}
	var gltf struct {
		Meshes []struct {
			Primitives []struct {
				Attributes struct{ Position int }
				Indices    int
			}
		}
		Accessors   []struct{ BufferView, Count int }
		BufferViews []struct{ ByteOffset int }
	}
	harness.Must(t, json.Unmarshal(data[20:20+size], &gltf))
	read := func(accessor int, into any) {
		sure(binary.Decode(data[28+int(size)+gltf.BufferViews[gltf.Accessors[accessor].BufferView].ByteOffset:], binary.LittleEndian, into))(t)
	}
	w := mesh.NewWelder(1e-6)
	for _, m := range gltf.Meshes {
		p := m.Primitives[0]
		points, triangles := make([][3]float32, gltf.Accessors[p.Attributes.Position].Count), make([][3]uint32, gltf.Accessors[p.Indices].Count/3)
		read(p.Attributes.Position, points)
		read(p.Indices, triangles)
		at := func(i uint32) mesh.Vec {
			return mesh.Vec{float64(points[i][0]), float64(points[i][1]), float64(points[i][2])}
		}
		for _, c := range triangles {
			w.Add(at(c[0]), at(c[1]), at(c[2]), 0)
		}
	}
	return &w.Mesh
}

const tetrahedron = "\uFEFFSOLID vertex\r\n" +
	"FACET NORMAL 0 0 0\r\nOUTER LOOP\r\nVERTEX 0 0 0\r\nVERTEX 6 0 0\r\nVERTEX 0 6 0\r\nENDLOOP\r\nENDFACET\r\n" +
	"FACET NORMAL 0 0 0\r\nOUTER LOOP\r\nVERTEX 0 0 0\r\nVERTEX 0 0 6\r\nVERTEX 6 0 0\r\nENDLOOP\r\nENDFACET\r\n" +
	"FACET NORMAL 0 0 0\r\nOUTER LOOP\r\nVERTEX 0 0 0\r\nVERTEX 0 6 0\r\nVERTEX 0 0 6\r\nENDLOOP\r\nENDFACET\r\n" +
	"FACET NORMAL 0 0 0\r\nOUTER LOOP\r\nVERTEX 6 0 0\r\nVERTEX 0 0 6\r\nVERTEX 0 6 0\r\nENDLOOP\r\nENDFACET\r\nENDSOLID\r\n"

func TestImports(t *testing.T) {
	t.Parallel()
	dir, b := t.TempDir(), newBench(t)
	b.source.File = dir + "/script.kcad.ts"
	hollow := sure(b.run(t, `return box(10, 10, 10).subtract(box(2, 2, 2).translate(1, 1, 1))`))(t)
	stl, step := export(t, hollow, "stl", dir+"/hollow.stl"), export(t, hollow, "step", dir+"/hollow.step")
	export(t, hollow, "brep", dir+"/hollow.brep")
	write(t, dir, "inward.stl", tetrahedron)
	write(t, dir, "utf-16.stl", sure(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tetrahedron[3:]))(t))
	export(t, sure(b.run(t, `const cell = box(9, 9, 9, true).subtract(box(5, 5, 5, true)); return [cell, box(1, 1, 1), box(9, 9, 8).translate(20, 0, 0)]`))(t), "stl", dir+"/nested.stl")
	write(t, dir, "fine.stl", string(meshfile.STL([]meshfile.Object{{Mesh: &mesh.Mesh{Vertices: make([]mesh.Vec, 1), Triangles: make([][3]int, 200_001)}}})))
	harness.Must(t, os.Truncate(write(t, dir, "huge.step", ""), assetLimit+1))
	write(t, dir, "open.stl", tetrahedron[:strings.LastIndex(tetrahedron, "FACET NORMAL")])
	write(t, dir, "short.stl", string(stl[:300]))
	write(t, dir, "windows.STP", "\uFEFF"+strings.ReplaceAll(string(step), "\n", "\r\n"))
	write(t, dir, "short.step", string(step[:len(step)/2]))
	write(t, dir, "gap.step", string(step[:len(step)/2])+string(step[len(step)*6/10:]))
	write(t, dir, "washer.dxf", strings.ReplaceAll("0 SECTION 2 ENTITIES 0 CIRCLE 10 0 20 0 40 1 0 CIRCLE 10 0 20 0 40 2 0 ENDSEC 0 EOF", " ", "\n"))
	for code, volume := range map[string]float64{
		`(await lib.fromSTL('hollow.stl')).hole({atZ: 10}, {diameter: 2, depth: 1})`: 992 - pi,
		`lib.fromSTL('inward.stl')`:   36,
		`lib.fromSTL('utf-16.stl')`:   36,
		`lib.fromSTL('nested.stl')`:   729 - 125 + 1 + 648,
		`lib.fromBREP('hollow.brep')`: 992,
		`lib.fromSTEP('windows.STP')`: 992,
		`lib.fromDXF('washer.dxf', {units: 'cm'}).then(([rim, bore]) => rim.extrude(1).subtract(bore.extrude(1)))`: 300 * pi,
	} {
		near(t, code, measured(t, sure(b.run(t, "return "+code))(t)).Volume, volume, 1e-9)
	}
	for code, says := range map[string]string{
		`lib.fromSTL('open.stl')`:                       "not a closed surface: it has a gap",
		`lib.fromSTL('short.stl')`:                      "cut short",
		`lib.fromSTL('hollow.stl', {maxTriangles: 10})`: "24 triangles",
		`lib.fromSTL('fine.stl', {maxTriangles: 1e6})`:  "limit is 200000",
		`lib.fromSTEP('huge.step')`:                     "larger than 256 MiB",
		`lib.fromSTEP('short.step')`:                    "cut short",
		`lib.fromSTEP('gap.step')`:                      "damaged",
		`lib.fromSTEP('hollow.stl')`:                    "no STEP file",
		`lib.fromSTEP('hollow.step', {solid: 1})`:       "None of the file's 1 solids",
		`lib.fromBREP('hollow.step')`:                   "no BREP file",
		`lib.fromDXF('hollow.step')`:                    "line 1",
		`lib.fromSTEP('absent.step')`:                   "no such file",
		`lib.fromSTEP('.')`:                             "is a directory",
	} {
		if _, err := b.run(t, "\nreturn "+code); err == nil || !strings.Contains(err.Error(), says) || Diagnose(err).ScriptLocation.Line != 2 {
			t.Errorf("%s: got %v, want %q at line 2", code, err, says)
		}
	}
}

func TestEveryAssetIsChecked(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, call := range []string{
		`lib.fromSTEP(p)`, `lib.fromBREP(p)`, `lib.fromSTL(p)`, `lib.from3MF(p)`, `lib.fromDXF(p)`, `lib.fromSVG(p)`, `referenceImage(p, {plane: 'xy'})`,
		`box(1, 1, 1).material({baseColor: '#fff', textures: {albedo: {path: p}}})`,
	} {
		file := write(t, dir, "a.kcad.ts", "const p = 'link/../secret';\ntry { "+call+" } catch {}\nreturn box(1, 1, 1)")
		m, err := Run(t.Context(), Source{File: file}, Options{DryRun: true, Check: func(path string) error { return diag.New(diag.PathDenied, path, "") }})
		m.Close()
		if err == nil || Diagnose(err).Code != diag.PathDenied || err.Error() != dir+"/link/../secret" || Diagnose(err).ScriptLocation.Line != 2 {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

func TestAnOpenMeshIsWrittenOnlyOnRequest(t *testing.T) {
	t.Parallel()
	dir, b := t.TempDir(), newBench(t)
	lidless := sure(whole(t, sure(b.run(t, "return box(9, 9, 9, true)"))(t)).Mesh(t.Context()))(t).Transformed(mesh.Identity())
	lidless.Triangles = lidless.Triangles[1:]
	w := b.kernel.Work(t.Context())
	file := write(t, dir, "open.brep", string(w.BREP(w.Faceted(lidless))))
	m := sure(b.run(t, fmt.Sprintf("return {sound: sphere(1), open: await lib.fromBREP(%s)}", literal(file))))(t)
	for _, format := range []string{"stl", "obj", "3mf", "glb"} {
		_, one := m.Export(t.Context(), ExportOptions{Format: format, Path: dir + "/out"})
		_, each := m.ExportParts(t.Context(), ExportOptions{Format: format, Path: dir + "/out"}, nil)
		for _, err := range []error{one, each} {
			if err == nil || Diagnose(err).Code != notWatertight || !strings.Contains(err.Error(), `"open"`) {
				t.Errorf("%s: got %v", format, err)
			}
		}
	}
	if left := sure(os.ReadDir(dir))(t); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
	written := sure(m.Export(t.Context(), ExportOptions{Format: "stl", Path: dir + "/out", Part: "open", NoVerify: true}))(t)
	if size := len(sure(os.ReadFile(dir + "/out"))(t)); written.Watertight || written.Triangles != 11 || size != 84+11*50 {
		t.Errorf("got %+v and %d bytes", written, size)
	}
	if _, err := m.Export(t.Context(), ExportOptions{Format: "stl", Path: dir + "/out", Part: "sound", FeatureID: "sphere_1"}); err == nil {
		t.Error("one of a part and a feature was ignored")
	}
}

func TestALongScriptIsRefused(t *testing.T) {
	t.Parallel()
	code := "return sphere(1)" + strings.Repeat(" ", script.SizeLimit)
	for _, source := range []Source{{Code: code}, {File: write(t, t.TempDir(), "long.kcad.ts", code)}} {
		m, err := Run(t.Context(), source, Options{})
		if m.Close(); err == nil || !strings.Contains(err.Error(), "larger than 4 MiB") {
			t.Errorf("got %v", err)
		}
		if _, err := m.ExportParts(t.Context(), ExportOptions{Format: "stl", Path: t.TempDir()}, nil); err == nil {
			t.Error("a model that failed was exported")
		}
	}
}
