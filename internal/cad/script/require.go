package script

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dop251/goja"

	"ksupervise/diag"
)

// RequirementFailed is the code of the warning about a requirement that does not hold.
const RequirementFailed = "script.requirement-failed"

const requirementLimit = 1000

// A Requirement is the outcome of a require(name, predicate).
type Requirement struct {
	Name     string
	Problem  string // why it does not hold; empty if it does
	Location *diag.Location
}

// A requirement waits for the end of the script.
type requirement struct {
	Requirement
	predicate goja.Value
}

func requirements() functions {
	return functions{"require": {"name predicate", func(c *call, args []value) any {
		if len(c.raw) < 2 {
			reject(InvalidArgs, noModules+" A requirement is declared as require(name, predicate).", "A script cannot require modules.")
		}
		name := args[0].text()
		if _, isFunction := goja.AssertFunction(c.raw[1]); !isFunction && !is[bool](args[1]) {
			args[1].must("a function, or true or false")
		}
		if name == "" || slices.ContainsFunc(c.required, func(r requirement) bool { return r.Name == name }) {
			reject(InvalidArgs, "", "The requirement name %.60q is empty or already in use.", name)
		}
		if len(c.required) == requirementLimit {
			c.stop(diag.New(Limit, fmt.Sprintf("The script has more than %d requirements.", requirementLimit), ""))
		}
		c.required = append(c.required, requirement{Requirement{Name: name, Location: c.here()}, c.raw[1]})
		return nil
	}}}
}

// checkRequirements calls each predicate with what the script returned. It
// fails only if the script was stopped meanwhile, by a limit or a refusal.
func (e *engine) checkRequirements(returned goja.Value) *diag.Diagnostic {
	for i := 0; i < len(e.required); i++ { // a predicate may declare another
		r := e.required[i]
		problem, err := e.tryPredicate(r.predicate, returned)
		if e.stopped != nil {
			return e.stopped
		}
		if err != nil {
			return e.explain(err)
		}
		if r.Problem = problem; problem != "" {
			d := diag.New(RequirementFailed, fmt.Sprintf("The requirement %.200q does not hold: %s.", r.Name, problem), "Change the model, or the requirement.")
			d.Severity, d.ScriptLocation = diag.Warn, r.Location
			e.result.Diagnostics = append(e.result.Diagnostics, d)
		}
		e.result.Requirements = append(e.result.Requirements, r.Requirement)
	}
	return nil
}

// tryPredicate returns why a predicate does not hold, or "". Only true holds, so
// that a forgotten return or comparison cannot pass.
func (e *engine) tryPredicate(predicate, argument goja.Value) (problem string, err error) {
	outcome, threw := predicate, false
	if run, ok := goja.AssertFunction(predicate); ok {
		// When the outermost call returns, the promises that it made have been settled.
		outcome, err = run(goja.Undefined(), argument)
		if thrown, ok := errors.AsType[*goja.Exception](err); ok {
			outcome, threw = thrown.Value(), true
		} else if err != nil {
			return "", err
		}
	}
	if !threw && outcome.ExportType() == promiseType {
		promise := outcome.Export().(*goja.Promise)
		if promise.State() == goja.PromiseStatePending {
			return "its promise is never settled", nil
		}
		outcome, threw = promise.Result(), promise.State() == goja.PromiseStateRejected
	}
	switch {
	case threw:
		// Turning what was thrown into text can run the script's code, so it is a call too.
		describe, _ := goja.AssertFunction(e.vm.Get("String"))
		if describe != nil {
			if text, err := describe(goja.Undefined(), outcome); err == nil && goja.IsString(text) {
				return fmt.Sprintf("it threw %.500s", text.String()), nil
			}
		}
		return "it threw", nil
	case outcome.StrictEquals(e.vm.ToValue(true)):
		return "", nil
	case outcome.StrictEquals(e.vm.ToValue(false)):
		return "it is false", nil
	}
	return "it is neither true nor false", nil
}
