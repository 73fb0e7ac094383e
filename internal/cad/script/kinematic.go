package script

import (
	"cmp"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
)

// kinematics is the namespace kinematic.
func kinematics() functions {
	return merged(absent("checkSweptCollision checkReachable"), functions{
		"checkLoadCapacity":  {"assembly loads options", checkLoadCapacity},
		"suggestJointRanges": {"assembly options", suggestJointRanges},
	})
}

// report returns the result of one of those calls. A member that it lacks is named as unsupported when it is used.
func (c *call) report(members map[string]any) promised {
	members["source"] = "local"
	object := c.wrap(members).ToObject(c.vm)
	c.watchMissing(object, func(member string) string { return member + " of the result of " + c.name })
	return promised{object}
}

// A Gap is how far apart two shapes are, and the volume that they share. Shapes that only touch share none.
type Gap struct{ Distance, Shared float64 }

// gapLimit is how often one call of suggestJointRanges may have a gap measured.
const gapLimit = 4000

// A jointSearch moves one mate at a time, and watches the parts that then move against each other.
type jointSearch struct {
	*call
	assembly  *assembly
	linkage   linkage
	rest      []mate
	clearance float64
	measured  int

	boxes    map[*part]mesh.Box
	mated    map[[2]*part]bool
	overlaps map[[2]*part]bool // of the mated pairs: whether they overlap at rest

	mate             int // the one that moves
	step, resolution float64
}

// A stop is the end of a mate's travel in one direction.
type stop struct {
	Status string            `json:"status"` // stop, no-stop or unknown
	Value  *float64          `json:"value,omitempty"`
	Pair   map[string]string `json:"pair,omitempty"`   // a and b, the parts that meet
	Reason string            `json:"reason,omitempty"` // why it is unknown
}

func suggestJointRanges(c *call, args []value) any {
	a, o := as[*assembly](args[0], "an assembly"), args[1].object("joint search clearanceMm step resolution")
	s := &jointSearch{
		call: c, assembly: a, linkage: c.linkage(a), rest: a.posed(c.engine, value{}), clearance: o.get("clearanceMm").or(0.3).between(0, 1e7),
		boxes: map[*part]mesh.Box{}, mated: map[[2]*part]bool{}, overlaps: map[[2]*part]bool{},
	}
	c.solve(a, s.linkage, s.rest)
	for _, p := range a.parts {
		s.boxes[p] = c.bounds(p.shape.node)
	}
	for _, m := range a.mates {
		s.mated[[2]*part{m.a.part, m.b.part}], s.mated[[2]*part{m.b.part, m.a.part}] = true, true
	}
	joints, ok, named := []any{}, true, o.get("joint")
	for i, m := range s.rest {
		if m.Kind != "revolute" && m.Kind != "prismatic" || named.given() && named.text() != m.Name || !named.given() && m.driven() {
			continue
		}
		units, step, resolution := "deg", 5.0, 0.1
		if m.Kind == "prismatic" {
			units, step, resolution = "mm", 2, 0.05
		}
		s.mate, s.step, s.resolution = i, o.get("step").or(step).length(), o.get("resolution").or(resolution).length()
		window := cmp.Or(o.get("search").limits(), m.limits())
		lower, upper, blocked := s.stops(window)
		ok = ok && !blocked && lower.Status != "unknown" && upper.Status != "unknown"
		joints = append(joints, map[string]any{
			"joint": m.Name, "kind": m.Kind, "units": units, "limitsField": mateKinds[m.Kind].limits, "rest": m.Pose,
			"authoredLimits": m.limits(), "search": window, "restWithinClearance": blocked, "lower": lower, "upper": upper,
		})
	}
	if len(joints) == 0 && named.given() {
		named.must("the name of a revolute or prismatic mate")
	}
	return c.report(map[string]any{"ok": ok, "clearanceMm": s.clearance, "joints": joints})
}

// stops searches both ways from the mate's own pose. blocked says that parts are too close even there.
func (s *jointSearch) stops(window *[2]float64) (lower, upper stop, blocked bool) {
	rest := s.rest[s.mate].Pose
	var both *stop
	switch {
	case window == nil:
		both = &stop{Status: "unknown", Reason: "unbounded"}
	case rest < window[0] || rest > window[1]:
		both = &stop{Status: "unknown", Reason: "rest-outside-bounds"}
	default:
		_, both = s.try(rest)
	}
	if both == nil {
		return s.walk(rest, window[0]), s.walk(rest, window[1]), false
	}
	if blocked = both.Status == "stop"; blocked {
		both.Value = &rest
	}
	return *both, *both, blocked
}

