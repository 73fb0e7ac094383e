package compare

import (
	"cmp"
	"context"
	"fmt"

	"ksupervise/diag"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/model"
)

// The codes of a Boolean operation's diagnostics, besides those of packages model, occt and helper.
const (
	badMesh     = "mesh.invalid"
	emptyResult = "mesh.boolean.empty"
)

// Limits and their defaults.
const (
	defaultTolerance = 1e-6
	defaultTriangles = 100_000
	triangleLimit    = 250_000
	sizeLimit        = 64 << 20 // of one mesh file
)

// An operation says whether a point belongs to the result, given whether it lies in a and in b.
type operation func(a, b bool) bool

var operations = map[string]operation{
	"union":     func(a, b bool) bool { return a || b },
	"subtract":  func(a, b bool) bool { return a && !b },
	"intersect": func(a, b bool) bool { return a && b },
}

// BooleanOptions are the arguments of the mesh_boolean tool, and have their JSON names.
type BooleanOptions struct {
	Operation string `json:"operation"` // union, subtract (A less B) or intersect
	A         Input  `json:"a"`
	B         Input  `json:"b"`
	// Tolerance is the distance in mm within which a mesh's corners are one.
	Tolerance float64 `json:"toleranceMm"`
	// MaxTriangles limits each input.
	MaxTriangles int `json:"maxTriangles"`
}

// A BooleanResult is the reply of the mesh_boolean tool.
type BooleanResult struct {
	OK        bool    `json:"ok"`
	Operation string  `json:"operation"`
	Volume    float64 `json:"volumeMm3"`
	Triangles int     `json:"triangleCount"`
	Format    string  `json:"format"`
	Data      []byte  `json:"data_base64"` // a binary STL file
}

// Boolean combines two closed meshes into a closed mesh.
func Boolean(ctx context.Context, options BooleanOptions) (*BooleanResult, error) {
	op, known := operations[options.Operation]
	tolerance, limit := cmp.Or(options.Tolerance, defaultTolerance), cmp.Or(options.MaxTriangles, defaultTriangles)
	switch {
	case !known:
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("There is no operation %q.", options.Operation), "Use union, subtract or intersect.")
	case !(tolerance >= 1e-9 && tolerance <= 1):
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("toleranceMm is %g; it must lie between 1e-9 and 1.", tolerance), "")
	case limit < 1 || limit > triangleLimit:
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("maxTriangles is %d; it must lie between 1 and %d.", limit, triangleLimit), "")
	}
	a, err := options.A.read(ctx, tolerance, limit)
	if err != nil {
		return nil, concerning("Mesh a", err)
	}
	b, err := options.B.read(ctx, tolerance, limit)
	if err != nil {
		return nil, concerning("Mesh b", err)
	}
	result, err := combine(ctx, op, a, b)
	if err != nil {
		return nil, model.Diagnose(err)
	}
	return &BooleanResult{true, options.Operation, result.Volume(), len(result.Triangles), "stl", meshfile.STL([]meshfile.Object{{Mesh: result}})}, nil
}
