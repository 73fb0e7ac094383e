// Package script runs a .kcad.ts script and returns its feature tree.
//
// Scripts are untrusted, and a JavaScript engine cannot be stopped inside a
// built-in function. So each runs in a second process of this same program (see
// worker.go), which touches no file and asks the first for whatever it needs.
package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
	"ksupervise/internal/cad/outlinefile"
)

// Limit is the code of a script that went past a limit.
const Limit = "script.limit-exceeded"

// The limits on a script.
const (
	SizeLimit    = 4 << 20
	memoryLimit  = 512 << 20
	featureLimit = 10_000
	nodeLimit    = 50_000
	askLimit     = 10_000
	listLimit    = 100_000
	consoleLimit = 1 << 20
	stackLimit   = 2000

	timeSetting = "KERNELCAD_SCRIPT_SECONDS"
	timeLimit   = 30 * time.Second
)

// A Host does for a script what it cannot do itself. Paths are as the script gave them.
type Host interface {
	ProfileHost
	// Locate returns the path of an asset that may be read.
	Locate(path string) (string, error)
	// Asset reads a file, and returns a key that depends only on its content.
	Asset(path string) (string, error)
	// STEP is Asset for a STEP file. It reads the files that it refers to as well.
	STEP(path string) (string, error)
	// Drawing reads a "dxf" or an "svg" file, until ctx ends.
	Drawing(ctx context.Context, path, format string, options outlinefile.Options) (*outlinefile.Drawing, error)
	// Image reads and checks the file of a texture.
	Image(path string) (Image, error)
	Bounds(n *Node) (mesh.Box, error)
	Volume(n *Node) (float64, error)
	// Edges returns something whose JSON form is a list of edges, each with a "middle".
	Edges(n *Node, selector Edges) (any, error)
	Bores(n *Node) ([]Bore, error)
	// Fit returns what is wrong with the parts of a solvedModel. nodes are all that there are so far.
	Fit(check *FitCheck, nodes []*Node) ([]*diag.Diagnostic, error)
	// Gap measures between two shapes. placement takes the second into the coordinates of the first.
	Gap(n, other *Node, placement mesh.Transform) (Gap, error)
	// FaceCentre returns the centroid of the face that a connector names.
	FaceCentre(n *Node, face string) (mesh.Vec, error)
	// Catalog returns the script of a standard part.
	Catalog(id string) (string, error)
}

// A Job is a script to run.
type Job struct {
	File, Code string // File only names it in diagnostics
	Params     map[string]any
	Envelope   *Envelope
	Console    io.Writer `json:"-"`
}

// opening is the first message to the worker.
type opening struct {
	Job
	TimeLimit time.Duration
}

// A request comes from the worker. Each but "log" and "end" is answered by a reply.
type request struct {
	Ask       string
	Nodes     []*Node `json:",omitzero"` // those made since the last request
	Node      int
	Other     int            `json:",omitzero"`
	Placement mesh.Transform `json:",omitzero"`
	Text      string
	Drawing   outlinefile.Options `json:",omitzero"`
	Edges     Edges               `json:",omitzero"`
	Outlines  []outline.Outline   `json:",omitzero"`
	Thickness float64             `json:",omitzero"`
	Profiles  []outline.Profile   `json:",omitzero"`
	Fit       *FitCheck           `json:",omitzero"`
	Result    *Result
	Failure   *diag.Diagnostic
}

type reply struct {
	Value   any
	Failure *diag.Diagnostic
}

var engineProgram = helper.Program{Name: "The script engine"}

