package mcpserver

import (
	"maps"
	"slices"

	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/viewer"
)

func init() {
	define(tool{name: "ray_pick", readOnly: true, description: "List the faces that a ray meets, nearest first, on the model's display mesh. Without file or code, the model is the one in the live viewer. " +
		"If the viewer shows the model, or with a studio_url, each hit has the arguments for set_selection."}, rayPick)
}

type rayPickArgs struct {
	script
	studio
	Origin    mesh.Vec `json:"origin" need:"yes" help:"In mm."`
	Direction mesh.Vec `json:"direction" need:"yes"`
	FeatureID string   `json:"feature_id" help:"Only what this feature made. Default: all parts."`
}

func rayPick(c *call, args rayPickArgs) error {
	ray, err := viewer.NewRay(args.Origin, args.Direction)
	if err != nil {
		return err
	}
	keeper, err := c.keeper(args.studio, args.File)
	if err != nil {
		return err
	}
	shown, generation, notShown := c.viewer.Showing()
	if args.File == "" && args.Code == "" && args.Params == nil && args.StudioURL == "" {
		if args.FeatureID != "" {
			return invalid("ray_pick: a feature_id needs the script, as file or code.")
		}
		if notShown != nil {
			return notShown
		}
		return c.reportHits(ray, shown, fields{"model_generation": generation})
	}
	return c.build(args.script, func(m *model.Model) error {
		shapes, err := viewer.Shapes(c.ctx, m, args.FeatureID)
		switch {
		case err != nil:
			return err
		case args.StudioURL != "":
			state, err := keeper.Selected(c.ctx)
			if err != nil {
				return err
			}
			// The Studio may have been asked for the session of the script, which set_selection could not do.
			return c.reportHits(ray, shapes, fields{"model_generation": state.Generation, "studio_url": args.StudioURL, "session": keeper.(*viewer.Studio).Session()})
		case slices.ContainsFunc(shapes, func(s *viewer.Shape) bool { return !s.In(shown) }):
			return c.reportHits(ray, shapes, nil)
		}
		return c.reportHits(ray, shapes, fields{"model_generation": generation})
	})
}

// reportHits fills in the result. target has the arguments of set_selection but the selection; it is nil if nothing shows the shapes.
func (c *call) reportHits(ray viewer.Ray, shapes []*viewer.Shape, target fields) error {
	hits := []fields{}
	c.result["hit_basis"], c.result["feature_id"], c.result["shape_index"] = "display-mesh", nil, nil
	if only := shapes[0]; len(shapes) == 1 {
		if c.result["feature_id"] = only.FeatureID; only.Index >= 0 {
			c.result["shape_index"] = only.Index
		}
	}
	met, err := cancellable.Value(c.ctx, func() []viewer.Hit { return ray.Hits(shapes) })
	if err != nil {
		return err
	}
	for _, hit := range met {
		var entry fields
		if err := recode(hit, &entry); err != nil {
			return err
		}
		if target != nil && hit.Selection != nil {
			arguments := fields{"selection": hit.Selection}
			maps.Copy(arguments, target)
			entry["model_generation"], entry["set_selection"] = target["model_generation"], arguments
		}
		hits = append(hits, entry)
	}
	if c.result["hits"] = hits; target != nil {
		c.result["model_generation"] = target["model_generation"]
	}
	return nil
}
