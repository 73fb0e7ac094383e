// Package model turns a script into solids, and measures, compares and exports
// them. It is the layer that commands and MCP tools call.
//
// A Model owns one occt-draw process, which Close ends. A Model and its bodies
// are for one goroutine at a time; separate models are independent. Every error
// is a *diag.Diagnostic.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"syscall"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// Codes that callers act on.
const (
	FileRead     = "cli.file-read"
	FileWrite    = "cli.file-write"
	InvalidArgs  = "cli.invalid-args"
	OutputExists = "cli.output-exists"
)

// RootName is the name of the one part of a script that returns a lone shape.
const RootName = script.RootName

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
	Tint           = script.Tint
	Declaration    = script.Declaration
	DFMSpec        = script.DFMSpec
	Envelope       = script.Envelope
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
	// Envelope, if not nil, prepares CheckEnvelopes.
	Envelope *Envelope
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
	// DFM is the script's last dfmSpec, or nil.
	DFM *DFMSpec
	// Declarations are the calls that have no effect on geometry.
	Declarations []Declaration

	session *session
	result  *script.Result
}

// A session is what the runs of one script share.
type session struct {
	kernel   occt.Kernel
	source   Source
	options  Options
	bodies   map[string]*Body    // by the key of their node
	assets   map[string][]byte   // by the hash of their content
	steps    map[string]*stepSet // by their key
	textures textures
	keys     map[string]string  // of the assets, by path
	overlaps map[string]float64 // see builder.shared
}

// A Part is a named body and where it stands.
type Part struct {
	Name       string
	Appearance Appearance
	Material   string  // as given to part(), or empty
	Density    float64 // in kg/m³, as given to part() or by its material; or 0
	// Body is not placed. Parts with the same Key have the same Body, also across runs.
	Body *Body
	Key  string
	// Placement is a rotation and a translation that takes Body into the scene.
	Placement mesh.Transform
}

// Run runs a script and builds its parts. The Model is never nil and must be
// closed. If err is not nil, it has features, parameters and diagnostics only.
func Run(ctx context.Context, source Source, options Options) (*Model, error) {
	s := newSession()
	s.source, s.options = source, options
	var err error
	if source.File != "" {
		s.source.Code, err = readText(ctx, source.File, script.SizeLimit)
	} else if len(source.Code) > script.SizeLimit {
		err = diag.New(script.Limit, fmt.Sprintf("The script is larger than %d MiB.", script.SizeLimit>>20), "")
	}
	var m *Model
	if err != nil {
		m = &Model{session: s, Diagnostics: []*diag.Diagnostic{Diagnose(err)}}
	} else {
		m, err = s.run(ctx, options.Params, true)
	}
	if err != nil {
		explainNoScript(source.File, Diagnose(err))
	}
	return m, err
}

func newSession() *session {
	return &session{textures: newTextures(), bodies: map[string]*Body{}, assets: map[string][]byte{}, steps: map[string]*stepSet{}, keys: map[string]string{}, overlaps: map[string]float64{}}
}

func (s *session) run(ctx context.Context, params map[string]any, studies bool) (*Model, error) {
	b := s.builder(ctx)
	job := script.Job{File: cmp.Or(s.source.File, "<code>"), Code: s.source.Code, Params: params, Envelope: s.options.Envelope, Console: s.options.Console}
	r, err := script.Run(ctx, job, host{b})
	m := &Model{Features: r.Features, Params: r.Params, session: s, result: r}
	if err == nil {
		if !studies {
			r.Studies = nil
		}
		m.build(b)
		err = b.Err()
	}
	m.Diagnostics = append(append([]*diag.Diagnostic{}, r.Diagnostics...), b.warnings...)
	if err != nil {
		d := Diagnose(err)
		return &Model{Features: r.Features, Params: r.Params, Diagnostics: append(m.Diagnostics, d), session: s}, d
	}
	return m, nil
}

