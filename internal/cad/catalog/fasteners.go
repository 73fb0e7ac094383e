package catalog

import "strings"

// A thread is a coarse metric thread and the fasteners' dimensions that go with it.
type thread struct {
	diameter, pitch float64
	flats           float64 // of a hexagon head or nut
	nutHeight       float64
	washer          ring
	cap, hex, sunk  head // zero where the standard has no such size
}

// A head describes a screw of one size, and the range of its lengths.
type head struct{ diameter, height, key, keyDepth, shortest, longest float64 }

type ring struct{ bore, outside, thickness float64 }

var threads = []thread{
	{2, 0.4, 4, 1.6, ring{2.2, 5, 0.3}, head{3.8, 2, 1.5, 1, 3, 20}, head{0, 1.4, 0, 0, 4, 20}, head{}},
	{2.5, 0.45, 5, 2, ring{2.7, 6, 0.5}, head{4.5, 2.5, 2, 1.1, 4, 25}, head{0, 1.7, 0, 0, 5, 25}, head{}},
	{3, 0.5, 5.5, 2.4, ring{3.2, 7, 0.5}, head{5.5, 3, 2.5, 1.3, 5, 30}, head{0, 2, 0, 0, 6, 30}, head{6.72, 1.86, 2, 1.1, 8, 30}},
	{4, 0.7, 7, 3.2, ring{4.3, 9, 0.8}, head{7, 4, 3, 2, 6, 40}, head{0, 2.8, 0, 0, 8, 40}, head{8.96, 2.48, 2.5, 1.5, 8, 40}},
	{5, 0.8, 8, 4.7, ring{5.3, 10, 1}, head{8.5, 5, 4, 2.5, 8, 50}, head{0, 3.5, 0, 0, 10, 50}, head{11.2, 3.1, 3, 1.9, 8, 50}},
	{6, 1, 10, 5.2, ring{6.4, 12, 1.6}, head{10, 6, 5, 3, 10, 60}, head{0, 4, 0, 0, 12, 60}, head{13.44, 3.72, 4, 2.2, 8, 60}},
	{8, 1.25, 13, 6.8, ring{8.4, 16, 1.6}, head{13, 8, 6, 4, 12, 80}, head{0, 5.3, 0, 0, 16, 80}, head{17.92, 4.96, 5, 3, 10, 80}},
	{10, 1.5, 16, 8.4, ring{10.5, 20, 2}, head{16, 10, 8, 5, 16, 100}, head{0, 6.4, 0, 0, 20, 100}, head{22.4, 6.2, 6, 3.6, 12, 100}},
	{12, 1.75, 18, 10.8, ring{13, 24, 2.5}, head{18, 12, 10, 6, 20, 120}, head{0, 7.5, 0, 0, 25, 120}, head{26.88, 7.44, 8, 4.3, 20, 100}},
}

var screwLengths = []float64{3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 80, 90, 100, 110, 120}

const (
	headUp   = "On the Z axis: the head stands on z = 0 and the shank points down."
	standing = "On the Z axis, standing on z = 0."
)

// sized completes a family's template for one thread. size is "M3" or "M3x10".
func sized(p Part, t thread, size string, attributes map[string]float64) Part {
	p.ID = strings.ToLower(strings.ReplaceAll(p.Standard, " ", "-") + "-" + size)
	p.Name = size + " " + p.Name
	p.Category = "fastener"
	p.Tags = append([]string{"m" + number(t.diameter), "metric"}, p.Tags...)
	p.Attributes = attributes
	return p
}

// screws lists a family in each size and length. describe gives a size's head and its attributes.
func screws(template Part, describe func(thread) (head, map[string]float64)) []Part {
	var list []Part
	for _, t := range threads {
		for _, length := range screwLengths {
			h, attributes := describe(t)
			if length < h.shortest || length > h.longest {
				continue
			}
			attributes["diameter"], attributes["pitch"] = t.diameter, t.pitch
			attributes["length"], attributes["headHeight"] = length, h.height
			list = append(list, sized(template, t, "M"+number(t.diameter)+"x"+number(length), attributes))
		}
	}
	return list
}

func socketed(h head) (head, map[string]float64) {
	return h, map[string]float64{"headDiameter": h.diameter, "keySize": h.key, "keyDepth": h.keyDepth}
}

func capScrews() []Part {
	return screws(Part{
		Name: "socket head cap screw", Family: "socket-head-cap-screw", Standard: "ISO 4762", Placement: headUp,
		Tags: []string{"screw", "bolt", "socket", "allen", "shcs"},
		shape: `cylinder(headHeight, headDiameter / 2)
  .union(cylinder(length, diameter / 2).translate(0, 0, -length))
  .subtract(hexagon(keySize, keyDepth + 1).translate(0, 0, headHeight - keyDepth))`,
	}, func(t thread) (head, map[string]float64) { return socketed(t.cap) })
}

func hexScrews() []Part {
	return screws(Part{
		Name: "hexagon head screw", Family: "hex-head-screw", Standard: "ISO 4017", Placement: headUp,
		Tags: []string{"screw", "bolt", "hex"},
		shape: `hexagon(acrossFlats, headHeight)
  .union(cylinder(length, diameter / 2).translate(0, 0, -length))`,
	}, func(t thread) (head, map[string]float64) { return t.hex, map[string]float64{"acrossFlats": t.flats} })
}

func countersunkScrews() []Part {
	return screws(Part{
		Name: "countersunk socket screw", Family: "countersunk-screw", Standard: "ISO 10642",
		Placement: "On the Z axis: the top of the head is at z = 0, and the length includes the head.",
		Tags:      []string{"screw", "bolt", "socket", "allen", "countersunk", "flat-head"},
		shape: `path().moveTo(0, 0).lineTo(0, -length).lineTo(diameter / 2, -length)
  .lineTo(diameter / 2, -headHeight).lineTo(headDiameter / 2, 0).close().revolve()
  .subtract(hexagon(keySize, keyDepth + 1).translate(0, 0, -keyDepth))`,
	}, func(t thread) (head, map[string]float64) { return socketed(t.sunk) })
}

func nuts() []Part {
	template := Part{
		Name: "hexagon nut", Family: "hex-nut", Standard: "ISO 4032", Placement: standing, Tags: []string{"nut", "hex"},
		shape: `hexagon(acrossFlats, height)
  .subtract(cylinder(height + 2, diameter / 2).translate(0, 0, -1))`,
	}
	var list []Part
	for _, t := range threads {
		list = append(list, sized(template, t, "M"+number(t.diameter),
			map[string]float64{"diameter": t.diameter, "pitch": t.pitch, "acrossFlats": t.flats, "height": t.nutHeight}))
	}
	return list
}

func washers() []Part {
	template := Part{
		Name: "plain washer", Family: "flat-washer", Standard: "ISO 7089", Placement: standing, Tags: []string{"washer", "flat"},
		shape: `cylinder(thickness, outerDiameter / 2)
  .subtract(cylinder(thickness + 2, bore / 2).translate(0, 0, -1))`,
	}
	var list []Part
	for _, t := range threads {
		list = append(list, sized(template, t, "M"+number(t.diameter),
			map[string]float64{"bore": t.washer.bore, "outerDiameter": t.washer.outside, "thickness": t.washer.thickness}))
	}
	return list
}
