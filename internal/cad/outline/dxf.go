package outline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"ksupervise/internal/mesh"
)

// Units are the lengths, in mm, of the units that a drawing may have.
var Units = map[string]float64{"mm": 1, "cm": 10, "m": 1000, "in": 25.4, "ft": 304.8, "um": 0.001}

// insUnits names the values of $INSUNITS.
var insUnits = map[float64]string{0: "mm", 1: "in", 2: "ft", 4: "mm", 5: "cm", 6: "m", 13: "um"}

// annotations are the entities that are no part of a shape.
var annotations = strings.Fields("TEXT MTEXT DIMENSION LEADER MULTILEADER MLEADER POINT VIEWPORT ATTDEF ATTRIB TOLERANCE XLINE RAY HATCH SEQEND")

// An entity is a DXF record with its numeric groups, in order.
type entity struct {
	kind   string
	line   int
	groups []group
}

type group struct {
	code  int
	value float64
}

func (e entity) get(code int) float64 {
	for _, g := range e.groups {
		if g.code == code {
			return g.value
		}
	}
	return 0
}

func (e entity) point(code int) mesh.Vec { return mesh.Vec{e.get(code), e.get(code + 10), 0} }

// ReadDXF returns the closed outlines of a text DXF file in mm, the largest
// first. An empty unit means the file's own. Ends within tolerance are joined.
func ReadDXF(text, unit string, tolerance float64) ([]Outline, error) {
	entities, insUnit, err := parseDXF(text)
	if err != nil {
		return nil, err
	}
	if unit = cmp.Or(unit, insUnits[insUnit]); unit == "" {
		return nil, fmt.Errorf("its unit ($INSUNITS %v) is not known; give the option units", insUnit)
	}
	var closed []Outline
	var loose []Segment
	for i := 0; i < len(entities); i++ {
		e := entities[i]
		for ; e.kind == "POLYLINE" && i+1 < len(entities) && entities[i+1].kind == "VERTEX"; i++ {
			v := entities[i+1]
			if int(v.get(70))&16 == 0 { // not the control point of a fitted spline
				e.groups = append(e.groups, group{-10, v.get(10)}, group{-20, v.get(20)}, group{-42, v.get(42)})
			}
		}
		if slices.Contains(annotations, e.kind) || e.get(67) == 1 { // 67: on the paper, not in the model
			continue
		}
		o, err := e.segments()
		if err != nil {
			return nil, err
		}
		scale := mesh.Vec{Units[unit], Units[unit], 1}
		if e.get(230) < 0 && e.kind != "LINE" { // drawn on the plane as seen from below
			scale[0] = -scale[0]
		}
		if o = o.Transformed(mesh.Scaling(scale)); len(o) > 0 && o[0].Points[0] == o[len(o)-1].End() {
			closed = append(closed, o)
		} else {
			loose = append(loose, o...)
		}
	}
	chained, err := chain(loose, tolerance)
	if closed = append(closed, chained...); err == nil && len(closed) == 0 {
		err = errors.New("it has no closed outline")
	}
	slices.SortStableFunc(closed, func(a, b Outline) int { return cmp.Compare(b.area(), a.area()) })
	return closed, err
}

func parseDXF(text string) (entities []entity, unit float64, err error) {
	if strings.HasPrefix(text, "AutoCAD Binary DXF") {
		return nil, 0, errors.New("it is a binary DXF file; save it as text (ASCII)")
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSpace(text)), "\n")
	section, previous := "", ""
	for i := 0; i+1 < len(lines); i += 2 {
		code, err := strconv.Atoi(strings.TrimSpace(lines[i]))
		if err != nil {
			return nil, 0, fmt.Errorf("line %d is not a DXF group code", i+1)
		}
		value := strings.ToUpper(strings.TrimSpace(lines[i+1]))
		number, notNumber := strconv.ParseFloat(value, 64)
		switch {
		case code == 2 && previous == "SECTION":
			section = value
		case code == 70 && previous == "$INSUNITS":
			unit = number
		case section != "ENTITIES":
		case code == 0 && value == "ENDSEC":
			return entities, unit, nil
		case code == 0:
			entities = append(entities, entity{kind: value, line: i + 2})
		case len(entities) > 0 && (code >= 10 && code < 100 || code >= 210 && code <= 230):
			if notNumber != nil || !(math.Abs(number) < 1e21) {
				return nil, 0, fmt.Errorf("line %d: %.20q is not a number", i+2, value)
			}
			last := &entities[len(entities)-1]
			last.groups = append(last.groups, group{code, number})
		}
		previous = value
	}
	return nil, 0, errors.New("it has no complete ENTITIES section")
}

