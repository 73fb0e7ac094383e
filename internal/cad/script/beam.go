package script

import (
	"cmp"
	"fmt"
	"math"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// A beam is a part's crossSection, in mm.
type beam struct {
	length, width, height float64
	round                 bool
}

// beam reads the option crossSection, which is optional.
func (v value) beam() *beam {
	if !v.given() {
		return nil
	}
	switch kind := v.get("kind").text(); kind {
	case "rectangle":
		v.object("kind widthMm heightMm lengthMm")
		return &beam{v.get("lengthMm").length(), v.get("widthMm").length(), v.get("heightMm").length(), false}
	case "circle":
		diameter := 2 * v.object("kind radiusMm lengthMm").get("radiusMm").length()
		return &beam{v.get("lengthMm").length(), diameter, diameter, true}
	default:
		reject(Unsupported, "The kinds are rectangle and circle. For another section, use feaStudy.", "A crossSection of the kind %.40q is not supported.", kind)
		return nil
	}
}

func (b beam) volume() float64 {
	if b.round {
		return b.length * b.width * b.height * math.Pi / 4
	}
	return b.length * b.width * b.height
}

// stress returns the highest bending stress, in MPa, at the root of a cantilever with a force at its tip.
// size is the box round the part's shape, and force is in the same coordinates.
// It reports false if the section does not fit into that box.
func (b beam) stress(size, force mesh.Vec) (mpa float64, fits bool) {
	const slack = 0.01
	acrossHeight, acrossWidth := b.length/(b.width*b.height*b.height/6), b.length/(b.height*b.width*b.width/6) // for each N
	if b.round {
		acrossHeight = b.length / (math.Pi * b.height * b.height * b.height / 32)
	}
	// The box may tell which way the height runs. If not, the force may come from the worst side.
	known, worst := 0.0, 0.0
	for _, axes := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		length, width, height := size[axes[0]]/b.length, size[axes[1]]/b.width, size[axes[2]]/b.height
		if min(width, height) < 1-slack || length < 1/math.Sqrt(3)-slack { // it may lie along the box's diagonal
			continue
		}
		fits, worst = true, force.Len()*math.Hypot(acrossHeight, acrossWidth)
		if max(width, height) < 1+slack && length > 1-slack {
			known = max(known, force.Len()*acrossHeight, math.Abs(force[axes[2]])*acrossHeight+math.Abs(force[axes[1]])*acrossWidth)
		}
	}
	if b.round {
		return force.Len() * acrossHeight, fits
	}
	return cmp.Or(known, worst), fits
}

// checkLoadCapacity takes each loaded part for a cantilever. A part that it cannot check does not pass.
func checkLoadCapacity(c *call, args []value) any {
	a, o := as[*assembly](args[0], "an assembly"), args[2].object("materials safetyFactorThreshold")
	names, required := keysOf(as[map[string]any](args[1], "an object with a load for each part's name")), o.get("safetyFactorThreshold").or(1.5).positive()
	if len(names) == 0 {
		args[1].must("at least one load")
	}
	at := c.solve(a, c.linkage(a), a.posed(c.engine, value{}))
	elements, failures, diagnostics, lowest := []any{}, []any{}, []*diag.Diagnostic{}, math.Inf(1)
	problem := func(code, hint, format string, args ...any) {
		diagnostics = append(diagnostics, diag.New(code, fmt.Sprintf(format, args...), hint))
	}
	unchecked := func(name, code, hint, reason string) {
		problem(code, hint, "The part %.60q was not checked: %s.", name, reason)
		c.warn(code, hint, "checkLoadCapacity did not check the part %.60q: %s.", name, reason)
		lowest = 0
	}
	const notApplicable = "kinematic.load.beam-not-applicable"
	for _, name := range names {
		p, load, material := a.part(name), args[1].get(name).object("force").get("force"), o.get("materials").get(name)
		load.direction() // it must not be zero
		switch {
		case p == nil:
			reject(InvalidArgs, "", "%s: there is no part %.60q.", args[1].name, name)
		case !material.given():
			unchecked(name, "kinematic.no-material-declared", "Add it to the option materials, such as {material: 'steel'}.", "it has no material")
		case p.beam == nil:
			unchecked(name, notApplicable, "Give part() the option crossSection, or use feaStudy.", "it has no crossSection")
		case len(a.matesOf(p)) != 1:
			unchecked(name, notApplicable, "Use feaStudy.", fmt.Sprintf("a cantilever is held by one mate, and it has %d", len(a.matesOf(p))))
		default:
			yield := material.object("material").get("material").material().Yield
			node, own := unmoved(p.shape.node)
			size := c.bounds(node).Size()
			stress, fits := p.beam.stress(size, own.Then(at[p]).Inverse().Direction(load.vec()))
			var volume float64
			if c.ask(request{Ask: "volume", Node: node.Index}, &volume); !fits || volume < 0.9*p.beam.volume() { // a few holes are allowed for
				unchecked(name, notApplicable, "Correct the crossSection. For a hollow or tapered part, use feaStudy.",
					fmt.Sprintf("its crossSection describes a solid beam of %.5g mm³, but its shape has %.5g mm³ and measures %.5g mm", p.beam.volume(), volume, size))
				continue
			}
			factor := yield / stress
			lowest = min(lowest, factor)
			elements = append(elements, map[string]any{"partName": name, "stressPa": stress * 1e6, "yieldPa": yield * 1e6, "safetyFactor": factor})
			if factor < required {
				failures = append(failures, map[string]any{"element": name, "elementKind": "part", "stress": stress * 1e6, "yieldStress": yield * 1e6, "reason": "stress-exceeds-yield"})
				problem("kinematic.load-exceeds-yield", "Make it thicker or shorter, or choose a stronger material.",
					"The part %.60q has a stress of %.4g MPa and a safety factor of %.3g, below the required %g.", name, stress, factor, required)
			}
		}
	}
	return c.report(map[string]any{"ok": len(diagnostics) == 0, "safetyFactor": lowest, "elements": elements, "failures": failures, "diagnostics": diagnostics})
}
