package script

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dop251/goja"
)

// A ref is a parameter, or a number derived from one. The script is run again
// when a parameter changes, so a ref need not remember where it came from.
type ref struct{ value any }

func (*ref) String() string { return "a parameter" }

func (*ref) methods() functions {
	read := func(_ *call, r *ref, _ []value) any { return r.value }
	table := functions{
		"get value": method("", read), "valueOf": method("...hint", read), "toJSON": method("...hint", read),
		"toString": method("", func(c *call, r *ref, _ []value) any { return c.vm.ToValue(r.value).String() }),
	}
	arithmetic := func(name, params string, compute func(x, a, b float64) float64) {
		table[name] = method(params, func(c *call, r *ref, args []value) any {
			var operands [2]float64
			for i, arg := range args {
				operands[i] = arg.number()
			}
			result := compute(value{name + ": the parameter", r.value}.number(), operands[0], operands[1])
			return &ref{value{name + ": the result", result}.number()}
		})
	}
	arithmetic("add", "other", func(x, a, _ float64) float64 { return x + a })
	arithmetic("subtract", "other", func(x, a, _ float64) float64 { return x - a })
	arithmetic("multiply", "other", func(x, a, _ float64) float64 { return x * a })
	arithmetic("divide", "other", func(x, a, _ float64) float64 { return x / a })
	arithmetic("min", "other", func(x, a, _ float64) float64 { return min(x, a) })
	arithmetic("max", "other", func(x, a, _ float64) float64 { return max(x, a) })
	arithmetic("negate", "", func(x, _, _ float64) float64 { return -x })
	arithmetic("abs", "", func(x, _, _ float64) float64 { return math.Abs(x) })
	arithmetic("clamp", "low high", func(x, low, high float64) float64 { return min(max(x, low), high) })
	return table
}

const paramOptions = "min max step choices description label unit group"

func parameters() functions {
	return functions{
		"param": {"name default meta", func(c *call, args []value) any {
			return c.declare(args[0].text(), args[1].data, args[2].object(paramOptions))
		}},
		"params": {"defaults", func(c *call, args []value) any {
			as[map[string]any](args[0], "an object")
			refs := map[string]any{}
			for _, name := range c.raw[0].(*goja.Object).Keys() {
				if v := args[0].get(name); is[map[string]any](v) {
					refs[name] = c.declare(name, v.get("default").data, v.object("default "+paramOptions))
				} else {
					refs[name] = c.declare(name, v.data, value{})
				}
			}
			return refs
		}},
	}
}

func (e *engine) param(name string) *Param {
	if i := slices.IndexFunc(e.result.Params, func(p Param) bool { return p.Name == name }); i >= 0 {
		return &e.result.Params[i]
	}
	return nil
}

func (e *engine) declare(name string, fallback any, meta value) *ref {
	if name == "" || e.param(name) != nil {
		reject(InvalidArgs, "", "The parameter name %q is empty or already in use.", name)
	}
	p := Param{
		Name: name, Default: fallback, Value: fallback,
		Min: meta.get("min").optionalNumber(), Max: meta.get("max").optionalNumber(), Step: meta.get("step").optionalNumber(),
		Description: meta.get("description").label(), Label: meta.get("label").label(), Unit: meta.get("unit").label(), Group: meta.get("group").label(),
	}
	if choices := meta.get("choices"); choices.given() {
		for _, choice := range choices.several() {
			typeOf(choice)
			p.Choices = append(p.Choices, choice.data)
		}
	}
	first := value{fmt.Sprintf("The default of the parameter %q", name), fallback}
	p.Type = typeOf(first)
	p.admit(first)
	if override, ok := e.job.Params[name]; ok {
		p.Value = override
		p.admit(value{fmt.Sprintf("The value of the parameter %q", name), override})
	}
	e.result.Params = append(e.result.Params, p)
	return &ref{p.Value}
}

func typeOf(v value) string {
	switch {
	case is[bool](v):
		return "boolean"
	case is[string](v):
		return "string"
	}
	as[float64](v, "a number, a boolean or a string")
	v.number()
	return "number"
}

func (p *Param) limits() (low, high float64) {
	return *cmp.Or(p.Min, new(math.Inf(-1))), *cmp.Or(p.Max, new(math.Inf(1)))
}

func (p *Param) admit(v value) {
	switch {
	case typeOf(v) != p.Type:
		v.must("a " + p.Type)
	case p.Choices != nil && !slices.Contains(p.Choices, v.data):
		v.must(fmt.Sprint("one of ", p.Choices))
	case p.Type == "number":
		v.between(p.limits())
	}
}
