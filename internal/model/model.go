// Package model turns a script into solids, and measures, compares and exports
// them. It is the layer that commands and MCP tools call.
//
// A Model owns one occt-draw process, which Close ends. A Model and its bodies
// are for one goroutine at a time; separate models are independent. Every error
// is a *diag.Diagnostic.
package model

import (
	"context"
	"errors"
	"io"

	"ksupervise/diag"
	"ksupervise/internal/helper"
	"ksupervise/internal/mesh"
	"ksupervise/internal/script"
)

// Codes that callers act on.
const (
	FileRead      = "cli.file-read"
	FileWrite     = "cli.file-write"
	InvalidArgs   = "cli.invalid-args"
	OutputExists  = "cli.output-exists"
	NotWatertight = "export.mesh.not-watertight"
)

// RootName is the name of the one part of a script that returns a lone shape.
const RootName = "(root)"

// What a script declares. See package script.
type (
	Feature        = script.Feature
	Param          = script.Param
	Appearance     = script.Appearance
	ReferenceImage = script.ReferenceImage
	View           = script.View
	Mate           = script.Mate
	Material       = script.Material
	Animation      = script.Animation
)

// Source is a script: a File, or else Code. Assets are found relative to the
// file's directory, or for Code to the current one.
type Source struct{ File, Code string }

// Options say how to run a script.
type Options struct {
	// Params replace the defaults of parameters. An unknown name, a wrong type or
	// a value outside the limits is an error.
	Params map[string]any
	// Check is asked before a script's asset is read. A *diag.Diagnostic from it
	// ends the script, and is reported with the script's line. Nil allows all.
	Check func(path string) error
	// DryRun runs the script but builds nothing: every Body is nil, and studies have no faces.
	DryRun bool
	// Console gets what the script logs. Nil discards it.
	Console io.Writer
}

// A Model is the outcome of a script.
type Model struct {
	Features []Feature
	Params   []Param
	// Diagnostics is never nil. It includes the error that Run returned.
	Diagnostics []*diag.Diagnostic
	Parts       []*Part
	// Assembly is the name of the assembly that the script returned, or empty.
	Assembly  string
	Mates     []Mate
	Animation *Animation // nil if there is none
	Studies   []*Study
	Images    []ReferenceImage
	View      View
}

// A Part is a named body and where it stands.
type Part struct {
	Name       string
	Appearance Appearance
	Material   string  // as given to part(), or empty
	Density    float64 // as given to part(), or 0
	// Body is not placed. Parts with the same Key have the same Body, also across runs.
	Body *Body
	Key  string
	// Placement is a rotation and a translation that takes Body into the scene.
	Placement mesh.Transform
}

// Run runs a script and builds its parts. The Model is never nil and must be
// closed. If err is not nil, it has features, parameters and diagnostics only.
func Run(ctx context.Context, source Source, options Options) (*Model, error) {
	return &Model{Diagnostics: []*diag.Diagnostic{errPending}}, errPending
}

// With runs the same script with some parameters changed. The result shares m's
// process, so geometry that is unchanged is not built again, and it has no
// studies. It needs no Close of its own, and is usable until m is closed.
func (m *Model) With(ctx context.Context, params map[string]any) (*Model, error) {
	return m, errPending
}

// Close ends the model's process and removes its temporary files.
func (m *Model) Close() {}

// Part returns the part of that name, or an error that lists the names.
func (m *Model) Part(name string) (*Part, error) { return nil, errPending }

// Shape returns the body that a feature made, or for "" all placed parts as one body.
func (m *Model) Shape(ctx context.Context, featureID string) (*Body, error) { return nil, errPending }

// Placed returns the part's body where it stands in the scene.
func (p *Part) Placed(ctx context.Context) (*Body, error) { return nil, errPending }

// Diagnose returns err as a diagnostic. One that is none already is taken for a failed write.
func Diagnose(err error) *diag.Diagnostic {
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok {
		return d
	}
	if errors.Is(err, context.Canceled) {
		return diag.New(helper.Interrupted, "Interrupted.", "")
	}
	return diag.New(FileWrite, err.Error(), "Check that the directory can be written and has room.")
}
