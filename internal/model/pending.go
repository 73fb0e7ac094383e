package model

import (
	"context"

	"ksupervise/diag"
	"ksupervise/internal/mesh"
	"ksupervise/internal/occt"
)

var errPending = diag.New("feature.unsupported", "Modelling is not built yet.", "")

// What a body is made of. See package occt.
type (
	Measures = occt.Measures
	Face     = occt.Face
	Edge     = occt.Edge
	Hole     = occt.Hole
)

// A Body is an exact shape of one or more solids. It is usable until its model is closed.
type Body struct{}

// Measure returns the volume, area, bounding box and counts.
func (b *Body) Measure(ctx context.Context) (Measures, error) { return Measures{}, errPending }

// Mesh returns the triangulated surface. It is shared: do not change it.
func (b *Body) Mesh(ctx context.Context) (*mesh.Mesh, error) { return nil, errPending }

// Faces lists the faces that match a FaceQuery in its JSON form; nil matches all.
func (b *Body) Faces(ctx context.Context, query any) ([]Face, error) { return nil, errPending }

// Edges lists the edges that match an EdgeQuery in its JSON form; nil matches all.
func (b *Body) Edges(ctx context.Context, query any) ([]Edge, error) { return nil, errPending }

// Holes lists the cylindrical holes.
func (b *Body) Holes(ctx context.Context) ([]Hole, error) { return nil, errPending }

// BREP returns the body in OpenCASCADE's own format, which gmsh reads.
func (b *Body) BREP(ctx context.Context) ([]byte, error) { return nil, errPending }

// STEP returns the body as a STEP file.
func (b *Body) STEP(ctx context.Context) ([]byte, error) { return nil, errPending }

// A Study is a feaStudy with its faces found on the body.
type Study struct {
	Name            string
	FeatureID       string
	Location        *diag.Location // nil for an inline study
	Body            *Body
	Material        Material
	Fixed           []Face
	Loads           []Load
	MeshSize        float64 // 0 if not given
	MinSafetyFactor float64 // 0 if not given
}

// A Load is a total force in N, spread over faces.
type Load struct {
	Name  string
	Faces []Face
	Force mesh.Vec
}

// InlineStudy makes a study of the whole model from the argument of feaStudy in
// its JSON form: material, fixed, loads, and optionally meshSize, minSafetyFactor and name.
func (m *Model) InlineStudy(ctx context.Context, spec map[string]any) (*Study, error) {
	return nil, errPending
}

// A Collision is two placed parts that share volume.
type Collision struct {
	A, B   string
	Volume float64 // mm3
}

// Collisions lists the pairs of parts that overlap. Parts that only touch do not.
func (m *Model) Collisions(ctx context.Context) ([]Collision, error) { return nil, errPending }

// A Difference is what turns one body into another, in mm3.
type Difference struct{ Added, Removed, Common float64 }

// Compare measures the difference of two bodies, which may belong to different models.
func Compare(ctx context.Context, base, revised *Body) (Difference, error) {
	return Difference{}, errPending
}

// Formats are the formats of Export.
var Formats = []string{"step", "stl", "3mf", "glb", "obj", "brep"}

// ExportOptions say what to export, and where.
type ExportOptions struct {
	Format, Path string
	Part         string // only this part, placed
	FeatureID    string // only what this feature made
	NoVerify     bool   // write a mesh even if it is not watertight
}

// Written describes an exported file.
type Written struct {
	Name       string `json:"name"` // the part, if it is one
	Path       string `json:"path"`
	Bytes      int    `json:"bytesWritten"`
	Triangles  int    `json:"triangleCount"` // 0 for an exact format
	Watertight bool   `json:"watertight"`
}

// Export writes one file, whole or not at all, and creates missing parents.
func (m *Model) Export(ctx context.Context, options ExportOptions) (Written, error) {
	return Written{}, errPending
}

// ExportParts writes <part>.<format> into the directory options.Path for each
// of the named parts, or for all if names is empty. It writes all or none.
func (m *Model) ExportParts(ctx context.Context, options ExportOptions, names []string) ([]Written, error) {
	return nil, errPending
}

// A STEPReport describes the solids of a STEP file.
type STEPReport struct {
	File          string        `json:"file"`
	SolidCount    int           `json:"solidCount"`
	HoleDetection string        `json:"holeDetection"`
	Solids        []SolidReport `json:"solids"`
}

// A SolidReport describes one solid of a STEP file.
type SolidReport struct {
	Index         int      `json:"index"`
	Name          string   `json:"name"`
	Bounds        mesh.Box `json:"bboxExact"`
	Volume        float64  `json:"volumeMm3"`
	FaceCount     int      `json:"faceCount"`
	HoleDetection string   `json:"holeDetection"`
	Holes         []Hole   `json:"holes"`
}

// InspectSTEP measures a STEP file.
func InspectSTEP(ctx context.Context, file string) (*STEPReport, error) { return nil, errPending }

// A Bundle is a STEP file turned into a script and its parts.
type Bundle struct {
	OutDir          string   `json:"outDir"`
	Script          string   `json:"script"`
	Manifest        string   `json:"manifest"`
	PartAssets      []string `json:"partAssets"`
	OccurrenceCount int      `json:"occurrenceCount"`
	DefinitionCount int      `json:"definitionCount"`
	Bounds          mesh.Box `json:"bbox"`
}

// ImportSTEP writes <name>.kcad.ts, manifest.json and parts/<sha256>.brep into
// outDir, which must not exist. An empty name means the file's own.
func ImportSTEP(ctx context.Context, file, outDir, name string) (*Bundle, error) {
	return nil, errPending
}
