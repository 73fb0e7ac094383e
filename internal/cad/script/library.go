package script

import (
	"fmt"

	"ksupervise/internal/cad/outline"
)

const triangleLimit = 200_000

// asset asks the host about a path.
func (e *engine) asset(ask string, path value) (answer string) {
	if path.text() == "" {
		path.must("a path")
	}
	e.ask(request{Ask: ask, Text: path.text()}, &answer)
	return answer
}

func library() functions {
	return merged(absent("fromSVG findPart"), functions{
		"fromSTEP": {"path options", func(c *call, args []value) any {
			r, solid := Recipe{Op: "step"}, args[1].object("solid").get("solid")
			if is[float64](solid) {
				solid.data = fmt.Sprint(solid.whole(0, 1e6))
			}
			r.Solid, r.Asset = solid.label(), c.asset("asset", args[0])
			return promised{c.solid("importedStep", r)}
		}},
		"fromBREP": {"path", func(c *call, args []value) any {
			return promised{c.solid("importedBrep", Recipe{Op: "brep", Asset: c.asset("asset", args[0])})}
		}},
		"fromSTL": {"path options", func(c *call, args []value) any {
			o := args[1].object("tolerance maxTriangles allowOpen")
			if o.get("allowOpen").flag() {
				reject(Unsupported, "Repair the mesh first.", "lib.fromSTL: allowOpen is not supported, because an open mesh is no solid.")
			}
			return promised{c.solid("importedStl", Recipe{
				Op: "stl", Amount: o.get("tolerance").or(1e-6).between(1e-9, 1),
				Limit: min(triangleLimit, o.get("maxTriangles").or(float64(triangleLimit)).whole(4, 1e9)), Asset: c.asset("asset", args[0]),
			})}
		}},
		"fromDXF": {"path options", func(c *call, args []value) any {
			o := args[1].object("units tolerance")
			r := request{Ask: "outlines", Text: args[0].text(), Tolerance: o.get("tolerance").or(1e-3).between(1e-7, 10)}
			if unit := o.get("units"); unit.given() {
				r.Unit = unit.oneOf(keysOf(outline.Units)...)
			}
			var outlines []outline.Outline
			var sketches []any
			c.ask(r, &outlines)
			for _, o := range outlines {
				sketches = append(sketches, c.sketch(o))
			}
			return promised{sketches}
		}},
		"fetchPart": {"id", fetchPart},
		"insert":    {"shape options", insert},
	})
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
