package script

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"ksupervise/diag"
)

// A script that uses a part of the API which we lack gets a TypeError or a
// ReferenceError from JavaScript. This file turns those into feature.unsupported.

const unsupportedHint = "Check the spelling. docs/kernelcad/scripts.md lists the calls that exist, and says how to run the Node kernelCAD instead."

// watchMissing makes an object note each member that the script looks for in vain.
// The script still gets undefined, so that a test such as "if (x.value)" works.
func (e *engine) watchMissing(object *goja.Object, fullName func(member string) string) {
	parent := e.vm.NewProxy(e.vm.CreateObject(object.Prototype()), &goja.ProxyTrapConfig{
		Get: func(target *goja.Object, member string, _ goja.Value) goja.Value {
			if inherited := target.Get(member); inherited != nil {
				return inherited
			}
			if len(e.missing) < 1000 {
				e.missing[member] = fullName(member)
			}
			return nil // goja's "there is none", which lets its error name the member
		},
	})
	_ = object.SetPrototype(e.vm.ToValue(parent).(*goja.Object)) // it is new, so this cannot fail
}

var (
	noMember    = regexp.MustCompile(`^TypeError: Object has no member '(.+)'$`)
	onUndefined = regexp.MustCompile(`^TypeError: .*undefined`)
	notDefined  = regexp.MustCompile(`^ReferenceError: (\S+) is not defined$`)
	// namespaceCall is a call of what is only a namespace here.
	namespaceCall = regexp.MustCompile(`\b(kc|kcad|lib|sketch|sdf|q|kinematic)\(`)
	identifier    = regexp.MustCompile(`[\pL_$][\pL\pN_$]*`)

	// hostGlobals belong to Node or a browser. The Node kernelCAD hides them from scripts too.
	hostGlobals = strings.Fields("process fetch eval setTimeout setInterval window document module exports Buffer")
)

// explainMissing rewrites an exception if a missing part of the API caused it.
func (e *engine) explainMissing(d *diag.Diagnostic) {
	if name := e.missingName(d); name != "" {
		at := d.ScriptLocation
		*d = *cmp.Or(misplaced(name), unsupported(name))
		d.ScriptLocation = at
	}
}

// alternatives say what to use in place of a call that is absent, by its name or its namespace.
var alternatives = map[string]string{
	"q":                             "Select faces by a name or a query, such as 'top' or {byNormal: 'Z', atZ: 5}, and edges by a query or with selectEdges.",
	"kinematic.checkSweptCollision": "Use solvedModel({}, {posesGate: 'envelope', samplesPerMate}), or kinematic.suggestJointRanges.",
	"kinematic.checkReachable":      "Use the assembly's workspace('part.connector', {reachable: [point]}).",
}

func unsupported(name string) *diag.Diagnostic {
	namespace, _, _ := strings.Cut(name, ".")
	return diag.New(Unsupported, fmt.Sprintf("%.200s is not supported by this kernelcad.", name), cmp.Or(alternatives[name], alternatives[namespace], unsupportedHint))
}

// misplacedName matches the names that missingName gives: "loft", "sketch.loft" and "loft of a Shape".
var misplacedName = regexp.MustCompile(`^(?:(?:lib|sketch|kinematic|path|assembly)\.)?(\w+)(?: of an? [\w ]+)?$`)

// misplaced explains a call that exists, but not where the script looked for it. For any other it returns nil.
func misplaced(name string) *diag.Diagnostic {
	match := misplacedName.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	member := match[1]
	var places, calls []string
	look := func(table functions, place, receiver string) {
		if f, ok := table[member]; ok && f.params != absentParams {
			places = append(places, place)
			calls = append(calls, fmt.Sprintf("%s%s(%s)", receiver, member, strings.Join(strings.Fields(f.params), ", ")))
		}
	}
	look(globals(), "as a function", "")
	for _, namespace := range keysOf(namespaces()) {
		look(namespaces()[namespace], "as a method of "+namespace, namespace+".")
	}
	for _, class := range []struct {
		handle
		example string
	}{
		{&shape{}, "box(…)."}, {&sketch{}, "path().….close()."}, {&path{}, "path()."}, {&assembly{}, "assembly()."},
		{&scene{}, "assembly().….model()."}, {&ref{}, "param(…)."},
	} {
		look(class.methods(), "as a method of "+class.String(), class.example)
	}
	if (&assembly{}).methods()[member].run == nil { // a part has all of those too
		look((&part{}).methods(), "as a method of a part", "assembly().part(…).")
	}
	if places == nil {
		return nil
	}
	return diag.New(Unsupported, fmt.Sprintf("%s exists %s, but not as it is called here.", member, strings.Join(places, ", and ")), "Write "+strings.Join(calls, " or ")+".")
}

func (e *engine) missingName(d *diag.Diagnostic) string {
	if match := noMember.FindStringSubmatch(d.Message); match != nil {
		return e.missing[match[1]]
	}
	if match := notDefined.FindStringSubmatch(d.Message); match != nil && !slices.Contains(hostGlobals, match[1]) {
		// Only what is called, as name() or name.member(), and is not the script's own.
		name := regexp.QuoteMeta(match[1])
		called := regexp.MustCompile(`(?:^|[^\w$.])(` + name + `(?:\.[\w$]+)*)\s*\(`).FindStringSubmatch(e.sourceAt(d.ScriptLocation))
		if called != nil && !regexp.MustCompile(`\b(const|let|var|function|class)\s+`+name+`\b`).MatchString(e.job.Code) {
			return called[1]
		}
	}
	if strings.HasPrefix(d.Message, "TypeError: Not a function") {
		if called := namespaceCall.FindString(e.sourceAt(d.ScriptLocation)); called != "" {
			return called + ")"
		}
	}
	if onUndefined.MatchString(d.Message) {
		for _, word := range identifier.FindAllString(e.sourceAt(d.ScriptLocation), -1) {
			if name := e.missing[word]; name != "" && word != "then" { // every await looks for that
				return name
			}
		}
	}
	return ""
}

// sourceAt returns a line of the script. One that starts with a dot comes with the line that it continues.
func (e *engine) sourceAt(at *diag.Location) string {
	lines := strings.Split(e.job.Code, "\n")
	if at == nil || at.Line > len(lines) {
		return ""
	}
	line := lines[at.Line-1]
	if at.Line > 1 && strings.HasPrefix(strings.TrimSpace(line), ".") {
		return lines[at.Line-2] + line
	}
	return line
}

// warnOfCaught warns of each unsupported call that the script caught. It went
// on without that call, so its part may differ from the Node kernelCAD's.
func (e *engine) warnOfCaught() {
	for _, failure := range e.unsupported {
		d := *failure
		d.Severity, d.Message = diag.Warn, d.Message+" The script caught this error and went on."
		e.result.Diagnostics = append(e.result.Diagnostics, &d)
	}
}
