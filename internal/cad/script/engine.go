package script

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/go-sourcemap/sourcemap"

	"ksupervise/diag"
)

const (
	exception = "cli.script-exception"
	mainName  = "script.js"
)

// An engine runs one script, in the worker.
type engine struct {
	vm    *goja.Runtime
	link  *link
	job   Job
	lines *sourcemap.Consumer

	handles    map[*goja.Object]any // what the API's objects stand for
	prototypes map[string]*goja.Object
	thrown     map[*goja.Object]*diag.Diagnostic
	stopped    *diag.Diagnostic // ends the script even if it is caught

	missing     map[string]string  // members of the API that the script looked for in vain, with their full names
	unsupported []*diag.Diagnostic // the first few such errors that calls threw
	// intercept, which only tests set, may replace each function of the API.
	intercept func(class, name string, f function) function

	result Result
	nodes  int
	unsent []*Node
	counts map[string]int // features of each kind
	shapes []*shape       // one for each feature that makes one
	asked  int
	logged int

	required []requirement
}

func newEngine(job Job, l *link) *engine {
	e := &engine{
		vm: goja.New(), link: l, job: job, counts: map[string]int{}, missing: map[string]string{},
		handles: map[*goja.Object]any{}, prototypes: map[string]*goja.Object{}, thrown: map[*goja.Object]*diag.Diagnostic{},
	}
	e.result.View.Intensity = 1
	e.vm.SetMaxCallStackSize(stackLimit)
	e.vm.SetParserOptions(parser.WithDisableSourceMaps)
	return e
}

// run runs the script and fills in the result.
func (e *engine) run() *diag.Diagnostic {
	program, lines, failure := compile(mainName, e.job.File, e.job.Code)
	if failure != nil {
		return failure
	}
	e.lines = lines
	e.install()
	returned, err := e.vm.RunProgram(program)
	if e.stopped != nil {
		return e.stopped
	}
	if err != nil {
		return e.explain(err)
	}
	promise, ok := returned.Export().(*goja.Promise)
	if !ok {
		return diag.New(syntaxError, "The script's brackets do not match.", "")
	}
	// Reading the outcome can run the script's getters, so it is a call like any other.
	conclude, _ := goja.AssertFunction(e.vm.ToValue(func(goja.FunctionCall) goja.Value {
		failure = attempt(func() {
			switch promise.State() {
			case goja.PromiseStatePending:
				reject(exception, "", "The script waits for a promise that is never settled.")
			case goja.PromiseStateRejected:
				panic(e.uncaught(promise.Result()))
			}
			e.conclude(promise.Result())
			e.warnOfCaught()
		})
		return nil
	}))
	if _, err := conclude(nil); err != nil {
		return e.explain(err)
	}
	if failure != nil {
		return failure
	}
	return e.checkRequirements(promise.Result())
}

func (e *engine) explain(err error) *diag.Diagnostic {
	if interrupt, ok := errors.AsType[*goja.InterruptedError](err); ok {
		d := *interrupt.Value().(*diag.Diagnostic)
		d.ScriptLocation = e.locate(interrupt.Stack())
		return &d
	}
	if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		d := diag.New(Limit, fmt.Sprintf("The script's calls nest more than %d deep.", stackLimit), "Look for a function that calls itself without end.")
		d.ScriptLocation = e.locate(overflow.Stack())
		return d
	}
	return diag.New(exception, err.Error(), "")
}

var stackLine = regexp.MustCompile(regexp.QuoteMeta(mainName) + `:(\d+):(\d+)`)

// uncaught describes what the script threw.
func (e *engine) uncaught(thrown goja.Value) *diag.Diagnostic {
	object, isObject := thrown.(*goja.Object)
	if d := e.thrown[object]; d != nil {
		return d
	}
	d := diag.New(exception, fmt.Sprintf("%.2000s", thrown.String()), "")
	if isObject && object.Get("stack") != nil {
		if at := stackLine.FindStringSubmatch(object.Get("stack").String()); at != nil {
			line, _ := strconv.Atoi(at[1])
			column, _ := strconv.Atoi(at[2])
			d.ScriptLocation = e.original(line, column)
		}
		e.explainMissing(d)
	}
	return d
}

// original maps a place in the compiled program to the script.
func (e *engine) original(line, column int) *diag.Location {
	if e.lines == nil {
		return nil
	}
	_, _, line, column, ok := e.lines.Source(line, column-1)
	if !ok {
		return nil
	}
	return &diag.Location{File: e.job.File, Line: max(1, line-1), Column: column + 1}
}

func (e *engine) locate(stack []goja.StackFrame) *diag.Location {
	for _, frame := range stack {
		if frame.SrcName() == mainName {
			return e.original(frame.Position().Line, frame.Position().Column)
		}
	}
	return nil
}

// here returns the place of the call that is running.
func (e *engine) here() *diag.Location { return e.locate(e.vm.CaptureCallStack(8, nil)) }

// stop ends the script in a way that it cannot catch.
func (e *engine) stop(d *diag.Diagnostic) {
	d.ScriptLocation, e.stopped = e.here(), d
	e.vm.Interrupt(d)
	panic(d)
}

func (e *engine) warn(code, hint, format string, args ...any) {
	d := diag.New(code, fmt.Sprintf(format, args...), hint)
	d.Severity, d.ScriptLocation = diag.Warn, e.here()
	if len(e.result.Diagnostics) < 100 {
		e.result.Diagnostics = append(e.result.Diagnostics, d)
	}
}

// informOnce says that something has no effect, unless that has been said already.
func (e *engine) informOnce(code, hint, message string) {
	if !slices.ContainsFunc(e.result.Diagnostics, func(d *diag.Diagnostic) bool { return d.Message == message }) {
		d := diag.New(code, message, hint)
		d.Severity, d.ScriptLocation = diag.Info, e.here()
		e.result.Diagnostics = append(e.result.Diagnostics, d)
	}
}

// feature records a modelling call, and returns its id.
func (e *engine) feature(kind string, inputs ...*shape) string {
	if len(e.result.Features) == featureLimit {
		e.stop(diag.New(Limit, fmt.Sprintf("The script made more than %d features.", featureLimit), "Look for a loop without end."))
	}
	e.counts[kind]++
	f := Feature{ID: fmt.Sprintf("%s_%d", kind, e.counts[kind]), Kind: kind, Location: e.here()}
	for _, input := range inputs {
		f.Inputs = append(f.Inputs, input.feature)
	}
	e.result.Features = append(e.result.Features, f)
	return f.ID
}

// node adds a step to the feature tree.
func (e *engine) node(feature string, recipe Recipe, inputs ...*Node) *Node {
	if e.nodes == nodeLimit {
		e.stop(diag.New(Limit, fmt.Sprintf("The script made more than %d shapes, moves and copies.", nodeLimit), "Look for a loop without end."))
	}
	n := &Node{Recipe: recipe, Feature: feature, Location: e.here(), Inputs: inputs, Index: e.nodes}
	text, err := json.Marshal(recipe)
	if err != nil {
		reject(InvalidArgs, "", "The geometry is degenerate: a number is not finite.")
	}
	for _, input := range inputs {
		text, n.InputIndexes = append(text, input.Key...), append(n.InputIndexes, input.Index)
	}
	sum := sha256.Sum256(text)
	n.Key = hex.EncodeToString(sum[:16])
	e.nodes, e.unsent = e.nodes+1, append(e.unsent, n)
	return n
}
