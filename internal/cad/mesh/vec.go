package mesh

import "math"

// Vec is a point or a direction, in millimetres, with Z up.
type Vec [3]float64

// Add returns a + b.
func (a Vec) Add(b Vec) Vec { return Vec{a[0] + b[0], a[1] + b[1], a[2] + b[2]} }

// Sub returns a - b.
func (a Vec) Sub(b Vec) Vec { return Vec{a[0] - b[0], a[1] - b[1], a[2] - b[2]} }

// Scale returns k times a.
func (a Vec) Scale(k float64) Vec { return Vec{a[0] * k, a[1] * k, a[2] * k} }

// Dot returns the scalar product.
func (a Vec) Dot(b Vec) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] }

// Cross returns the vector product.
func (a Vec) Cross(b Vec) Vec {
	return Vec{a[1]*b[2] - a[2]*b[1], a[2]*b[0] - a[0]*b[2], a[0]*b[1] - a[1]*b[0]}
}

// Len returns the length.
func (a Vec) Len() float64 { return math.Sqrt(a.Dot(a)) }

// Unit returns a scaled to length 1. The zero vector stays zero.
func (a Vec) Unit() Vec {
	n := a.Len()
	if n == 0 {
		return a
	}
	return Vec{a[0] / n, a[1] / n, a[2] / n}
}

// Angle returns the angle between two directions, in degrees.
func (a Vec) Angle(b Vec) float64 { return math.Atan2(a.Cross(b).Len(), a.Dot(b)) * 180 / math.Pi }

// Across returns a unit vector at right angles to a.
func (a Vec) Across() Vec {
	a = a.Unit()
	other := Vec{1, 0, 0}
	if math.Abs(a[0]) > 0.9 {
		other = Vec{0, 1, 0}
	}
	return other.Sub(a.Scale(a.Dot(other))).Unit()
}

// Box is an axis-aligned bounding box.
type Box struct {
	Min Vec `json:"min"`
	Max Vec `json:"max"`
}

// BoxOf returns the box round the points, or the zero Box if there are none.
func BoxOf(points ...Vec) Box {
	if len(points) == 0 {
		return Box{}
	}
	b := Box{points[0], points[0]}
	for _, p := range points[1:] {
		b = b.Union(Box{p, p})
	}
	return b
}

// Union returns the box round both.
func (b Box) Union(o Box) Box {
	for i := range 3 {
		b.Min[i], b.Max[i] = min(b.Min[i], o.Min[i]), max(b.Max[i], o.Max[i])
	}
	return b
}

// Size returns the lengths of the sides.
func (b Box) Size() Vec { return b.Max.Sub(b.Min) }

// Center returns the middle.
func (b Box) Center() Vec { return b.Min.Add(b.Max).Scale(0.5) }

// Overlaps reports whether the boxes are no further apart than gap. A negative
// gap demands that they reach that far into each other.
func (b Box) Overlaps(o Box, gap float64) bool {
	for i := range 3 {
		if b.Min[i] > o.Max[i]+gap || o.Min[i] > b.Max[i]+gap {
			return false
		}
	}
	return true
}

// Transformed returns the box round the moved corners of b.
func (b Box) Transformed(t Transform) Box {
	var corners []Vec
	ends := [2]Vec{b.Min, b.Max}
	for i := range 8 {
		corners = append(corners, t.Point(Vec{ends[i&1][0], ends[i>>1&1][1], ends[i>>2][2]}))
	}
	return BoxOf(corners...)
}
