package model

import (
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/script"
)

func (h host) FaceCentre(n *script.Node, name string) (mesh.Vec, error) {
	return measure(h, n, func(b *builder, body *Body) mesh.Vec {
		face := b.connectorFace(body, name)
		if b.Err() != nil || face.Surface != "PLANE" {
			return face.Centroid
		}
		if way, differ := b.missedMiddle(face, faceFrame(face.Centroid, face.Normal)); differ {
			b.warn(n, offCentre, "To put it elsewhere, give the connector's origin as {kind: 'vec3', value: [x, y, z]}.",
				"A connector on %.60q lies at the face's centroid, %s, which is %.3g mm from the middle of the face, %s. A hole, a fillet or a notch moves the centroid.",
				name, pointText(face.Centroid), way.Len(), pointText(face.Centroid.Add(way)))
		}
		return face.Centroid
	})
}

// connectorFace returns the face that a connector names. Here, as in the Node kernelCAD,
// the name of a box's side means the face on that side of the shape's bounding box.
func (b *builder) connectorFace(body *Body, name string) Face {
	var outermost []Face
	if normal, side := sides[name]; side {
		bounds := b.Bounds(body.shape)
		end := max(bounds.Min.Dot(normal), bounds.Max.Dot(normal))
		outermost = slices.DeleteFunc(slices.Clone(b.Topology(body.shape).Faces), func(f Face) bool { return f.Centroid.Dot(normal) < end-1e-4 })
	}
	const hint = "Name the face that you mean with faceLabels, or give the connector's origin as {kind: 'vec3', value: [x, y, z]}."
	switch {
	case len(outermost) == 0:
		return b.oneFace(body, script.Faces{Name: name}, "connector")
	case len(outermost) > 1:
		b.fail(ambiguous, hint, "A connector needs one face, and the shape has %d at its %s: %v.", len(outermost), name, Summarize(outermost))
	default:
		if named := b.builder(b.ctx).namedFaces(body, name); len(named) > 0 && !hasFace(named, outermost[0]) {
			b.warn(body.node, "assembly.connector.other-face", hint, "For a connector, %q is the outermost face on that side, %v. For a hole it is %v.", name, Summarize(outermost), Summarize(named))
		}
	}
	return outermost[0]
}
