package model

import (
	"context"

	"ksupervise/diag"
	"ksupervise/internal/cad/script"
)

// A Requirement is the outcome of a script's require(name, predicate).
type Requirement = script.Requirement

// Requirements lists the script's requirements. A model that failed has none.
func (m *Model) Requirements() []Requirement {
	if m.result == nil {
		return nil
	}
	return m.result.Requirements
}

// FeatureOf returns the id of the feature that made the shape of the i-th part.
func (m *Model) FeatureOf(i int) string { return m.result.Nodes[m.result.Parts[i].Node].Feature }

// A Binding says how many faces and edges a feature's selectors found.
type Binding struct {
	Feature      string
	Location     *diag.Location
	Faces, Edges int
}

// Bindings has an entry for each feature that selects faces or edges, and was built.
func (m *Model) Bindings(ctx context.Context) ([]Binding, error) {
	if m.result == nil {
		return nil, errNotBuilt
	}
	b := m.session.builder(ctx)
	var bindings []Binding
	for _, n := range m.result.Nodes {
		if len(n.Faces)+len(n.Blends) == 0 || len(n.Inputs) == 0 || b.bodies[n.Key] == nil {
			continue
		}
		input := b.build(n.Inputs[0])
		faces, edges := map[int]bool{}, map[int]bool{}
		for _, selector := range n.Faces {
			for _, f := range b.matchFaces(input, selector) {
				faces[f.Index] = true
			}
		}
		for _, blend := range n.Blends {
			for _, selector := range blend.Edges {
				for _, e := range b.matchEdges(input, selector) {
					if e.Angle >= sharp {
						edges[e.Index] = true
					}
				}
			}
		}
		bindings = append(bindings, Binding{n.Feature, n.Location, len(faces), len(edges)})
	}
	return outcome(b, bindings)
}

// Code returns the text of the script.
func (m *Model) Code() string { return m.session.source.Code }
