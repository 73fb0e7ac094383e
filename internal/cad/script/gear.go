package script

import (
	"fmt"

	"ksupervise/internal/cad/gear"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

const gearOptions = "module teeth faceWidth pressureAngle backlash "

func gears() functions {
	return functions{
		"spurGear": {"options", func(c *call, args []value) any {
			o := args[0].object(gearOptions + "bore")
			teeth := o.teeth()
			region := outline.Region{Outer: c.toothed(teeth.Spur())}
			if bore := o.get("bore"); bore.given() && bore.number() != 0 {
				if bore.length() >= 2*teeth.RootRadius() {
					bore.must(fmt.Sprintf("less than the root diameter, %g", 2*teeth.RootRadius()))
				}
				region.Holes = []outline.Outline{outline.Round(mesh.Vec{}, bore.length()/2)}
			}
			return c.solid(c.name, slab(outline.Profile{region}, o.get("faceWidth").length()))
		}},
		"ringGear": {"options", func(c *call, args []value) any {
			o := args[0].object(gearOptions + "rimThickness")
			teeth := o.teeth()
			rim := outline.Round(mesh.Vec{}, teeth.RingRootRadius()+o.get("rimThickness").or(2.5*teeth.Module).length())
			return c.solid(c.name, slab(outline.Profile{{Outer: rim, Holes: []outline.Outline{c.toothed(teeth.Ring())}}}, o.get("faceWidth").length()))
		}},
	}
}

// slab is an extrusion from z = 0 whose ends are named top and bottom.
func slab(p outline.Profile, depth float64) Recipe {
	return Recipe{Op: "extrude", Amount: depth, Capped: true, Profile: p, Sections: []Section{{Frame: mesh.Identity()}}}
}

func (v value) teeth() gear.Teeth {
	module := v.get("module").between(0.05, 1000)
	return gear.Teeth{
		Module: module, Count: v.get("teeth").whole(4, 400),
		PressureAngle: v.get("pressureAngle").or(20.0).between(10, 32), Backlash: v.get("backlash").or(0.05*module).between(0, module),
	}
}

func (c *call) toothed(o outline.Outline, err error) outline.Outline {
	if err != nil {
		reject(InvalidArgs, "Use more teeth, less backlash or a smaller pressure angle.", "%s: %v.", c.name, err)
	}
	return o
}
