package model

import (
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// checkUnions warns of the unions in a part that the Node kernelCAD rejects. A cutter's are exempt.
// mayFallApart says that the part may be several solids.
func (b *builder) checkUnions(part *Body, mayFallApart bool, seen map[string]bool) {
	var visit func(n *script.Node, outermost bool)
	visit = func(n *script.Node, outermost bool) {
		if seen[n.Key] || b.Err() != nil {
			return
		}
		seen[n.Key] = true
		inputs := n.Inputs
		switch n.Op {
		case "subtract":
			inputs = inputs[:1]
		case "union":
			b.checkFinishes(n)
			// A later union may bridge an earlier one's gap, so only the last counts.
			if outermost && !mayFallApart && len(inputs) > 1 && len(b.Solids(part.shape)) > 1 {
				b.checkConnected(n)
			}
			outermost = outermost && len(inputs) == 1
		}
		for _, input := range inputs {
			visit(input, outermost)
		}
	}
	visit(part.node, true)
}

func (b *builder) checkConnected(n *script.Node) {
	const code, hint = "union.disconnected", "Let the shapes overlap, or make them parts of an assembly."
	switch solids := b.Solids(b.build(n).shape); {
	case len(solids) < 2:
	case b.touchOneAnother(solids):
		b.warn(n, code, hint, "The union is %d separate solids, which meet only at edges or points.", len(solids))
	default:
		b.warn(n, code, hint, "The union is %d separate solids, with a gap between them. The Node kernelCAD rejects this.", len(solids))
	}
}

// touchOneAnother reports whether every solid can be reached from the first by way of solids that touch.
func (b *builder) touchOneAnother(solids []occt.Shape) bool {
	reached := 1
	for i := 0; i < reached && b.Err() == nil; i++ {
		for j := reached; j < len(solids); j++ {
			if b.Bounds(solids[i]).Overlaps(b.Bounds(solids[j]), 1e-5) && b.Distance(solids[i], solids[j]) < 1e-5 {
				solids[j], solids[reached] = solids[reached], solids[j]
				reached++
			}
		}
	}
	return reached == len(solids)
}

// checkFinishes warns if two operands that have a finish of their own, and so stand for separate members, overlap.
func (b *builder) checkFinishes(n *script.Node) {
	for k, i := range n.Finished {
		if b.Err() != nil {
			return
		}
		for _, j := range n.Finished[:k] {
			var shared float64
			b.Try(func() { shared = b.overlap(b.build(n.Inputs[j]).shape, b.build(n.Inputs[i]).shape) })
			if shared > 1 {
				b.warn(n, "union.member-overlap", "Let them only touch, or set one finish on the result.",
					"The operands %s and %s each have a finish, and share %.4g mm³. The Node kernelCAD rejects this.", n.Inputs[j].Feature, n.Inputs[i].Feature, shared)
				return
			}
		}
	}
}
