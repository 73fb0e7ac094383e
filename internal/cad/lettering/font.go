// Package lettering turns text into outlines.
package lettering

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/unicode/norm"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// BundledName is the name of the font that is built in.
const BundledName = "Liberation Sans"

// segmentLimit bounds the lines and curves of one text. A Latin letter has about 20.
const segmentLimit = 10_000

// ErrTooLong is the error of a text whose outlines are too many to build.
var ErrTooLong = fmt.Errorf("its letters have more than %d lines and curves", segmentLimit)

// A MissingGlyph is a character that a font lacks.
type MissingGlyph rune

func (r MissingGlyph) Error() string { return fmt.Sprintf("the font has no glyph for %#U", rune(r)) }

// NeedsShaping reports whether a letter belongs to a script that Set may get wrong, such as Arabic or Devanagari.
func NeedsShaping(r rune) bool {
	return unicode.IsLetter(r) && !unicode.In(r, unicode.Common, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Armenian, unicode.Georgian,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}

// A Font is a TrueType or OpenType font. It is for one goroutine at a time.
type Font struct {
	file   *sfnt.Font
	buffer sfnt.Buffer
}

// Bundled returns the font that is built in.
func Bundled() *Font {
	f, _ := Parse(liberationsansregular.TTF) // a test reads it
	return f
}

// Parse reads a font file, or the first font of a collection.
func Parse(data []byte) (f *Font, err error) {
	defer catchDamage(&err)
	if bytes.HasPrefix(data, []byte("wOF")) {
		return nil, errors.New("it is a WOFF web font")
	}
	collection, err := sfnt.ParseCollection(data)
	if err != nil {
		return nil, err
	}
	file, err := collection.Font(0)
	return &Font{file: file}, err
}

// catchDamage turns a panic of the font reader into an error: it does not check every offset.
func catchDamage(err *error) {
	if recover() != nil {
		*err = errors.New("its tables are damaged")
	}
}

// em is the size to ask for, so that every length comes back in the font's own units.
func (f *Font) em() fixed.Int26_6 { return fixed.Int26_6(f.file.UnitsPerEm()) }

// Set returns the outlines of a text with an em of 1, whose first baseline is the X axis. align is
// the share of each line's inked width that lies left of the Y axis. Outlines may overlap: the
// text is the area round which they wind.
func (f *Font) Set(text string, align float64) (all []outline.Outline, err error) {
	defer catchDamage(&err)
	metrics, err := f.file.Metrics(&f.buffer, f.em(), font.HintingNone)
	if err != nil {
		return nil, err
	}
	budget, k := segmentLimit, 1/float64(f.em())
	for row, line := range strings.Split(norm.NFC.String(text), "\n") {
		outlines, err := f.line(strings.TrimSuffix(line, "\r"), &budget)
		if err != nil {
			return nil, err
		}
		ink := Bounds(outlines)
		shift := mesh.Vec{-ink.Min[0] - align*ink.Size()[0], -float64(row) * float64(metrics.Height), 0}
		for _, o := range outlines {
			all = append(all, o.Transformed(mesh.Translation(shift).Then(mesh.Scaling(mesh.Vec{k, k, 1}))))
		}
	}
	return all, nil
}

// line sets one line in the font's units, and takes its segments from the budget.
func (f *Font) line(text string, budget *int) (outlines []outline.Outline, err error) {
	var pen fixed.Int26_6
	var previous sfnt.GlyphIndex
	for _, r := range text {
		index, err := f.file.GlyphIndex(&f.buffer, r)
		switch {
		case err != nil:
			return nil, err
		case unicode.Is(unicode.Cf, r): // a byte order mark, a soft hyphen and the like show nothing
			continue
		case index == 0:
			return nil, MissingGlyph(r)
		}
		if kerning, err := f.file.Kern(&f.buffer, previous, index, f.em(), font.HintingNone); err == nil && previous != 0 {
			pen += kerning
		}
		strokes, err := f.file.LoadGlyph(&f.buffer, index, f.em(), nil)
		if err != nil {
			return nil, err
		}
		if *budget -= len(strokes); *budget < 0 {
			return nil, ErrTooLong
		}
		outlines = append(outlines, contours(strokes, float64(pen))...)
		advance, err := f.file.GlyphAdvance(&f.buffer, index, f.em(), font.HintingNone)
		if err != nil {
			return nil, err
		}
		pen, previous = pen+advance, index
	}
	return outlines, nil
}

var pointCounts = map[sfnt.SegmentOp]int{sfnt.SegmentOpMoveTo: 1, sfnt.SegmentOpLineTo: 1, sfnt.SegmentOpQuadTo: 2, sfnt.SegmentOpCubeTo: 3}

// contours returns a glyph's closed outlines, moved right by x and with Y up.
func contours(strokes sfnt.Segments, x float64) []outline.Outline {
	var all []outline.Outline
	var pen mesh.Vec
	for _, stroke := range strokes {
		points := []mesh.Vec{pen}
		for _, p := range stroke.Args[:pointCounts[stroke.Op]] {
			points = append(points, mesh.Vec{x + float64(p.X), -float64(p.Y), 0})
		}
		start := pen
		pen = points[len(points)-1]
		bent := slices.ContainsFunc(points, func(p mesh.Vec) bool { return p.Sub(start).Cross(pen.Sub(start))[2] != 0 })
		switch last := len(all) - 1; {
		case stroke.Op == sfnt.SegmentOpMoveTo:
			all = append(all, nil)
		case bent:
			all[last] = append(all[last], outline.Segment{Kind: outline.Bezier, Points: slices.Compact(points)})
		case pen != start:
			all[last] = append(all[last], outline.Bulged(start, pen, 0))
		}
	}
	// Fonts hold stray points and lines as anchors for accents.
	return slices.DeleteFunc(all, func(o outline.Outline) bool { return len(o) < 2 || outline.SignedArea(o.Corners(1)) == 0 })
}

// Bounds returns the box round outlines, to within a millionth of their size.
func Bounds(outlines []outline.Outline) mesh.Box {
	var points []mesh.Vec
	for _, polygon := range polygons(outlines, 1e-6) {
		points = append(points, polygon...)
	}
	return mesh.BoxOf(points...)
}
