package outlinefile

import (
	"math"
	"strings"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// svg writes a file of 100 by 100 mm, unless it is given other attributes.
func svg(attributes, content string) string {
	if attributes == "" {
		attributes = `width="100mm" height="10cm" viewBox="0 0 100 100"`
	}
	return `<svg xmlns="http://www.w3.org/2000/svg" xmlns:ink="urn:ink" ` + attributes + ">" + content + "</svg>"
}

const square = `<rect width="10" height="10"/>`

var svgReadings = map[string]reading{
	svg("", `<circle cx="20" cy="20" r="2"/><rect x="10" y="10" width="30" height="20"/>`):                  {areas(600, 4*pi), box(10, 70, 40, 90), ""},
	svg("", `<rect width="50%" height="20" rx="5"/>`):                                                       {areas: areas(900 + 25*pi)},
	svg("", `<rect width="20" height="20" rx="50" ry="5"/>`):                                                {areas: areas(200 + 50*pi)},
	svg("", `<ellipse cx="9" cy="9" rx="3" ry="6"/>`):                                                       {areas(18 * pi), box(6, 85, 12, 97), ""},
	svg("", `<polygon points="0,0 4,0 0,3"/><polyline points="9,0 15 0,9 6"/><line x1="9" x2="9" y2="6"/>`): {areas: areas(18, 6)},
	// Path data.
	svg("", `<path d="m1 1 8 0v8H1z m2,2h.5.5l0 1-1e0-0Z"/>`):    {areas(64, 1), box(1, 91, 9, 99), ""},
	svg("", `<path d="M0 0C0 10 20 10 20 0s20-10 20 0V20H0z"/>`): {areas(800), box(0, 80, 40, 107.5), ""},
	svg("", `<path d="M0 0Q3 6 6 0T12 0V9H0Z"/>`):                {areas(108), box(0, 91, 12, 103), ""},
	svg("", `<path d="M0 50a5 5 0 0110 0z"/>`):                   {areas(12.5 * pi), box(0, 50, 10, 55), ""},
	svg("", `<path d="M0 50a1 2 0 0 0 10 0z"/>`):                 {areas(25 * pi), box(0, 40, 10, 50), ""},
	svg("", `<path d="M5 0A5 5 0 1 1 0 -5V0z"/>`):                {areas: areas(18.75 * pi)},
	svg("", `<path d="M0 0a5 5 0 1 0 0.00001 0z"/>`):             {areas: areas(25 * pi)},
	// Transforms.
	svg("", `<g transform="translate(10) , scale(2 3)"><g transform="rotate(90,5,0)">`+square+`</g></g>`): {areas(600), box(0, 85, 20, 115), ""},
	svg("", `<circle r="3" transform="skewX(45)"/>`):                                                      {areas(9 * pi), box(-3*math.Sqrt2, 97, 3*math.Sqrt2, 103), ""},
	svg("", `<circle r="3" transform="matrix(0 2 2 0 6 6)"/>`):                                            {areas(36 * pi), box(0, 88, 12, 100), ""},
	// Scale.
	svg(`height="96"`, `<rect width="1in" height="48"/>`):                                    {areas(25.4 * 12.7), box(0, 12.7, 25.4, 25.4), ""},
	svg(`width="100%" viewBox="0 0 96 96"`, `<rect width="96" height="96"/>`):                {areas: areas(25.4 * 25.4)},
	svg(`width="2in" viewBox="-10 -10 20 20"`, square):                                       {areas(25.4 * 25.4), box(25.4, 0, 50.8, 25.4), ""},
	svg(`width="20mm" height="40mm" viewBox="0 0 10 10" preserveAspectRatio="none"`, square): {areas: areas(800)},
	// What is not shown.
	svg("", square+`<defs><use/></defs><ink:view/><g style="Display: none"><text/></g><g visibility="hidden"><circle r="50"/><circle r="1" visibility="visible"/></g>`): {areas: areas(100, pi)},
	svg("", `<style>/* layers */ .a,.b{display:none}#on{display:inline}</style><circle class="x b" r="50"/><circle id="on" class="a" r="1"/>`):                          {areas: areas(pi)},
	// What is no outline.
	svg("", square+`<text style="transform: scale(2)">A</text><image href="a.png"/><flowRoot/>`):        {areas(100), nil, "left out: 3, the first <text>"},
	svg("", square+`<path d="M5 0V10"/><line y1="5" x2="10" y2="5"/>`):                                  {areas(100), nil, "open lines belong to no outline, and were left out: 2"},
	svg("", square+`<path d="M2 2h3h3M5 2v5"/>`):                                                        {areas(100), nil, "open lines"},
	svg("", `<switch><foreignObject requiredExtensions="x"/><g>`+square+`</g><circle r="1"/></switch>`): {areas: areas(100)},
	svg("", `<style>g > rect {display:none}</style>`+square):                                            {areas(100), nil, "not applied"},
	svg("", `<g clip-path="url(#c)">`+square+`</g>`):                                                    {areas(100), nil, "clip paths"},
	svg("", `<g fill="none">`+square+`</g>`):                                                            {areas(100), nil, "neither fill nor stroke"},
	"\uFEFF<?xml version='1.0' encoding='iso-8859-1'?>\r\n<!DOCTYPE svg [<!ENTITY ns \"" + svgNamespace + "\">]><svg xmlns='&ns;'><rect width='96' height='96'/></svg>": {areas: areas(25.4 * 25.4)},
}

func TestSVGGivesWhatThePictureShows(t *testing.T) {
	for file, want := range svgReadings {
		d, err := ReadSVG(t.Context(), []byte(file), fine)
		want.check(t, file, d, err)
	}
}

func TestSVGKeepsArcsAndMakesChordsOfCurves(t *testing.T) {
	d, err := ReadSVG(t.Context(), []byte(svg("", `<ellipse rx="4" ry="2"/><path d="M20 0a1 1 0 0 1 2 0z"/>`)), Options{Unit: "cm", Tolerance: 1e-3, CurveTolerance: 0.1})
	if err != nil {
		t.Fatal(err)
	}
	const perimeter = 194
	if o := d.Profiles[0][0].Outer; o[0].Kind != outline.Line || o.Area() < 800*pi-0.1*perimeter || len(o) > 100 {
		t.Errorf("the ellipse has %d segments and the area %v", len(o), o.Area())
	}
	if o := d.Profiles[1][0].Outer; len(o) != 2 || math.Abs(o.Area()-50*pi) > 1e-9 {
		t.Errorf("the half disc is %v", o)
	}
}

func TestSVGThatCannotBeUsedSaysWhy(t *testing.T) {
	for file, says := range map[string]string{
		svg("", square+`<use href="other.svg#a"/>`):                 "<use>: it is not supported",
		svg("", `<text id="title">A</text>`):                        `<text> "title"`,
		svg("", `<image href="a.png"/>`):                            "<image>",
		svg("", square+`<path d="M20 0h5v5h-5v-4.99"/>`):            "open at (20, 100)",
		svg("", square+`<path d="M-5 -5h30v30h-30"/>`):              "open at (-5, 105)",
		svg("", `<path d="M0 0h5M0 0l2 2 3-2M0 0l2-2 3 2"/>`):       "3 curves meet",
		svg("", `<path d="M0 0h5vz"/>`):                             "a number is needed",
		svg("", `<path d="h5"/>`):                                   "start with M",
		svg("", `<path d="M0 0h5v5z 3"/>`):                          "a command is needed",
		svg("", `<circle r="1,5"/>`):                                "not a length",
		svg("", `<g transform="turn(3)"/>`):                         "not understood",
		svg("", `<g style="transform: scale(2)"/>`):                 "moved by a style",
		svg(`viewBox="0 0 0 0"`, square):                            "viewBox",
		svg("", ""):                                                 "no closed outline",
		svg("", strings.Repeat("<g>", 300)):                         "nest more than",
		svg("", square)[:120]:                                       "damaged",
		`<!DOCTYPE svg [<!ENTITY x SYSTEM "a.txt">]><svg>&x;</svg>`: "damaged",
		svg(strings.Repeat(`a="" `, 110_000), ""):                   "attributes",
		"<html/>": "no SVG file",
	} {
		if _, err := ReadSVG(t.Context(), []byte(file), fine); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAnAssumedUnitIsSaid(t *testing.T) {
	const inkscape = `xmlns:inkscape="urn:inkscape" inkscape:version=`
	const tall = `<rect width="10" height="90"/>`
	for _, c := range []struct {
		file   string
		hint   string // empty if nothing is assumed
		likely bool
		height float64 // when the hint is followed
	}{
		{file: svg(inkscape+`"0.48.4 r9939" width="744" height="1052"`, tall), hint: "px90", height: 25.4},
		{file: svg(inkscape+`"0.91 r13725" width="210mm" height="297mm"`, tall), hint: "px90", height: 25.4},
		{file: svg(inkscape+`"1.2" width="744" height="1052"`, tall), hint: "px", likely: true, height: 90 * pixel},
		{file: "<!-- Generator: Adobe Illustrator 24.0.0, SVG Export Plug-In -->" + svg(`viewBox="0 0 200 200"`, tall), hint: "pt", height: 31.75},
		{file: svg(`width="100px" viewBox="0 0 100 100"`, tall), hint: "px", height: 90 * pixel},
		{file: svg(inkscape+`"0.91" width="100mm" viewBox="0 0 100 100"`, tall)},
		{file: dxf("9 $MEASUREMENT 70 0", slot), hint: "in", height: 50.8},
		{file: dxf("9 $INSUNITS 70 0 9 $LUNITS 70 4", slot), hint: "in", height: 50.8},
		{file: dxf("9 $MEASUREMENT 70 1", slot), hint: "mm", likely: true, height: 2},
		{file: dxf("", slot), hint: "mm", height: 2},
		{file: dxf("9 $INSUNITS 70 4 9 $MEASUREMENT 70 0", slot)},
	} {
		read := func(unit string) *Drawing {
			reader, options := ReadDXF, fine
			if options.Unit = unit; strings.Contains(c.file, "<svg") {
				reader = ReadSVG
			}
			d, err := reader(t.Context(), []byte(c.file), options)
			if err != nil {
				t.Fatal(err)
			}
			return d
		}
		assumed := read("").Assumed
		if (assumed != nil) != (c.hint != "") {
			t.Errorf("%.200s: got %+v", c.file, assumed)
		}
		if assumed == nil {
			continue
		}
		_, named, _ := strings.Cut(assumed.Hint, "units: '")
		given := read(c.hint)
		height := mesh.BoxOf(given.Profiles[0][0].Outer.Corners(1e-5)...).Size()[1]
		if !strings.HasPrefix(named, c.hint+"'") || assumed.Likely != c.likely || given.Assumed != nil || math.Abs(height-c.height) > 1e-3 {
			t.Errorf("%.200s: got %+v, and then a height of %g", c.file, assumed, height)
		}
	}
}

func FuzzSVG(f *testing.F) {
	for file := range svgReadings {
		f.Add(file)
	}
	fuzz(f, ReadSVG)
}
