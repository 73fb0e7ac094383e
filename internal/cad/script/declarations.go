package script

import (
	"fmt"

	"ksupervise/diag"
)

// A Declaration is a call that has no effect on geometry, such as a datum or a transmission.
type Declaration struct {
	Kind     string         `json:"kind"`
	Of       string         `json:"of"` // its own name, or that of what it describes
	Details  any            `json:"details,omitempty"`
	Location *diag.Location `json:"scriptLocation,omitempty"`
}

// record keeps a declaration, for inspect to show.
func (e *engine) record(kind, of string, details value) {
	if len(e.result.Declarations) == featureLimit {
		e.stop(diag.New(Limit, fmt.Sprintf("The script made more than %d declarations.", featureLimit), "Look for a loop without end."))
	}
	e.result.Declarations = append(e.result.Declarations, Declaration{kind, of, details.json(), e.here()})
}

// json returns a value in a form that JSON has. The API's objects become their names.
func (v value) json() any {
	switch data := v.data.(type) {
	case nil, string, bool:
		return data
	case float64:
		return v.number()
	case *shape:
		return data.feature
	case *part:
		return data.Name
	case *connector:
		return data.fullName()
	case []any:
		list := []any{}
		for _, item := range v.list() {
			list = append(list, item.json())
		}
		return list
	case map[string]any:
		members := map[string]any{}
		for key := range data {
			members[key] = v.get(key).json()
		}
		return members
	}
	v.must("plain data, a Shape, a part or a connector")
	return nil
}

// annotations are the calls that only matter to a drawing.
func annotations() functions {
	return functions{
		"datum": method("letter face", func(c *call, s *shape, args []value) any {
			args[1].faces()
			c.record("datum", s.feature, value{c.name, map[string]any{"letter": args[0].text(), "face": args[1].data}})
			return s
		}),
		"tolerance": method("options", func(c *call, s *shape, args []value) any {
			o := args[0].object("type value face edge datums modifier")
			o.get("type").text()
			o.get("value").positive()
			c.record("tolerance", s.feature, o)
			return s
		}),
		"dimension": method("options", func(c *call, s *shape, args []value) any {
			args[0].get("kind").text()
			c.record("dimension", s.feature, args[0])
			return s
		}),
	}
}
