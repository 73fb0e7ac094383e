package model

import (
	"math"

	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

const (
	cutMisses   = "feature.subtractive-noop"
	emptyResult = "feature.empty-result"

	// noise is the share of a volume that integration can get wrong, on free-form faces.
	noise = 1e-4
)

// boolean combines shapes, and checks that the volume is one that the operation can give.
func (b *builder) boolean(op occt.Operation, s occt.Shape, tools ...occt.Shape) (result occt.Shape) {
	own, sum, largest := b.Volume(s), 0.0, 0.0
	for _, tool := range tools {
		sum, largest = sum+b.Volume(tool), max(largest, b.Volume(tool))
	}
	low, high := 0.0, min(own, sum)
	switch op {
	case occt.Fuse:
		low, high = max(own, largest), own+sum
	case occt.Cut:
		low, high = own-sum, own
	}
	if !b.Try(func() {
		result = b.Boolean(op, s, tools...)
		volume := b.Volume(result)
		b.demand(volume >= low-noise*high && volume <= high*(1+noise))
		if volume < 1e-12 {
			b.fail(emptyResult, "Check the shapes' sizes and places.", "Nothing is left of the shape.")
		}
		var valid bool
		result, valid = b.Simplified(result)
		b.demand(valid)
	}) {
		b.fail(occt.Failed, "Faces that only just touch, or nearly coincide, are the usual cause: let the shapes overlap clearly.",
			"OpenCASCADE could not combine the shapes into a valid solid.")
	}
	return result
}

func (b *builder) union(all []occt.Shape) occt.Shape {
	if len(all) == 1 {
		return all[0]
	}
	return b.boolean(occt.Fuse, all[0], all[1:]...)
}

func (b *builder) intersect(all []occt.Shape) occt.Shape {
	result := all[0]
	for _, other := range all[1:] {
		result = b.boolean(occt.Common, result, other)
	}
	return result
}

// overlap returns the volume that two shapes share.
func (b *builder) overlap(s, other occt.Shape) float64 {
	if !b.Bounds(s).Overlaps(b.Bounds(other), -1e-6) {
		return 0
	}
	return math.Abs(b.Volume(b.Boolean(occt.Common, s, other)))
}

// hits reports whether a tool would remove anything.
func (b *builder) hits(s, tool occt.Shape) bool { return b.overlap(s, tool) > 1e-10 }

// changed reports whether an operation's result differs from its input by more than rounding.
func (b *builder) changed(before, after occt.Shape) bool {
	return math.Abs(b.Volume(after)-b.Volume(before)) > 1e-11*b.Volume(before)
}

func (b *builder) subtract(n *script.Node, inputs []*Body) occt.Shape {
	const hint = "Check where it stands: transforms change a shape in place, and a box starts at the origin."
	s := inputs[0].shape
	var tools []occt.Shape
	var missed []int
	for i, tool := range inputs[1:] {
		if b.hits(s, tool.shape) {
			tools = append(tools, tool.shape)
		} else {
			missed = append(missed, i+1)
		}
	}
	if tools == nil {
		b.fail(cutMisses, hint, "subtract removes nothing: the cut misses the shape.")
	}
	for _, i := range missed {
		b.warn(n, cutMisses, hint, "Shape %d of subtract (%s) removes nothing.", i, n.Inputs[i].Feature)
	}
	return b.cut(s, tools...)
}

// cut removes tools that are known to hit.
func (b *builder) cut(s occt.Shape, tools ...occt.Shape) occt.Shape {
	result := b.boolean(occt.Cut, s, tools...)
	if !b.changed(s, result) && b.Measure(s).Faces == b.Measure(result).Faces {
		b.fail(occt.Failed, "Move or resize the cut slightly.", "OpenCASCADE returned the shape uncut.")
	}
	return result
}
