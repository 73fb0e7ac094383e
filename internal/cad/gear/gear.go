// Package gear draws the outlines of involute gears.
package gear

import (
	"errors"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// The proportions of the standard basic rack, in modules.
const (
	addendum   = 1.0
	dedendum   = 1.25
	rackCorner = 0.38 // the radius at the tips of the cutting rack
)

// samples is the number of spans in the spline of a flank or of a root's curve.
const samples = 16

// Teeth describes the teeth of a gear.
type Teeth struct {
	Module        float64
	Count         int
	PressureAngle float64 // in degrees
	// Backlash is the play of a pair on the pitch circle. Each gear's teeth are thinner by half of it.
	Backlash float64
}

// A polar point has its angle measured from the middle of a gap between two teeth.
type polar struct{ radius, angle float64 }

func (t Teeth) pressure() float64    { return t.PressureAngle * math.Pi / 180 }
func (t Teeth) pitchRadius() float64 { return t.Module * float64(t.Count) / 2 }
func (t Teeth) baseRadius() float64  { return t.pitchRadius() * math.Cos(t.pressure()) }

// halfPitch is the angle from the middle of a gap to the middle of a tooth.
func (t Teeth) halfPitch() float64 { return math.Pi / float64(t.Count) }

// halfGap is half the width of a gap, along the pitch circle.
func (t Teeth) halfGap() float64 { return (math.Pi*t.Module + t.Backlash) / 4 }

// RootRadius is that of the bottom of a spur gear's gaps.
func (t Teeth) RootRadius() float64 { return t.pitchRadius() - dedendum*t.Module }

// RingRootRadius is that of the bottom of a ring gear's gaps.
func (t Teeth) RingRootRadius() float64 { return t.pitchRadius() + dedendum*t.Module }

// roll returns the angle of string that is unwound from the base circle where the involute reaches a radius.
func (t Teeth) roll(radius float64) float64 {
	return math.Sqrt(max(0, math.Pow(radius/t.baseRadius(), 2)-1))
}

// involute returns a point of a spur gear's flank.
func (t Teeth) involute(roll float64) polar {
	atPitch := math.Tan(t.pressure()) - t.pressure()
	return polar{t.baseRadius() * math.Hypot(1, roll), t.halfGap()/t.pitchRadius() + roll - math.Atan(roll) - atPitch}
}

// rackTip returns the radius of the cutting rack's corners, and how far their centres
// lie below its pitch line and from the middle of its tooth.
func (t Teeth) rackTip() (corner, depth, offset float64) {
	sin, cos := math.Sincos(t.pressure())
	flat := t.halfGap() - dedendum*t.Module*sin/cos // half the tip's width, were it sharp
	corner = min(rackCorner*t.Module, 0.95*flat*cos/(1-sin))
	return corner, dedendum*t.Module - corner, flat - corner*(1-sin)/cos
}

// root returns the point that the rounded tip of the cutting rack leaves, where the tip's
// normal is turned by slant from straight down. There the normal passes through the pitch point.
func (t Teeth) root(slant float64) polar {
	corner, depth, offset := t.rackTip()
	aside := depth * math.Tan(slant)
	x, y := aside+corner*math.Sin(slant), t.pitchRadius()-depth-corner*math.Cos(slant)
	return polar{math.Hypot(x, y), math.Atan2(x, y) - (aside-offset)/t.pitchRadius()}
}

// rootEnd returns the slant at which the root's curve meets the involute. With few teeth
// the rack undercuts the flank, and that is before the rack's straight side takes over.
func (t Teeth) rootEnd() float64 {
	low, high := 0.0, math.Pi/2-t.pressure()
	corner, depth, _ := t.rackTip()
	if sin := math.Sin(t.pressure()); depth+corner*sin <= t.pitchRadius()*sin*sin {
		return high
	}
	for range 60 {
		middle := (low + high) / 2
		if p := t.root(middle); p.radius < t.baseRadius() || p.angle >= t.involute(t.roll(p.radius)).angle {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

func sample(curve func(float64) polar, from, to float64) (points []polar) {
	for i := 0.0; i <= samples; i++ {
		points = append(points, curve(from+(to-from)*i/samples))
	}
	return points
}

var errPointed = errors.New("the teeth come to a point or are cut through")

// Spur returns the outline of a gear with a tooth centred on +X.
func (t Teeth) Spur() (outline.Outline, error) {
	root := sample(t.root, 0, t.rootEnd())
	flank := sample(t.involute, t.roll(root[samples].radius), t.roll(t.pitchRadius()+addendum*t.Module))
	flank[0] = root[samples]
	return t.repeat(t.halfPitch(), root, flank)
}

// Ring returns the inner outline of a ring gear with a tooth centred on +X. Its gaps are
// shaped like a spur gear's teeth. Its own teeth are a little shorter than a spur
// gear's: they stop where they would leave a pinion's involute, and rub on its root.
func (t Teeth) Ring() (outline.Outline, error) {
	t.Backlash = -t.Backlash
	sin := math.Sin(t.pressure())
	tip := max(0, t.pitchRadius()*sin-addendum*t.Module/sin) / t.baseRadius()
	return t.repeat(0, sample(t.involute, tip, t.roll(t.RingRootRadius())))
}

// repeat draws all teeth from the curves of one side of a gap, which run outward. The first gap is centred on start.
func (t Teeth) repeat(start float64, side ...[]polar) (o outline.Outline, err error) {
	all := slices.Concat(side...)
	if slices.ContainsFunc(all, func(p polar) bool { return !(p.angle > 1e-6 && p.angle < t.halfPitch()*0.999) }) {
		return nil, errPointed
	}
	// place gives a point in a gap, on the counter-clockwise side for a sense of 1.
	place := func(p polar, gap int, sense float64) mesh.Vec {
		sin, cos := math.Sincos(start + 2*t.halfPitch()*float64(gap%t.Count) + sense*p.angle)
		return mesh.Vec{p.radius * cos, p.radius * sin, 0}
	}
	spline := func(curve []polar, gap int, sense float64) outline.Segment {
		s := outline.Segment{Kind: outline.Spline}
		for _, p := range curve {
			s.Points = append(s.Points, place(p, gap, sense))
		}
		if sense < 0 {
			slices.Reverse(s.Points)
		}
		return s
	}
	arc := func(points ...mesh.Vec) outline.Segment { return outline.Segment{Kind: outline.Arc, Points: points} }
	inner, outer := all[0], all[len(all)-1]
	for gap := range t.Count {
		o = append(o, arc(place(inner, gap, -1), place(inner, gap, 0), place(inner, gap, 1)))
		for _, curve := range side {
			o = append(o, spline(curve, gap, 1))
		}
		o = append(o, arc(place(outer, gap, 1), place(polar{outer.radius, t.halfPitch()}, gap, 1), place(outer, gap+1, -1)))
		for _, curve := range slices.Backward(side) {
			o = append(o, spline(curve, gap+1, -1))
		}
	}
	return o, nil
}
