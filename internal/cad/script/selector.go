package script

import (
	"reflect"
	"regexp"
	"strconv"

	"ksupervise/internal/cad/mesh"
)

// Faces selects faces by a name or, if that is empty, by a query.
type Faces struct {
	Name  string    `json:",omitzero"`
	Query FaceQuery `json:",omitzero"`
}

// A Place is the part of a query that faces and edges share. What is nil or zero is not asked.
type Place struct {
	At        [3]*float64
	Tolerance float64
	// ToleranceGiven is false where Tolerance is the default.
	ToleranceGiven bool `json:",omitzero"`
	Within         *mesh.Box
	Near           *mesh.Vec
}

// A FaceQuery matches the faces that meet all of its conditions.
type FaceQuery struct {
	Place
	Normal, PlaneNormal mesh.Vec
	Surface             string
	Contains            *mesh.Vec
	MinArea, MaxArea    *float64
}

// An EdgeQuery matches the edges that meet all of its conditions.
type EdgeQuery struct {
	Place
	Parallel, Perpendicular mesh.Vec
	AngleTolerance          float64
	Convex, Concave         *bool
	MinAngle, MaxAngle      *float64
	Curve                   string
}

// Edges selects edges: those of faces, the one of an index, the one whose middle is a point, or else by a query.
type Edges struct {
	Faces  []Faces   `json:",omitzero"`
	Index  *int      `json:",omitzero"`
	Middle *mesh.Vec `json:",omitzero"`
	Query  EdgeQuery `json:",omitzero"`
}

// ParseFaces reads a face name or a FaceQuery from decoded JSON.
func ParseFaces(data any) (Faces, error) { return parse("query", data, value.faces) }

// ParseEdges reads an edge selector from decoded JSON.
func ParseEdges(data any) (Edges, error) { return parse("query", data, value.edges) }

func parse[T any](name string, data any, read func(value) T) (result T, err error) {
	if failure := attempt(func() { result = read(value{name, data}) }); failure != nil {
		return result, failure
	}
	return result, nil
}

var (
	faceReference = regexp.MustCompile(`^@kc\[[^/\]]+/face/([^\]]+)\]$`)
	edgeReference = regexp.MustCompile(`^@kc\[([^/\]]+)/edge/e(\d{1,9})\]$`)
)

func (v value) faces() Faces {
	if name, ok := v.data.(string); ok && name != "" {
		return Faces{Name: faceReference.ReplaceAllString(name, "$1")}
	}
	as[map[string]any](v, "a face name or a face query")
	if face := v.get("face"); face.given() {
		return v.object("face").get("face").faces()
	}
	v.object("atX atY atZ tolerance byNormal parallelTo inPlane ofSurfaceType containsPoint minArea maxArea boundingBoxIn near")
	q := FaceQuery{
		Place: v.where("boundingBoxIn"), Normal: v.get("byNormal").optionalDirection(), Contains: v.get("containsPoint").optionalVec(),
		MinArea: v.get("minArea").optionalNumber(), MaxArea: v.get("maxArea").optionalNumber(),
	}
	if plane := v.either("parallelTo", "inPlane"); plane.given() {
		q.PlaneNormal = pick(plane, normals)
	}
	if surface := v.get("ofSurfaceType"); surface.given() {
		q.Surface = surface.oneOf("PLANE", "CYLINDER", "SPHERE", "CONE", "TORUS", "BSPLINE")
	}
	return Faces{Query: q}
}

// either returns an option that has two names. If both are given, they must agree.
func (v value) either(name, other string) value {
	a, b := v.get(name), v.get(other)
	if a.given() && b.given() && !reflect.DeepEqual(a.data, b.data) {
		reject(InvalidArgs, "Leave out one of them.", "%s: %s and %s mean the same, but have different values.", v.name, name, other)
	}
	return a.or(b.data)
}

func (v value) faceList() (list []Faces) {
	for _, item := range v.several() {
		list = append(list, item.faces())
	}
	return list
}

func (v value) where(region string) Place {
	p := Place{Tolerance: v.get("tolerance").or(1.0).between(0, 1e7), ToleranceGiven: v.get("tolerance").given(), Near: v.get("near").optionalVec()}
	for i, key := range []string{"atX", "atY", "atZ"} {
		p.At[i] = v.get(key).optionalNumber()
	}
	switch r := v.get(region); {
	case r.get("min").given():
		p.Within = &mesh.Box{Min: r.object("min max").get("min").vec(), Max: r.get("max").vec()}
	case r.given():
		r.object("xMin xMax yMin yMax zMin zMax")
		p.Within = &mesh.Box{}
		for i, axis := range []string{"x", "y", "z"} {
			p.Within.Min[i], p.Within.Max[i] = r.get(axis+"Min").numberOr(-1e12), r.get(axis+"Max").numberOr(1e12)
		}
	}
	return p
}

func (v value) edges() Edges {
	text, isText := v.data.(string)
	switch match := edgeReference.FindStringSubmatch(text); {
	case match != nil:
		index, _ := strconv.Atoi(match[2])
		return Edges{Index: &index}
	case isText:
		return Edges{Faces: v.faceList()}
	case v.get("face").given():
		return Edges{Faces: v.object("face").get("face").faceList()}
	case v.get("middle").given(): // from selectEdges
		return Edges{Middle: v.get("middle").optionalVec()}
	}
	v.object("atX atY atZ within parallel parallelTo perpendicular convex concave minAngle maxAngle ofCurveType tolerance angleTolerance near")
	q := EdgeQuery{
		Place: v.where("within"), AngleTolerance: v.get("angleTolerance").or(10.0).between(0, 90),
		Parallel: v.either("parallel", "parallelTo").optionalDirection(), Perpendicular: v.get("perpendicular").optionalDirection(),
		MinAngle: v.get("minAngle").optionalNumber(), MaxAngle: v.get("maxAngle").optionalNumber(),
	}
	if convex := v.get("convex"); convex.given() {
		q.Convex = new(convex.flag())
	}
	if concave := v.get("concave"); concave.given() {
		q.Concave = new(concave.flag())
	}
	if curve := v.get("ofCurveType"); curve.given() {
		q.Curve = curve.oneOf("LINE", "CIRCLE", "ELLIPSE", "BSPLINE")
	}
	return Edges{Query: q}
}
