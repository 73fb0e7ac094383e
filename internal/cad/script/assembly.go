package script

import (
	"cmp"
	"slices"
	"strings"

	"ksupervise/internal/cad/mesh"
)

// An assembly is a list of parts and the mates between them.
type assembly struct {
	name  string
	parts []*part
	mates []mate
	roots []*part // those with a virtualJoint

	workspaces []workspace
	intents    []intent
	envelope   *FitCheck // its entry in Result.Envelopes
}

// A part is what part() returns.
type part struct {
	Part
	owner      *assembly
	shape      *shape
	at         mesh.Vec
	connectors map[string]*connector
	beam       *beam // nil without a crossSection
}

// A connector is a place on a part, in the coordinates of its shape.
type connector struct {
	part         *part
	name         string
	kind         string // frame, axis, planar or ball; empty if not given
	face         string // if not empty, engine.linkage puts origin at the centre of this face
	origin       mesh.Vec
	axis, normal mesh.Vec // zero if not given
}

func (*assembly) String() string      { return "an assembly" }
func (*part) String() string          { return "a part" }
func (*connector) String() string     { return "a connector" }
func (*connector) methods() functions { return nil }

func (c *connector) fullName() string { return c.part.Name + "." + c.name }

// direction is the axis, for which the normal may stand in. It is zero if there is neither.
func (c *connector) direction() mesh.Vec { return cmp.Or(c.axis, c.normal) }

func newAssembly(_ *call, args []value) any { return &assembly{name: args[0].or("assembly").text()} }

func (*assembly) methods() functions {
	return assemblyMethods(func(a *assembly) *assembly { return a })
}

// assemblyMethods are those of an assembly, which its parts share so that calls chain.
func assemblyMethods[T handle](owner func(T) *assembly) functions {
	on := func(params string, run func(c *call, a *assembly, args []value) any) function {
		return method(params, func(c *call, this T, args []value) any { return run(c, owner(this), args) })
	}
	return merged(absent("revolute prismatic fixed ball solve subAssembly tendon"), functions{
		"part": on("name shape options", addPart),
		"mate": on("name a b kind options", addMate),
		"connect": on("name a b", func(c *call, a *assembly, args []value) any {
			a.fasten(c, args[0].text(), a.connector(args[1]), a.connector(args[2]))
			return a
		}),
		"model": on("", func(c *call, a *assembly, _ []value) any { return c.scene("assemblyModel", a, value{}, value{}) }),
		"solvedModel": on("poses options", func(c *call, a *assembly, args []value) any {
			return c.scene("solvedAssembly", a, args[0], args[1].object("validate ignore contacts clearances posesGate samplesPerMate combinatorial"))
		}),
		"coupleMates":     on("driven options", coupleMates),
		"virtualJoint":    on("name options", virtualJoint),
		"workspace":       on("connector options", addWorkspace),
		"transmission":    on("name options", declareIntent("kind sourceMate drivenMates path input output actuator ratio notes")),
		"mechanicalJoint": on("name options", declareIntent("")),
		"jointSupport":    on("name options", declareIntent("")),
		"physicalUseCase": on("name options", declareIntent("")),
	})
}

func (*part) methods() functions {
	return merged(assemblyMethods(func(p *part) *assembly { return p.owner }), functions{
		"get name": method("", func(_ *call, p *part, _ []value) any { return p.Name }),
		"collision": method("...shapes", func(c *call, p *part, args []value) any {
			for _, item := range args[0].several() {
				item.shape()
			}
			c.record("collision", p.Name, args[0])
			return p
		}),
		"connector": method("name options", func(c *call, p *part, args []value) any {
			if !args[1].given() {
				return p.connector(args[0].text())
			}
			p.addConnector(c, args[0].text(), args[1])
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
	o := args[2].object("at material density role crossSection connectors connect")
	p := &part{owner: a, shape: args[1].shape(), at: o.get("at").place(), connectors: map[string]*connector{}}
	p.Name, p.Material, p.Density = args[0].text(), o.get("material").label(), o.get("density").optionalPositive()
	if p.Name == "" || a.part(p.Name) != nil {
		reject(InvalidArgs, "", "The part name %q is empty or already in use.", p.Name)
	}
	if grade, known := findGrade(p.Material); known {
		p.Density = cmp.Or(p.Density, densities[grade])
	} else if o.get("material").given() {
		c.warn(InvalidArgs, "The grades are "+strings.Join(keysOf(grades), ", ")+". For a look alone, use finish().",
			"The material %.60q of the part %q is no grade, so it gives no density. The Node kernelCAD rejects this.", p.Material, p.Name)
	}
	if role := o.get("role"); role.label() != "" {
		c.record("role", p.Name, role)
	}
	if p.beam = o.get("crossSection").beam(); p.beam != nil {
		c.record("crossSection", p.Name, o.get("crossSection"))
	}
	connectors := o.get("connectors").or(map[string]any{})
	for _, name := range keysOf(as[map[string]any](connectors, "an object")) {
		p.addConnector(c, name, connectors.get(name))
	}
	p.features = []string{c.feature("assemblyPart", p.shape)}
	a.parts = append(a.parts, p)
	if to := o.get("connect").object("connector to name"); to.given() {
		a.fasten(c, to.get("name").or(p.Name).text(), a.connector(to.get("to")), p.connector(to.get("connector").text()))
	}
	return p
}

func (p *part) addConnector(c *call, name string, o value) {
	if p.connectors[name] != nil {
		reject(InvalidArgs, "", "The part %q has a connector %q already.", p.Name, name)
	}
	o.object("type origin axis normal jointClearanceRadius")
	added := &connector{part: p, name: name, axis: o.get("axis").optionalDirection(), normal: o.get("normal").optionalDirection()}
	added.origin, added.face = o.get("origin").connectorOrigin()
	if kind := o.get("type"); kind.given() {
		added.kind = kind.oneOf("frame", "axis", "planar", "ball")
	}
	if radius := o.get("jointClearanceRadius"); radius.optionalSize() != nil {
		c.record("jointClearanceRadius", added.fullName(), radius)
	}
	p.connectors[name] = added
}

// connectorOrigin reads a point, or else the name of a face.
func (v value) connectorOrigin() (point mesh.Vec, face string) {
	if !is[map[string]any](v) {
		return v.vec(), ""
	}
	kind := strings.ToLower(v.get("kind").text())
	switch kind {
	case "vec3":
		return v.object("kind value").get("value").vec(), ""
	case "topology":
		query := v.object("kind query").get("query").object("kind name")
		if kind = query.get("kind").text(); kind == "face-center" || kind == "face-normal" {
			query.get("name").text()
			return point, query.get("name").faces().Name
		}
	}
	reject(Unsupported, "Give {kind: 'vec3', value: [x, y, z]}, or {kind: 'topology', query: {kind: 'face-center', name}}.", "A connector's origin of the kind %.40q is not supported.", kind)
	return point, ""
}

func (p *part) connector(name string) *connector {
	if p.connectors[name] == nil {
		reject(noConnector, "Add it with connector(name, options).", "The part %q has no connector %q.", p.Name, name)
	}
	return p.connectors[name]
}
