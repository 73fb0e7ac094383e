package outlinefile

import (
	"fmt"
	"regexp"
	"strconv"
)

// Units are the lengths, in mm, of the units that a drawing may have.
// px is that of CSS, and px90 that of Inkscape before 0.92.
var Units = map[string]float64{"mm": 1, "cm": 10, "m": 1000, "in": 25.4, "ft": 304.8, "um": 0.001, "px": pixel, "px90": 25.4 / 90, "pt": 25.4 / 72}

// An AssumedUnit describes the unit that was taken for a file which names none.
type AssumedUnit struct {
	Text, Hint string // Text has the form of a warning
	Likely     bool   // the file gives a reason to think it right
}

// assumedUnit is for a DXF file without $INSUNITS.
func (f *dxfFile) assumedUnit() *AssumedUnit {
	const text = "it names no unit ($INSUNITS), so it was read in mm"
	system, known := f.header["$MEASUREMENT"]
	// The styles 3 and 4 of $LUNITS show lengths as feet and inches.
	if style := f.header["$LUNITS"]; known && system == 0 || style == 3 || style == 4 {
		return &AssumedUnit{Text: text + ", although its settings are imperial", Hint: "If it was drawn in inches, give the option units: 'in'. Otherwise give units: 'mm'."}
	}
	return &AssumedUnit{text, "Give the option units: 'mm' to confirm that, or another, such as 'in'.", known}
}

var (
	inkscapeVersion = regexp.MustCompile(`inkscape:version\s*=\s*["'](\d+\.\d+)`)
	illustrator     = regexp.MustCompile(`Generator: Adobe Illustrator|ns\.adobe\.com/AdobeIllustrator`)
)

// assumedPixel is for an SVG file that does not tie its user unit to a length.
func assumedPixel(data []byte) *AssumedUnit {
	const text = "it does not say how long its unit is, so 96 were taken for an inch"
	differs := func(program, unit string, perInch float64) *AssumedUnit {
		return &AssumedUnit{
			Text: fmt.Sprintf("%s. But it was written by %s, which has %g to the inch, so the sketches are probably %.3g %% too small", text, program, perInch, 100-100*perInch/96),
			Hint: fmt.Sprintf("Give the option units: '%s', or units: 'px' to keep this size.", unit),
		}
	}
	version := 0.0
	if match := inkscapeVersion.FindSubmatch(data); match != nil {
		version, _ = strconv.ParseFloat(string(match[1]), 64) // it is digits
	}
	switch {
	case version > 0 && version < 0.92:
		return differs("Inkscape before 0.92", "px90", 90)
	case version == 0 && illustrator.Match(data):
		return differs("Illustrator", "pt", 72)
	}
	return &AssumedUnit{text, "Give the option units: 'px' to confirm that, or 'pt' (72 to the inch, as in Illustrator), 'px90' (Inkscape before 0.92) or 'mm'.", version > 0}
}
