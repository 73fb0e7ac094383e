package outlinefile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"ksupervise/internal/cad/mesh"
)

const pi = math.Pi

var (
	fine   = Options{Tolerance: 1e-3, CurveTolerance: 1e-5}
	coarse = Options{Tolerance: 1e-3, CurveTolerance: 0.1}
)

// sections are the groups, as words, of a file with two hidden layers and some blocks.
func sections(header, entities string) []string {
	return strings.Fields("0 SECTION 2 HEADER " + header + " 0 ENDSEC " +
		"0 SECTION 2 TABLES 0 TABLE 2 LAYER 0 LAYER 2 Off 62 -7 0 LAYER 2 Frozen 70 1 62 7 0 ENDTAB 0 ENDSEC " +
		"0 SECTION 2 BLOCKS 0 BLOCK 2 Disc 10 1 20 0 0 CIRCLE 10 1 20 0 40 1 0 ENDBLK 0 BLOCK 2 Slot " + slot + "0 ENDBLK " +
		"0 BLOCK 2 Pair 0 INSERT 2 DISC 0 INSERT 8 Own 2 disc 10 9 41 2 42 2 0 ENDBLK 0 BLOCK 2 Unused 0 3DSOLID 70 x 0 ENDBLK " +
		"0 BLOCK 2 Loop 0 INSERT 2 Loop 0 ENDBLK 0 BLOCK 2 Other 70 4 1 other.dwg 0 ENDBLK 0 BLOCK 2 Empty 0 ENDBLK 0 ENDSEC " +
		"0 SECTION 2 ENTITIES " + entities + " 0 ENDSEC 0 EOF")
}

// dxf writes a text file as AutoCAD does on Windows.
func dxf(header, entities string) string {
	return "  " + strings.Join(sections(header, entities), " \r\n") + "\r\n"
}

// binaryDXF writes a binary file, of release 12 if codes have one byte.
func binaryDXF(entities string, codeSize int) string {
	data, words := []byte("AutoCAD Binary DXF\r\n\x1a\x00"), sections("", entities)
	for i := 0; i < len(words); i += 2 {
		code, _ := strconv.Atoi(words[i])
		n, _ := strconv.ParseFloat(words[i+1], 64)
		switch data = append(data, []byte{byte(code), 0}[:codeSize]...); {
		case code < 10:
			data = append(data, words[i+1]+"\x00"...)
		case code >= 60 && code < 80:
			data = binary.LittleEndian.AppendUint16(data, uint16(int16(n)))
		case code >= 90 && code < 100:
			data = binary.LittleEndian.AppendUint32(data, uint32(n))
		default:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(n))
		}
	}
	return string(data)
}

const (
	// A half disc of radius 2: lines and arcs in any order and direction, one drawn twice, with a small gap.
	halfDisc = "0 LINE 10 2 20 0 11 0 21 0 0 ARC 10 0 20 0 40 2 50 0 51 180 0 LINE 10 0.0002 20 0 11 -2 21 0 0 LINE 10 0 20 0 11 2 21 0 "
	// A slot 10 long between its centres and 2 wide.
	slot     = "0 LWPOLYLINE 90 4 70 1 10 0 20 0 10 10 20 0 42 1 10 10 20 2 10 0 20 2 42 1 "
	slotArea = 20 + pi
	triangle = "0 POLYLINE 66 1 10 0 20 0 70 1 0 VERTEX 10 1 20 1 0 VERTEX 10 3 20 1 0 VERTEX 10 1 20 2 0 SEQEND "
	// The paths of a hatch: a square of 10 and, from an edge, a circle of radius 2 within it.
	squarePath = "92 3 72 0 73 1 93 4 10 -5 20 -5 10 5 20 -5 10 5 20 5 10 -5 20 5 97 0 "
	roundPath  = "92 0 93 1 72 2 10 0 20 0 40 2 50 0 51 360 73 1 97 0 "
)

// A reading is what a file must give.
type reading struct {
	areas []float64
	box   *mesh.Box // of the largest
	warns string
}

func box(x0, y0, x1, y1 float64) *mesh.Box {
	return &mesh.Box{Min: mesh.Vec{x0, y0, 0}, Max: mesh.Vec{x1, y1, 0}}
}

