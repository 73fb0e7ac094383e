// Package dfm checks whether a model's parts can be made as its dfmSpec asks:
// their walls, their clearances, their channels, and the rules of a process.
//
// Clearances are measured on the exact solids. Everything else is measured on
// each part's mesh, where it stands in the scene; docs/kernelcad/dfm.md gives the accuracy.
package dfm

import (
	"context"
	"fmt"
	"math"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/script"
)

// A Report is the outcome of the checks. A list is empty if its check was not asked for.
type Report struct {
	Clearance []Clearance `json:"clearance"`
	Walls     []Walls     `json:"walls"`
	Voids     []Voids     `json:"voids"`
	// Timings has the milliseconds that each check took, and their total.
	Timings     map[string]float64 `json:"timings"`
	Diagnostics []*diag.Diagnostic `json:"-"`
}

// Fields returns the members that the command and the MCP tool both print.
func (r *Report) Fields() map[string]any {
	return map[string]any{"clearance": r.Clearance, "walls": r.Walls, "voids": r.Voids, "timings": r.Timings}
}

// Empty returns a report of no checks.
func Empty() *Report {
	return &Report{Clearance: []Clearance{}, Walls: []Walls{}, Voids: []Voids{}, Timings: map[string]float64{}}
}

// Gate returns what is wrong by the model's dfmSpec, if it has one and has been built.
func Gate(ctx context.Context, m *model.Model) []*diag.Diagnostic {
	if m.DFM == nil || m.Parts[0].Body == nil {
		return nil
	}
	return Check(ctx, m).Diagnostics
}

// A checker fills in one report.
type checker struct {
	*Report
	ctx  context.Context
	spec *model.DFMSpec
}

// Check checks a model that has been built. A check that cannot be made is an error among the diagnostics.
func Check(ctx context.Context, m *model.Model) *Report {
	c := &checker{Empty(), ctx, m.DFM}
	if m.DFM == nil {
		c.Diagnostics = []*diag.Diagnostic{diag.New("dfm.spec.missing", "The script has no dfmSpec, so nothing was checked.", "Add a line such as: dfmSpec({minWall: 1.2});")}
		return c.Report
	}
	if err := c.timed("total", func() error { return c.checkAll(m) }); err != nil {
		d := *model.Diagnose(err)
		d.Message = "The checks of dfmSpec were not finished. " + d.Message
		c.Diagnostics = append(c.Diagnostics, &d)
	}
	return c.Report
}

func (c *checker) checkAll(m *model.Model) error {
	if c.spec.MinClearance > 0 {
		if err := c.timed("clearance", func() error { return c.checkClearances(m) }); err != nil {
			return err
		}
	}
	if c.spec.MinWall == 0 && c.spec.Channels == nil && c.spec.FDM == nil && c.spec.Moulding == nil {
		return nil
	}
	for _, part := range m.Parts {
		if c.spec.Excludes(script.DFMName(part.Name)) {
			continue
		}
		var s *solid
		for _, step := range []struct {
			name   string
			wanted bool
			run    func() error
		}{
			{"mesh", true, func() (err error) { s, err = newSolid(c.ctx, part); return err }},
			{"walls", c.spec.MinWall > 0, func() error { return c.checkWalls(s) }},
			{"voids", true, func() error { return c.checkVoids(s) }},
			{"fdm", c.spec.FDM != nil, func() error { return c.checkFDM(s) }},
			{"moulding", c.spec.Moulding != nil, func() error { return c.checkMoulding(s) }},
		} {
			if !step.wanted {
				continue
			}
			if err := c.timed(step.name, step.run); err != nil {
				return err
			}
		}
	}
	return nil
}

// timed runs a step. One that was cancelled has looked at only some of a part, so it fails.
func (c *checker) timed(name string, step func() error) error {
	start := time.Now()
	err := step()
	c.Timings[name] += float64(time.Since(start).Milliseconds())
	if err == nil {
		err = c.ctx.Err()
	}
	return err
}

func (c *checker) report(severity, code, hint, format string, args ...any) {
	d := diag.New(code, fmt.Sprintf(format, args...), hint)
	d.Severity, d.ScriptLocation = severity, c.spec.Location
	c.Diagnostics = append(c.Diagnostics, d)
}

// rounded rounds to a thousandth of a millimetre.
func rounded(length float64) float64 { return mesh.Round(length, 3) }

func roundedPoint(p mesh.Vec) mesh.Vec { return mesh.RoundVec(p, 3) }

// place writes a point for a message.
func place(p mesh.Vec) string {
	p = roundedPoint(p)
	return fmt.Sprintf("[%g, %g, %g]", p[0], p[1], p[2])
}

func sine(degrees float64) float64 { return math.Sin(degrees * math.Pi / 180) }
