package model

import (
	"context"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// What a body is made of. See package occt.
type (
	Measures = occt.Measures
	Face     = occt.Face
	Edge     = occt.Edge
	Hole     = occt.Hole
)

// A Body is an exact shape of one or more solids. It is usable until its model is closed.
type Body struct {
	session *session
	node    *script.Node
	shape   occt.Shape
	mesh    *mesh.Mesh

	tools   []tool                  // of a hole or a cutout
	letters *letters                // of an embossed text
	panels  []panel                 // of a bent sheet
	moved   []movedFace             // by an offset
	traces  map[string][]occt.Shape // see builder.trace

	patches *[]patch // see builder.patches
	surface *Surface
}

// outcome returns a result, or the builder's error.
func outcome[T any](b *builder, result T) (T, error) {
	if err := b.Err(); err != nil {
		var none T
		return none, Diagnose(err)
	}
	return result, nil
}

// Measure returns the volume, area, bounding box and counts.
func (body *Body) Measure(ctx context.Context) (Measures, error) {
	b := body.session.builder(ctx)
	return outcome(b, b.Measure(body.shape))
}

// Mesh returns the triangulated surface. It is shared: do not change it.
// It fails once ctx has ended, also if the mesh is known, which ends any loop over the parts' meshes.
func (body *Body) Mesh(ctx context.Context) (m *mesh.Mesh, err error) {
	if ctx.Err() != nil {
		return nil, Diagnose(ctx.Err())
	}
	if body.mesh == nil {
		b := body.session.builder(ctx)
		body.mesh, err = outcome(b, b.Mesh(body.shape))
	}
	return body.mesh, err
}

// Faces lists the faces that match a face name, or a FaceQuery in its JSON form; nil matches all.
func (body *Body) Faces(ctx context.Context, query any) ([]Face, error) {
	var selector script.Faces
	b := body.session.builder(ctx)
	if query != nil {
		var err error
		selector, err = script.ParseFaces(query)
		b.Fail(err)
	}
	return outcome(b, b.matchFaces(body, selector))
}

// Edges lists the edges that match an EdgeQuery in its JSON form; nil matches all.
func (body *Body) Edges(ctx context.Context, query any) ([]Edge, error) {
	b := body.session.builder(ctx)
	selector, err := script.ParseEdges(query)
	b.Fail(err)
	return outcome(b, b.matchEdges(body, selector))
}

// Holes lists the cylindrical holes.
func (body *Body) Holes(ctx context.Context) ([]Hole, error) {
	b := body.session.builder(ctx)
	return outcome(b, b.Holes(body.shape))
}

// BREP returns the body in OpenCASCADE's own format, which gmsh reads.
func (body *Body) BREP(ctx context.Context) ([]byte, error) {
	b := body.session.builder(ctx)
	return outcome(b, b.BREP(body.shape))
}