func (e entity) segments() (Outline, error) {
	if math.Hypot(e.get(210), e.get(220)) > 1e-9 || e.kind == "POLYLINE" && int(e.get(70))&(16|64) != 0 {
		return nil, fmt.Errorf("the %s at line %d does not lie in the XY plane", e.kind, e.line)
	}
	switch e.kind {
	case "LINE":
		return polyline([]mesh.Vec{e.point(10), e.point(11)}, []float64{0, 0}), nil
	case "CIRCLE", "ARC":
		if e.get(40) <= 0 {
			return nil, fmt.Errorf("the %s at line %d has no radius", e.kind, e.line)
		}
		sweep := math.Mod(math.Mod(e.get(51)-e.get(50), 360)+360, 360)
		if sweep == 0 {
			return Round(e.point(10), e.get(40)), nil
		}
		at := func(share float64) mesh.Vec {
			return e.point(10).Add(mesh.Rotation(mesh.Vec{0, 0, 1}, e.get(50)+share*sweep, mesh.Vec{}).Point(mesh.Vec{e.get(40), 0, 0}))
		}
		return Outline{{Kind: Arc, Points: []mesh.Vec{at(0), at(0.5), at(1)}}}, nil
	case "LWPOLYLINE", "POLYLINE":
		var points []mesh.Vec
		var bulges []float64
		for _, g := range e.groups {
			if e.kind == "POLYLINE" {
				g.code = -g.code // the groups of its vertices, not its own
			}
			switch last := len(points) - 1; {
			case g.code == 10:
				points, bulges = append(points, mesh.Vec{g.value, 0, 0}), append(bulges, 0)
			case g.code == 20 && last >= 0:
				points[last][1] = g.value
			case g.code == 42 && last >= 0:
				bulges[last] = g.value
			}
		}
		if int(e.get(70))&1 != 0 && len(points) > 0 {
			points = append(points, points[0])
		}
		return polyline(points, bulges), nil
	}
	return nil, fmt.Errorf("the %s at line %d is not supported; convert it to lines, arcs or polylines", e.kind, e.line)
}

func polyline(points []mesh.Vec, bulges []float64) (o Outline) {
	for i := 1; i < len(points); i++ {
		if points[i].Sub(points[i-1]).Len() > Tolerance {
			o = append(o, Bulged(points[i-1], points[i], bulges[i-1]))
		}
	}
	return o
}

// chain joins loose segments end to end.
func chain(segments []Segment, tolerance float64) ([]Outline, error) {
	joints := mesh.NewWelder(tolerance)
	meeting, used := map[int][]int{}, make([]bool, len(segments))
	for i, s := range segments {
		from, to := joints.Vertex(s.Points[0]), joints.Vertex(s.End())
		s.Points[0], s.Points[len(s.Points)-1] = joints.Vertices[from], joints.Vertices[to]
		drawnTwice := slices.ContainsFunc(meeting[from], func(j int) bool {
			other := segments[j]
			return other.Kind == s.Kind && slices.Contains(meeting[to], j) && (s.Kind == Line || other.Points[1].Sub(s.Points[1]).Len() < tolerance)
		})
		if used[i] = from == to || drawnTwice; !used[i] {
			meeting[from], meeting[to] = append(meeting[from], i), append(meeting[to], i)
		}
	}
	for joint, p := range joints.Vertices {
		if n := len(meeting[joint]); n == 1 {
			return nil, fmt.Errorf("an outline is open at (%g, %g) mm; close it, or raise the option tolerance", p[0], p[1])
		} else if n > 2 {
			return nil, fmt.Errorf("%d curves meet at (%g, %g) mm, so the outline is ambiguous", n, p[0], p[1])
		}
	}
	var outlines []Outline
	for first := range segments {
		var o Outline
		for i := first; !used[i]; {
			s := segments[i]
			if len(o) > 0 && s.Points[0] != o[len(o)-1].End() {
				slices.Reverse(s.Points)
			}
			o, used[i] = append(o, s), true
			pair := meeting[joints.Vertex(s.End())]
			i = pair[0] + pair[1] - i
		}
		if o != nil {
			outlines = append(outlines, o)
		}
	}
	return outlines, nil
}
