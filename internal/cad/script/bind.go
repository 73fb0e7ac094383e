package script

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"

	"github.com/dop251/goja"

	"ksupervise/diag"
)

// A call is one call of the API.
type call struct {
	*engine
	name string
	this value
	raw  []goja.Value
}

// A function is one of the API's. params names its parameters, for errors; the
// last may start with three dots. It returns a handle, a []any or a
// map[string]any of such results, a promised one, or anything with a JSON form.
type function struct {
	params string
	run    func(c *call, args []value) any
}

type functions map[string]function

// A handle is what one of the API's objects stands for. Its name is that of its class.
type handle interface {
	fmt.Stringer
	methods() functions
}

// promised is a result that the script has to await.
type promised struct{ result any }

// awaited stands for a promise that is passed where its result is meant.
type awaited struct{}

func (awaited) String() string { return "a promise (is an await missing?)" }

// absentParams are the parameters of a call that is absent, and of no other.
const absentParams = "...arguments"

// absent are calls of the Node kernelCAD that say so, rather than being undefined.
func absent(names string) functions {
	table := functions{}
	for name := range strings.FieldsSeq(names) {
		table[name] = function{absentParams, func(c *call, _ []value) any { panic(unsupported(c.name)) }}
	}
	return table
}

func merged(tables ...functions) functions {
	all := functions{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

func globals() functions {
	return merged(primitives(), parameters(), requirements(), display(), gears(), fonts(), functions{
		"path":          {"", func(*call, []value) any { return &path{} }},
		"sheetMetal":    {"sketch options", sheetMetal},
		"dfmSpec":       {"options", dfmSpec},
		"helix":         {"options", helix},
		"assembly":      {"name", newAssembly},
		"animationView": {"options", animationView},
	}, absent("threadedRod spring pipe tube rib joint meta nurbsSurface nurbsCurve surfaceFromCurves selectEdge"))
}

func namespaces() map[string]functions {
	return map[string]functions{
		"lib": library(), "sketch": {"text": {"text options", sketchText}}, "kinematic": kinematics(),
		"sdf": absent("sphere box cylinder torus smoothBlend materialize"), "q": absent("face edge vertex union intersection subtraction createdBy"),
	}
}

// install sets the globals. Setting a property of a new, plain object cannot fail.
func (e *engine) install() {
	kc, global := e.object("", "", globals()), e.vm.GlobalObject()
	for name, table := range namespaces() {
		_ = kc.Set(name, e.object("", name+".", table))
	}
	for _, name := range kc.Keys() {
		_ = global.Set(name, kc.Get(name))
	}
	_, _ = global.Set("kc", kc), global.Set("kcad", kc)
	_ = global.Delete("eval")
	console := e.vm.NewObject()
	for _, name := range []string{"log", "info", "warn", "error", "debug"} {
		_ = console.Set(name, e.log)
	}
	_ = global.Set("console", console)
}

func (e *engine) log(c goja.FunctionCall) goja.Value {
	if e.logged > consoleLimit {
		return goja.Undefined()
	}
	var words []string
	for _, arg := range c.Arguments {
		word := arg.String()
		if object, ok := arg.(*goja.Object); ok && e.handles[object] == nil && object.ClassName() != "Error" {
			if text, err := object.MarshalJSON(); err == nil {
				word = string(text)
			}
		}
		words = append(words, word)
	}
	line := diag.Printable(fmt.Sprintf("%.10000s", strings.Join(words, " ")))
	e.logged += len(line) + 1
	e.link.send(request{Ask: "log", Text: line})
	return goja.Undefined()
}

// object makes the prototype of a class, or for the class "" a namespace whose members' names start with prefix.
func (e *engine) object(class, prefix string, table functions) *goja.Object {
	object := e.vm.NewObject()
	e.watchMissing(object, func(member string) string {
		if class != "" {
			return member + " of " + class
		}
		return prefix + member
	})
	for name, f := range table {
		if e.intercept != nil {
			f = e.intercept(class, prefix+name, f)
		}
		if property, ok := strings.CutPrefix(name, "get "); ok {
			_ = object.DefineAccessorProperty(property, e.bind(property, f), nil, goja.FLAG_FALSE, goja.FLAG_FALSE)
		} else {
			bound := e.bind(prefix+name, f).ToObject(e.vm)
			if class == "" { // in the Node kernelCAD it may be a namespace, as in joint.clevis()
				e.watchMissing(bound, func(member string) string { return prefix + name + "." + member })
			}
			_ = object.Set(name, bound)
		}
	}
	return object
}

// bind makes a JavaScript function, which throws f's diagnostics as errors.
func (e *engine) bind(name string, f function) goja.Value {
	params := strings.Fields(f.params)
	return e.vm.ToValue(func(js goja.FunctionCall) (result goja.Value) {
		failure := attempt(func() {
			c := &call{engine: e, name: name, this: value{name: name + ": this"}, raw: js.Arguments}
			if object, ok := js.This.(*goja.Object); ok {
				c.this.data = e.handles[object]
			}
			if out := f.run(c, c.arguments(params)); c.this.given() && isSame(out, c.this.data) {
				result = js.This
			} else {
				result = e.wrap(out)
			}
		})
		if failure == nil {
			return result
		}
		if failure.ScriptLocation == nil {
			failure.ScriptLocation = e.here()
		}
		if failure.Code == Unsupported && len(e.unsupported) < 10 {
			e.unsupported = append(e.unsupported, failure)
		}
		thrown := e.vm.NewTypeError("%s", failure.Message)
		_ = thrown.Set("code", failure.Code)
		e.thrown[thrown] = failure
		panic(thrown)
	})
}

func isSame(result, receiver any) bool {
	h, ok := result.(handle)
	return ok && h == receiver
}

// arguments returns one value for each parameter. The rest become a list, with lists among them spread.
func (c *call) arguments(params []string) []value {
	args, budget := make([]value, len(params)), listLimit
	for i, param := range params {
		args[i].name = c.name + ": " + strings.TrimPrefix(param, "...")
		if strings.HasPrefix(param, "...") {
			rest := []any{}
			for _, raw := range c.raw[min(i, len(c.raw)):] {
				data := c.plain(raw, 0, &budget)
				if list, ok := data.([]any); ok {
					rest = append(rest, list...)
				} else {
					rest = append(rest, data)
				}
			}
			args[i].data = rest
			return args
		}
		if i < len(c.raw) {
			args[i].data = c.plain(c.raw[i], 0, &budget)
		}
	}
	for _, extra := range c.raw[min(len(params), len(c.raw)):] {
		if !goja.IsUndefined(extra) {
			reject(Unsupported, manual, "%s(%s) got %d arguments.", c.name, strings.Join(params, ", "), len(c.raw))
		}
	}
	return args
}

// plain turns a JavaScript value into a value's data. A parameter becomes its value.
func (e *engine) plain(v goja.Value, depth int, budget *int) any {
	if *budget--; *budget < 0 || depth > 12 {
		reject(Limit, "", "An argument has more than %d items, or nests too deep.", listLimit)
	}
	object, ok := v.(*goja.Object)
	switch {
	case v == nil:
		return nil
	case !ok && goja.IsNumber(v):
		return v.ToFloat()
	case !ok:
		return v.Export()
	}
	if h := e.handles[object]; h != nil {
		if r, ok := h.(*ref); ok {
			return r.value
		}
		return h
	}
	if object.ExportType() == promiseType {
		return awaited{}
	}
	if object.ClassName() == "Array" {
		list := []any{}
		for i := range object.Get("length").ToInteger() {
			list = append(list, e.plain(object.Get(strconv.FormatInt(i, 10)), depth+1, budget))
		}
		return list
	}
	if _, isFunction := goja.AssertFunction(object); isFunction {
		return struct{}{}
	}
	members := map[string]any{}
	for _, key := range object.Keys() {
		members[key] = e.plain(object.Get(key), depth+1, budget)
	}
	return members
}

var promiseType = reflect.TypeFor[*goja.Promise]()

// wrap turns a function's result into a JavaScript value.
func (e *engine) wrap(result any) goja.Value {
	switch r := result.(type) {
	case nil:
		return goja.Undefined()
	case goja.Value:
		return r
	case float64, bool, string:
		return e.vm.ToValue(r)
	case promised:
		promise, resolve, _ := e.vm.NewPromise()
		_ = resolve(e.wrap(r.result)) // it fails only when the script is being stopped
		return e.vm.ToValue(promise)
	case handle:
		if e.prototypes[r.String()] == nil {
			e.prototypes[r.String()] = e.object(r.String(), "", r.methods())
		}
		object := e.vm.CreateObject(e.prototypes[r.String()])
		e.handles[object] = r
		return object
	case []any:
		items := make([]any, len(r))
		for i, item := range r {
			items[i] = e.wrap(item)
		}
		return e.vm.NewArray(items...)
	case map[string]any:
		object := e.vm.NewObject()
		for _, key := range keysOf(r) {
			_ = object.Set(key, e.wrap(r[key]))
		}
		return object
	}
	var decoded any
	text, _ := json.Marshal(result) // it came as JSON, or is made of finite numbers
	_ = json.Unmarshal(text, &decoded)
	return e.wrap(decoded)
}

// method makes a function of one that needs a receiver of its class.
func method[T handle](params string, run func(c *call, this T, args []value) any) function {
	return function{params, func(c *call, args []value) any {
		var class T
		return run(c, as[T](c.this, class.String()), args)
	}}
}