func (want reading) check(t *testing.T, what string, d *Drawing, err error) {
	t.Helper()
	if err != nil || len(d.Profiles) != len(want.areas) {
		t.Errorf("%s: got %v, %v", what, d, err)
		return
	}
	checkClosed(t, d)
	for i, p := range d.Profiles {
		area := 0.0
		for _, region := range p {
			area += region.Outer.Area()
			for _, hole := range region.Holes {
				area -= hole.Area()
			}
		}
		if !(math.Abs(area/want.areas[i]-1) < 2e-5) {
			t.Errorf("%s: profile %d has the area %v, want %v", what, i, area, want.areas[i])
		}
	}
	if got := mesh.BoxOf(d.Profiles[0][0].Outer.Corners(1e-5)...); want.box != nil && got.Min.Sub(want.box.Min).Len()+got.Max.Sub(want.box.Max).Len() > 1e-3 {
		t.Errorf("%s: the bounds are %v, want %v", what, got, *want.box)
	}
	if warnings := strings.Join(d.Warnings, "\n"); !strings.Contains(warnings, want.warns) || want.warns == "" && warnings != "" {
		t.Errorf("%s: the warnings are %q, want %q", what, warnings, want.warns)
	}
}

// checkClosed demands finite, flat outlines whose segments join.
func checkClosed(t *testing.T, d *Drawing) {
	t.Helper()
	for _, p := range d.Profiles {
		for _, o := range p.Outlines() {
			for i, s := range o {
				if s.End().Sub(o[(i+1)%len(o)].Points[0]).Len() > 1e-7 {
					t.Fatalf("%v has a gap after segment %d", o, i)
				}
				for _, point := range s.Points {
					if point[2] != 0 || !(point.Len() < 1e20) {
						t.Fatalf("%v has the point %v", s, point)
					}
				}
			}
		}
	}
}

func areas(list ...float64) []float64 { return list }

const cubicArch = "0 SPLINE 71 3 40 0 40 0 40 0 40 0 40 1 40 1 40 1 40 1 10 0 20 0 10 0 20 10 10 20 20 10 10 20 20 0 "

