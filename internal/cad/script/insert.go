package script

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dop251/goja"

	"ksupervise/internal/cad/catalog"
	"ksupervise/internal/cad/mesh"
)

// A Bore is a hole that the host found in a shape.
type Bore struct {
	Diameter, Depth  float64
	Through          bool
	Mouth, Direction mesh.Vec
}

func (b Bore) exit() mesh.Vec { return b.Mouth.Add(b.Direction.Scale(b.Depth)) }

// clearanceBores has the close, normal and loose holes of ISO 273 for each thread of the catalog.
var clearanceBores = map[float64][3]float64{
	2: {2.2, 2.4, 2.6}, 2.5: {2.7, 2.9, 3.1}, 3: {3.2, 3.4, 3.6}, 4: {4.3, 4.5, 4.8}, 5: {5.3, 5.5, 5.8},
	6: {6.4, 6.6, 7}, 8: {8.4, 9, 10}, 10: {10.5, 11, 12}, 12: {13, 13.5, 14.5},
}

// sameBore is how far, in mm, two diameters may differ and count as one.
const sameBore = 0.051

// threadFor returns the thread whose clearance hole has that diameter.
func threadFor(bore float64) (diameter float64, fit string) {
	for thread, bores := range clearanceBores {
		if i := slices.IndexFunc(bores[:], func(b float64) bool { return math.Abs(b-bore) < sameBore }); i >= 0 {
			return thread, []string{"close", "normal", "loose"}[i]
		}
	}
	reject(InvalidArgs, "The normal holes are 2.4, 2.9, 3.4, 4.5, 5.5, 6.6, 9, 11 and 13.5 mm, for M2 to M12.", "lib.insert: a hole of %g mm is no clearance hole of ISO 273.", bore)
	return 0, ""
}

var screwStandards = map[string]string{"socket-head-cap-screw": "iso-4762", "hex-head-screw": "iso-4017"}

// An insertion puts fasteners into the holes of one shape.
type insertion struct {
	*call
	bores    []Bore // all of the shape's
	standard string
	bolt     bool // it has washers and a nut
	seat     string
	grip     float64 // 0: the hole's own length
	cutters  []*shape
}

func insert(c *call, args []value) any {
	host, o := args[0].shape(), args[1].object("diameterMm near family mode seat gripMm")
	in := insertion{
		call: c, standard: screwStandards[o.get("family").or("socket-head-cap-screw").text()], grip: o.get("gripMm").optionalPositive(),
		bolt: o.get("mode").or("bolt").oneOf("bolt", "screw") == "bolt", seat: o.get("seat").or("auto").oneOf("auto", "none", "counterbore"),
	}
	if in.standard == "" {
		reject(Unsupported, "The families are socket-head-cap-screw and hex-head-screw.", "lib.insert: the family %.60q is not supported.", o.get("family").text())
	}
	c.ask(request{Ask: "bores", Node: host.node.Index}, &in.bores)
	var holes []any
	for _, bore := range in.chosen(o.get("diameterMm").optionalPositive(), o.get("near").optionalVec()) {
		holes = append(holes, in.fill(bore))
	}
	if in.cutters != nil {
		host = c.solid("boolean", Recipe{Op: "subtract"}, append([]*shape{host}, in.cutters...)...)
	}
	c.informOnce("lib.insert.convention", "docs/kernelcad/scripts.md says how they are chosen.", "lib.insert: the lengths and seats may differ from those that the Node kernelCAD chooses.")
	return promised{map[string]any{"shape": host, "holes": holes}}
}

// chosen returns the through holes of a diameter, or of those the one nearest to a point.
func (in *insertion) chosen(diameter float64, near *mesh.Vec) []Bore {
	if diameter == 0 && near == nil {
		reject(InvalidArgs, manual, "lib.insert needs diameterMm or near.")
	}
	bores := slices.DeleteFunc(slices.Clone(in.bores), func(b Bore) bool {
		return !b.Through || diameter > 0 && math.Abs(b.Diameter-diameter) >= sameBore
	})
	if len(bores) == 0 {
		reject("feature.selection.no-match", "The MCP tool inspect lists a shape's holes.", "lib.insert: the shape has no such through hole.")
	}
	if near == nil {
		return bores
	}
	distance := func(b Bore) float64 {
		along := min(max(near.Sub(b.Mouth).Dot(b.Direction), 0), b.Depth)
		return near.Sub(b.Mouth.Add(b.Direction.Scale(along))).Len()
	}
	return []Bore{slices.MinFunc(bores, func(a, b Bore) int { return cmp.Compare(distance(a), distance(b)) })}
}

