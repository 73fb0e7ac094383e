// Package catalog is the bundled catalog of standard parts. Each part is a small
// script, generated from a table of nominal dimensions, so nothing is downloaded.
//
// The parts are envelopes for layout and fit: threads are plain cylinders of the
// nominal diameter, and a bearing is one solid.
package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Part is one record of the catalog.
type Part struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Category string   `json:"category"`
	Family   string   `json:"family"`
	Standard string   `json:"standard"`
	Tags     []string `json:"tags"`
	// Attributes are the nominal dimensions, in millimetres.
	Attributes map[string]float64 `json:"attributes"`
	// Placement says where the script puts the part.
	Placement string `json:"placement"`

	shape string // an expression over the attributes' names
}

var parts = sync.OnceValue(func() []Part {
	return slices.Concat(capScrews(), hexScrews(), countersunkScrews(), nuts(), washers(), bearings())
})

// Get returns the part with the given id, in any letter case.
func Get(id string) (Part, bool) {
	id = strings.ToLower(strings.TrimSpace(id))
	i := slices.IndexFunc(parts(), func(p Part) bool { return p.ID == id })
	if i < 0 {
		return Part{}, false
	}
	return parts()[i], true
}

// Script returns a .kcad.ts script that returns the part as one Shape. The script
// is plain synchronous JavaScript, declares no parameter and reads no file.
func Script(id string) (code string, ok bool) {
	p, ok := Get(id)
	if !ok {
		return "", false
	}
	var b strings.Builder
	fmt.Fprintf(&b, "// %s (%s). %s\n", p.Name, p.Standard, p.Placement)
	for _, name := range slices.Sorted(maps.Keys(p.Attributes)) {
		fmt.Fprintf(&b, "const %s = %s;\n", name, number(p.Attributes[name]))
	}
	if strings.Contains(p.shape, "hexagon(") {
		b.WriteString(hexagon)
	}
	fmt.Fprintf(&b, "return %s\n  .finish('steel');\n", p.shape)
	return b.String(), true
}

// hexagon makes a prism with its corners on the X axis.
const hexagon = `const hexagon = (flats, height) => {
  const y = flats / 2, x = y / Math.sqrt(3);
  return extrudePolygon([[2 * x, 0], [x, y], [-x, y], [-2 * x, 0], [-x, -y], [x, -y]], height);
};
`

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