// Run runs a script. The result is never nil; after an error it has what was declared until then.
func Run(ctx context.Context, job Job, host Host) (*Result, error) {
	first := opening{job, timeLimit}
	if set := os.Getenv(timeSetting); set != "" {
		seconds, err := strconv.ParseFloat(set, 64)
		if err != nil || !(seconds > 0 && seconds < 1e6) {
			return &Result{}, diag.New("cli.invalid-args", fmt.Sprintf("%s must be a number of seconds; got %q.", timeSetting, set), "")
		}
		first.TimeLimit = time.Duration(seconds * float64(time.Second))
	}
	message, err := json.Marshal(first)
	if err != nil {
		return &Result{}, diag.New(InvalidArgs, "A parameter's value is not a finite number, a boolean or a string.", "")
	}
	// Not by its name, which after an upgrade is another version's.
	worker, err := engineProgram.Converse(ctx, helper.Job{Path: "/proc/self/exe", Args: []string{workerArgument}, Env: []string{"GOTRACEBACK=none"}})
	if err != nil {
		return &Result{}, err
	}
	defer worker.Close()
	var nodes []*Node
	requests, replies := json.NewDecoder(worker), json.NewEncoder(worker)
	for _, err = worker.Write(message); err == nil; {
		var r request
		if err = requests.Decode(&r); err != nil {
			break
		}
		for _, n := range r.Nodes {
			for _, i := range n.InputIndexes {
				n.Inputs = append(n.Inputs, nodes[i])
			}
			nodes = append(nodes, n)
		}
		switch r.Ask {
		case "end":
			if r.Result.Nodes = nodes; r.Failure != nil {
				return r.Result, r.Failure
			}
			return r.Result, nil
		case "log":
			if job.Console != nil {
				fmt.Fprintln(job.Console, r.Text)
			}
		case "dxf", "svg":
			err = replies.Encode(readDrawing(ctx, host, r, first.TimeLimit))
		default:
			err = replies.Encode(answer(host, r, nodes))
		}
	}
	if err = worker.Broken(); exhausted.MatchString(worker.Output()) {
		err = outOfMemory()
	}
	return &Result{}, err
}

// exhausted matches how Go's runtime gives up.
var exhausted = regexp.MustCompile(`out of memory|cannot allocate|stack overflow|makeslice|growslice`)

func outOfMemory() *diag.Diagnostic {
	return diag.New(Limit, fmt.Sprintf("The script needed more than %d MiB of memory and was stopped.", memoryLimit>>20), "Look for a list or a string that grows without end.")
}

func answer(host Host, r request, nodes []*Node) (a reply) {
	var err error
	switch r.Ask {
	case "locate":
		a.Value, err = host.Locate(r.Text)
	case "asset":
		a.Value, err = host.Asset(r.Text)
	case "step":
		a.Value, err = host.STEP(r.Text)
	case "bounds":
		a.Value, err = host.Bounds(nodes[r.Node])
	case "volume":
		a.Value, err = host.Volume(nodes[r.Node])
	case "edges":
		a.Value, err = host.Edges(nodes[r.Node], r.Edges)
	case "combineProfiles":
		a.Value, err = host.CombineProfiles(r.Text, r.Profiles)
	case "fillOutlines":
		a.Value, err = host.FillOutlines(r.Outlines)
	case "image":
		a.Value, err = host.Image(r.Text)
	case "font":
		a.Value, err = host.Font(r.Text)
	case "blank":
		a.Value, err = host.Blank(nodes[r.Node], r.Thickness)
	case "bores":
		a.Value, err = host.Bores(nodes[r.Node])
	case "fit":
		a.Value, err = host.Fit(r.Fit, nodes)
	case "gap":
		a.Value, err = host.Gap(nodes[r.Node], nodes[r.Other], r.Placement)
	case "faceCentre":
		a.Value, err = host.FaceCentre(nodes[r.Node], r.Text)
	case "catalog":
		a.Value, err = host.Catalog(r.Text)
	}
	return replyOf(a.Value, err)
}

func replyOf(value any, err error) reply {
	a := reply{Value: value}
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok {
		a.Failure = d
	} else if err != nil {
		a.Failure = diag.New(helper.Failed, err.Error(), "")
	}
	return a
}
