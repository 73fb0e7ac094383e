package model

import (
	"context"
	"fmt"
	"math"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// Overlap is the code of two parts that share volume.
const Overlap = "assembly.interference.overlap"

// ChecksFit reports whether CheckFit has a solvedModel to check.
func (m *Model) ChecksFit() bool { return m.result != nil && len(m.result.FitChecks) > 0 }

// CheckFit makes the checks of each solvedModel that the script has not had made itself.
func (m *Model) CheckFit(ctx context.Context) (found []*diag.Diagnostic) {
	if len(m.Parts) == 0 || m.Parts[0].Body == nil {
		return nil
	}
	for _, check := range m.result.FitChecks {
		b := m.session.builder(ctx)
		found = append(found, b.fit(check, m.result.Nodes)...)
		if err := b.Err(); err != nil {
			d := *Diagnose(err)
			if ctx.Err() == nil && len(check.Rules) == 0 { // the script did not ask for the check
				d.Code, d.Severity = "assembly.pose.not-checked", diag.Warn
			}
			d.Message, d.ScriptLocation = "The fit of the parts was not checked. "+d.Message, check.Location
			return append(found, &d)
		}
	}
	return found
}

// CheckEnvelopes makes the checks that Options.Envelope asked for, and counts their poses. All that it finds is an error.
func (m *Model) CheckEnvelopes(ctx context.Context) (found []*diag.Diagnostic, poses int) {
	b := m.session.builder(ctx)
	for _, check := range m.result.Envelopes {
		found, poses = append(found, b.fit(check, m.result.Nodes)...), poses+len(check.Poses)
	}
	for _, d := range found {
		d.Severity = diag.Error
	}
	if err := b.Err(); err != nil {
		found = append(found, Diagnose(err))
	} else if poses == 0 {
		found = append(found, diag.New("assembly.pose.not-checked", "The script places no assembly, so it has no envelope to check.", ""))
		found[0].Severity = diag.Warn
	}
	return found, poses
}

func (h host) Gap(n, other *script.Node, placement mesh.Transform) (script.Gap, error) {
	return measure(h, n, func(b *builder, body *Body) (gap script.Gap) {
		p, q := &Part{Key: n.Key, Body: body, Placement: mesh.Identity()}, &Part{Key: other.Key, Body: b.build(other), Placement: placement}
		if b.Err() == nil {
			var err error
			gap.Distance, gap.Shared, err = Gap(b.ctx, p, q)
			b.Fail(err)
		}
		return gap
	})
}

func (h host) Fit(check *script.FitCheck, nodes []*script.Node) ([]*diag.Diagnostic, error) {
	return measure(h, nodes[check.Nodes[0]], func(b *builder, _ *Body) []*diag.Diagnostic { return b.fit(check, nodes) })
}

// fit reports each pair of parts once, in the first pose in which something is wrong with it.
func (b *builder) fit(check *script.FitCheck, nodes []*script.Node) (found []*diag.Diagnostic) {
	rules := map[[2]string][]script.PairRule{}
	for _, rule := range check.Rules {
		for _, pair := range [][2]string{rule.Parts, {rule.Parts[1], rule.Parts[0]}} {
			rules[pair] = append(rules[pair], rule)
		}
	}
	parts := make([]*Part, len(check.Names))
	for i, name := range check.Names {
		n := nodes[check.Nodes[i]]
		parts[i] = &Part{Name: name, Key: n.Key, Body: b.build(n)}
	}
	for j, q := range parts {
		for i, p := range parts[:j] {
			if b.Err() != nil {
				return found
			}
			for _, pose := range check.Poses {
				p.Placement, q.Placement = pose.Placements[i], pose.Placements[j]
				d := b.judgePair(p, q, rules[[2]string{p.Name, q.Name}])
				if d == nil || b.Err() != nil {
					continue
				}
				if pose.Label != "" {
					d.Message = "With " + pose.Label + ": " + d.Message
				}
				if d.ScriptLocation = check.Location; !check.Binding {
					d.Severity = diag.Warn
				}
				found = append(found, d)
				break
			}
		}
	}
	return found
}

// judgePair returns an error if a rule is broken, or a warning if the parts overlap and no rule allows it.
func (b *builder) judgePair(p, q *Part, rules []script.PairRule) *diag.Diagnostic {
	problem := func(code, hint, format string, args ...any) *diag.Diagnostic {
		return diag.New(code, fmt.Sprintf("%q and %q ", p.Name, q.Name)+fmt.Sprintf(format, args...), hint)
	}
	allowed := false
	for _, rule := range rules {
		const hint = "Change the parts, or the figure in solvedModel's options."
		allowed = allowed || rule.Contact
		if rule.MaxVolume != nil {
			if shared := b.shared(p, q); shared > *rule.MaxVolume+touching {
				return problem(Overlap, hint, "share %.4g mm³; their contact allows %g.", shared, *rule.MaxVolume)
			}
		}
		if rule.MaxThickness != nil && b.shared(p, q) > touching {
			if thickness := b.overlapThickness(p, q); thickness > *rule.MaxThickness+1e-6 {
				return problem(Overlap, hint, "overlap by a layer about %.3g mm thick; their contact allows %g.", thickness, *rule.MaxThickness)
			}
		}
		if rule.MinGap > 0 {
			if gap := b.gap(p, q); gap < rule.MinGap-1e-6 {
				return problem("assembly.clearance.violated", hint, "are %.4g mm apart; their clearance is %g.", gap, rule.MinGap)
			}
		}
	}
	if allowed || b.shared(p, q) <= touching {
		return nil
	}
	d := problem(Overlap, "Move them apart, or list the pair under ignore or contacts in solvedModel's options. Unless validate is given, the Node kernelCAD's evaluate rejects this.",
		"share %.4g mm³.", b.shared(p, q))
	d.Severity = diag.Warn
	return d
}

// beside returns q's shape where it stands in the coordinates of p's.
func (b *builder) beside(p, q *Part) occt.Shape {
	return b.Transform(q.Body.shape, q.Placement.Then(p.Placement.Inverse()))
}

// shared returns the volume that two placed parts have in common. Parts that move together are measured once.
func (b *builder) shared(p, q *Part) float64 {
	if !b.Bounds(p.Body.shape).Transformed(p.Placement).Overlaps(b.Bounds(q.Body.shape).Transformed(q.Placement), -1e-5) {
		return 0
	}
	key := fmt.Sprint(p.Key, q.Key, rounded(q.Placement.Then(p.Placement.Inverse())))
	volume, known := b.overlaps[key]
	if !known {
		if volume = b.overlap(p.Body.shape, b.beside(p, q)); b.Err() == nil {
			b.overlaps[key] = volume
		}
	}
	return volume
}

func (b *builder) gap(p, q *Part) float64 {
	if b.shared(p, q) > touching {
		return 0
	}
	return b.Distance(p.Body.shape, b.beside(p, q))
}

// overlapThickness takes each piece that two parts share for a layer, whose thickness is twice its volume over its area.
func (b *builder) overlapThickness(p, q *Part) (thickest float64) {
	for _, piece := range b.Solids(b.Boolean(occt.Common, p.Body.shape, b.beside(p, q))) {
		thickest = max(thickest, 2*math.Abs(b.Volume(piece))/b.Area(piece))
	}
	return thickest
}

// Gap returns the exact distance between two parts of one model where they
// stand, and the volume that they share. Parts that only touch share none.
func Gap(ctx context.Context, p, q *Part) (distance, shared float64, err error) {
	b := p.Body.session.builder(ctx)
	if shared = b.shared(p, q); shared <= touching {
		shared = 0
	}
	distance, err = outcome(b, b.gap(p, q))
	return distance, shared, err
}
