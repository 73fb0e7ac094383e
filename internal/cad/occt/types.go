package occt

import "ksupervise/internal/cad/mesh"

// Measures are the exact properties of a shape.
type Measures struct {
	Volume   float64  `json:"volume"`
	Area     float64  `json:"surfaceArea"`
	Centroid mesh.Vec `json:"centroid"`
	Bounds   mesh.Box `json:"bbox"`
	Solids   int      `json:"solidCount"`
	Faces    int      `json:"faceCount"`
	Edges    int      `json:"edgeCount"`
}

// A Face is one face of a shape.
type Face struct {
	// Index counts from 0 in OpenCASCADE's order. It is the mesh's face id.
	Index    int      `json:"index"`
	Surface  string   `json:"surfaceType"` // PLANE, CYLINDER, CONE, SPHERE, TORUS, BSPLINE or OTHER
	Area     float64  `json:"area"`
	Centroid mesh.Vec `json:"centroid"`
	Normal   mesh.Vec `json:"normal"` // outward; on a curved face, in the middle of its parameter range
	Bounds   mesh.Box `json:"bbox"`
	Radius   float64  `json:"radius,omitempty"` // of a cylinder or sphere
	Edges    []int    `json:"edges"`

	Shape        Shape    `json:"-"`
	Point        mesh.Vec `json:"-"` // on its surface, and unlike Centroid not rounded
	origin, axis mesh.Vec // of a cylinder
	turn         float64  // how far a cylinder reaches round its axis, in radians
	concave      bool     // a cylinder with the material outside
}

// An Edge is one edge of a shape. The poles of a sphere or cone are none.
type Edge struct {
	Index  int      `json:"index"`
	Curve  string   `json:"curveType"` // LINE, CIRCLE, ELLIPSE, BSPLINE or OTHER
	Length float64  `json:"length"`
	Start  mesh.Vec `json:"start"`
	End    mesh.Vec `json:"end"`
	Middle mesh.Vec `json:"middle"` // on the curve
	Faces  []int    `json:"faces"`  // a seam has only one
	// Angle is between the two faces' normals, in degrees: 0 where they are tangent.
	Angle  float64 `json:"angleDeg"`
	Convex bool    `json:"convex"`

	Shape           Shape    `json:"-"`
	tangent, normal mesh.Vec // at Middle, as the first face has them
}

// A Hole is a concave cylinder that reaches at least three quarters of the way round.
type Hole struct {
	Diameter  float64  `json:"diameterMm"`
	Depth     float64  `json:"depthMm"`
	Kind      string   `json:"kind"`          // "through" or "blind"
	Origin    mesh.Vec `json:"axisOrigin"`    // the centre of its mouth
	Direction mesh.Vec `json:"axisDirection"` // into the material
}

// Concave reports whether the face is a cylinder with the material outside it.
func (f Face) Concave() bool { return f.concave }

// Turn returns how far a cylinder reaches round its axis, in radians.
func (f Face) Turn() float64 { return f.turn }
