package script

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

const (
	noConnector  = "assembly.mate.connector-not-found"
	typeMismatch = "assembly.mate.type-mismatch"
)

// A mateKind says what a kind of mate joins, and what its pose does.
type mateKind struct {
	connector string // the type that both connectors should have
	options   string
	limits    string // the option that limits the pose; empty if the pose is not one number
}

var mateKinds = map[string]mateKind{
	"fastened":    {connector: "frame"},
	"planar":      {connector: "planar"},
	"ball":        {connector: "ball", options: "pose"},
	"revolute":    {"axis", "pose limitsDeg", "limitsDeg"},
	"prismatic":   {"axis", "pose limitsMm", "limitsMm"},
	"cylindrical": {"axis", "pose limitsDeg limitsMm", "limitsDeg"},
	"pin_slot":    {"axis", "pose limitsDeg limitsMm", "limitsDeg"},
}

type mate struct {
	Mate
	a, b     *connector
	posed    bool // the script gave it a pose, which wins over a coupling
	coupling *coupling
	location *diag.Location
}

// A coupling makes a mate's pose follow another's.
type coupling struct {
	source        int // among the assembly's mates
	ratio, offset float64
}

// connector reads a connector, or its name as "part.connector". Either name may hold dots.
func (a *assembly) connector(v value) *connector {
	if c, ok := v.data.(*connector); ok && c.part.owner == a {
		return c
	}
	name := as[string](v, "'part.connector', or a connector of this assembly")
	for _, p := range a.parts {
		if rest, ok := strings.CutPrefix(name, p.Name+"."); ok && p.connectors[rest] != nil {
			return p.connectors[rest]
		}
	}
	reject(noConnector, "Write 'part.connector', and add both before the mate.", "%s: there is no connector %q.", v.name, name)
	return nil
}

func (a *assembly) mate(name string) int {
	return slices.IndexFunc(a.mates, func(m mate) bool { return m.Name == name })
}

func (a *assembly) newMate(c *call, name, kind string, from, to *connector) mate {
	if a.mate(name) >= 0 {
		reject(InvalidArgs, "", "The mate name %q is already in use.", name)
	}
	if from.part == to.part {
		reject(InvalidArgs, "", "The mate %q joins the part %q to itself.", name, to.part.Name)
	}
	return mate{
		Mate: Mate{Name: name, Kind: kind, A: from.fullName(), B: to.fullName(), Parts: [2]string{from.part.Name, to.part.Name}},
		a:    from, b: to, location: c.here(),
	}
}

func (a *assembly) fasten(c *call, name string, from, to *connector) {
	a.mates = append(a.mates, a.newMate(c, name, "fastened", from, to))
}

func addMate(c *call, a *assembly, args []value) any {
	kind, ok := mateKinds[args[3].text()]
	if !ok {
		reject(Unsupported, "The kinds are "+strings.Join(keysOf(mateKinds), ", ")+".", "A mate of the kind %.40q is not supported.", args[3].text())
	}
	o := args[4].object(kind.options)
	m := a.newMate(c, args[0].text(), args[3].text(), a.connector(args[1]), a.connector(args[2]))
	if kind.connector == "axis" && cmp.Or(m.a.direction(), m.b.direction()) == (mesh.Vec{}) && m.a.kind != "axis" {
		reject(typeMismatch, "Give the connectors an axis.", "The %s mate %q has no axis.", m.Kind, m.Name)
	}
	for _, end := range []*connector{m.a, m.b} {
		if end.kind != "" && end.kind != kind.connector {
			c.informOnce(typeMismatch, "It has no effect here, but the Node kernelCAD may reject the mate.",
				fmt.Sprintf("A %s mate joins connectors of the type %s, and is given one of the type %s.", m.Kind, kind.connector, end.kind))
		}
	}
	m.LimitsDeg, m.LimitsMm = o.get("limitsDeg").limits(), o.get("limitsMm").limits()
	if pose := o.get("pose"); pose.given() {
		m.setPose(c.engine, pose)
	}
	a.mates = append(a.mates, m)
	return a
}

// limits reads [low, high], which is optional.
func (v value) limits() *[2]float64 {
	if !v.given() {
		return nil
	}
	ends := v.coordinates(2, "[low, high]")
	if ends[0] > ends[1] {
		reject(InvalidArgs, "", "%s must be [low, high]; got %g before %g.", v.name, ends[0], ends[1])
	}
	return &[2]float64{ends[0], ends[1]}
}

