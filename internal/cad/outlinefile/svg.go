package outlinefile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/xmlfile"
)

const (
	svgNamespace = "http://www.w3.org/2000/svg"
	maxSVGSize   = 32 << 20
	pixel        = 25.4 / 96 // mm
)

// notDrawnHere are the elements that show nothing where they stand.
var notDrawnHere = strings.Fields(`defs symbol clipPath mask marker pattern linearGradient radialGradient filter style script title desc metadata
	font font-face view cursor color-profile animate animateMotion animateTransform set`)

// notOutlines are the elements that show a text or a picture. flowRoot is Inkscape's text in a frame.
var notOutlines = strings.Fields("text flowRoot image foreignObject")

type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []*element `xml:",any"`
	Text       string     `xml:",chardata"`
}

func (e *element) get(name string) string {
	for _, a := range e.Attributes {
		if a.Name.Local == name && a.Name.Space == "" {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// shownChildren returns all children or, of a switch, the first that needs no extension.
// Illustrator and draw.io put a drawing or a label there, beside a form of their own.
func (e *element) shownChildren() []*element {
	if e.XMLName.Local != "switch" {
		return e.Children
	}
	for _, child := range e.Children {
		if child.get("requiredExtensions") == "" && !slices.Contains(notDrawnHere, child.XMLName.Local) {
			return []*element{child}
		}
	}
	return nil
}

func (e *element) String() string {
	if id := e.get("id"); id != "" {
		return fmt.Sprintf("<%.40s> %.40q", e.XMLName.Local, id)
	}
	return fmt.Sprintf("<%.40s>", e.XMLName.Local)
}

// An svgReader draws the elements of an SVG file.
type svgReader struct {
	joiner
	sheet    styleSheet
	rules    int        // read so far
	viewport mesh.Vec   // its width and height in user units, for percentages
	scaled   bool       // the file says how long a user unit is
	leftOut  []*element // texts and pictures
}

// ReadSVG returns the closed outlines that an SVG file shows, with Y pointing up. It opens no other file.
func ReadSVG(ctx context.Context, data []byte, options Options) (*Drawing, error) {
	if len(data) > maxSVGSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxSVGSize>>20)
	}
	root := &element{}
	err := xmlfile.Decode(ctx, bytes.NewReader(data), root)
	if _, syntax := errors.AsType[*xml.SyntaxError](err); errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty, or no SVG file")
	} else if syntax {
		return nil, fmt.Errorf("it is no SVG file, or is damaged (%w)", err)
	} else if err != nil {
		return nil, err
	}
	if root.XMLName.Local != "svg" {
		return nil, fmt.Errorf("it is no SVG file: it starts with %v", root)
	}
	s := &svgReader{joiner: joiner{reader: &reader{Options: options, ctx: ctx}}, sheet: styleSheet{}}
	s.readStyles(root)
	page, err := s.page(root)
	if err != nil {
		return nil, err
	}
	root.XMLName.Local = "g"
	if err := s.draw(root, page, style{}); err != nil {
		return nil, err
	}
	if err := s.finish(); err != nil {
		return nil, err
	}
	switch run := s.brokenOutline(); {
	case run != nil:
		return nil, openError(run)
	case len(s.closed) == 0 && len(s.leftOut) > 0:
		return nil, fmt.Errorf("it shows no closed outline, only texts or pictures, the first %v; convert them to paths", s.leftOut[0])
	case len(s.closed) == 0:
		return nil, errors.New("it shows no closed outline")
	case len(s.leftOut) > 0:
		s.warnings = append(s.warnings, fmt.Sprintf("texts and pictures are no outlines, and were left out: %d, the first %v. To cut one, convert it to paths", len(s.leftOut), s.leftOut[0]))
	}
	if s.warnOfOpenLines(); s.Unit == "" && !s.scaled {
		s.assumed = assumedPixel(data)
	}
	return s.drawing(filled(s.closed)), nil
}

// page maps user units to mm, with the origin at the lower left corner of the viewBox.
func (s *svgReader) page(root *element) (mesh.Transform, error) {
	var corner, physical mesh.Vec
	for i, name := range []string{"width", "height"} {
		// Without a usable size, the viewBox or the default scale applies.
		if size, unit, err := splitLength(root.get(name)); err == nil && size > 0 && pixelsPer[unit] > 0 {
			if s.viewport[i] = size * pixelsPer[unit]; unit != "" && unit != "px" {
				physical[i] = s.viewport[i] * pixel
			}
		}
	}
	x, y := pixel, pixel
	if text := root.get("viewBox"); text != "" {
		box, err := numberList(text)
		if err != nil || len(box) != 4 || min(box[2], box[3]) <= 0 {
			return mesh.Transform{}, fmt.Errorf("its viewBox %.60q is not a place and a size", text)
		}
		corner, s.viewport, s.scaled = mesh.Vec{box[0], box[1], 0}, mesh.Vec{box[2], box[3], 0}, physical != mesh.Vec{}
		x, y = cmp.Or(physical[0]/box[2], physical[1]/box[3], pixel), cmp.Or(physical[1]/box[3], physical[0]/box[2], pixel)
		switch fit := root.get("preserveAspectRatio"); {
		case strings.HasSuffix(fit, "slice"):
			x, y = max(x, y), max(x, y)
		case !strings.Contains(fit, "none"):
			x, y = min(x, y), min(x, y)
		}
	} else if s.Unit == "px90" || s.Unit == "pt" { // the page has the size that it states, in whichever pixels
		s.viewport = mesh.Vec{cmp.Or(physical[0]/Units[s.Unit], s.viewport[0]), cmp.Or(physical[1]/Units[s.Unit], s.viewport[1]), 0}
	}
	if s.Unit != "" {
		x, y = Units[s.Unit], Units[s.Unit]
	}
	return mesh.Translation(mesh.Vec{-corner[0], -corner[1] - s.viewport[1], 0}).Then(mesh.Scaling(mesh.Vec{x, -y, 1})), nil
}

