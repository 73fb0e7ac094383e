package script

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/outlinefile"
)

const triangleLimit = 200_000

const unitAssumed = "feature.import.unit-assumed"

// assumeMillimetres says that a file's format has no unit.
func (e *engine) assumeMillimetres(path value) {
	e.informOnce(unitAssumed, "If it is in inches, add scale(25.4); if in metres, scale(1000).", path.text()+": its format names no unit, so it was read in mm.")
}

// asset asks the host about a path.
func (e *engine) asset(ask string, path value) (answer string) {
	if path.text() == "" {
		path.must("a path")
	}
	e.ask(request{Ask: ask, Text: path.text()}, &answer)
	return answer
}

func library() functions {
	return merged(absent("findPart"), functions{
		"fromSTEP": {"path options", func(c *call, args []value) any {
			r, solid := Recipe{Op: "step"}, args[1].object("solid").get("solid")
			if is[float64](solid) {
				solid.data = fmt.Sprint(solid.whole(0, 1e6))
			}
			r.Solid, r.Asset = solid.label(), c.asset("step", args[0])
			return promised{c.solid("importedStep", r)}
		}},
		"fromBREP": {"path", func(c *call, args []value) any {
			c.assumeMillimetres(args[0])
			return promised{c.solid("importedBrep", Recipe{Op: "brep", Asset: c.asset("asset", args[0])})}
		}},
		"fromSTL":   meshImport("stl", "importedStl"),
		"from3MF":   meshImport("3mf", "imported3mf"),
		"fromDXF":   drawingImport("dxf"),
		"fromSVG":   drawingImport("svg"),
		"fetchPart": {"id", fetchPart},
		"insert":    {"shape options", insert},
	})
}

func meshImport(format, kind string) function {
	return function{"path options", func(c *call, args []value) any {
		o := args[1].object("tolerance maxTriangles allowOpen")
		if o.get("allowOpen").flag() {
			reject(Unsupported, "Repair the mesh first.", "lib.from%s: allowOpen is not supported, because an open mesh is no solid.", strings.ToUpper(format))
		}
		if format == "stl" {
			c.assumeMillimetres(args[0])
		}
		return promised{c.solid(kind, Recipe{
			Op: format, Amount: o.get("tolerance").or(1e-6).between(1e-9, 1),
			Limit: min(triangleLimit, o.get("maxTriangles").or(float64(triangleLimit)).whole(4, 1e9)), Asset: c.asset("asset", args[0]),
		})}
	}}
}

func drawingImport(format string) function {
	keys := "units tolerance"
	if format == "svg" {
		keys += " curveTolerance"
	}
	return function{"path options", func(c *call, args []value) any {
		o, r := args[1].object(keys), request{Ask: format, Text: args[0].text()}
		if r.Text == "" {
			args[0].must("a path")
		}
		if unit := o.get("units"); unit.given() {
			r.Drawing.Unit = unit.oneOf(keysOf(outlinefile.Units)...)
		}
		if r.Drawing.Tolerance = o.get("tolerance").or(1e-3).between(1e-7, 10); format == "svg" {
			r.Drawing.CurveTolerance = o.get("curveTolerance").or(0.01).between(1e-6, 10)
		}
		var drawing outlinefile.Drawing
		c.ask(r, &drawing)
		for _, warning := range drawing.Warnings {
			c.warn("feature.import.drawing", "Check that the sketches are those that you expect.", "%s: %s.", r.Text, warning)
		}
		if unit := drawing.Assumed; unit != nil && unit.Likely {
			c.informOnce(unitAssumed, unit.Hint, fmt.Sprintf("%s: %s.", r.Text, unit.Text))
		} else if unit != nil {
			c.warn(unitAssumed, unit.Hint, "%s: %s.", r.Text, unit.Text)
		}
		var sketches []any
		for _, p := range drawing.Profiles {
			sketches = append(sketches, c.sketchOf(p))
		}
		return promised{sketches}
	}}
}

// readDrawing answers the request for a drawing, which may take as much processor time as the script itself.
func readDrawing(ctx context.Context, host Host, r request, limit time.Duration) reply {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	limited, cancel := helper.ThreadClock().WithLimit(ctx, limit)
	defer cancel()
	drawing, err := host.Drawing(limited, r.Text, r.Ask, r.Drawing)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = diag.New(Limit, fmt.Sprintf("Reading %s took more than %v and was stopped.", r.Text, limit), "Simplify the drawing, or raise "+timeSetting+".")
	}
	if err == nil && len(drawing.Profiles) > featureLimit {
		return replyOf(nil, diag.New(Limit, fmt.Sprintf("%s has %d outlines, and a script may make %d features.", r.Text, len(drawing.Profiles), featureLimit), ""))
	}
	return replyOf(drawing, err)
}

// fetchPart runs a catalog script, which returns a shape and declares no parameters.
func fetchPart(c *call, args []value) any {
	var code string
	c.ask(request{Ask: "catalog", Text: args[0].text()}, &code)
	program, _, failure := compile("catalog.js", "", code)
	if failure != nil {
		panic(failure)
	}
	promise, err := c.vm.RunProgram(program)
	if err != nil {
		panic(err) // an interrupt, which goja passes on
	}
	return promise
}