var dxfReadings = map[string]reading{
	triangle + halfDisc + "0 TEXT 1 note " + slot + "0 LINE 67 1 10 0 20 0 11 99 21 99": {areas: areas(slotArea, 2*pi, 1)},
	// Coordinate systems.
	"0 CIRCLE 10 5 20 0 40 1 230 -1":                                                     {areas(pi), box(-6, -1, -4, 1), ""},
	"0 LINE 11 4 220 1 230 0 0 LINE 10 4 21 3 230 -1 0 LINE 20 3":                        {areas(6), box(0, 0, 4, 3), ""},
	"0 POLYLINE 70 9 230 -1 0 VERTEX 30 7 0 VERTEX 10 4 30 7 0 VERTEX 20 3 30 7":         {areas(6), box(0, 0, 4, 3), ""},
	slot + "0 CIRCLE 30 5 40 1":                                                          {areas(slotArea, pi), nil, "from z = 0 to 5"},
	"0 LWPOLYLINE 67 1 70 1 10 0 20 0 10 20 20 0 10 20 20 10 10 0 20 10 0 VIEWPORT 67 1": {areas(200), nil, "paper space"},
	slot + "0 LINE 31 9": {areas: areas(slotArea)},
	// Ellipses.
	"0 ELLIPSE 10 1 21 4 40 0.5 41 0 42 6.283185":                                    {areas(8 * pi), box(-1, -4, 3, 4), ""},
	"0 ELLIPSE 11 4 40 0.5 42 3.141592653589793 230 -1 0 LINE 10 4.00001 11 -4":      {areas(4 * pi), box(-4, -2, 4, 0), ""},
	"0 ELLIPSE 11 4 40 0.5 42 3.14159 0 ELLIPSE 11 4 40 0.25 41 3.14159 42 6.283185": {areas(6 * pi), box(-4, -1, 4, 2), ""},
	// Splines: a Bézier curve, a periodic one, a circle, a hyperbola, and one through points.
	cubicArch + "0 LINE 10 20": {areas(120), box(0, 0, 20, 7.5), ""},
	"0 SPLINE 70 3 71 2 40 0 40 1 40 2 40 3 40 4 40 5 40 6 40 7 40 8 10 0 20 0 10 6 20 0 10 6 20 6 10 0 20 6 10 0 20 0 10 6 20 0": {areas(30), box(0, 0, 6, 6), ""},
	"0 SPLINE 71 2 40 0 40 0 40 0 40 1 40 1 40 2 40 2 40 2 41 1 41 0.7071067811865476 41 1 41 0.7071067811865476 41 1 " +
		"10 3 20 0 10 3 20 3 10 0 20 3 10 -3 20 3 10 -3 20 0 0 LINE 10 3 11 -3": {areas(4.5 * pi), box(-3, 0, 3, 3), ""},
	// x² - y² = 1, from its vertex to x = 1.25
	"0 SPLINE 71 2 41 1 41 1.25 41 1 10 1.25 20 0.75 10 0.8 20 0 10 1.25 20 -0.75 0 LINE 10 1.25 20 0.75 11 1.25 21 -0.75": {areas: areas(1.25*0.75 - math.Ln2)},
	"0 SPLINE 71 3 11 0 21 0 11 1 21 1 11 2 21 0 0 LINE 10 2":                                                              {areas(1.25), box(0, 0, 2, 1), "fit points"},
	"0 SPLINE 70 1 71 3 11 1 21 0 11 0 21 1 11 -1 21 0 11 0 21 -1":                                                         {areas(3.05), box(-1, -1, 1, 1), "fit points"},
	// Blocks.
	"0 INSERT 2 slot 10 5 20 5 41 2 42 2 50 90":                          {areas(4 * slotArea), box(1, 3, 5, 27), ""},
	"0 INSERT 2 Slot 41 -3 42 1":                                         {areas(3 * slotArea), box(-33, 0, 3, 2), ""},
	"0 INSERT 2 Disc 10 7 41 2 42 3 230 -1":                              {areas(6 * pi), box(-9, -3, -5, 3), ""},
	"0 INSERT 2 Pair 70 2 71 2 44 20 45 20":                              {areas(4*pi, 4*pi, 4*pi, 4*pi, pi, pi, pi, pi), box(7, -2, 11, 2), ""},
	"0 INSERT 8 OFF 2 Pair 0 INSERT 8 frozen 2 Pair 41 9":                {areas: areas(4 * pi)},
	slot + "0 CIRCLE 60 1 40 50 0 CIRCLE 8 off 40 60 0 3DSOLID 8 Frozen": {areas: areas(slotArea)},
	// Open lines: across, from a corner, and a dimension's arrow.
	slot + "0 LINE 10 -5 20 1 11 15 21 1":                                {areas(slotArea), nil, "left out: 1, the first at (-5, 1)"},
	halfDisc + "0 LINE 10 2 11 5 0 LINE 10 5 11 6 21 1 0 LINE 10 5 11 6": {areas(2 * pi), nil, "left out: 2"},
	slot + "0 SOLID 10 1":                                                {areas(slotArea), nil, "arrowheads"},
	// Hatches.
	"0 HATCH 10 0 20 0 91 2 " + squarePath + roundPath + "75 0 98 1 10 4 20 4":                {areas(100 - 4*pi), box(-5, -5, 5, 5), ""},
	"0 HATCH 91 2 " + squarePath + roundPath + "75 2":                                         {areas: areas(100)},
	"0 HATCH " + squarePath + roundPath + strings.Replace(roundPath, "40 2", "40 1", 1):       {areas: areas(100 - 3*pi)},
	"0 CIRCLE 40 1 0 HATCH " + roundPath:                                                      {areas: areas(4*pi, pi)},
	"0 CIRCLE 40 2 0 HATCH " + roundPath:                                                      {areas: areas(4 * pi)},
	"0 HATCH 92 1 72 2 10 0 20 0 40 2 50 0 51 180 73 0 72 1 10 -2 20 0 11 2 21 0":             {areas(2 * pi), box(-2, -2, 2, 0), ""},
	"0 HATCH 92 1 72 3 10 0 20 0 11 4 21 0 40 0.5 50 0 51 90 73 1 72 1 20 2 72 1 11 4":        {areas(2 * pi), box(0, 0, 4, 2), ""},
	"0 HATCH 92 1 72 4 94 3 10 0 20 0 10 0 20 10 10 20 20 10 10 20 20 0 97 0 72 1 10 20 11 0": {areas: areas(120)},
	slot + "0 HATCH 92 1 72 1 11 4":                                                           {areas(slotArea), nil, "HATCH at"},
}

func TestDXFGivesWhatTheDrawingShows(t *testing.T) {
	for entities, want := range dxfReadings {
		for _, file := range []string{dxf("", entities), binaryDXF(entities, 1), binaryDXF(entities, 2)} {
			d, err := ReadDXF(t.Context(), []byte(file), fine)
			want.check(t, entities, d, err)
		}
	}
	for unit, scale := range map[string]float64{"": 25.4, "cm": 10} {
		d, err := ReadDXF(t.Context(), []byte(dxf("9 $INSUNITS 70 1", slot)), Options{Unit: unit, Tolerance: 1e-3})
		reading{areas: areas(slotArea * scale * scale)}.check(t, unit, d, err)
	}
}

