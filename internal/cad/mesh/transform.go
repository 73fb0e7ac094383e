package mesh

import "math"

// Transform is an affine map: three rows, each with the translation last. The
// zero value is not the identity.
type Transform [3][4]float64

// Identity moves nothing.
func Identity() Transform { return Scaling(Vec{1, 1, 1}) }

// Frame takes the axes to x, y and z, and the origin to origin.
func Frame(origin, x, y, z Vec) Transform {
	var t Transform
	for i := range 3 {
		t[i] = [4]float64{x[i], y[i], z[i], origin[i]}
	}
	return t
}

// Translation moves by v.
func Translation(v Vec) Transform { return Frame(v, Vec{1, 0, 0}, Vec{0, 1, 0}, Vec{0, 0, 1}) }

// Scaling scales each axis about the origin.
func Scaling(k Vec) Transform { return Frame(Vec{}, Vec{k[0], 0, 0}, Vec{0, k[1], 0}, Vec{0, 0, k[2]}) }

// Rotation turns counter-clockwise about the axis through pivot.
func Rotation(axis Vec, degrees float64, pivot Vec) Transform {
	axis = axis.Unit()
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	if math.Mod(degrees, 90) == 0 {
		sin, cos = math.Round(sin), math.Round(cos)
	}
	turn := func(v Vec) Vec {
		return v.Scale(cos).Add(axis.Cross(v).Scale(sin)).Add(axis.Scale(axis.Dot(v) * (1 - cos)))
	}
	return Frame(pivot.Sub(turn(pivot)), turn(Vec{1, 0, 0}), turn(Vec{0, 1, 0}), turn(Vec{0, 0, 1}))
}

// Turning is the shortest rotation about the origin that takes one direction onto another.
func Turning(from, to Vec) Transform {
	axis := from.Unit().Cross(to.Unit())
	if axis.Len() < 1e-12 {
		axis = from.Across()
	}
	return Rotation(axis, from.Angle(to), Vec{})
}

// Column returns the image of an axis (0 to 2) or of the origin (3).
func (t Transform) Column(i int) Vec { return Vec{t[0][i], t[1][i], t[2][i]} }

// Direction maps a direction: it leaves out the translation.
func (t Transform) Direction(v Vec) Vec {
	return t.Column(0).Scale(v[0]).Add(t.Column(1).Scale(v[1])).Add(t.Column(2).Scale(v[2]))
}

// Point maps a point.
func (t Transform) Point(p Vec) Vec { return t.Direction(p).Add(t.Column(3)) }

// Then returns the map that applies t first and next second.
func (t Transform) Then(next Transform) Transform {
	return Frame(next.Point(t.Column(3)), next.Direction(t.Column(0)), next.Direction(t.Column(1)), next.Direction(t.Column(2)))
}

// Determinant is the factor on volumes. It is negative for a reflection.
func (t Transform) Determinant() float64 { return t.Column(0).Dot(t.Column(1).Cross(t.Column(2))) }

// Inverse undoes t, which must not flatten space.
func (t Transform) Inverse() Transform {
	var inverse Transform
	for i := range 3 {
		row := t.Column((i + 1) % 3).Cross(t.Column((i + 2) % 3)).Scale(1 / t.Determinant())
		inverse[i] = [4]float64{row[0], row[1], row[2], -row.Dot(t.Column(3))}
	}
	return inverse
}

// Rigid reports whether t only rotates and translates.
func (t Transform) Rigid() bool {
	x, y := t.Column(0), t.Column(1)
	return math.Abs(x.Len()-1)+math.Abs(y.Len()-1)+math.Abs(x.Dot(y))+x.Cross(y).Sub(t.Column(2)).Len() < 1e-9
}

// AxisAngle returns the rotation of a rigid transform, in degrees about a unit axis through the origin.
func (t Transform) AxisAngle() (axis Vec, degrees float64) {
	// Each row is the quaternion times one of its components; the largest is the most exact.
	trace := t[0][0] + t[1][1] + t[2][2]
	sine := Vec{t[2][1] - t[1][2], t[0][2] - t[2][0], t[1][0] - t[0][1]}
	w, largest := 1+trace, 1+trace
	axis = sine
	for i := range 3 {
		if d := 1 + 2*t[i][i] - trace; d > largest {
			largest, w = d, sine[i]
			axis = Vec{t[i][0], t[i][1], t[i][2]}.Add(t.Column(i))
			axis[i] = d
		}
	}
	if axis.Len() < 1e-14 {
		return Vec{0, 0, 1}, 0
	}
	return axis.Unit(), math.Atan2(axis.Len(), w) * 360 / math.Pi
}
