package script

import (
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// A scene is an assembly with its parts placed.
type scene struct {
	name  string
	parts []*part
	at    placements
	mates []Mate

	warnings []*diag.Diagnostic // about its poses
	fit      *FitCheck          // nil if there is nothing to check
}

func (*scene) String() string { return "a Scene" }

// scene places the parts, and checks their poses. options are those of solvedModel.
func (e *engine) scene(kind string, a *assembly, poses, options value) *scene {
	if len(a.parts) == 0 {
		reject(InvalidArgs, "Add one with part(name, shape).", "The assembly %q has no parts.", a.name)
	}
	e.feature(kind)
	l, mates := e.linkage(a), a.posed(e, poses)
	s := &scene{name: a.name, parts: slices.Clone(a.parts), at: e.solve(a, l, mates)}
	for _, m := range mates {
		s.mates = append(s.mates, m.Mate)
	}
	validate := ""
	if v := options.get("validate"); v.given() {
		validate = v.oneOf("off", "warn", "error")
	}
	if kind == "solvedAssembly" {
		s.fit = e.fitCheck(a, l, mates, options)
		s.fit.Binding = validate == ""
	}
	if e.job.Envelope != nil {
		e.addEnvelope(a, l, mates, options)
	}
	if validate == "off" {
		s.fit = nil
		return s
	}
	s.warnings = slices.Concat(outOfLimits(mates), a.brokenIntents(), a.unreachable(l, mates))
	if validate == "error" {
		if problems := s.problems(e); len(problems) > 0 {
			var messages []string
			for _, d := range problems[:min(len(problems), 5)] {
				messages = append(messages, d.Message)
			}
			reject(problems[0].Code, problems[0].Hint, "%s", strings.Join(messages, " "))
		}
		s.fit = nil
	}
	for _, d := range s.warnings {
		e.warn(d.Code, d.Hint, "%s", d.Message)
	}
	if s.fit != nil {
		e.result.FitChecks = append(e.result.FitChecks, s.fit)
	}
	return s
}

// problems returns all that is wrong with the scene. It has the parts built.
func (s *scene) problems(e *engine) []*diag.Diagnostic {
	var found []*diag.Diagnostic
	if s.fit != nil {
		e.ask(request{Ask: "fit", Fit: s.fit}, &found)
	}
	return slices.Concat(s.warnings, found)
}

// placed returns a new shape for a part where it stands.
func (s *scene) placed(c *call, p *part) *shape {
	placed := *p.shape
	placed.node, placed.look = c.moved(placed.node, s.at[p]), lookOf(p.shape, p.Material)
	return &placed
}

func (*scene) methods() functions {
	all := func(c *call, s *scene) (shapes []*shape) {
		for _, p := range s.parts {
			shapes = append(shapes, s.placed(c, p))
		}
		return shapes
	}
	member := func(c *call, s *scene, p *part) any {
		object := c.wrap(map[string]any{"name": p.Name, "shape": s.placed(c, p)}).ToObject(c.vm)
		c.watchMissing(object, func(member string) string { return member + " of a Scene's part" })
		return object
	}
	return functions{
		"toCompound": method("", func(c *call, s *scene, _ []value) any {
			return c.solid("compound", Recipe{Op: "compound"}, c.keepLooks(all(c, s))...)
		}),
		"toUnion": method("", func(c *call, s *scene, _ []value) any {
			return c.solid("boolean", Recipe{Op: "union"}, c.keepLooks(all(c, s))...)
		}),
		"get parts": method("", func(c *call, s *scene, _ []value) any {
			var parts []any
			for _, p := range s.parts {
				parts = append(parts, member(c, s, p))
			}
			return parts
		}),
		"part": method("name", func(c *call, s *scene, args []value) any {
			i := slices.IndexFunc(s.parts, func(p *part) bool { return p.Name == args[0].text() })
			if i < 0 {
				args[0].must("the name of a part")
			}
			return member(c, s, s.parts[i])
		}),
		"get bbox": method("", func(c *call, s *scene, _ []value) any {
			var corners []mesh.Vec
			for _, placed := range all(c, s) {
				box := c.bounds(placed.node)
				corners = append(corners, box.Min, box.Max)
			}
			return describe(mesh.BoxOf(corners...))
		}),
		"get warnings": method("", func(c *call, s *scene, _ []value) any {
			var list []any
			for _, d := range s.problems(c.engine) {
				list = append(list, map[string]any{"code": d.Code, "message": d.Message, "hint": d.Hint})
			}
			return list
		}),
	}
}
