package script

import (
	"cmp"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// A joint is a mate as seen from the root: its parent is the end that is nearer.
type joint struct {
	mate          int
	parent, child *connector
}

// A linkage is the order in which an assembly's parts are placed. It does not depend on poses.
type linkage struct {
	roots  []*part
	joints []joint // each parent is placed before its child
	loops  []joint // the mates between parts that others have placed
}

// linkage walks outward from each root. A group of mated parts without a virtualJoint has its first part as the root.
// It first finds the connectors that lie on faces, since a shape may have been moved after it got them.
func (e *engine) linkage(a *assembly) (l linkage) {
	for _, p := range a.parts {
		for _, name := range keysOf(p.connectors) {
			if c := p.connectors[name]; c.face != "" {
				e.ask(request{Ask: "faceCentre", Node: p.shape.node.Index, Text: c.face}, &c.origin)
			}
		}
	}
	touching := map[*part][]joint{}
	for i, m := range a.mates {
		touching[m.a.part] = append(touching[m.a.part], joint{i, m.a, m.b})
		touching[m.b.part] = append(touching[m.b.part], joint{i, m.b, m.a})
	}
	reached, used := map[*part]bool{}, map[int]bool{}
	for _, root := range slices.Concat(a.roots, a.parts) {
		if reached[root] {
			continue
		}
		l.roots, reached[root] = append(l.roots, root), true
		for queue := []*part{root}; len(queue) > 0; queue = queue[1:] {
			for _, j := range touching[queue[0]] {
				switch {
				case used[j.mate]:
				case reached[j.child.part]:
					l.loops = append(l.loops, j)
				default:
					l.joints, queue, reached[j.child.part] = append(l.joints, j), append(queue, j.child.part), true
				}
				used[j.mate] = true
			}
		}
	}
	return l
}

// axis is what the pose acts on. The child's is never used.
func (j joint) axis() mesh.Vec { return cmp.Or(j.parent.direction(), zAxis) }

// motion takes the child's coordinates into the parent's: the origins meet, and the pose applies.
func (j joint) motion(m *mate) mesh.Transform {
	t := mesh.Translation(j.child.origin.Scale(-1))
	switch m.Kind {
	case "revolute", "cylindrical", "pin_slot":
		t = t.Then(mesh.Rotation(j.axis(), m.Pose, mesh.Vec{}))
	case "prismatic":
		t = t.Then(mesh.Translation(j.axis().Scale(m.Pose)))
	case "ball":
		for i, axis := range []mesh.Vec{xAxis, yAxis, zAxis} {
			t = t.Then(mesh.Rotation(axis, m.Angles[i], mesh.Vec{}))
		}
	}
	return t.Then(mesh.Translation(j.parent.origin))
}

// placements says where each part stands.
type placements map[*part]mesh.Transform

func (l linkage) place(mates []mate) placements {
	at := placements{}
	for _, root := range l.roots {
		at[root] = mesh.Translation(root.at)
	}
	for _, j := range l.joints {
		at[j.child.part] = j.motion(&mates[j.mate]).Then(at[j.parent.part])
	}
	return at
}

// loopTolerance is how far, in mm or in the length of an axis, a loop may be from closing.
const loopTolerance = 1e-3

// openLoop returns a mate that the placements do not fit, or nil.
func (l linkage) openLoop(mates []mate, at placements) *mate {
	for _, j := range l.loops {
		if m := &mates[j.mate]; !j.fits(m, at[j.child.part].Then(at[j.parent.part].Inverse())) {
			return m
		}
	}
	return nil
}

// fits reports whether a mate allows its child to stand so, relative to its parent.
// A mate that nothing poses may take whichever pose closes the loop.
func (j joint) fits(m *mate, relative mesh.Transform) bool {
	if alike(relative, j.motion(m)) {
		return true
	}
	if m.posed || m.driven() {
		return false
	}
	axis, gap := j.axis(), relative.Point(j.child.origin).Sub(j.parent.origin)
	small := func(v mesh.Vec) bool { return v.Len() < loopTolerance }
	upright := small(relative.Direction(axis).Sub(axis))
	switch m.Kind {
	case "ball":
		return small(gap)
	case "revolute":
		return upright && small(gap)
	case "prismatic":
		return upright && small(gap.Cross(axis)) && small(relative.Direction(axis.Across()).Sub(axis.Across()))
	case "cylindrical", "pin_slot":
		return upright && small(gap.Cross(axis))
	case "planar":
		return upright && math.Abs(gap.Dot(axis)) < loopTolerance
	}
	return false
}

func alike(a, b mesh.Transform) bool {
	distance := 0.0
	for i := range 4 {
		distance += a.Column(i).Sub(b.Column(i)).Len()
	}
	return distance < loopTolerance
}

// solve places the parts, and fails if a loop does not close.
func (e *engine) solve(a *assembly, l linkage, mates []mate) placements {
	for _, root := range a.roots {
		if !slices.Contains(l.roots, root) {
			reject(InvalidArgs, "Leave out one virtualJoint.", "The part %q has a virtualJoint, but mates tie it to another part that has one.", root.Name)
		}
	}
	for _, j := range l.joints {
		if m := &mates[j.mate]; m.Pose != 0 && j.parent.direction() == (mesh.Vec{}) && j.child.direction() != zAxis {
			e.warn("assembly.mate.no-axis", "Give that connector an axis: the other end's is not used.",
				"The mate %q moves about Z, because %s, its end nearer the root, has no axis.", m.Name, j.parent.fullName())
		}
	}
	at := l.place(mates)
	if m := l.openLoop(mates, at); m != nil {
		d := diag.New("assembly.mate.over-constrained", "The mate \""+m.Name+"\" closes a loop that the other mates and poses do not fit.",
			"Loops are checked, not solved: compute each pose in the script, or leave out one mate.")
		d.ScriptLocation = m.location
		panic(d)
	}
	return at
}
