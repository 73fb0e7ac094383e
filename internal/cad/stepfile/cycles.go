package stepfile

import (
	"fmt"
	"strings"
)

const occurrence = "NEXT_ASSEMBLY_USAGE_OCCURRENCE"

const (
	maxChain       = 1000 // of entities that each refer to the next
	maxOccurrences = 100_000
)

// checkCycles finds what would make OpenCASCADE recurse or copy without end.
func (g *graph) checkCycles() error {
	components := map[int][]int{}
	for i, e := range g.entities {
		if targets := g.targets(i); e.kind == occurrence && len(targets) >= 2 && min(targets[0], targets[1]) >= 0 {
			components[targets[0]] = append(components[targets[0]], targets[1])
		}
	}
	largest, err := g.walk("an assembly contains itself", func(i int) []int { return components[i] })
	if err != nil {
		return err
	}
	if largest > maxOccurrences {
		return fmt.Errorf("its assemblies have more than %d occurrences of parts", maxOccurrences)
	}
	_, err = g.walk("an entity is defined by itself", func(i int) []int {
		// A style may name the representation that holds it. That is valid, and no shape.
		if kind := g.entities[i].kind; strings.Contains(kind, "STYLE") || strings.Contains(kind, "ANNOTATION") || strings.Contains(kind, "DRAUGHTING") {
			return nil
		}
		return g.targets(i)
	})
	return err
}

// walk follows next from every entity. It returns the greatest number of entities
// that one leads to, repeats included; the count stops above maxOccurrences.
func (g *graph) walk(fault string, next func(int) []int) (largest int32, err error) {
	const entered = -1
	sizes, heights := make([]int32, len(g.entities)), make([]int16, len(g.entities))
	tooLong := fmt.Errorf("the STEP file is damaged: its entities refer to each other more than %d deep", maxChain)
	var visit func(i, depth int) error
	visit = func(i, depth int) error {
		switch {
		case sizes[i] == entered:
			return fmt.Errorf("the STEP file has a cycle: %s, at #%d (%s)", fault, g.entities[i].number, g.entities[i].kind)
		case depth+int(heights[i]) > maxChain:
			return tooLong
		case sizes[i] > 0:
			return nil
		}
		sizes[i] = entered
		size := int32(1)
		for _, target := range next(i) {
			if target < 0 {
				continue
			}
			if err := visit(target, depth+1); err != nil {
				return err
			}
			size, heights[i] = min(size+sizes[target], maxOccurrences+1), max(heights[i], heights[target]+1)
		}
		sizes[i], largest = size, max(largest, size)
		return nil
	}
	for i := 0; i < len(g.entities) && err == nil; i++ {
		err = visit(i, 0)
	}
	return largest, err
}
