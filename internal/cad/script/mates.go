package script

import (
	"cmp"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/mesh"
)

const noConnector = "assembly.mate.connector-not-found"

type mate struct {
	Mate
	a, b     *connector
	limits   *mesh.Vec // low and high
	location *diag.Location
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

func (a *assembly) join(c *call, name, kind string, from, to *connector) *mate {
	if slices.ContainsFunc(a.mates, func(m mate) bool { return m.Name == name }) {
		reject(InvalidArgs, "", "The mate name %q is already in use.", name)
	}
	if from.part == to.part {
		reject(InvalidArgs, "", "The mate %q joins the part %q to itself.", name, to.part.Name)
	}
	a.mates = append(a.mates, mate{
		Mate: Mate{Name: name, Kind: kind, A: from.part.Name + "." + from.name, B: to.part.Name + "." + to.name}, a: from, b: to, location: c.here(),
	})
	return &a.mates[len(a.mates)-1]
}

func addMate(c *call, a *assembly, args []value) any {
	kind := args[3].text()
	options, ok := map[string]string{"fastened": "", "revolute": "pose limitsDeg", "prismatic": "pose limitsMm"}[kind]
	if !ok {
		reject(Unsupported, "The kinds are fastened, revolute and prismatic.", "A mate of the kind %.40q is not supported.", kind)
	}
	o := args[4].object(options)
	m := a.join(c, args[0].text(), kind, a.connector(args[1]), a.connector(args[2]))
	if kind != "fastened" && cmp.Or(m.a.axis, m.a.normal, m.b.axis, m.b.normal) == (mesh.Vec{}) {
		reject("assembly.mate.type-mismatch", "Give the connectors an axis.", "The %s mate %q has no axis.", kind, m.Name)
	}
	m.Pose = o.get("pose").numberOr(0)
	if limits := o.get(map[string]string{"revolute": "limitsDeg", "prismatic": "limitsMm"}[kind]); limits.given() {
		if m.limits = new(limits.coordinates(2, "[low, high]")); m.limits[0] > m.limits[1] {
			reject(InvalidArgs, "", "%s must be [low, high]; got %g before %g.", limits.name, m.limits[0], m.limits[1])
		}
	}
	return a
}

// motion takes the coordinates of b's part into those of a's. The origins meet;
// axes that are not parallel are made so by the shortest turn; then the pose applies.
func (m *mate) motion() mesh.Transform {
	axis, other := m.a.axis, m.b.axis
	if m.Kind != "fastened" {
		other = cmp.Or(other, m.b.normal)
		axis = cmp.Or(axis, m.a.normal, other)
	}
	t := mesh.Translation(m.b.origin.Scale(-1))
	if axis.Cross(other).Len() > 1e-9 {
		t = t.Then(mesh.Turning(other, axis))
	}
	switch m.Kind {
	case "revolute":
		t = t.Then(mesh.Rotation(axis, m.Pose, mesh.Vec{}))
	case "prismatic":
		t = t.Then(mesh.Translation(axis.Scale(m.Pose)))
	}
	return t.Then(mesh.Translation(m.a.origin))
}

// solve places the parts. The first of each group of mated parts stays at its own place.
func (a *assembly) solve(mates []mate) *scene {
	s := &scene{name: a.name, parts: slices.Clone(a.parts), at: map[*part]mesh.Transform{}}
	touching := map[*part][]*mate{}
	for i, m := range mates {
		s.mates = append(s.mates, m.Mate)
		touching[m.a.part], touching[m.b.part] = append(touching[m.a.part], &mates[i]), append(touching[m.b.part], &mates[i])
	}
	var place func(p *part, at mesh.Transform)
	place = func(p *part, at mesh.Transform) {
		s.at[p] = at
		for _, m := range touching[p] {
			other, motion := m.b.part, m.motion()
			if other == p {
				other, motion = m.a.part, motion.Inverse()
			}
			if known, ok := s.at[other]; !ok {
				place(other, motion.Then(at))
			} else if !alike(known, motion.Then(at)) {
				d := diag.New("assembly.mate.over-constrained", "The mate \""+m.Name+"\" closes a loop that the other mates and poses do not fit.",
					"Loops are checked, not solved: compute each pose in the script, or leave out one mate.")
				d.ScriptLocation = m.location
				panic(d)
			}
		}
	}
	for _, p := range s.parts {
		if _, placed := s.at[p]; !placed {
			place(p, mesh.Translation(p.at))
		}
	}
	return s
}

// posed returns the mates with the poses that solvedModel was given.
func (a *assembly) posed(poses value) []mate {
	mates := slices.Clone(a.mates)
	for _, name := range keysOf(as[map[string]any](poses.or(map[string]any{}), "an object")) {
		i := slices.IndexFunc(mates, func(m mate) bool { return m.Name == name && m.Kind != "fastened" })
		if i < 0 {
			reject(InvalidArgs, "", "solvedModel: there is no revolute or prismatic mate %q.", name)
		}
		mates[i].Pose = poses.get(name).number()
	}
	return mates
}

func alike(a, b mesh.Transform) bool {
	distance := 0.0
	for i := range 4 {
		distance += a.Column(i).Sub(b.Column(i)).Len()
	}
	return distance < 1e-4
}