// counterbored reports whether a wider hole ends at a point.
func (in *insertion) counterbored(at mesh.Vec) bool {
	return slices.ContainsFunc(in.bores, func(b Bore) bool { return !b.Through && b.exit().Sub(at).Len() < 1e-4 })
}

// fill returns the description of one hole, with its fasteners where they stand.
func (in *insertion) fill(b Bore) map[string]any {
	thread, fit := threadFor(b.Diameter)
	size := fmt.Sprint("-m", thread)
	washer, _ := catalog.Get("iso-7089" + size) // the catalog has both for each thread
	nut, _ := catalog.Get("iso-4032" + size)
	if in.seat != "none" && in.counterbored(b.exit()) && !in.counterbored(b.Mouth) {
		b.Mouth, b.Direction = b.exit(), b.Direction.Scale(-1)
	}
	// at stands a part on the hole's axis, with its Z pointing out of the mouth.
	at := func(s *shape, depth float64) *shape {
		s.node = in.moved(s.node, mesh.Turning(zAxis, b.Direction.Scale(-1)).Then(mesh.Translation(b.Mouth.Add(b.Direction.Scale(depth)))))
		return s
	}
	hole := map[string]any{"centerMm": b.Mouth, "direction": b.Direction, "thread": fmt.Sprint("M", thread), "fit": fit}
	grip, thickness, head := cmp.Or(in.grip, b.Depth), washer.Attributes["thickness"], 0.0 // head is the depth of the head's underside
	switch {
	case in.counterbored(b.Mouth):
	case in.seat == "counterbore":
		sized := in.screw(size, 0).Attributes
		if head = sized["headHeight"]; head >= b.Depth {
			reject(InvalidArgs, "Leave out seat.", "lib.insert: a counterbore of %g mm goes through all %g mm of material.", head, b.Depth)
		}
		across := cmp.Or(sized["headDiameter"], sized["acrossFlats"]*2/math.Sqrt(3))
		in.cutters = append(in.cutters, at(in.solid("cylinder", Recipe{Op: "cylinder", Size: mesh.Vec{across/2 + 0.5, head}}), head))
	case in.bolt:
		head, hole["headWasher"] = -thickness, at(in.catalogShape(washer.ID), 0)
	}
	tip := grip + 1.5*thread
	if in.bolt {
		end := grip + thickness + nut.Attributes["height"]
		hole["tailWasher"], hole["nut"] = at(in.catalogShape(washer.ID), grip+thickness), at(in.catalogShape(nut.ID), end)
		tip = end + 2*nut.Attributes["pitch"]
	}
	screw := in.screw(size, tip-head)
	hole["screw"], hole["lengthMm"] = at(in.catalogShape(screw.ID), head), screw.Attributes["length"]
	return hole
}

// screw returns the shortest screw of the catalog that has at least that length.
func (in *insertion) screw(size string, length float64) catalog.Part {
	const longest = 120
	for whole := math.Ceil(length - 1e-6); whole <= longest; whole++ {
		if part, ok := catalog.Get(fmt.Sprint(in.standard, size, "x", whole)); ok {
			return part
		}
	}
	reject("parts.not-found", "docs/kernelcad/catalog.md lists the sizes.", "lib.insert: the catalog has no screw %s%s that is %.4g mm long.", in.standard, size, length)
	return catalog.Part{}
}

// catalogShape makes a part of the catalog.
func (c *call) catalogShape(id string) *shape {
	promise := fetchPart(c, []value{{c.name, id}}).(goja.Value).Export().(*goja.Promise) // settled, as a catalog script awaits nothing
	if promise.State() == goja.PromiseStateRejected {
		panic(c.uncaught(promise.Result()))
	}
	return value{id, c.plain(promise.Result(), 0, new(listLimit))}.shape()
}
