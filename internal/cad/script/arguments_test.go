package script

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
)

// This file tests that no call accepts an argument or an option and ignores it.
//
// It runs each script of samples, and runs it again with one value changed or left out. The
// outcome is all that a script hands on: its features, result, warnings, console and requests.
// A value that can change while the outcome stays the same is ignored. The calls, their parameters
// and their options are learnt from the engine, so a new one fails until a sample uses it.

// samples are scripts, each of which uses some calls. A test file adds to them in an init function.
// Give options other values than their defaults, and pass a call's result on or log it.
var samples []string

// cannedReplies is the JSON with which the host answers each kind of request. The default is null.
var cannedReplies = map[string]string{}

// An audit is what the samples have shown so far.
type audit struct {
	wanted map[string]string // every parameter and option, and where it was seen
	tried  map[string]bool   // those that a sample gave
	works  map[string]bool   // those that changed an outcome
	silent map[string]string // those that did not, and in which sample
}

// A seenCall is one call that a sample made.
type seenCall struct {
	name   string
	params []string
	args   []value
}

// A cannedHost records requests and answers them.
type cannedHost struct{ asked, replies bytes.Buffer }

func (h *cannedHost) Write(line []byte) (int, error) {
	var r struct{ Ask string }
	if err := json.Unmarshal(line, &r); err != nil {
		return 0, err
	}
	if answer, known := cannedReplies[r.Ask]; known {
		fmt.Fprintf(&h.replies, `{"Value": %s}`, answer)
	} else if r.Ask != "log" {
		h.replies.WriteString("{}")
	}
	return h.asked.Write(line)
}

// outcome runs a sample in this process. before sees each call, and may change its arguments.
func (a *audit) outcome(code string, extra functions, before func(seenCall)) (string, *diag.Diagnostic) {
	var host cannedHost
	e := newEngine(Job{Code: code}, &link{requests: json.NewEncoder(&host), replies: json.NewDecoder(&host.replies)})
	e.intercept = func(class, name string, f function) function {
		if replacement, ok := extra[name]; ok {
			f = replacement
		}
		if class == "a path that is not closed" {
			class = "a path"
		}
		if class == "a part" && (*assembly)(nil).methods()[name].run != nil {
			class = "an assembly" // they share these
		}
		if class != "" {
			name += " of " + class
		}
		params := strings.Fields(f.params)
		for _, param := range params {
			if param != "...arguments" { // those of a call that is absent
				a.wanted[name+": "+param] = ""
			}
		}
		return function{f.params, func(c *call, args []value) any {
			before(seenCall{name, params, args})
			return f.run(c, args)
		}}
	}
	failure := e.run()
	text, _ := json.Marshal([]any{e.result, e.unsent})
	return host.asked.String() + string(text), failure
}

// replaced returns a copy of data with another value at a path of keys and indexes.
func replaced(data any, path []any, with any) any {
	if len(path) == 0 {
		return with
	}
	if key, ok := path[0].(string); ok {
		members := maps.Clone(data.(map[string]any))
		if members[key] = replaced(members[key], path[1:], with); members[key] == nil {
			delete(members, key)
		}
		return members
	}
	items := slices.Clone(data.([]any))
	items[path[0].(int)] = replaced(items[path[0].(int)], path[1:], with)
	return items
}

// A trial runs a sample with another value at a path within one argument.
type trial func(path []any, with any) (changed bool, failure *diag.Diagnostic)

var (
	listedOptions = regexp.MustCompile(`^The supported options are (.*)\.$`)
	listedChoices = regexp.MustCompile(`must be one of (.*); got`)
)

// vary tries other values for data, which is the parameter or option called name, and for all that it holds.
func (a *audit) vary(sample, name string, data any, path []any, try trial) {
	a.tried[name] = true
	others := []any{nil}
	switch data := data.(type) {
	case float64:
		others = []any{data + 1, data / 2, data * 1000, nil}
	case bool:
		others = []any{!data}
	case string:
		others = []any{data + "x", nil}
	case []any:
		for i, item := range data[:min(len(data), 3)] {
			a.vary(sample, name, item, append(slices.Clip(path), i), try)
		}
	case map[string]any:
		a.varyOptions(sample, name, data, path, try)
	}
	for i := 0; i < len(others) && !a.works[name]; i++ {
		switch changed, failure := try(path, others[i]); {
		case failure == nil && changed:
			a.works[name] = true
		case failure == nil:
			a.silent[name] = sample
		case i == 0 && listedChoices.MatchString(failure.Message):
			for choice := range strings.SplitSeq(listedChoices.FindStringSubmatch(failure.Message)[1], ", ") {
				if text, _ := data.(string); !strings.EqualFold(choice, text) {
					others = append(others, choice)
				}
			}
		}
	}
}

