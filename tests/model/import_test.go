package model

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

// groups writes a DXF file from words.
func groups(words string) string { return strings.Join(strings.Fields(words), "\r\n") + "\r\n" }

func TestDrawingsAndMeshesBecomeSolidsOfTheRightVolume(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	// A cubic arch, a slot that is stretched to have elliptic ends, a pierced hatch, and a centre line.
	lab.Write("parts.dxf", groups(`0 SECTION 2 BLOCKS 0 BLOCK 2 SLOT 0 LWPOLYLINE 70 1 10 0 20 0 10 10 20 0 42 1 10 10 20 2 10 0 20 2 42 1 0 ENDBLK 0 ENDSEC
		0 SECTION 2 ENTITIES 0 SPLINE 71 3 10 0 20 0 10 0 20 10 10 20 20 10 10 20 20 0 0 LINE 10 20 0 INSERT 2 SLOT 41 -3 50 30
		0 HATCH 92 1 72 3 11 6 21 0 40 0.5 50 0 51 360 92 0 72 2 40 1 50 0 51 360 0 LINE 10 -9 20 1 11 30 21 1 0 ENDSEC 0 EOF`))
	lab.Write("tag.svg", `<svg xmlns="http://www.w3.org/2000/svg" width="40mm" viewBox="0 0 80 40"><rect width="80" height="40" rx="10"/><circle cx="20" cy="20" r="4"/></svg>`)
	lab.Write("cubes.kcad.ts", `return assembly().part('a', box(10, 10, 10)).part('b', box(10, 10, 10), {at: [5, 0, 0]}).model()`)
	// A pyramid with a T-junction, a triangle without area and a doubled one.
	stl := "solid\n"
	for _, corners := range []string{"0 0 0,0 6 0,6 0 0", "0 0 0,2 0 0,0 0 6", "2 0 0,6 0 0,0 0 6", "0 0 0,0 0 6,0 6 0", "0 0 0,0 0 6,0 6 0", "6 0 0,0 6 0,0 0 6", "0 0 0,0 3 0,0 6 0"} {
		stl += "facet normal 0 0 0\nouter loop\nvertex " + strings.ReplaceAll(corners, ",", "\nvertex ") + "\nendloop\nendfacet\n"
	}
	lab.Write("pyramid.stl", stl+"endsolid\n")
	lab.Write("all.kcad.ts", `const [tag, hole] = await lib.fromSVG('tag.svg');
		return [...(await lib.fromDXF('parts.dxf')).map(s => s.extrude(1)), tag.extrude(1).subtract(hole.extrude(1)), await lib.from3MF('cubes.3mf'), await lib.fromSTL('pyramid.stl')]`)
	lab.Sh("ksupervise sh -c 'kernelcad export 3mf cubes.kcad.ts -o cubes.3mf && kernelcad export step all.kcad.ts -o all.step' 2>&1").Exit(0).NoAlarm().
		Prints("WARN [feature.import.drawing]", "left out: 1, the first at (-9, 1)")

	lab.Write("mass.geo", `SetFactory("OpenCASCADE"); v() = ShapeFromFile("all.step");
		For i In {0:#v()-1}
			Printf("mass %.6f", Mass Volume{v(i)});
		EndFor`+"\n")
	masses := regexp.MustCompile(`mass ([\d.]+\d)`).FindAllStringSubmatch(lab.Sh("ksupervise gmsh mass.geo -parse_and_exit 2>&1").Exit(0).Stdout, -1)
	want := []float64{120, 3 * (20 + math.Pi), 17 * math.Pi, 700 + 21*math.Pi, 1500, 36}
	if len(masses) != len(want) {
		t.Fatalf("gmsh reads %v", masses)
	}
	for i, match := range masses {
		if mass, _ := strconv.ParseFloat(match[1], 64); math.Abs(mass/want[i]-1) > 1e-4 {
			t.Errorf("gmsh reads %v mm3 for solid %d, want %v", mass, i, want[i])
		}
	}
}

// stepWriter numbers the entities of a STEP file.
type stepWriter struct {
	strings.Builder
	count int
}

func (w *stepWriter) add(format string, args ...any) string {
	w.count++
	fmt.Fprintf(w, "#%d=%s;\n", w.count, fmt.Sprintf(format, args...))
	return fmt.Sprint("#", w.count)
}

func (w *stepWriter) point(x, y, z float64) string {
	return w.add("CARTESIAN_POINT('',(%.14E,%.14E,%.14E))", x, y, z)
}

// frame is upright, and turned by an angle in radians.
func (w *stepWriter) frame(x, z, turn float64) string {
	return w.add("AXIS2_PLACEMENT_3D('',%s,%s,%s)", w.point(x, 0, z), w.add("DIRECTION('',(0.,0.,1.))"), w.add("DIRECTION('',(%.14E,%.14E,0.))", math.Cos(turn), math.Sin(turn)))
}

