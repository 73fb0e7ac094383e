package mcpserver

import (
	"cmp"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

func init() {
	define(tool{name: "inspect", readOnly: true, description: "Measure or list one aspect of a script's model, or with of: 'step' the solids and holes of a STEP file. " +
		"Use of: 'faces' or 'edges' to try a query before a script relies on it."}, inspect)
}

type inspectArgs struct {
	script
	Of        string  `json:"of" need:"yes" enum:"shape step features params faces edges holes mass part-stats assembly mates" help:"What to report. For step, file is a STEP file."`
	FeatureID string  `json:"feature_id" help:"For shape, faces, edges, holes and mass: only what this feature made."`
	Query     fields  `json:"query" help:"For faces and edges: a query such as {byNormal: 'Z'} or {ofCurveType: 'CIRCLE'}."`
	Density   float64 `json:"density" above:"0" help:"For mass, in kg/m3. Default: each part's own or that of its material, or else 1000."`
}

// check refuses an argument that the aspect would ignore.
func (args inspectArgs) check() error {
	of := func(aspects ...string) bool { return slices.Contains(aspects, args.Of) }
	switch {
	case args.Query != nil && !of("faces", "edges"):
		return invalid("inspect: only faces and edges take a query.")
	case args.FeatureID != "" && !of("shape", "faces", "edges", "holes", "mass"):
		return invalid("inspect: only shape, faces, edges, holes and mass take a feature_id.")
	case args.Density != 0 && !of("mass"):
		return invalid("inspect: only mass takes a density.")
	case of("step") && (args.File == "" || args.Code != "" || args.Params != nil):
		return invalid("inspect: of 'step' needs file, the path of a STEP file, and takes no code or params.")
	}
	return nil
}

func inspect(c *call, args inspectArgs) error {
	if err := args.check(); err != nil {
		return err
	}
	if args.Of == "step" {
		c.progress.stage("Reading the STEP file")
		report, err := model.InspectSTEP(c.ctx, args.File, c.guard.Asset)
		c.result["report"] = report
		return err
	}
	declared := args.Of == "features" || args.Of == "params"
	return c.buildWith(args.script, declared, nil, func(m *model.Model) (err error) {
		switch args.Of {
		case "features":
			c.result["features"], c.result["declarations"] = list(m.Features), list(m.Declarations)
		case "params":
			c.result["params"] = list(m.Params)
		case "mates":
			c.result["mates"] = list(m.Mates)
		case "assembly":
			c.result["name"], c.result["mates"], c.result["declarations"] = m.Assembly, list(m.Mates), list(m.Declarations)
			fallthrough
		case "part-stats":
			c.result["parts"], err = partStats(c, m)
		case "shape", "mass":
			err = inspectMeasures(c, m, args)
		default:
			err = inspectTopology(c, m, args)
		}
		return err
	})
}

// list makes a nil slice an empty JSON array.
func list[T any](items []T) []T { return append([]T{}, items...) }

func partStats(c *call, m *model.Model) ([]fields, error) {
	var stats []fields
	for _, part := range m.Parts {
		body, err := part.Placed(c.ctx)
		if err != nil {
			return nil, err
		}
		measures, err := body.Measure(c.ctx)
		if err != nil {
			return nil, err
		}
		stats = append(stats, fields{"name": part.Name, "bbox": measures.Bounds, "volumeMm3": measures.Volume, "surfaceAreaMm2": measures.Area})
	}
	return stats, nil
}

func inspectMeasures(c *call, m *model.Model, args inspectArgs) error {
	measures, err := c.measure(m, args.FeatureID)
	if err != nil {
		return err
	}
	if args.Of == "mass" {
		density, center := cmp.Or(args.Density, defaultDensity), measures.Centroid
		if args.Density == 0 && args.FeatureID == "" && slices.ContainsFunc(m.Parts, func(p *model.Part) bool { return p.Density > 0 }) {
			if density, center, err = meanDensity(c, m); err != nil {
				return err
			}
		}
		c.result["mass"] = fields{"massKg": measures.Volume * 1e-9 * density, "densityKgM3": density, "volumeMm3": measures.Volume, "centerOfMass": center}
		return nil
	}
	shape := struct {
		ID   string `json:"id"`
		Kind string `json:"kind"`
		model.Measures
	}{model.RootName, "model", measures}
	for _, feature := range m.Features {
		if feature.ID == args.FeatureID {
			shape.ID, shape.Kind = feature.ID, feature.Kind
		}
	}
	c.result["shape"] = shape
	return nil
}

// defaultDensity is that of water, in kg/m3.
const defaultDensity = 1000

// meanDensity weighs each part by its own density. It also returns the centre of their mass.
func meanDensity(c *call, m *model.Model) (float64, mesh.Vec, error) {
	var volume, mass float64
	var moment mesh.Vec
	for _, part := range m.Parts {
		measures, err := part.Body.Measure(c.ctx)
		if err != nil {
			return 0, moment, err
		}
		own := measures.Volume * cmp.Or(part.Density, defaultDensity)
		volume, mass, moment = volume+measures.Volume, mass+own, moment.Add(part.Placement.Point(measures.Centroid).Scale(own))
	}
	return mass / volume, moment.Scale(1 / mass), nil
}

func inspectTopology(c *call, m *model.Model, args inspectArgs) error {
	body, err := m.Shape(c.ctx, args.FeatureID)
	if err != nil {
		return err
	}
	var query any
	if args.Query != nil {
		query = args.Query
	}
	switch args.Of {
	case "faces":
		faces, err := body.Faces(c.ctx, query)
		c.result["faces"] = list(faces)
		return err
	case "edges":
		edges, err := body.Edges(c.ctx, query)
		c.result["edges"] = list(edges)
		return err
	}
	holes, err := body.Holes(c.ctx)
	c.result["holes"] = list(holes)
	return err
}
