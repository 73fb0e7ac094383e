package outlinefile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A scanner reads the numbers of an attribute. After an error it returns zeros.
type scanner struct {
	rest string
	err  error
}

var leadingNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

// more passes over separators, and reports whether anything is left.
func (s *scanner) more() bool {
	s.rest = strings.TrimLeft(s.rest, " \t\r\n,")
	return s.rest != "" && s.err == nil
}

func (s *scanner) number() float64 {
	s.more()
	text := leadingNumber.FindString(s.rest[:min(len(s.rest), 400)])
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || len(text) == 400 {
		s.err = cmp.Or(s.err, fmt.Errorf("a number is needed at %.20q", s.rest))
		return 0
	}
	s.rest = s.rest[len(text):]
	return n
}

// flag reads one digit, which needs no separator after it.
func (s *scanner) flag() bool {
	if !s.more() || s.rest[0] != '0' && s.rest[0] != '1' {
		s.err = cmp.Or(s.err, fmt.Errorf("0 or 1 is needed at %.20q", s.rest))
		return false
	}
	set := s.rest[0] == '1'
	s.rest = s.rest[1:]
	return set
}

// numberList reads a short list: it stops after the seventh number.
func numberList(text string) (numbers []float64, err error) {
	s := scanner{rest: text}
	for s.more() && len(numbers) < 7 {
		numbers = append(numbers, s.number())
	}
	return numbers, s.err
}

var pixelsPer = map[string]float64{"": 1, "px": 1, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "q": 96 / 101.6, "pt": 96.0 / 72, "pc": 16}

func splitLength(text string) (size float64, unit string, err error) {
	s := scanner{rest: text}
	size = s.number()
	return size, strings.ToLower(strings.TrimSpace(s.rest)), s.err
}

// parseLength returns a length in user units. whole is what 100% stands for.
func parseLength(text string, whole float64) (float64, error) {
	if text == "" || text == "auto" {
		return 0, nil
	}
	switch size, unit, err := splitLength(text); {
	case err == nil && unit == "%" && whole > 0:
		return size * whole / 100, nil
	case err == nil && pixelsPer[unit] > 0:
		return size * pixelsPer[unit], nil
	}
	return 0, fmt.Errorf("%.20q is not a length that can be used", text)
}

func parseTransform(text string) (mesh.Transform, error) {
	all := mesh.Identity()
	for s := (scanner{rest: text}); s.more() && text != "none"; {
		call, rest, closed := strings.Cut(s.rest, ")")
		name, arguments, _ := strings.Cut(call, "(")
		n, err := numberList(arguments)
		var t mesh.Transform
		switch form := fmt.Sprint(strings.TrimSpace(name), len(n)); {
		case err != nil:
			return all, err
		case !closed:
			return all, errors.New("a bracket is not closed")
		case form == "matrix6":
			t = mesh.Frame(mesh.Vec{n[4], n[5], 0}, mesh.Vec{n[0], n[1], 0}, mesh.Vec{n[2], n[3], 0}, mesh.Vec{0, 0, 1})
		case form == "translate1" || form == "translate2":
			t = mesh.Translation(mesh.Vec{n[0], append(n, 0)[1], 0})
		case form == "scale1" || form == "scale2":
			t = mesh.Scaling(mesh.Vec{n[0], n[len(n)-1], 1})
		case form == "rotate1" || form == "rotate3":
			n = append(n, 0, 0)
			t = mesh.Rotation(mesh.Vec{0, 0, 1}, n[0], mesh.Vec{n[1], n[2], 0})
		case form == "skewX1":
			t = mesh.Identity()
			t[0][1] = math.Tan(n[0] * math.Pi / 180)
		case form == "skewY1":
			t = mesh.Identity()
			t[1][0] = math.Tan(n[0] * math.Pi / 180)
		default:
			return all, fmt.Errorf("%.40q is not understood", call+")")
		}
		all, s.rest = t.Then(all), rest
	}
	return all, nil
}

