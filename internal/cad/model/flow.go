package model

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/script"
)

const (
	noFluid         = "cfd.domain.no-fluid"
	patchUnresolved = "cfd.study.patch-unresolved"
)

// A FlowStudy is a cfdStudy with its geometry.
type FlowStudy struct {
	script.Flow
	FeatureID string
	Location  *diag.Location // nil unless the script declares the study
	// Body is the part for external flow. For internal flow it holds the fluid, and may hold more.
	Body *Body

	// The rest is for internal flow, and its faces are Body's.
	Passages []Passage
	Inlet    Port
	Outlets  []Port
	// Closed are the faces at which the fluid meets neither the part nor a port. They count as walls.
	Closed []Face
}

// A Passage is a connected piece of fluid.
type Passage struct {
	Faces  []Face
	Volume float64
}

// A Port is where fluid enters or leaves.
type Port struct {
	Faces           []Face
	Area, Perimeter float64
}

// FlowStudy returns the script's cfdStudy of that name, or its last one, with the
// members of changes in place of its own. If the script has none, changes is the
// whole study, and it is of the whole model.
func (m *Model) FlowStudy(ctx context.Context, name string, changes map[string]any) (*FlowStudy, error) {
	body, err := m.Shape(ctx, "")
	if err != nil {
		return nil, err
	}
	declared, err := m.declaredFlow(name, len(changes) > 0)
	if err != nil {
		return nil, err
	}
	spec := map[string]any{}
	maps.Copy(spec, declared.Spec)
	if changes["velocity"] != nil || changes["flowRateLpm"] != nil {
		spec["velocity"], spec["flowRateLpm"] = nil, nil
	}
	maps.Copy(spec, changes)
	study := &FlowStudy{FeatureID: declared.Feature, Location: declared.Location, Body: body}
	if study.Flow, err = script.ParseFlow(spec); err != nil {
		return nil, err
	}
	b := m.session.builder(ctx)
	if declared.Spec != nil {
		study.Body = b.build(m.result.Nodes[declared.Node])
	}
	if !study.External && b.Err() == nil {
		b.findFluid(study)
	}
	b.blame(study.FeatureID, study.Location)
	return outcome(b, study)
}

func (m *Model) declaredFlow(name string, optional bool) (script.FlowStudy, error) {
	var names []string
	for _, study := range slices.Backward(m.result.Flows) {
		if name == "" || name == study.Name {
			return study, nil
		}
		names = slices.Insert(names, 0, study.Name)
	}
	switch {
	case names != nil:
		return script.FlowStudy{}, diag.New(InvalidArgs, fmt.Sprintf("The script has no flow study named %q.", name), "It has: "+strings.Join(names, ", ")+".")
	case name != "" || !optional:
		return script.FlowStudy{}, diag.New("cfd.study.missing", "The script declares no flow study.",
			"Call shape.cfdStudy({flow, velocity, …}) in it, or give the flow, the velocity and any ports inline.")
	}
	return script.FlowStudy{}, nil
}

// findFluid sets the members of a study that are for internal flow.
func (b *builder) findFluid(study *FlowStudy) {
	open := func(Face) bool { return false }
	if !study.SolidIsFluid {
		study.Body, open = b.emptySpace(study.Body)
	}
	inlet := b.portFaces(study, "inlet", study.Flow.Inlet...)
	var outlets [][]Face
	for _, selector := range study.Flow.Outlets {
		outlets = append(outlets, b.portFaces(study, "outlet", selector))
	}
	if b.Err() != nil {
		return
	}
	anyOutlet := slices.Concat(outlets...)
	var inner, outer []Passage
	deadEnd := false
	for _, p := range b.passages(study.Body) {
		fed, drained := len(sharedFaces(p.Faces, inlet)) > 0, len(sharedFaces(p.Faces, anyOutlet)) > 0
		switch around := liesAround(p, open); {
		case fed && drained && around:
			outer = append(outer, p)
		case fed && drained:
			inner = append(inner, p)
		case fed && !around:
			deadEnd = true
		}
	}
	// A selector such as {atX: 0} also matches the corners between a round pipe and its box.
	if study.Passages = inner; inner == nil && !deadEnd {
		study.Passages = outer
	}
	if study.Passages == nil || deadEnd {
		b.fail(noFluid, "Check that the passage goes all the way through, and that the inlet selects no blind hole.", "No passage leads from the inlet to an outlet.")
	}
	var fluid, ports []Face
	for _, p := range study.Passages {
		fluid = append(fluid, p.Faces...)
	}
	for i, faces := range append([][]Face{inlet}, outlets...) {
		if faces = sharedFaces(fluid, faces); len(faces) == 0 {
			b.fail(patchUnresolved, "", "The fluid from the inlet does not reach outlet %d.", i)
		} else if len(sharedFaces(ports, faces)) > 0 {
			b.fail(patchUnresolved, "Narrow the selectors. atX, atY and atZ reach 1 mm unless a tolerance is given.", "Outlet %d shares a face with another port.", i)
		}
		if ports = append(ports, faces...); i == 0 {
			study.Inlet = b.port(study.Body, faces)
		} else {
			study.Outlets = append(study.Outlets, b.port(study.Body, faces))
		}
	}
	b.checkPorts(study, fluid)
	study.Closed = slices.DeleteFunc(fluid, func(f Face) bool { return !open(f) || hasFace(ports, f) })
}

