// Package occt drives OpenCASCADE through an occt-draw child process.
package occt

import "ksupervise/internal/mesh"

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
}

// An Edge is one edge of a shape.
type Edge struct {
	Index  int      `json:"index"`
	Curve  string   `json:"curveType"` // LINE, CIRCLE, ELLIPSE, BSPLINE or OTHER; POINT at a pole
	Length float64  `json:"length"`
	Start  mesh.Vec `json:"start"`
	End    mesh.Vec `json:"end"`
	Middle mesh.Vec `json:"middle"` // on the curve
	Faces  []int    `json:"faces"`  // a seam has only one
	// Angle is between the two faces' normals, in degrees: 0 where they are tangent.
	Angle  float64 `json:"angleDeg"`
	Convex bool    `json:"convex"`
}

// A Hole is a full, concave cylinder.
type Hole struct {
	Diameter  float64  `json:"diameterMm"`
	Depth     float64  `json:"depthMm"`
	Kind      string   `json:"kind"`          // "through" or "blind"
	Origin    mesh.Vec `json:"axisOrigin"`    // the centre of its mouth
	Direction mesh.Vec `json:"axisDirection"` // into the material
}
