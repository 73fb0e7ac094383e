package texture

import (
	"math"

	"ksupervise/internal/cad/mesh"
)

// A Wrap says how an image is laid on a shape. The zero value is a box.
type Wrap struct {
	Type string `json:",omitzero"` // flat, cylinder, sphere or box
	// Axis is that of a cylinder or a sphere, or the side from which a flat image is seen.
	Axis mesh.Vec `json:",omitzero"`
}

// view returns the map into a frame that looks at a shape from a direction: X is
// rightward and Y upward. Up is Z, or from above and below Y.
func view(from mesh.Vec) mesh.Transform {
	right := mesh.Vec{0, 0, 1}.Cross(from).Unit()
	if math.Abs(from[2]) > 0.999999 {
		right = mesh.Vec{1, 0, 0}
	}
	return mesh.Frame(mesh.Vec{}, right, from.Cross(right), from).Inverse()
}

// UVs returns the places on an image of the corners of all triangles. The image covers their extent once.
func (w Wrap) UVs(m *mesh.Mesh) [][3]mesh.UV {
	extents := map[mesh.Vec]mesh.Box{}
	// seen returns a triangle's corners in a view, and the box round all triangles there.
	seen := func(triangle int, from mesh.Vec) ([3]mesh.Vec, mesh.Box) {
		frame := view(from)
		if _, known := extents[from]; !known {
			var points []mesh.Vec
			for t := range m.Triangles {
				a, b, c := m.Corners(t)
				points = append(points, frame.Point(a), frame.Point(b), frame.Point(c))
			}
			extents[from] = mesh.BoxOf(points...)
		}
		a, b, c := m.Corners(triangle)
		return [3]mesh.Vec{frame.Point(a), frame.Point(b), frame.Point(c)}, extents[from]
	}
	uvs := make([][3]mesh.UV, len(m.Triangles))
	for t := range m.Triangles {
		switch along := m.Normal(t).Dot(w.Axis); {
		case w.Type == "cylinder" && math.Abs(along) > 0.9999: // an end, on which all would be one row of the image
			uvs[t] = flat(seen(t, w.Axis.Scale(math.Copysign(1, along))))
		case w.Type == "flat":
			uvs[t] = flat(seen(t, w.Axis))
		case w.Type == "cylinder" || w.Type == "sphere":
			corners, extent := seen(t, w.Axis)
			uvs[t] = round(corners, extent, w.Type == "sphere")
		default:
			uvs[t] = flat(seen(t, nearestAxis(m.Normal(t))))
		}
	}
	return uvs
}

func nearestAxis(direction mesh.Vec) (axis mesh.Vec) {
	nearest := 2
	for i := range 2 {
		if math.Abs(direction[i]) > math.Abs(direction[nearest])+1e-6 {
			nearest = i
		}
	}
	axis[nearest] = math.Copysign(1, direction[nearest])
	return axis
}

// share returns how far a point lies across an extent, from 0 to 1.
func share(p mesh.Vec, extent mesh.Box, axis int) float64 {
	return (p[axis] - extent.Min[axis]) / max(extent.Size()[axis], 1e-9)
}

func flat(corners [3]mesh.Vec, extent mesh.Box) (uvs [3]mesh.UV) {
	for i, p := range corners {
		uvs[i] = mesh.UV{share(p, extent, 0), share(p, extent, 1)}
	}
	return uvs
}

// round wraps about the Z axis through the extent's centre. The middle of the image faces -Y.
func round(corners [3]mesh.Vec, extent mesh.Box, sphere bool) (uvs [3]mesh.UV) {
	center := extent.Center()
	turn := func(p mesh.Vec) float64 { return 0.5 + math.Atan2(p[0]-center[0], center[1]-p[1])/(2*math.Pi) }
	middle := turn(corners[0].Add(corners[1]).Add(corners[2]).Scale(1.0 / 3))
	for i, p := range corners {
		// A triangle across the image's edge goes on past it, and not back through the whole image.
		uvs[i] = mesh.UV{middle + math.Remainder(turn(p)-middle, 1), share(p, extent, 2)}
		away := math.Hypot(p[0]-center[0], p[1]-center[1])
		if away < 1e-3*extent.Size().Len() { // on the axis, where every turn meets
			uvs[i][0] = middle
		}
		if sphere {
			uvs[i][1] = 0.5 + math.Atan2(p[2]-center[2], away)/math.Pi
		}
	}
	return uvs
}

// Matrix returns that of a mesh.Map whose image is turned counter-clockwise about its lower left corner, repeated and shifted.
func Matrix(repeat, offset [2]float64, degrees float64) [2][3]float64 {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	return [2][3]float64{{repeat[0] * cos, repeat[0] * sin, offset[0]}, {-repeat[1] * sin, repeat[1] * cos, offset[1]}}
}
