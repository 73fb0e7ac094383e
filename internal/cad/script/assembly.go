package script

import (
	"slices"

	"ksupervise/internal/mesh"
)

// An assembly is a list of parts and the mates between them.
type assembly struct {
	name  string
	parts []*part
	mates []mate
}

// A part is what part() returns.
type part struct {
	Part
	owner      *assembly
	shape      *shape
	at         mesh.Vec
	connectors map[string]*connector
}

// A connector is a place on a part, in the coordinates of its shape.
type connector struct {
	part         *part
	name         string
	origin       mesh.Vec
	axis, normal mesh.Vec // zero if not given
}

func (*assembly) String() string      { return "an assembly" }
func (*part) String() string          { return "a part" }
func (*connector) String() string     { return "a connector" }
func (*connector) methods() functions { return nil }

func newAssembly(_ *call, args []value) any { return &assembly{name: args[0].or("assembly").text()} }

func (*assembly) methods() functions {
	return assemblyMethods(func(a *assembly) *assembly { return a })
}

// assemblyMethods are those of an assembly, which its parts share so that calls chain.
func assemblyMethods[T handle](owner func(T) *assembly) functions {
	on := func(params string, run func(c *call, a *assembly, args []value) any) function {
		return method(params, func(c *call, this T, args []value) any { return run(c, owner(this), args) })
	}
	return merged(absent("revolute prismatic fixed ball solve transmission coupleMates mechanicalJoint subAssembly tendon"), functions{
		"part": on("name shape options", addPart),
		"mate": on("name a b kind options", addMate),
		"connect": on("name a b", func(c *call, a *assembly, args []value) any {
			a.join(c, args[0].text(), "fastened", a.connector(args[1]), a.connector(args[2]))
			return a
		}),
		"model": on("", func(c *call, a *assembly, _ []value) any { return c.scene("assemblyModel", a, value{}, true) }),
		"solvedModel": on("poses options", func(c *call, a *assembly, args []value) any {
			validate := args[1].object("validate").get("validate").or("warn").oneOf("off", "warn") == "warn"
			return c.scene("solvedAssembly", a, args[0], validate)
		}),
	})
}

func (*part) methods() functions {
	return merged(assemblyMethods(func(p *part) *assembly { return p.owner }), functions{
		"get name": method("", func(_ *call, p *part, _ []value) any { return p.Name }),
		"connector": method("name options", func(_ *call, p *part, args []value) any {
			if !args[1].given() {
				return p.connector(args[0].text())
			}
			p.addConnector(args[0].text(), args[1])
			return p
		}),
	})
}

func (a *assembly) part(name string) *part {
	if i := slices.IndexFunc(a.parts, func(p *part) bool { return p.Name == name }); i >= 0 {
		return a.parts[i]
	}
	return nil
}

func addPart(c *call, a *assembly, args []value) any {
	o := args[2].object("at material density connectors connect")
	p := &part{owner: a, shape: args[1].shape(), at: o.get("at").place(), connectors: map[string]*connector{}}
	p.Name, p.Material, p.Density = args[0].text(), o.get("material").label(), o.get("density").optionalPositive()
	if p.Name == "" || a.part(p.Name) != nil {
		reject(InvalidArgs, "", "The part name %q is empty or already in use.", p.Name)
	}
	connectors := o.get("connectors").or(map[string]any{})
	for _, name := range keysOf(as[map[string]any](connectors, "an object")) {
		p.addConnector(name, connectors.get(name))
	}
	c.feature("assemblyPart", p.shape)
	a.parts = append(a.parts, p)
	if to := o.get("connect").object("connector to name"); to.given() {
		a.join(c, to.get("name").or(p.Name).text(), "fastened", a.connector(to.get("to")), p.connector(to.get("connector").text()))
	}
	return p
}

func (p *part) addConnector(name string, o value) {
	if p.connectors[name] != nil {
		reject(InvalidArgs, "", "The part %q has a connector %q already.", p.Name, name)
	}
	o.object("type origin axis normal").get("type").or("frame").oneOf("frame", "axis", "planar", "ball")
	origin := o.get("origin")
	if is[map[string]any](origin) {
		origin.get("kind").oneOf("vec3")
		origin = origin.object("kind value").get("value")
	}
	p.connectors[name] = &connector{p, name, origin.vec(), o.get("axis").optionalDirection(), o.get("normal").optionalDirection()}
}

func (p *part) connector(name string) *connector {
	if p.connectors[name] == nil {
		reject(noConnector, "Add it with connector(name, options).", "The part %q has no connector %q.", p.Name, name)
	}
	return p.connectors[name]
}

// A scene is an assembly with its parts placed.
type scene struct {
	name  string
	parts []*part
	at    map[*part]mesh.Transform
	mates []Mate
}

func (*scene) String() string { return "a Scene" }

// scene places the parts. If validate is set, it warns of poses outside their limits.
func (e *engine) scene(kind string, a *assembly, poses value, validate bool) *scene {
	if len(a.parts) == 0 {
		reject(InvalidArgs, "Add one with part(name, shape).", "The assembly %q has no parts.", a.name)
	}
	e.feature(kind)
	mates := a.posed(poses)
	for _, m := range mates {
		if validate && m.limits != nil && (m.Pose < m.limits[0] || m.Pose > m.limits[1]) {
			e.warn("assembly.pose.out-of-limits", "", "The pose %g of the mate %q is outside its limits, %g to %g.", m.Pose, m.Name, m.limits[0], m.limits[1])
		}
	}
	return a.solve(mates)
}

// placed returns a new shape for a part where it stands.
func (s *scene) placed(c *call, p *part) *shape {
	placed := *p.shape
	placed.node = c.moved(placed.node, s.at[p])
	return &placed
}

func (*scene) methods() functions {
	all := func(c *call, s *scene) (shapes []*shape) {
		for _, p := range s.parts {
			shapes = append(shapes, s.placed(c, p))
		}
		return shapes
	}
	member := func(c *call, s *scene, p *part) any { return map[string]any{"name": p.Name, "shape": s.placed(c, p)} }
	return functions{
		"toCompound": method("", func(c *call, s *scene, _ []value) any {
			return c.solid("compound", Recipe{Op: "compound"}, all(c, s)...)
		}),
		"toUnion": method("", func(c *call, s *scene, _ []value) any { return c.solid("boolean", Recipe{Op: "union"}, all(c, s)...) }),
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
	}
}
