package script

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// A workspace is the points that a connector should be able to reach.
type workspace struct {
	tip       *connector
	targets   []mesh.Vec
	tolerance float64
}

func addWorkspace(c *call, a *assembly, args []value) any {
	o := args[1].object("reachable toleranceMm")
	w := workspace{tip: a.connector(args[0]), tolerance: o.get("toleranceMm").or(5.0).between(0, 1e7)}
	for _, target := range o.get("reachable").list() {
		w.targets = append(w.targets, target.vec())
	}
	if len(w.targets) == 0 || len(w.targets) > 100 {
		o.get("reachable").must("a list of 1 to 100 points")
	}
	a.workspaces = append(a.workspaces, w)
	c.record("workspace", w.tip.fullName(), o)
	return a
}

// unreachable reports each target of a workspace for which no pose was found.
func (a *assembly) unreachable(l linkage, mates []mate) (found []*diag.Diagnostic) {
	for _, w := range a.workspaces {
		for _, target := range w.targets {
			enough := w.tolerance + 1e-3
			if miss := l.closest(slices.Clone(mates), w.tip, target, enough); miss > enough {
				found = append(found, diag.New("assembly.workspace.unreachable",
					fmt.Sprintf("No pose was found in which %s reaches %v: the nearest is %.4g mm away, and the tolerance is %g.", w.tip.fullName(), target, miss, w.tolerance),
					"Lengthen a link, widen the limits of a mate, or move the point."))
			}
		}
	}
	return found
}

// A freedom is one number of a pose, and its range.
type freedom struct {
	value     *float64
	low, high float64
}

func freedoms(mates []mate, longestSlide float64) (all []freedom) {
	for i := range mates {
		switch m := &mates[i]; {
		case m.Kind == "ball":
			for k := range m.Angles {
				all = append(all, freedom{&m.Angles[k], -360, 360})
			}
		case !m.hasScalarPose() || m.driven():
		case m.limits() != nil:
			all = append(all, freedom{&m.Pose, m.limits()[0], m.limits()[1]})
		case m.Kind == "prismatic":
			all = append(all, freedom{&m.Pose, -longestSlide, longestSlide})
		default:
			all = append(all, freedom{&m.Pose, -360, 360})
		}
	}
	return all
}

// closest searches the poses within the limits, and returns how near the tip came to the target.
// From each of several starts it moves one mate at a time, in ever smaller steps. It changes mates.
func (l linkage) closest(mates []mate, tip *connector, target mesh.Vec, enough float64) float64 {
	const starts, passes = 12, 200
	miss := func() float64 { return l.place(couple(mates))[tip.part].Point(tip.origin).Sub(target).Len() }
	free, best := freedoms(mates, 10*miss()+1), math.Inf(1)
	random := rand.New(rand.NewPCG(1, 1)) // seeded, so that a script always gets the same answer
	for range starts {
		for _, f := range free {
			*f.value = f.low + (f.high-f.low)*random.Float64()
		}
		now, step := miss(), 0.25
		for pass := 0; pass < passes && step > 1e-8 && now > enough; pass++ {
			before := now
			for _, f := range free {
				for _, sign := range []float64{1, -1} {
					kept := *f.value
					*f.value = min(max(kept+sign*step*(f.high-f.low), f.low), f.high)
					if tried := miss(); tried < now {
						now = tried
						break
					}
					*f.value = kept
				}
			}
			if now == before {
				step /= 2
			}
		}
		if best = min(best, now); best <= enough {
			break
		}
	}
	return best
}
