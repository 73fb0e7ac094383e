package mcpserver

import "ksupervise/internal/cad/viewer"

func init() {
	define(tool{name: "get_selection", readOnly: true, description: "Read the faces and edges that the user has clicked in the live viewer, which is at evaluate_script's viewerUrl. " +
		"selection is the latest, or null. details has the type, size and place of each, from which you can write a query. A rebuild clears the selection."}, getSelection)
	define(tool{name: "set_selection", description: "Highlight faces or edges for the user in the live viewer. ray_pick gives ready arguments. " +
		"Without selection and selections, it clears the selection."}, setSelection)
}

// studio are the arguments of every tool that can talk to a Studio instead of the viewer.
type studio struct {
	StudioURL string `json:"studio_url" help:"A kernelCAD Studio on this machine, such as http://localhost:5173. Default: this server's own viewer."`
	Session   string `json:"session" help:"That Studio's session token."`
}

// keeper returns the Studio that the arguments name, or else the viewer. A Studio knows a script by its path, which may be empty.
func (c *call) keeper(s studio, script string) (viewer.Keeper, error) {
	if s.StudioURL != "" {
		return viewer.NewStudio(c.guard, s.StudioURL, s.Session, script)
	}
	if s.Session != "" {
		return nil, invalid("A session belongs to a studio_url. This server's own viewer needs neither.")
	}
	return c.viewer, nil
}

func getSelection(c *call, args studio) error {
	keeper, err := c.keeper(args, "")
	if err != nil {
		return err
	}
	state, err := keeper.Selected(c.ctx)
	if err != nil {
		return err
	}
	return c.adopt(state, nil, nil)
}

type setSelectionArgs struct {
	studio
	Generation int                `json:"model_generation" need:"yes" min:"0" help:"The modelGeneration that the ids belong to. An older one is refused."`
	Selection  *viewer.Selection  `json:"selection"`
	Selections []viewer.Selection `json:"selections" help:"Several at once."`
}

func setSelection(c *call, args setSelectionArgs) error {
	keeper, err := c.keeper(args.studio, "")
	if err != nil {
		return err
	}
	state, err := keeper.Select(c.ctx, viewer.Change{Selection: args.Selection, Selections: args.Selections, Generation: args.Generation})
	if err != nil {
		return err
	}
	return c.adopt(state, nil, nil)
}