// A pen draws paths.
type pen struct {
	paths     []outline.Outline
	start, at mesh.Vec
}

func (p *pen) moveTo(to mesh.Vec) { p.paths, p.start, p.at = append(p.paths, nil), to, to }

func (p *pen) draw(s outline.Segment) {
	p.paths[len(p.paths)-1], p.at = append(p.paths[len(p.paths)-1], s), s.End()
}

func (p *pen) lineTo(to mesh.Vec) {
	if to != p.at {
		p.draw(line(p.at, to))
	}
}

// arcTo draws SVG's arc, whose radii grow if they are too small. sweep leads from +X to +Y.
func (p *pen) arcTo(to mesh.Vec, rx, ry, degrees float64, large, sweep bool) {
	if rx, ry = math.Abs(rx), math.Abs(ry); min(rx, ry) == 0 || to.Sub(p.at).Len() <= outline.Tolerance {
		p.lineTo(to)
		return
	}
	half := mesh.Rotation(mesh.Vec{0, 0, 1}, -degrees, mesh.Vec{}).Direction(to.Sub(p.at).Scale(0.5))
	grow := max(1, math.Hypot(half[0]/rx, half[1]/ry))
	if s, ok := outline.EllipseBetween(p.at, to, rx*grow, ry*grow, degrees, large, !sweep); ok {
		p.draw(s)
	} else { // the radii differ so much that rounding decides
		p.lineTo(to)
	}
}

// parsePath reads path data, and returns its subpaths.
func parsePath(data string) ([]outline.Outline, error) {
	s, p := scanner{rest: data}, &pen{}
	var command, previous byte // the one is as written, the other a capital
	var control mesh.Vec       // the last one of the previous curve
	for moves := 0; s.more(); moves++ {
		if c := s.rest[0]; c >= 'A' {
			command, s.rest = c, s.rest[1:]
		} else if previous == 'M' {
			command -= 'M' - 'L' // further points after a move are lines
		} else if previous == 'Z' {
			return nil, fmt.Errorf("a command is needed at %.20q", s.rest)
		}
		kind, origin := command&^0x20, mesh.Vec{}
		switch {
		case moves > maxCurves:
			return nil, errTooMany
		case p.paths == nil && kind != 'M':
			return nil, errors.New("its data does not start with M")
		case command != kind:
			origin = p.at
		}
		point := func() mesh.Vec { return origin.Add(mesh.Vec{s.number(), s.number(), 0}) }
		mirrored := func(after string) mesh.Vec {
			if strings.IndexByte(after, previous) < 0 {
				return p.at
			}
			return p.at.Scale(2).Sub(control)
		}
		curve := func(points ...mesh.Vec) {
			control = points[len(points)-2]
			p.draw(outline.Segment{Kind: outline.Bezier, Points: append([]mesh.Vec{p.at}, points...)})
		}
		switch kind {
		case 'M':
			p.moveTo(point())
		case 'Z':
			if p.at.Sub(p.start).Len() > outline.Tolerance {
				p.lineTo(p.start)
			}
			p.moveTo(p.start)
		case 'L':
			p.lineTo(point())
		case 'H':
			p.lineTo(mesh.Vec{origin[0] + s.number(), p.at[1], 0})
		case 'V':
			p.lineTo(mesh.Vec{p.at[0], origin[1] + s.number(), 0})
		case 'C':
			curve(point(), point(), point())
		case 'S':
			curve(mirrored("CS"), point(), point())
		case 'Q':
			curve(point(), point())
		case 'T':
			curve(mirrored("QT"), point())
		case 'A':
			rx, ry, degrees, large, sweep := s.number(), s.number(), s.number(), s.flag(), s.flag()
			p.arcTo(point(), rx, ry, degrees, large, sweep)
		default:
			return nil, fmt.Errorf("its data has the unknown command %q", command)
		}
		previous = kind
	}
	return p.paths, s.err
}