// checkPorts fails if a selector of a port takes more of the fluid's faces than can have been meant.
func (b *builder) checkPorts(study *FlowStudy, fluid []Face) {
	for i, selector := range slices.Concat(study.Flow.Inlet, study.Flow.Outlets) {
		what := "the inlet"
		if i >= len(study.Flow.Inlet) {
			what = fmt.Sprint("outlet ", i-len(study.Flow.Inlet)+1)
		}
		found := sharedFaces(fluid, b.selectFaces(study.Body, selector))
		if d := tooWide(study.Body, selector, found, "cfd.study.patch-ambiguous", fmt.Sprintf("%s of study %q", what, study.Name)); d != nil {
			b.Fail(d)
		}
	}
}

// emptySpace returns a part's bounding box less the part, and a test for the faces that lie on the box.
func (b *builder) emptySpace(part *Body) (space *Body, open func(Face) bool) {
	// The box is a little smaller, so that it cuts the part cleanly where it would only touch it.
	inset := mesh.Vec{1e-3, 1e-3, 1e-3}
	bounds := b.Bounds(part.shape)
	bounds = mesh.Box{Min: bounds.Min.Add(inset), Max: bounds.Max.Sub(inset)}
	node := func(recipe script.Recipe, inputs ...*script.Node) *script.Node {
		return &script.Node{Recipe: recipe, Key: "empty space " + recipe.Op + part.node.Key, Inputs: inputs}
	}
	box := node(script.Recipe{Op: "transform", Transform: mesh.Translation(bounds.Min)}, node(script.Recipe{Op: "box", Size: bounds.Size()}))
	attempt := b.builder(b.ctx)
	space = attempt.build(node(script.Recipe{Op: "subtract"}, box, part.node))
	if err := attempt.Err(); err != nil {
		if Diagnose(err).Code == emptyResult {
			b.fail(noFluid, "If the shape is the fluid itself, set fluidVolume to 'solid'.", "The part fills its bounding box, so there is no room for fluid.")
		}
		b.Fail(err)
	}
	return space, func(f Face) bool {
		for i := range 3 {
			if f.Bounds.Max[i] < bounds.Min[i]+1e-4 || f.Bounds.Min[i] > bounds.Max[i]-1e-4 {
				return true
			}
		}
		return false
	}
}

func (b *builder) portFaces(study *FlowStudy, role string, selectors ...script.Faces) []Face {
	if b.Err() != nil {
		return nil
	}
	attempt := b.builder(b.ctx)
	found := attempt.selectFaces(study.Body, selectors...)
	if err := attempt.Err(); err != nil {
		if d := Diagnose(err); strings.HasPrefix(d.Code, "feature.") {
			b.fail(patchUnresolved, "Ports are faces of the fluid, which is the part's bounding box less the part unless fluidVolume is 'solid'. "+d.Hint,
				"The study %q has no %s. %s", study.Name, role, d.Message)
		}
		b.Fail(err)
	}
	return found
}

// passages splits a body into its solids. Their faces have the indexes that they have in the body.
func (b *builder) passages(body *Body) (list []Passage) {
	all := b.Topology(body.shape).Faces
	for _, solid := range b.Solids(body.shape) {
		p := Passage{Volume: b.Volume(solid)}
		for _, own := range b.Topology(solid).Faces {
			if b.Err() != nil {
				return nil
			}
			i := slices.IndexFunc(all, func(f Face) bool {
				return f.Centroid.Sub(own.Centroid).Len() < 1e-5 && f.Point.Sub(own.Point).Len() < 1e-5 && math.Abs(f.Area-own.Area) <= 1e-6*f.Area
			})
			if b.demand(i >= 0); i >= 0 {
				p.Faces = append(p.Faces, all[i])
			}
		}
		list = append(list, p)
	}
	return list
}

// liesAround reports whether a passage is outside the part: it reaches an edge of the
// bounding box, so that two of its open faces meet.
func liesAround(p Passage, open func(Face) bool) bool {
	faceAt := map[int]int{}
	for _, f := range p.Faces {
		if !open(f) {
			continue
		}
		for _, edge := range f.Edges {
			if other, seen := faceAt[edge]; seen && other != f.Index {
				return true
			}
			faceAt[edge] = f.Index
		}
	}
	return false
}

func (b *builder) port(body *Body, faces []Face) Port {
	p := Port{Faces: faces}
	for _, f := range faces {
		p.Area += f.Area
	}
	own := func(index int) bool { return hasFace(faces, Face{Index: index}) }
	foreign := func(index int) bool { return !own(index) }
	for _, e := range b.Topology(body.shape).Edges {
		if b.Err() != nil {
			break
		}
		if slices.ContainsFunc(e.Faces, own) && slices.ContainsFunc(e.Faces, foreign) {
			p.Perimeter += e.Length
		}
	}
	if p.Perimeter == 0 {
		b.fail(patchUnresolved, "Select the faces where the fluid enters and leaves.", "A port covers a whole closed surface.")
	}
	return p
}

func hasFace(faces []Face, face Face) bool {
	return slices.ContainsFunc(faces, func(f Face) bool { return f.Index == face.Index })
}

func sharedFaces(faces, others []Face) []Face {
	among := map[int]bool{}
	for _, f := range others {
		among[f.Index] = true
	}
	return slices.DeleteFunc(slices.Clone(faces), func(f Face) bool { return !among[f.Index] })
}
