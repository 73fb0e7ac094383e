package catalog

import "fmt"

var bearingSizes = []struct {
	code string
	ring
}{
	{"623", ring{3, 10, 4}}, {"624", ring{4, 13, 5}}, {"625", ring{5, 16, 5}}, {"626", ring{6, 19, 6}}, {"627", ring{7, 22, 7}},
	{"606", ring{6, 17, 6}}, {"607", ring{7, 19, 6}}, {"608", ring{8, 22, 7}}, {"609", ring{9, 24, 7}},
	{"6000", ring{10, 26, 8}}, {"6001", ring{12, 28, 8}}, {"6002", ring{15, 32, 9}},
	{"6003", ring{17, 35, 10}}, {"6004", ring{20, 42, 12}}, {"6005", ring{25, 47, 12}},
	{"6200", ring{10, 30, 9}}, {"6201", ring{12, 32, 10}}, {"6202", ring{15, 35, 11}},
	{"6203", ring{17, 40, 12}}, {"6204", ring{20, 47, 14}}, {"6205", ring{25, 52, 15}},
	{"6800", ring{10, 19, 5}}, {"6801", ring{12, 21, 5}}, {"6802", ring{15, 24, 5}},
	{"6803", ring{17, 26, 5}}, {"6804", ring{20, 32, 7}}, {"6805", ring{25, 37, 7}},
	{"6900", ring{10, 22, 6}}, {"6901", ring{12, 24, 6}}, {"6902", ring{15, 28, 7}},
}

// bearingShape recesses a shield between the two rings on either side. The recess
// only makes the part recognisable; the standard fixes bore, diameter and width alone.
const bearingShape = `cylinder(width, outerDiameter / 2)
  .subtract(cylinder(width + 2, bore / 2).translate(0, 0, -1))
  .subtract(...[-1, 0.95 * width].map((z) =>
    cylinder(0.05 * width + 1, (3 * outerDiameter + bore) / 8)
      .subtract(cylinder(0.05 * width + 1, (outerDiameter + 3 * bore) / 8)).translate(0, 0, z)))`

func bearings() []Part {
	var list []Part
	for _, b := range bearingSizes {
		list = append(list, Part{
			ID:       "bearing-" + b.code,
			Name:     fmt.Sprintf("%s deep groove ball bearing %gx%gx%g", b.code, b.bore, b.outside, b.thickness),
			Category: "bearing", Family: "deep-groove-ball-bearing", Standard: "ISO 15", Placement: standing,
			Tags:       []string{"bearing", "ball", b.code, b.code + "zz", number(b.bore) + "mm"},
			Attributes: map[string]float64{"bore": b.bore, "outerDiameter": b.outside, "width": b.thickness},
			shape:      bearingShape,
		})
	}
	return list
}
