package viewer

import (
	"context"
	"fmt"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

const (
	noModel         = "viewer.no-model"
	staleGeneration = "viewer.stale-generation"
	maxSelections   = 1000
)

// A Selection is a face or an edge of a part. Its tags are also those of the MCP tools' schema.
type Selection struct {
	ShapeIndex int    `json:"shapeIndex" need:"yes" min:"0" help:"The part, counting from 0."`
	Kind       string `json:"kind" need:"yes" enum:"face edge"`
	ID         int    `json:"id" need:"yes" min:"0" help:"The index of the face or edge within that part."`
	FeatureID  string `json:"featureId" help:"The feature that made the part."`
}

// State is what is selected, and in which model.
type State struct {
	Selection  *Selection  `json:"selection"`  // the latest, or nil
	Selections []Selection `json:"selections"` // all, the latest last
	Details    []detail    `json:"details"`    // one for each of Selections
	Revision   int         `json:"revision"`   // counts the changes
	Generation int         `json:"modelGeneration"`
}

// A detail describes a face or an edge where it stands in the model.
type detail = map[string]any

func newState(revision, generation int) State {
	return State{Selections: []Selection{}, Details: []detail{}, Revision: revision, Generation: generation}
}

// A Change replaces what is selected.
type Change struct {
	Selection  *Selection  `json:"selection"`
	Selections []Selection `json:"selections,omitempty"`
	Generation int         `json:"model_generation"` // of the model that the ids belong to
}

// A Keeper keeps a selection: it is the Viewer, or a Studio.
type Keeper interface {
	Selected(ctx context.Context) (State, error)
	Select(ctx context.Context, change Change) (State, error)
}

func errNoModel() error {
	if Off() {
		return diag.New(noModel, "The viewer is off, because of "+setting+".", "Start the server without that variable, or give a studio_url.")
	}
	return diag.New(noModel, "The viewer has no model yet.", "Call evaluate_script, and have the user open its viewerUrl.")
}

// Selected returns what is selected.
func (v *Viewer) Selected(context.Context) (State, error) {
	now := v.now()
	if now.shown == nil {
		return State{}, errNoModel()
	}
	return now.state, nil
}

// Select replaces what is selected, if the change is for the model that is shown.
func (v *Viewer) Select(_ context.Context, change Change) (State, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.shown == nil:
		return State{}, errNoModel()
	case change.Generation != v.state.Generation:
		return State{}, diag.New(staleGeneration, fmt.Sprintf("The selection is for model generation %d, but the viewer shows generation %d.", change.Generation, v.state.Generation),
			"Ids change when the model is rebuilt. Find the face again with ray_pick.")
	case len(change.Selections) > maxSelections:
		return State{}, diag.New(model.InvalidArgs, fmt.Sprintf("At most %d faces and edges can be selected.", maxSelections), "")
	}
	wanted := change.Selections
	if change.Selection != nil {
		wanted = append(slices.Clip(wanted), *change.Selection)
	}
	state := newState(v.state.Revision+1, v.state.Generation)
	for _, s := range wanted {
		if err := v.shown.complete(&s); err != nil {
			return State{}, err
		}
		state.Selections = append(slices.DeleteFunc(state.Selections, func(earlier Selection) bool { return earlier == s }), s)
		state.Selection = &s
	}
	for _, s := range state.Selections {
		state.Details = append(state.Details, v.shown.shapes[s.ShapeIndex].detail(s))
	}
	v.state = state
	v.announce()
	return state, nil
}

// Showing returns the parts that the viewer shows, and their generation.
func (v *Viewer) Showing() ([]*Shape, int, error) {
	now := v.now()
	if now.shown == nil {
		return nil, 0, errNoModel()
	}
	return now.shown.shapes, now.state.Generation, nil
}

// In reports whether a model's parts hold this very shape, at its index and in its place.
func (s *Shape) In(parts []*Shape) bool {
	if s.Index < 0 || s.Index >= len(parts) {
		return false
	}
	part := parts[s.Index]
	return part.key == s.key && part.placement == s.placement && part.FeatureID == s.FeatureID
}

// complete checks a selection against the model, and fills in its feature.
func (m *shown) complete(s *Selection) error {
	invalid := func(format string, args ...any) error {
		return diag.New(model.InvalidArgs, fmt.Sprintf(format, args...), "ray_pick gives a selection that fits.")
	}
	if s.ShapeIndex < 0 || s.ShapeIndex >= len(m.shapes) {
		return invalid("There is no shape %d: the model has %d, counted from 0.", s.ShapeIndex, len(m.shapes))
	}
	shape := m.shapes[s.ShapeIndex]
	count, known := map[string]int{"face": shape.faceCount(), "edge": len(shape.edges)}[s.Kind]
	switch {
	case !known:
		return invalid("A selection's kind is face or edge; got %.60q.", s.Kind)
	case s.Kind == "edge" && shape.faces == nil:
		return invalid("The edges of shape %d cannot be selected, because the model has more than %d faces.", s.ShapeIndex, describedFaces)
	case s.ID < 0 || s.ID >= count:
		return invalid("Shape %d has no %s %d: it has %d, counted from 0.", s.ShapeIndex, s.Kind, s.ID, count)
	case s.FeatureID != "" && s.FeatureID != shape.FeatureID:
		return invalid("Shape %d was made by %s, not by %.60q.", s.ShapeIndex, shape.FeatureID, s.FeatureID)
	}
	s.FeatureID = shape.FeatureID
	return nil
}

func (s *Shape) detail(of Selection) detail {
	d := detail{"part": s.Name}
	switch {
	case of.Kind == "edge":
		e := s.edges[of.ID]
		d["curveType"], d["length"], d["start"], d["end"], d["middle"] = e.Curve, e.Length, s.placed(e.Start), s.placed(e.End), s.placed(e.Middle)
		if e.Curve == "CIRCLE" {
			center, radius := circleOf(e)
			d["center"], d["radius"] = mesh.RoundVec(s.placed(center), 4), radius
		}
	case of.ID < len(s.faces):
		f := s.faces[of.ID]
		d["surfaceType"], d["area"], d["centroid"], d["normal"] = f.Surface, f.Area, s.placed(f.Centroid), s.turned(f.Normal)
		if f.Radius > 0 {
			d["radius"] = f.Radius
		}
	}
	return d
}

// circleOf returns the centre and the radius of an edge that is a circle or an arc.
func circleOf(e model.Edge) (center mesh.Vec, radius float64) {
	// The centre lies on the line from the arc's middle through the middle of its chord.
	inward := mix(e.Start, e.End, 0.5).Sub(e.Middle)
	toStart := e.Start.Sub(e.Middle)
	radius = toStart.Dot(toStart) / (2 * max(inward.Len(), 1e-12))
	return e.Middle.Add(inward.Unit().Scale(radius)), mesh.Round(radius, 4)
}