func (s *svgReader) draw(e *element, t mesh.Transform, inherited style) error {
	name := e.XMLName.Local
	if space := e.XMLName.Space; space != "" && space != svgNamespace || slices.Contains(notDrawnHere, name) {
		return nil
	}
	look := s.sheet.styleOf(e, inherited)
	if look["display"] == "none" || s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	hidden := look["visibility"] == "hidden" || look["visibility"] == "collapse"
	if slices.Contains(notOutlines, name) {
		if !hidden {
			s.leftOut = append(s.leftOut, e)
		}
		return nil
	}
	if look.has("transform") || look.has("transform-origin") {
		return fmt.Errorf("%v is moved by a style, which is not supported; use the attribute transform alone", e)
	}
	own, err := parseTransform(e.get("transform"))
	if err != nil {
		return fmt.Errorf("the transform of %v: %w", e, err)
	}
	if t = own.Then(t); look.has("clip-path") || look.has("mask") {
		s.warn("clip paths and masks were not applied, the first on %v", e)
	}
	if name == "g" || name == "a" || name == "switch" {
		for _, child := range e.shownChildren() {
			if err := s.draw(child, t, look); err != nil {
				return err
			}
		}
		return nil
	}
	if hidden {
		return nil
	}
	paths, err := s.pathsOf(e)
	if err != nil {
		return fmt.Errorf("%v: %w", e, err)
	}
	if look["fill"] == "none" && !look.has("stroke") {
		s.warn("%v has neither fill nor stroke, and was read all the same", e)
	}
	for _, path := range paths {
		if err := s.addPath(path, t); err != nil {
			return err
		}
	}
	return nil
}

// addPath places a path, and replaces Bézier curves and ellipses by chords.
func (s *svgReader) addPath(path outline.Outline, t mesh.Transform) error {
	curves, err := s.place(path, t)
	if err != nil {
		return err
	}
	var pieces []curve
	for _, c := range curves {
		if c.Kind != outline.Bezier && c.Kind != outline.Ellipse {
			pieces = append(pieces, c)
			continue
		}
		points := append(outline.Outline{c.Segment}.Corners(s.CurveTolerance), c.End())
		if err := s.count(len(points) - 2); err != nil {
			return fmt.Errorf("%w, with each chord counted; raise the option curveTolerance", err)
		}
		for i := range points[1:] {
			pieces = append(pieces, curve{Segment: line(points[i], points[i+1])})
		}
	}
	return s.add(pieces)
}

// pathsOf returns the connected runs of a shape element.
func (s *svgReader) pathsOf(e *element) (paths []outline.Outline, err error) {
	diagonal := s.viewport.Len() / mesh.Vec{1, 1, 0}.Len()
	length := func(name string, whole float64) float64 {
		pixels, bad := parseLength(e.get(name), whole)
		err = cmp.Or(err, bad)
		return pixels
	}
	pair := func(x, y string) mesh.Vec { return mesh.Vec{length(x, s.viewport[0]), length(y, s.viewport[1]), 0} }
	radii := func() mesh.Vec { // one stands in for the other
		r := pair("rx", "ry")
		for i, name := range []string{"rx", "ry"} {
			if text := e.get(name); text == "" || text == "auto" {
				r[i] = r[1-i]
			}
		}
		return r
	}
	var path outline.Outline
	switch e.XMLName.Local {
	case "path":
		return parsePath(e.get("d"))
	case "polygon":
		return parsePath(pointsPath(e.get("points"), "Z"))
	case "polyline":
		return parsePath(pointsPath(e.get("points"), ""))
	case "line":
		path = outline.Outline{line(pair("x1", "y1"), pair("x2", "y2"))}
	case "circle":
		if radius := length("r", diagonal); radius > 0 {
			path = outline.Round(pair("cx", "cy"), radius)
		}
	case "ellipse":
		if r := radii(); min(r[0], r[1]) > 0 {
			path = outline.Oval(pair("cx", "cy"), r[0], r[1], 0)
		}
	case "rect":
		path = rectangle(pair("x", "y"), pair("width", "height"), radii())
	default:
		return nil, errors.New("it is not supported; convert it to paths, or remove it")
	}
	return []outline.Outline{path}, err
}

func pointsPath(points, ending string) string {
	if points == "" {
		return ""
	}
	return "M" + points + ending
}

// rectangle has corners that are rounded by the two radii.
func rectangle(corner, size, radii mesh.Vec) outline.Outline {
	if min(size[0], size[1]) <= 0 {
		return nil
	}
	rx, ry := min(radii[0], size[0]/2), min(radii[1], size[1]/2)
	if min(rx, ry) <= 0 {
		rx, ry = 0, 0
	}
	w, h := size[0], size[1]
	var p pen
	p.moveTo(corner.Add(mesh.Vec{rx, 0, 0}))
	for _, side := range [][2]mesh.Vec{{{w - rx, 0}, {w, ry}}, {{w, h - ry}, {w - rx, h}}, {{rx, h}, {0, h - ry}}, {{0, ry}, {rx, 0}}} {
		p.lineTo(corner.Add(side[0]))
		p.arcTo(corner.Add(side[1]), rx, ry, 0, false, true)
	}
	return p.paths[0]
}