func TestDXFThatCannotBeUsedSaysWhy(t *testing.T) {
	for text, says := range map[string]string{
		dxf("", "0 LINE 10 1 20 2 11 3 21 4"):                                       "open at (1, 2)",
		dxf("", slot+"0 LWPOLYLINE 10 20 20 0 10 25 20 0 10 25 20 5 10 20 20 0.01"): "open at (20, 0)",
		dxf("", slot+"0 LWPOLYLINE 10 -9 20 -9 10 25 20 -9 10 25 20 9 10 -9 20 9"):  "open at (-9, -9)",
		dxf("", halfDisc+"0 ARC 40 2 50 180 51 0"):                                  "3 curves meet at (2, 0)",
		dxf("", slot+"0 REGION"):                                                    "REGION at line",
		dxf("", slot+"0 SPLINE 71 3 10 0 20 0"):                                     "degree 3 and 1 control points",
		dxf("", strings.Replace(cubicArch, "40 1", "40 2", 1)):                      "rising order",
		dxf("", "0 CIRCLE 10 0 20 0 40 1,5"):                                        `"1,5" is not a number`,
		dxf("", "0 CIRCLE 40 1e15"):                                                 "coordinate beyond",
		dxf("", "0 CIRCLE 10 0 20 0 40 1 210 1 230 0"):                              "XY plane",
		dxf("", "0 LINE 11 4 0 LINE 10 4 21 3 31 3 0 LINE 20 3 30 3"):               "XY plane",
		dxf("", "0 INSERT 2 Slot 220 1 230 1"):                                      "XY plane",
		dxf("", "0 INSERT 2 Absent"):                                                `block "ABSENT"`,
		dxf("", "0 INSERT 2 Loop"):                                                  "contains itself",
		dxf("", "0 INSERT 2 Other"):                                                 "another drawing",
		dxf("", "0 INSERT 2 Empty 70 32000 71 32000 44 1 45 1"):                     "too many copies",
		dxf("", "0 INSERT 2 Slot 70 32000 71 32000 44 20 45 20"):                    "more than 250000 curves",
		dxf("", "0 CIRCLE 8 Off 40 1"):                                              "off or frozen",
		dxf("9 $INSUNITS 70 19", slot):                                              "give the option units",
		dxf("", ""):                                                                 "no closed outline",
		strings.Split(dxf("", slot+triangle), "VERTEX")[0]:                          "no complete ENTITIES",
		strings.Split(binaryDXF(slot+triangle, 2), "VERTEX")[0]:                     "no complete ENTITIES",
	} {
		if _, err := ReadDXF(t.Context(), []byte(text), fine); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// star has lines that all meet at the origin.
func star(lines int) []byte {
	entities := []byte(slot)
	for i := range lines {
		entities = fmt.Appendf(entities, "0 LINE 11 %d 21 -50 ", i)
	}
	return []byte(dxf("", string(entities)))
}

// If joining were quadratic, this would take minutes.
func TestManyLinesMayMeetAtOnePoint(t *testing.T) {
	d, err := ReadDXF(t.Context(), star(100_000), fine)
	reading{areas(slotArea), nil, "open lines"}.check(t, "star", d, err)
}

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestReadingStopsAtAnyStage(t *testing.T) {
	for file, read := range map[string]func(context.Context, []byte, Options) (*Drawing, error){
		dxf("", halfDisc+"0 INSERT 2 Pair 0 HATCH "+squarePath+roundPath): ReadDXF, svg("", `<path d="M0 0h9"/><path d="M0 0Q0 9 9 0"/>`): ReadSVG,
	} {
		whole := &countdown{t.Context(), math.MaxInt}
		if _, err := read(whole, []byte(file), coarse); err != nil {
			t.Fatal(err)
		}
		for left := range math.MaxInt - whole.left {
			if _, err := read(&countdown{t.Context(), left}, []byte(file), coarse); !errors.Is(err, context.Canceled) {
				t.Errorf("after %d checks: %v", left, err)
			}
		}
	}
}

// fuzz demands an error or sound outlines, in good time.
func fuzz(f *testing.F, read func(context.Context, []byte, Options) (*Drawing, error)) {
	f.Fuzz(func(t *testing.T, file string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if d, err := read(ctx, []byte(file), coarse); err == nil {
			checkClosed(t, d)
		}
	})
}

func FuzzDXF(f *testing.F) {
	for entities := range dxfReadings {
		f.Add(strings.Join(sections("", entities), "\n"))
		f.Add(binaryDXF(entities, 2))
	}
	fuzz(f, ReadDXF)
}

// FuzzDXFEntities changes only the entities, so that fewer of its files are refused for their syntax.
func FuzzDXFEntities(f *testing.F) {
	for entities := range dxfReadings {
		f.Add(entities)
	}
	fuzz(f, func(ctx context.Context, entities []byte, options Options) (*Drawing, error) {
		return ReadDXF(ctx, []byte(dxf("", string(entities))), options)
	})
}
