package picture

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/render"
)

// palette colours the parts that the script left plain, so that they can be told apart.
var palette = []string{"#a9b6c6", "#e0a458", "#6b9bd1", "#86b38a", "#cf7f78", "#a48fc4", "#d6c875", "#6fb7b7"}

// scene returns the parts that the style shows, where it shows them.
func (s Style) scene(ctx context.Context, m *model.Model) (render.Scene, error) {
	var scene render.Scene
	shown, err := s.shown(m.Parts)
	if err != nil {
		return scene, err
	}
	var boxes []mesh.Box
	for i, part := range m.Parts {
		if !shown[i] {
			continue
		}
		surface, coats, err := part.Coats(ctx)
		if err != nil {
			return scene, err
		}
		if len(surface.Triangles) == 0 {
			continue
		}
		look := part.Appearance
		body := render.Body{Name: part.Name, Mesh: surface, Coats: coats, Placement: part.Placement, Color: look.Color,
			Metalness: look.Metalness, Roughness: look.Roughness, Transparency: 1 - look.Opacity}
		if body.Color == "" {
			body.Color = palette[i%len(palette)]
		}
		box, err := placedBounds(ctx, part, body)
		if err != nil {
			return scene, err
		}
		scene.Bodies, boxes = append(scene.Bodies, body), append(boxes, box)
	}
	if len(boxes) == 0 {
		return scene, invalid("Check the script, and the parts that are focused or hidden.", "No part is left to draw.")
	}
	s.explode(scene.Bodies, boxes)
	scene.Bounds = union(boxes)
	return scene, nil
}

func union(boxes []mesh.Box) mesh.Box {
	all := boxes[0]
	for _, box := range boxes {
		all = all.Union(box)
	}
	return all
}

// placedBounds is exact if the part stands square to the axes. Otherwise it is as good as the mesh.
func placedBounds(ctx context.Context, part *model.Part, body render.Body) (mesh.Box, error) {
	for i := range 3 {
		if c := part.Placement.Column(i); max(c[0]*c[0], c[1]*c[1], c[2]*c[2]) < 1-1e-12 {
			return mesh.BoxOf(slices.Collect(render.Scene{Bodies: []render.Body{body}}.Points())...), nil
		}
	}
	measures, err := part.Body.Measure(ctx)
	return measures.Bounds.Transformed(part.Placement), err
}

// explode moves the bodies, and their boxes, away from their common centre.
func (s Style) explode(bodies []render.Body, boxes []mesh.Box) {
	along := mesh.Vec{s.Explode, s.Explode, s.Explode}
	if axis, ok := axisIndex(s.ExplodeMode); ok {
		along = mesh.Vec{}
		along[axis] = s.Explode
	}
	center := union(boxes).Center()
	for i := range bodies {
		move := mesh.Translation(mesh.Scaling(along).Point(boxes[i].Center().Sub(center)))
		bodies[i].Placement, boxes[i] = bodies[i].Placement.Then(move), boxes[i].Transformed(move)
	}
}

// shown says of each part whether it is in focus and not hidden.
func (s Style) shown(parts []*model.Part) ([]bool, error) {
	focused, err := matching(parts, s.Focus)
	if err != nil {
		return nil, err
	}
	hidden, err := matching(parts, s.Hide)
	if err != nil {
		return nil, err
	}
	for i := range parts {
		focused[i] = (focused[i] || len(s.Focus) == 0) && !hidden[i]
	}
	return focused, nil
}

// matching marks the parts that the patterns name. A pattern that is no part's
// name is a list with commas, each of whose entries must match something.
func matching(parts []*model.Part, patterns []string) ([]bool, error) {
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.Name
	}
	marks := make([]bool, len(parts))
	for _, list := range patterns {
		if i := slices.Index(names, list); i >= 0 {
			marks[i] = true
			continue
		}
		for pattern := range strings.SplitSeq(list, ",") {
			wild := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.TrimSpace(pattern)))
			matcher, err := regexp.Compile("^(?s:" + wild + ")$")
			if err != nil || !slices.ContainsFunc(names, matcher.MatchString) {
				return nil, invalid("The parts are: "+strings.Join(names, ", ")+".", "No part is named %q.", pattern)
			}
			for i, name := range names {
				marks[i] = marks[i] || matcher.MatchString(name)
			}
		}
	}
	return marks, nil
}
