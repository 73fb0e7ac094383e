package mcpserver

import (
	"cmp"
	"path/filepath"
	"strings"

	"ksupervise/internal/cad/gates"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/viewer"
)

func init() {
	define(tool{name: "evaluate_script", readOnly: true, description: `Run a .kcad.ts script, build its solids, and report diagnostics, volume and size. A dfmSpec is checked too, and a feaStudy with minSafetyFactor is solved. viewerUrl is a live view of the latest model, for the user to open in a browser on this machine.

A script is TypeScript without imports that returns a shape, an object of shapes, or assembly().model(). Units are mm and degrees, with Z up.
Solids: box(x, y, z, centered?) from the origin; cylinder(height, radius) on Z; sphere(r); extrudeRoundedRect(w, h, radius, depth); path().moveTo(x, y).lineTo(x, y).close().extrude(depth) or .revolve(); await lib.fromSTEP(path).
On a shape: translate(x, y, z), rotate(axis, deg), union, subtract, intersect, fillet(r, edges?), chamfer(d, edges?), shell(t, {face}), hole(face, {u, v, diameter, depth}), patternLinear, patternCircular, color.
Faces are top, bottom, left, right, front and back, or a query such as {atZ: 5}; u and v count from the face's centre. param(name, default, {min, max}) declares a parameter.
Example: return box(60, 60, param('t', 5)).hole('top', {u: 0, v: 0, diameter: 22.5, depth: 'through'});
There are many more calls. read_reference({page: 'scripts'}) has them all.`}, evaluateScript)
}

type evaluateArgs struct {
	script
	DryRun             bool `json:"dryRun" help:"Run the script, but build nothing."`
	SkipMechanismCheck bool `json:"skipMechanismCheck" help:"Do not look for overlaps, contacts and clearances among the parts of a solvedModel."`
}

func evaluateScript(c *call, args evaluateArgs) error {
	var logged console
	defer func() {
		if len(logged.text) > 0 {
			c.result["console"] = logged.String()
		}
	}()
	c.result["sceneSummary"] = fields{"valid": nil, "volume": nil, "faceCount": nil, "size": nil}
	var live *viewer.Evaluation
	if !args.DryRun && !viewer.Off() {
		live = c.viewer.Begin(c.number, args.title(""))
		// This does nothing once the model is shown.
		defer func() { live.Fail(c.ctx, c.diagnostics) }()
	}
	err := c.buildWith(args.script, args.DryRun, &logged, func(m *model.Model) error {
		c.result["featureCount"] = len(m.Features)
		if len(m.Parts) > 0 && m.Parts[0].Name != model.RootName {
			var names []string
			for _, part := range m.Parts {
				names = append(names, part.Name)
			}
			c.result["parts"] = fields{"count": len(names), "names": names}
		}
		if args.DryRun {
			return nil
		}
		check := gates.All
		if args.SkipMechanismCheck {
			check = gates.WithoutFit
		}
		c.diagnostics = append(c.diagnostics, check(c.ctx, m, c.progress.stage)...)
		if err := c.summarise(m); err != nil || c.failure() != nil {
			return err
		}
		if live != nil {
			c.showLive(live, m, args.title(m.Assembly))
		}
		return nil
	})
	c.note(err)
	return err
}

// title is what the viewer calls a script.
func (s script) title(assembly string) string {
	if s.File != "" {
		return filepath.Base(s.File)
	}
	return cmp.Or(assembly, "Script")
}

// showLive puts a model into the live viewer. The call succeeds whether or not that works.
func (c *call) showLive(live *viewer.Evaluation, m *model.Model, title string) {
	url, outdated, err := live.Show(c.ctx, m, title, c.diagnostics)
	if err != nil {
		c.result["viewerError"] = err.Error()
		return
	}
	if c.result["viewerUrl"] = url; outdated {
		c.result["viewerNote"] = "The viewer keeps the model of a later call, which ended before this one."
	}
}

const maxConsole = 16 << 10

// A console keeps the start of what a script logs.
type console struct {
	text []byte
	cut  bool
}

func (c *console) Write(p []byte) (int, error) {
	kept := min(len(p), maxConsole-len(c.text))
	c.text, c.cut = append(c.text, p[:kept]...), c.cut || kept < len(p)
	return len(p), nil
}

func (c *console) String() string {
	if c.cut {
		return strings.ToValidUTF8(string(c.text), "") + "\n… (cut at 16 KiB)"
	}
	return string(c.text)
}
