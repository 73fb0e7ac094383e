package dfm

import (
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

// A Clearance is what was found between two parts.
type Clearance struct {
	A string `json:"a"`
	B string `json:"b"`
	// Status is ok, violated or interfering; or ignored or mated for a pair that is not checked.
	Status string `json:"status"`
	// Distance is nil if the pair is not checked. Unless Exact, the parts are at least that far apart.
	Distance *float64 `json:"distanceMm"`
	Exact    bool     `json:"exact"`
}

func samePair(pair [2]string, a, b string) bool {
	return pair == [2]string{a, b} || pair == [2]string{b, a}
}

func (c *checker) checkClearances(m *model.Model) error {
	if len(m.Parts) == 1 {
		c.report(diag.Info, "dfm.not-checked", "Return an assembly, or an object of shapes.", "minClearance is measured between parts, and there is only one.")
	}
	var boxes []mesh.Box
	for j, q := range m.Parts {
		measures, err := q.Body.Measure(c.ctx)
		if err != nil {
			return err
		}
		boxes = append(boxes, measures.Bounds.Transformed(q.Placement))
		for i, p := range m.Parts[:j] {
			if c.ctx.Err() != nil {
				return c.ctx.Err()
			}
			found := Clearance{A: p.Name, B: q.Name, Status: c.exemption(m, p.Name, q.Name)}
			// The exact distance takes long, and is of no interest between parts that are far apart.
			switch apart := boxGap(boxes[i], boxes[j]); {
			case found.Status != "":
			case apart > 10*c.spec.MinClearance:
				found.Status, found.Distance = "ok", new(rounded(apart))
			default:
				if err := c.measureClearance(p, q, &found); err != nil {
					return err
				}
			}
			c.Clearance = append(c.Clearance, found)
		}
	}
	return nil
}

// exemption returns why a pair is not checked, or "".
func (c *checker) exemption(m *model.Model, a, b string) string {
	if slices.ContainsFunc(c.spec.Ignore, func(pair [2]string) bool { return samePair(pair, a, b) }) {
		return "ignored"
	}
	if slices.ContainsFunc(m.Mates, func(mate model.Mate) bool {
		return samePair(mate.Parts, a, b) && (mate.Kind == "fastened" || !c.spec.ArticulatedMates)
	}) {
		return "mated"
	}
	return ""
}

func (c *checker) measureClearance(p, q *model.Part, found *Clearance) error {
	const hint = "Move them apart or, if they are meant to touch, list the pair under ignore in dfmSpec."
	distance, shared, err := model.Gap(c.ctx, p, q)
	found.Status, found.Distance, found.Exact = "ok", new(rounded(distance)), true
	switch {
	case err != nil:
	case shared > 0:
		found.Status = "interfering"
		c.report(diag.Error, model.Overlap, hint, "%q and %q share %.4g mm³.", p.Name, q.Name, shared)
	case distance < c.spec.MinClearance-1e-6:
		found.Status = "violated"
		c.report(diag.Error, "dfm.clearance.violated", hint, "%q and %q are %.4g mm apart; minClearance is %g.", p.Name, q.Name, rounded(distance), c.spec.MinClearance)
	}
	return err
}

func boxGap(a, b mesh.Box) float64 {
	var gap mesh.Vec
	for i := range gap {
		gap[i] = max(0, a.Min[i]-b.Max[i], b.Min[i]-a.Max[i])
	}
	return gap.Len()
}