// hasScalarPose reports whether one number poses the mate.
func (m *mate) hasScalarPose() bool { return mateKinds[m.Kind].limits != "" }

// limits returns those of the pose, or nil.
func (m *mate) limits() *[2]float64 {
	if mateKinds[m.Kind].limits == "limitsMm" {
		return m.LimitsMm
	}
	return m.LimitsDeg
}

func (m *mate) setPose(e *engine, pose value) {
	const unconfirmed = "assembly.pose.convention"
	m.posed = true
	if m.Kind == "ball" {
		m.Angles = pose.coordinates(3, "three angles, about X, Y and Z")
		if x, y, z := m.Angles[0], m.Angles[1], m.Angles[2]; x*y != 0 || y*z != 0 || x*z != 0 {
			e.informOnce(unconfirmed, "The Node kernelCAD's order has not been confirmed.", "A ball mate turns about the parent's X, then its Y, then its Z.")
		}
		return
	}
	if m.Pose = pose.number(); m.Pose != 0 && m.LimitsMm != nil && m.limits() == nil {
		e.warn(unconfirmed, "To slide a part, use a prismatic mate.", "The pose of the %s mate %q is an angle, although its only limits are in mm.", m.Kind, m.Name)
	}
}

// scalarMate reads the name of a mate that one number poses.
func (a *assembly) scalarMate(v value) int {
	i := a.mate(v.text())
	if i < 0 || !a.mates[i].hasScalarPose() {
		v.must("the name of a revolute, prismatic, cylindrical or pin_slot mate that was added before")
	}
	return i
}

func coupleMates(c *call, a *assembly, args []value) any {
	o := args[1].object("source ratio offset")
	driven := &a.mates[a.scalarMate(args[0])]
	link := &coupling{source: a.scalarMate(o.get("source")), ratio: o.get("ratio").number(), offset: o.get("offset").numberOr(0)}
	if driven.coupling != nil {
		reject(InvalidArgs, "", "coupleMates: the mate %q is driven already.", driven.Name)
	}
	for next := link; next != nil; next = a.mates[next.source].coupling {
		if a.mates[next.source].Name == driven.Name {
			reject(InvalidArgs, "", "coupleMates: the mate %q would drive itself.", driven.Name)
		}
	}
	if driven.posed {
		c.warn("assembly.coupling.overridden", "Leave out the mate's pose.", "The mate %q has a pose of its own, which wins over the coupling.", driven.Name)
	}
	driven.coupling = link
	return a
}

// posed returns the mates with the poses that solvedModel was given.
func (a *assembly) posed(e *engine, poses value) []mate {
	mates := slices.Clone(a.mates)
	for _, name := range keysOf(as[map[string]any](poses.or(map[string]any{}), "an object")) {
		i := a.mate(name)
		if i < 0 || mateKinds[mates[i].Kind].options == "" {
			reject(InvalidArgs, "Fastened and planar mates have no pose.", "solvedModel: there is no mate %q that takes a pose.", name)
		}
		mates[i].setPose(e, poses.get(name))
	}
	return couple(mates)
}

// driven reports whether the mate's pose comes from a coupling.
func (m *mate) driven() bool { return m.coupling != nil && !m.posed }

// couple sets the pose of each driven mate, and returns the list.
func couple(mates []mate) []mate {
	var pose func(m *mate) float64
	pose = func(m *mate) float64 {
		if m.driven() {
			m.Pose = pose(&mates[m.coupling.source])*m.coupling.ratio + m.coupling.offset
		}
		return m.Pose
	}
	for i := range mates {
		pose(&mates[i])
	}
	return mates
}

func virtualJoint(c *call, a *assembly, args []value) any {
	o := args[1].object("type parentFrame childLink")
	if kind := o.get("type").text(); kind != "fixed" {
		reject(Unsupported, "Only 'fixed' is.", "A virtualJoint of the type %.40q is not supported.", kind)
	}
	o.get("parentFrame").or("world").oneOf("world")
	root := a.part(o.get("childLink").text())
	if root == nil {
		o.get("childLink").must("the name of a part that was added before")
	}
	a.roots = append(a.roots, root)
	c.record("virtualJoint", args[0].text(), o)
	return a
}
