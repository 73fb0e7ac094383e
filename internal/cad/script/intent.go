package script

import (
	"fmt"
	"slices"
	"strings"

	"ksupervise/diag"
)

// An intent is a declaration of how a mechanism is meant to work, such as a transmission.
type intent struct {
	kind, name string
	details    any // in its JSON form
}

// The options of an intent, at any depth, that name mates and parts.
var (
	mateOptions = strings.Fields("mate sourceMate drivenMates")
	partOptions = strings.Fields("part path input output actuator shaft supports stableParts")
)

// declareIntent returns an assembly's call that declares an intent. With no options listed, any are kept.
// The Node kernelCAD also reviews whether the mechanism can work, so it says that we do not.
func declareIntent(options string) func(c *call, a *assembly, args []value) any {
	return func(c *call, a *assembly, args []value) any {
		if as[map[string]any](args[1], "an object"); options != "" {
			args[1].object(options)
		}
		c.record(c.name, args[0].text(), args[1])
		a.intents = append(a.intents, intent{c.name, args[0].text(), args[1].json()})
		c.informOnce("assembly.declaration.not-checked", "It has no effect on the geometry.",
			c.name+" is recorded. This kernelcad checks the mates and parts that it names, but not whether the mechanism works.")
		return a
	}
}

// namesUnder returns, once each, the strings that some options hold anywhere in data.
func namesUnder(options []string, data any) (names []string) {
	var walk func(data any, wanted bool)
	walk = func(data any, wanted bool) {
		switch data := data.(type) {
		case string:
			if wanted {
				names = append(names, data)
			}
		case []any:
			for _, item := range data {
				walk(item, wanted)
			}
		case map[string]any:
			for key, member := range data {
				walk(member, slices.Contains(options, key))
			}
		}
	}
	walk(data, false)
	slices.Sort(names)
	return slices.Compact(names)
}

// matesOf returns the mates that hold a part.
func (a *assembly) matesOf(p *part) []mate {
	return slices.DeleteFunc(slices.Clone(a.mates), func(m mate) bool { return m.a.part != p && m.b.part != p })
}

// brokenIntents reports the intents that name what the assembly does not have, or what cannot move.
func (a *assembly) brokenIntents() (found []*diag.Diagnostic) {
	for _, in := range a.intents {
		family := "assembly.declaration."
		if in.kind == "transmission" {
			family = "assembly.transmission."
		}
		report := func(options []string, code, what, hint string, wrong func(name string) bool) {
			names := slices.DeleteFunc(namesUnder(options, in.details), func(name string) bool { return !wrong(name) })
			if len(names) > 0 {
				found = append(found, diag.New(code, fmt.Sprintf("The %s %.60q names %s: %.60q.", in.kind, in.name, what, names[:min(len(names), 20)]), hint))
			}
		}
		report(mateOptions, family+"mate-missing", "mates that do not exist", "Add them with mate(name, a, b, kind), or correct the names.",
			func(name string) bool { return a.mate(name) < 0 })
		report(partOptions, family+"part-missing", "parts that do not exist", "Add them with part(name, shape), or correct the names.",
			func(name string) bool { return a.part(name) == nil })
		if in.kind != "transmission" {
			continue
		}
		report(mateOptions, family+"mate-fixed", "mates that cannot move", "Make them revolute or prismatic.",
			func(name string) bool { return a.mate(name) >= 0 && a.mates[a.mate(name)].Kind == "fastened" })
		report(partOptions, "assembly.part.floating", "parts that no mate holds", "Join each to the part that carries it, with a mate.",
			func(name string) bool { return a.part(name) != nil && len(a.matesOf(a.part(name))) == 0 })
	}
	return found
}