func (m *Model) build(b *builder) {
	r := m.result
	m.Assembly, m.Mates, m.Animation, m.Images, m.View = r.Assembly, r.Mates, r.Animation, r.Images, r.View
	m.DFM, m.Declarations = r.DFM, r.Declarations
	checked := map[string]bool{}
	for _, p := range r.Parts {
		part := &Part{Name: p.Name, Appearance: p.Appearance, Material: p.Material, Density: p.Density, Key: r.Nodes[p.Node].Key, Placement: p.Placement}
		if !m.session.options.DryRun {
			part.Body = b.build(r.Nodes[p.Node])
			b.checkUnions(part.Body, r.Assembly != "", checked)
		}
		m.Parts = append(m.Parts, part)
	}
	for _, study := range r.Studies {
		var body *Body
		if !m.session.options.DryRun {
			body = b.build(r.Nodes[study.Node])
		}
		m.Studies = append(m.Studies, b.study(study, body))
	}
}

// With runs the same script with some parameters changed. The result shares m's
// process, so geometry that is unchanged is not built again, and it has no
// studies. It needs no Close of its own, and is usable until m is closed.
func (m *Model) With(ctx context.Context, params map[string]any) (*Model, error) {
	all := map[string]any{}
	maps.Copy(all, m.session.options.Params)
	maps.Copy(all, params)
	return m.session.run(ctx, all, false)
}

// Close ends the model's process and removes its temporary files.
func (m *Model) Close() { m.session.kernel.Close() }

// Part returns the part of that name, or an error that lists the names.
func (m *Model) Part(name string) (*Part, error) {
	var names []string
	for _, p := range m.Parts {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, diag.New(InvalidArgs, fmt.Sprintf("There is no part %q.", name), "The parts are: "+strings.Join(names, ", ")+".")
}

var errNotBuilt = diag.New(InvalidArgs, "The model has no geometry: it failed, or this was a dry run.", "")

// Shape returns the body that a feature made, or for "" all placed parts as one body.
func (m *Model) Shape(ctx context.Context, featureID string) (*Body, error) {
	if len(m.Parts) == 0 || m.Parts[0].Body == nil {
		return nil, errNotBuilt
	}
	b := m.session.builder(ctx)
	switch index, known := m.result.Shapes[featureID]; {
	case known:
		return outcome(b, b.build(m.result.Nodes[index]))
	case featureID != "":
		return nil, diag.New(InvalidArgs, fmt.Sprintf("There is no feature %q that makes a shape.", featureID), "Feature ids are such as box_1 or hole_2.")
	case len(m.Parts) == 1:
		return m.Parts[0].Placed(ctx)
	}
	var nodes []*script.Node
	keys := []string{"scene"}
	for _, p := range m.Parts {
		nodes = append(nodes, p.placed())
		keys = append(keys, nodes[len(nodes)-1].Key)
	}
	return outcome(b, b.build(&script.Node{Recipe: script.Recipe{Op: "compound"}, Key: strings.Join(keys, ""), Inputs: nodes}))
}

func (p *Part) placed() *script.Node {
	return &script.Node{Recipe: script.Recipe{Op: "transform", Transform: p.Placement}, Key: fmt.Sprint(p.Key, p.Placement), Inputs: []*script.Node{p.Body.node}}
}

// Placed returns the part's body where it stands in the scene.
func (p *Part) Placed(ctx context.Context) (*Body, error) {
	switch {
	case p.Body == nil:
		return nil, errNotBuilt
	case p.Placement == mesh.Identity():
		return p.Body, nil
	}
	b := p.Body.session.builder(ctx)
	return outcome(b, b.build(p.placed()))
}

// Diagnose returns err as a diagnostic. One that is none already is taken for a failed write.
func Diagnose(err error) *diag.Diagnostic {
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok {
		return d
	}
	if errors.Is(err, context.Canceled) {
		return diag.New(helper.Interrupted, "Interrupted.", "")
	}
	if errors.Is(err, syscall.EISDIR) {
		return diag.New(FileWrite, err.Error(), "A file is to be written there: give its whole name, not a directory.")
	}
	return diag.New(FileWrite, err.Error(), "Check that the directory can be written and has room.")
}
