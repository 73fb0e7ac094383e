package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/mesh"
	"ksupervise/internal/model"
	"ksupervise/internal/occt"
)

// The codes of a Boolean operation's diagnostics, besides those of packages model, occt and helper.
const (
	BadMesh     = "mesh.invalid"
	EmptyResult = "mesh.boolean.empty"
)

// Limits and their defaults.
const (
	DefaultTolerance    = 1e-6
	DefaultMaxTriangles = 100_000
	MaxTriangles        = 250_000
	MaxBytes            = 64 << 20 // of one mesh file, and of what a 3MF file unpacks to
)

var operations = map[string]occt.Operation{"union": occt.Fuse, "subtract": occt.Cut, "intersect": occt.Common}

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
	operation, known := operations[options.Operation]
	tolerance, limit := cmp.Or(options.Tolerance, DefaultTolerance), cmp.Or(options.MaxTriangles, DefaultMaxTriangles)
	switch {
	case !known:
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("There is no operation %q.", options.Operation), "Use union, subtract or intersect.")
	case !(tolerance >= 1e-9 && tolerance <= 1):
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("toleranceMm is %g; it must lie between 1e-9 and 1.", tolerance), "")
	case limit < 1 || limit > MaxTriangles:
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("maxTriangles is %d; it must lie between 1 and %d.", limit, MaxTriangles), "")
	}
	a, err := options.A.read(tolerance, limit)
	if err != nil {
		return nil, concerning("Mesh a", err)
	}
	b, err := options.B.read(tolerance, limit)
	if err != nil {
		return nil, concerning("Mesh b", err)
	}
	result, err := combine(ctx, operation, a, b)
	if err != nil {
		return nil, model.Diagnose(err)
	}
	return &BooleanResult{true, options.Operation, result.Volume(), len(result.Triangles), "stl", mesh.STL([]mesh.Object{{Mesh: result}})}, nil
}

func combine(ctx context.Context, operation occt.Operation, a, b *mesh.Mesh) (*mesh.Mesh, error) {
	var kernel occt.Kernel
	defer kernel.Close()
	w := kernel.Work(ctx)
	solids := w.Solids(w.Boolean(operation, solid(w, a), solid(w, b)))
	if w.Err() == nil && len(solids) == 0 {
		return nil, diag.New(EmptyResult, "Nothing is left: the result has no volume.", "Check that the meshes stand where you expect, in the same units.")
	}
	result := w.Mesh(w.Compound(solids...))
	if w.Err() != nil {
		return nil, w.Err()
	}
	if !result.Watertight() || !plausible(operation, a.Volume(), b.Volume(), result.Volume()) {
		return nil, diag.New(occt.Failed, "The meshes could not be combined into a closed surface of a possible volume.",
			"Check that neither passes through itself, and move one a little where they barely touch.")
	}
	return result, nil
}

// plausible reports whether an operation on volumes a and b can give that result at most.
// There is no lower bound, since a and b count twice where a mesh's shells overlap.
func plausible(operation occt.Operation, a, b, result float64) bool {
	most := map[occt.Operation]float64{occt.Fuse: a + b, occt.Cut: a, occt.Common: min(a, b)}[operation]
	return result > 0 && result <= most*(1+1e-6)
}

// solid builds a mesh from its largest shell down. One that faces inward is a cavity.
func solid(w *occt.Work, m *mesh.Mesh) occt.Shape {
	type shell struct {
		*mesh.Mesh
		volume float64
	}
	var shells []shell
	for _, s := range m.Shells() {
		shells = append(shells, shell{s, s.Volume()})
	}
	slices.SortStableFunc(shells, func(a, b shell) int { return cmp.Compare(math.Abs(b.volume), math.Abs(a.volume)) })
	shape := w.Faceted(shells[0].Mesh)
	for rest := shells[1:]; len(rest) > 0; {
		cavity, operation := rest[0].volume < 0, occt.Fuse
		var tools []occt.Shape
		for ; len(rest) > 0 && rest[0].volume < 0 == cavity; rest = rest[1:] {
			if cavity {
				operation = occt.Cut
				turnInsideOut(rest[0].Mesh)
			}
			tools = append(tools, w.Faceted(rest[0].Mesh))
		}
		shape = w.Boolean(operation, shape, tools...)
	}
	return shape
}

func turnInsideOut(m *mesh.Mesh) {
	for i, t := range m.Triangles {
		m.Triangles[i] = [3]int{t[0], t[2], t[1]}
	}
}