// product returns a product's definition, and its shape, which is of the given kind and items.
func (w *stepWriter) product(name, kind string, items ...string) (definition, shape string) {
	application := w.add("APPLICATION_CONTEXT('automotive design')")
	length := w.add("(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.))")
	context := w.add("(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNCERTAINTY_ASSIGNED_CONTEXT((%s)) GLOBAL_UNIT_ASSIGNED_CONTEXT((%s,%s)) REPRESENTATION_CONTEXT('',''))",
		w.add("UNCERTAINTY_MEASURE_WITH_UNIT(LENGTH_MEASURE(0.01),%s,'','')", length), length, w.add("(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.))"))
	formation := w.add("PRODUCT_DEFINITION_FORMATION('','',%s)", w.add("PRODUCT('%s','%[1]s','',(%s))", name, w.add("PRODUCT_CONTEXT('',%s,'mechanical')", application)))
	definition = w.add("PRODUCT_DEFINITION('design','',%s,%s)", formation, w.add("PRODUCT_DEFINITION_CONTEXT('part definition',%s,'design')", application))
	shape = w.add("%s('',(%s),%s)", kind, strings.Join(items, ","), context)
	w.add("SHAPE_DEFINITION_REPRESENTATION(%s,%s)", w.add("PRODUCT_DEFINITION_SHAPE('','',%s)", definition), shape)
	return definition, shape
}

func (w *stepWriter) file() string {
	return "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\nFILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\nDATA;\n" +
		w.String() + "ENDSEC;\nEND-ISO-10303-21;\n"
}

const coneVolume = math.Pi * 6 * (11.5*11.5 - (11.5*11.5+11.5*5.5+5.5*5.5)/3)

// cone is a cylinder with a conical hole, whose seam lies half a turn from where its surface and circles start.
// For many turns, 30 degrees among them, OpenCASCADE cannot mesh it as it is.
func cone(degrees float64) string {
	var w stepWriter
	turn := degrees * math.Pi / 180
	sin, cos := math.Sincos(turn)
	circle := func(radius, z float64) (point, vertex, edge string) {
		point = w.point(-radius*cos, -radius*sin, z)
		vertex = w.add("VERTEX_POINT('',%s)", point)
		return point, vertex, w.add("EDGE_CURVE('',%s,%[1]s,%s,.T.)", vertex, w.add("CIRCLE('',%s,%f)", w.frame(0, z, turn), radius))
	}
	use := func(edge, sense string) string { return w.add("ORIENTED_EDGE('',*,*,%s,%s)", edge, sense) }
	bound := func(edges ...string) string {
		return w.add("FACE_BOUND('',%s,.T.)", w.add("EDGE_LOOP('',(%s))", strings.Join(edges, ",")))
	}
	_, throatVertex, throat := circle(5.5, 0)
	_, footVertex, foot := circle(11.5, 0)
	rimPoint, rimVertex, rim := circle(11.5, 6)
	seam := func(from string, outward, up float64) string {
		direction := w.add("VECTOR('',%s,1.)", w.add("DIRECTION('',(%.14E,%.14E,%.14E))", -cos*outward, -sin*outward, up))
		return w.add("EDGE_CURVE('',%s,%s,%s,.T.)", from, rimVertex, w.add("LINE('',%s,%s)", rimPoint, direction))
	}
	inner, outer := seam(throatVertex, 1/math.Sqrt2, 1/math.Sqrt2), seam(footVertex, 0, 1)
	shell := w.add("CLOSED_SHELL('',(%s,%s,%s))",
		w.add("ADVANCED_FACE('',(%s),%s,.F.)", bound(use(throat, ".F."), use(inner, ".T."), use(rim, ".T."), use(inner, ".F.")),
			w.add("CONICAL_SURFACE('',%s,11.5,%.15f)", w.frame(0, 6, turn), math.Pi/4)),
		w.add("ADVANCED_FACE('',(%s),%s,.T.)", bound(use(foot, ".T."), use(outer, ".T."), use(rim, ".F."), use(outer, ".F.")),
			w.add("CYLINDRICAL_SURFACE('',%s,11.5)", w.frame(0, 0, turn))),
		w.add("ADVANCED_FACE('',(%s,%s),%s,.F.)", bound(use(foot, ".F.")), bound(use(throat, ".T.")), w.add("PLANE('',%s)", w.frame(0, 0, turn))))
	w.product("cone", "ADVANCED_BREP_SHAPE_REPRESENTATION", w.add("MANIFOLD_SOLID_BREP('',%s)", shell), w.frame(0, 0, 0))
	return w.file()
}