// varyOptions learns an object's options from the error that an unknown one gives.
func (a *audit) varyOptions(sample, name string, members map[string]any, path []any, try trial) {
	changed, failure := try(append(slices.Clip(path), "unheardOf"), 1.0)
	if failure == nil && !changed {
		a.tried[name+".<any key>"], a.silent[name+".<any key>"] = true, sample
	}
	prefix := ""
	if failure != nil && listedOptions.MatchString(failure.Hint) {
		options := strings.Split(listedOptions.FindStringSubmatch(failure.Hint)[1], ", ")
		prefix = name + "."
		if slices.Contains(options, "tolerance") && slices.Contains(options, "near") { // many calls share the queries
			prefix = fmt.Sprintf("a query of %d options: ", len(options))
		}
		for _, option := range options {
			a.wanted[prefix+option] = sample
		}
	}
	for _, key := range keysOf(members) {
		member := name + ".*"
		if prefix != "" {
			member = prefix + key
		}
		a.vary(sample, member, members[key], append(slices.Clip(path), key), try)
		a.works[name] = a.works[name] || a.works[member]
	}
}

// auditSamples returns a complaint for each parameter and option that is ignored or untried.
func auditSamples(scripts []string, extra functions) (complaints []string) {
	a := &audit{wanted: map[string]string{}, tried: map[string]bool{}, works: map[string]bool{}, silent: map[string]string{}}
	for _, sample := range scripts {
		var calls []seenCall
		base, failure := a.outcome(sample, extra, func(c seenCall) { calls = append(calls, seenCall{c.name, c.params, slices.Clone(c.args)}) })
		if failure != nil {
			complaints = append(complaints, fmt.Sprintf("the sample fails: %s\n%s", sample, failure.Text()))
			continue
		}
		for number, c := range calls {
			for i, arg := range c.args {
				if !arg.given() {
					continue
				}
				a.vary(sample, c.name+": "+c.params[i], arg.data, nil, func(path []any, with any) (bool, *diag.Diagnostic) {
					count := 0
					got, failure := a.outcome(sample, extra, func(c seenCall) {
						if count++; count == number+1 {
							c.args[i].data = replaced(c.args[i].data, path, with)
						}
					})
					return got != base, failure
				})
			}
		}
	}
	for _, name := range keysOf(a.wanted) {
		if !a.tried[name] {
			complaints = append(complaints, "no sample gives "+name)
		}
	}
	for _, name := range keysOf(a.silent) {
		if !a.works[name] && withoutEffect[name] == "" {
			complaints = append(complaints, fmt.Sprintf("%s is accepted and ignored in: %s", name, a.silent[name]))
		}
	}
	return complaints
}

// withoutEffect are the values that rightly change no outcome, each with its reason.
var withoutEffect = map[string]string{}

func TestNoArgumentIsIgnored(t *testing.T) {
	t.Parallel()
	for _, complaint := range auditSamples(samples, nil) {
		t.Error(complaint)
	}
}

func TestTheAuditFindsIgnoredArguments(t *testing.T) {
	t.Parallel()
	careless := functions{"sphere": {"radius segments options extras unused", func(c *call, args []value) any {
		args[1].positive()
		args[2].object("style forgotten").get("style").oneOf("round", "square")
		return c.solid("sphere", Recipe{Op: "sphere", Size: [3]float64{args[0].length()}})
	}}}
	all := strings.Join(auditSamples([]string{"return sphere(1, 8, {style: 'round'}, {a: 1})"}, careless), "\n")
	for _, want := range []string{
		"sphere: segments is accepted and ignored", "sphere: options.style is accepted and ignored", "sphere: extras.<any key> is accepted",
		"no sample gives sphere: options.forgotten", "no sample gives sphere: unused",
	} {
		if !strings.Contains(all, want) {
			t.Errorf("the audit does not say %q", want)
		}
	}
	if strings.Contains(all, "sphere: radius") {
		t.Error("the audit complains of the radius")
	}
}