// walk goes from a clear pose towards an end, and returns the last clear pose before a stop.
func (s *jointSearch) walk(free, end float64) stop {
	var hit *stop
	next := free
	for {
		var room float64
		if room, hit = s.try(next); hit != nil {
			break
		}
		if free = next; free == end {
			return stop{Status: "no-stop", Value: &end}
		}
		next = min(max(end, free-room), free+room)
	}
	for hit.Status == "stop" && math.Abs(next-free) > s.resolution {
		if _, nearer := s.try((free + next) / 2); nearer != nil {
			hit, next = nearer, (free+next)/2
		} else {
			free = (free + next) / 2
		}
	}
	if hit.Status == "stop" {
		hit.Value = &free
	}
	return *hit
}

// place returns where the parts stand with the mate in a pose, and whether its loops close there.
func (s *jointSearch) place(pose float64) (placements, bool) {
	mates := slices.Clone(s.rest)
	mates[s.mate].Pose, mates[s.mate].posed = pose, true
	at := s.linkage.place(couple(mates))
	return at, s.linkage.openLoop(mates, at) == nil
}

// try returns what is in the way at a pose or else, as room, how far the mate may move on.
// That is never further than the nearest parts are apart, so that a thin obstacle is not stepped over.
func (s *jointSearch) try(pose float64) (room float64, hit *stop) {
	const nudge = 1e-3
	at, closes := s.place(pose)
	nudged, _ := s.place(pose + nudge)
	if !closes {
		return 0, &stop{Status: "unknown", Reason: "solve-failed"}
	}
	room = s.step
	for j, q := range s.assembly.parts {
		for _, p := range s.assembly.parts[:j] {
			relative := at[q].Then(at[p].Inverse())
			speed := furthestMove(s.boxes[q], relative, nudged[q].Then(nudged[p].Inverse())) / nudge
			if speed < 1e-6 {
				continue
			}
			if s.measured > gapLimit {
				return 0, &stop{Status: "unknown", Reason: "budget"}
			}
			distance, blocked := s.apart(p, q, relative, speed*s.step)
			if blocked {
				return 0, &stop{Status: "stop", Pair: map[string]string{"a": min(p.Name, q.Name), "b": max(p.Name, q.Name)}}
			}
			room = min(room, max(distance/speed, s.resolution))
		}
	}
	return room, nil
}

// apart returns how far q may move against p without touching it, and whether they are too close already.
// Mated parts may touch, so they are too close only if they overlap, and did not at rest.
func (s *jointSearch) apart(p, q *part, relative mesh.Transform, stride float64) (distance float64, blocked bool) {
	pair := [2]*part{p, q}
	if s.overlaps[pair] || !s.boxes[p].Overlaps(s.boxes[q].Transformed(relative), max(stride, s.clearance)) {
		if _, seen := s.overlaps[pair]; !seen {
			s.overlaps[pair] = false
		}
		return stride, false
	}
	var gap Gap
	s.measured++
	s.ask(request{Ask: "gap", Node: p.shape.node.Index, Other: q.shape.node.Index, Placement: relative}, &gap)
	if !s.mated[pair] {
		return gap.Distance, gap.Shared > 0 || gap.Distance < s.clearance-1e-6
	}
	if _, seen := s.overlaps[pair]; !seen { // a search starts at rest
		s.overlaps[pair] = gap.Shared > 0
	}
	return stride, gap.Shared > 0 && !s.overlaps[pair]
}

// furthestMove returns how far any point of a box moves between two placements.
func furthestMove(box mesh.Box, from, to mesh.Transform) (furthest float64) {
	for i := range 8 {
		corner := box.Min.Add(mesh.Scaling(box.Size()).Point(mesh.Vec{float64(i & 1), float64(i >> 1 & 1), float64(i >> 2)}))
		furthest = max(furthest, to.Point(corner).Sub(from.Point(corner)).Len())
	}
	return furthest
}