// assemblyOf has a part from each of the files, spacing apart.
func assemblyOf(spacing float64, files ...string) string {
	var w stepWriter
	origin := w.frame(0, 0, 0)
	top, topShape := w.product("assembly", "SHAPE_REPRESENTATION", origin)
	for i, file := range files {
		part, shape := w.product(fmt.Sprint("part ", i), "SHAPE_REPRESENTATION", origin)
		placed := w.add("(REPRESENTATION_RELATIONSHIP('','',%s,%s) REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION(%s) SHAPE_REPRESENTATION_RELATIONSHIP())",
			shape, topShape, w.add("ITEM_DEFINED_TRANSFORMATION('','',%s,%s)", origin, w.frame(spacing*float64(i), 0, 0)))
		w.add("CONTEXT_DEPENDENT_SHAPE_REPRESENTATION(%s,%s)", placed, w.add("PRODUCT_DEFINITION_SHAPE('','',%s)", w.add("NEXT_ASSEMBLY_USAGE_OCCURRENCE('%d','','',%s,%s,$)", i, top, part)))
		document := w.add("DOCUMENT_FILE('%s','','',%s,'',$)", file, w.add("DOCUMENT_TYPE('geometry')"))
		w.add("APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT('%s',%s,%s,(%s))", file, w.add("IDENTIFICATION_ROLE('external document id and location',$)"), w.add("EXTERNAL_SOURCE(IDENTIFIER(''))"), document)
		w.add("APPLIED_DOCUMENT_REFERENCE(%s,'',(%s))", document, part)
	}
	return w.file()
}

func TestAnAssemblyInSeveralFilesOfConesIsMeshed(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("top.step", assemblyOf(100, `parts\\pair.stp`, `C:\\Work\\ONE.STEP`, "parts/a.stp"))
	lab.Write("parts/pair.stp", assemblyOf(40, "a.stp", "../one.step"))
	lab.Write("parts/a.stp", cone(30))
	lab.Write("one.step", cone(0))
	lab.Write("top.kcad.ts", "return lib.fromSTEP('top.step')")
	lab.Sh("ksupervise kernelcad export stl top.kcad.ts -o top.stl").Exit(0).NoAlarm()
	said := lab.Sh("ksupervise admesh top.stl").Exit(0).Stdout
	match := regexp.MustCompile(`(?s)Max X =\s*211\.[45].*Total disconnected facets\s*:\s*0 .*parts\s*:\s*4\s*Volume\s*:\s*(\S+)`).FindStringSubmatch(said)
	if match == nil {
		t.Fatal(said)
	}
	if volume, _ := strconv.ParseFloat(match[1], 64); math.Abs(volume/(4*coneVolume)-1) > 0.01 {
		t.Errorf("admesh reads %v mm3, want %v", volume, 4*coneVolume)
	}
}

func TestTheFilesThatASTEPFileNamesAreChecked(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("one.step", cone(0))
	lab.Sh(`cp one.step "$O/secret.step" && ln -s "$O/secret.step" link.step`).Exit(0)
	lab.Write("top.kcad.ts", "\ntry { await lib.fromSTEP('top.step') } catch {}\nreturn box(1, 1, 1)")
	lab.Write("top.step", assemblyOf(40, "one.step", "inner.step"))
	for _, outside := range []string{lab.O + "/secret.step", "link.step"} {
		lab.Write("inner.step", assemblyOf(0, outside))
		lab.Sh("ksupervise kernelcad evaluate top.kcad.ts 2>&1").Prints("ERROR [cli.sandbox-path-denied] top.kcad.ts:2", "secret.step")
	}
	lab.Sh("kernelcad --workspace . inspect step top.step").Exit(2).Says("cli.sandbox-path-denied")
	lab.Sh("kernelcad --workspace . import-step top.step -o bundle").Exit(2).Says("cli.sandbox-path-denied")
	lab.Sh("kernelcad inspect step top.step").Exit(0).Prints("Solids: 2")

	for name, says := range map[string]string{"absent.step": `"absent.step", which is missing`, "top.step": "form a cycle", "native.CATPart": "native.CATPart"} {
		lab.Write("inner.step", assemblyOf(0, name))
		lab.Sh("kernelcad inspect step top.step").Exit(2).Says(says)
	}
	lab.Write("inner.step", assemblyOf(40, "", "one.step"))
	lab.Sh("kernelcad inspect step top.step").Exit(0).Prints("Solids: 2", "no faces")
}

func TestReadingADrawingEndsAtTheTimeLimit(t *testing.T) {
	t.Parallel()
	lab := harness.NewLab(t)
	lab.Write("a.kcad.ts", "await lib.fromDXF('slow.dxf')")
	// Nothing is ever written to the pipe.
	lab.Sh("mkfifo slow.dxf; exec 3<>slow.dxf; KERNELCAD_SCRIPT_SECONDS=0.5 kernelcad evaluate a.kcad.ts 2>&1").Exit(1).Prints("script.limit-exceeded")
}
