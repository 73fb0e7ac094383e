package outline

import (
	"math"
	"strings"
	"testing"
)

// dxf writes groups, given as words, as AutoCAD does on Windows.
func dxf(header, entities string) string {
	return "  " + strings.Join(strings.Fields("0 SECTION 2 HEADER "+header+" 0 ENDSEC 0 SECTION 2 ENTITIES "+entities+" 0 ENDSEC 0 EOF"), " \r\n") + "\r\n"
}

const (
	// A half disc of radius 2: lines and arcs in any order and direction, one drawn twice, with a small gap.
	halfDisc = "0 LINE 10 2 20 0 11 0 21 0 0 ARC 10 0 20 0 40 2 50 0 51 180 0 LINE 10 0.0002 20 0 11 -2 21 0 0 LINE 10 0 20 0 11 2 21 0 "
	// A slot 10 long between its centres and 2 wide.
	slot     = "0 LWPOLYLINE 90 4 70 1 10 0 20 0 10 10 20 0 42 1 10 10 20 2 10 0 20 2 42 1 "
	triangle = "0 POLYLINE 66 1 10 0 20 0 70 1 0 VERTEX 10 1 20 1 0 VERTEX 10 3 20 1 0 VERTEX 10 1 20 2 0 SEQEND "
)

func TestOutlinesComeLargestFirst(t *testing.T) {
	text := dxf("9 $INSUNITS 70 1", triangle+halfDisc+"0 TEXT 1 note 0 CIRCLE 10 5 20 0 40 1 230 -1 "+slot+"0 LINE 67 1 10 0 20 0 11 99 21 99")
	for unit, scale := range map[string]float64{"": 25.4, "mm": 1} {
		outlines, err := ReadDXF(text, unit, 0.01)
		if err != nil || len(outlines) != 4 {
			t.Fatal(outlines, err)
		}
		for i, want := range []float64{20 + math.Pi, 2 * math.Pi, math.Pi, 1} {
			if got := outlines[i].area() / scale / scale; math.Abs(got-want) > 1e-9 {
				t.Errorf("outline %d has the area %v, want %v", i, got, want)
			}
		}
		if x := outlines[2][0].Points[1][0]; x != -5*scale {
			t.Errorf("the circle that is drawn from below lies at x = %v", x)
		}
	}
}

func TestDrawingsThatCannotBeUsedSayWhy(t *testing.T) {
	for text, says := range map[string]string{
		dxf("", "0 LINE 10 1 20 2 11 3 21 4"):              "open at (1, 2)",
		dxf("", halfDisc+"0 LINE 10 2 20 0 11 0 21 -2"):    "3 curves meet at (2, 0)",
		dxf("", slot+"0 SPLINE 70 8"):                      "SPLINE at line",
		dxf("", "0 CIRCLE 10 0 20 0 40 1,5"):               `"1,5" is not a number`,
		dxf("", "0 CIRCLE 10 0 20 0 40 1 210 1 230 0"):     "XY plane",
		dxf("9 $INSUNITS 70 19", slot):                     "give the option units",
		dxf("", ""):                                        "no closed outline",
		strings.Split(dxf("", slot+triangle), "VERTEX")[0]: "no complete ENTITIES",
		"AutoCAD Binary DXF\r\n":                           "binary",
	} {
		if _, err := ReadDXF(text, "", 1e-3); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
