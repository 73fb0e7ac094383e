package cfd

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/script"
)

// A run that misses its residual target counts as converged within all of these.
const (
	minIterations = 200
	maxResidual   = 0.05
	maxDrift      = 1   // per cent, over the last fifth of the iterations
	maxImbalance  = 0.5 // per cent
)

// A Summary is the outcome of a study.
type Summary struct {
	Study      string       `json:"study"`
	Flow       string       `json:"flow"`
	Fluid      script.Fluid `json:"fluid"`
	Turbulence string       `json:"turbulence"`
	Reynolds   float64      `json:"reynolds"`
	// Length is what the Reynolds number is based on.
	Length        float64 `json:"referenceLengthMm"`
	InletVelocity float64 `json:"inletVelocity"` // m/s
	MaxVelocity   float64 `json:"maxVelocity"`
	// PressureDrop is the mean static pressure of the inlet, less that of the outlets.
	PressureDrop float64     `json:"pressureDropPa"`
	Patches      []Patch     `json:"patches"`
	MassBalance  MassBalance `json:"massBalance"`
	Forces       *Forces     `json:"forces,omitempty"` // of external flow
	Mesh         MeshQuality `json:"mesh"`
	Convergence  Convergence `json:"convergence"`
	Cores        int         `json:"cores"`
}

// A Patch is the inlet or an outlet. Its flow is positive in the expected direction.
type Patch struct {
	Name     string  `json:"name"`
	Pressure float64 `json:"meanPressurePa"`
	FlowRate float64 `json:"flowRateLpm"`
	// Area and Faces are for internal flow. The faces are those of the fluid.
	Area  float64             `json:"areaMm2,omitempty"`
	Faces model.FaceSummaries `json:"faces,omitempty"`
}

// MassBalance compares what enters with what leaves.
type MassBalance struct {
	In        float64 `json:"inflowKgPerS"`
	Out       float64 `json:"outflowKgPerS"`
	Imbalance float64 `json:"imbalancePercent"`
}

// Forces are those of the fluid on a body, in N.
type Forces struct {
	Total           vec     `json:"totalN"`
	Pressure        vec     `json:"pressureN"`
	Viscous         vec     `json:"viscousN"`
	Drag            float64 `json:"dragN"`
	DragCoefficient float64 `json:"dragCoefficient"`
	ReferenceArea   float64 `json:"referenceAreaMm2"`
}

// MeshQuality describes the mesh.
type MeshQuality struct {
	Cells    int      `json:"cells"`
	CellSize float64  `json:"cellSizeMm"`
	OK       bool     `json:"ok"`
	Problems []string `json:"problems"`
}

// Convergence says whether the solver reached a steady solution.
type Convergence struct {
	Verdict    string             `json:"verdict"` // converged or not-converged
	Reason     string             `json:"reason"`
	Iterations int                `json:"iterations"`
	Residuals  map[string]float64 `json:"residuals"`
	// Drift is how much the pressure drop, or the drag, varied over the last fifth of the iterations.
	Drift float64 `json:"driftPercent"`
}

func (s Summary) converged() bool { return s.Convergence.Verdict == "converged" }

func (p *plan) summarize(quality MeshQuality, log *solverLog, h history) Summary {
	rho := p.Fluid.Rho
	s := Summary{
		Study: p.Name, Flow: "internal", Fluid: p.Fluid, Turbulence: "laminar", Reynolds: p.reynolds, Length: p.length,
		InletVelocity: p.Speed, MaxVelocity: h.maxSpeed, PressureDrop: rho * last(h.pressure["inlet"]), Mesh: quality, Cores: p.Options.Cores,
	}
	if p.Turbulent {
		s.Turbulence = "kOmegaSST"
	}
	for i, port := range p.Ports {
		flow := last(h.flow[port])
		if i == 0 {
			flow = -flow
			s.MassBalance.In = rho * flow
		} else {
			s.MassBalance.Out += rho * flow
		}
		patch := Patch{Name: port, Pressure: rho*last(h.pressure[port]) + p.OutletPressure, FlowRate: flow * 60_000}
		if !p.External {
			patch.Area, patch.Faces = p.ports()[i].Area, model.Summarize(p.ports()[i].Faces)
		}
		s.Patches = append(s.Patches, patch)
	}
	s.MassBalance.Imbalance = percent(s.MassBalance.In-s.MassBalance.Out, s.MassBalance.In)
	outcome := h.pressure["inlet"]
	if p.External {
		outcome = nil
		for _, force := range h.force {
			outcome = append(outcome, vec(force[:3]).Dot(p.Direction))
		}
		force, drag := last(h.force), last(outcome)
		s.Flow, s.Forces = "external", &Forces{
			Total: vec(force[:3]), Pressure: vec(force[3:6]), Viscous: vec(force[6:]),
			Drag: drag, DragCoefficient: drag / (rho / 2 * p.Speed * p.Speed * p.area / (metre * metre)), ReferenceArea: p.area,
		}
	}
	s.Convergence = judgeConvergence(log, outcome, s.MassBalance.Imbalance, p.ResidualTarget)
	return s
}

// percent returns the size of part in per cent of whole. It is finite, as JSON needs.
func percent(part, whole float64) float64 {
	if part == 0 {
		return 0
	}
	return min(100*math.Abs(part/whole), 1e6)
}

// judgeConvergence takes the figure that the study is about, at each iteration.
func judgeConvergence(log *solverLog, outcome []float64, imbalance, target float64) Convergence {
	recent := outcome[len(outcome)*4/5:]
	c := Convergence{
		Verdict: "converged", Iterations: log.iteration, Residuals: log.residuals,
		Drift: percent(slices.Max(recent)-slices.Min(recent), last(recent)),
	}
	var faults []string
	if imbalance > maxImbalance {
		faults = append(faults, fmt.Sprintf("inflow and outflow differ by %.2g %%", imbalance))
	}
	if log.targetMet && faults == nil {
		c.Reason = fmt.Sprintf("every residual is below the target of %g", target)
		return c
	}
	if largest := log.largestResidual(); largest >= maxResidual || !log.targetMet && log.iteration < minIterations {
		faults = append(faults, fmt.Sprintf("a residual is %.2g, against a target of %g", largest, target))
	}
	if c.Drift > maxDrift {
		faults = append(faults, fmt.Sprintf("the result varied by %.3g %% over the last fifth of the iterations", c.Drift))
	}
	if c.Reason = "the residuals are small, the result is steady and the mass is balanced"; faults != nil {
		c.Verdict, c.Reason = "not-converged", strings.Join(faults, "; ")
	}
	return c
}

// findings returns what the user must know of a solved study.
func (p *plan) findings(s Summary) (found []*diag.Diagnostic) {
	if len(p.Closed) > 0 {
		found = append(found, warning(openingClosed, "Make each opening a port, or model the fluid itself and set fluidVolume to 'solid'.",
			"Openings that are no port were treated as walls: %v.", model.Summarize(p.Closed)))
	}
	if !s.Mesh.OK {
		found = append(found, warning(qualityLow, "Compare with a finer mesh.", "The mesh is poor: %s.", strings.Join(s.Mesh.Problems, "; ")))
	}
	for _, caveat := range p.caveats(s.MaxVelocity) {
		found = append(found, warning(regimeCaveat, "Use the result to compare designs, and check it against a measurement.", "%s", caveat))
	}
	if !s.converged() {
		found = append(found, diag.New(notConverged, fmt.Sprintf("Study %q did not converge in %d iterations: %s.", s.Study, s.Convergence.Iterations, s.Convergence.Reason),
			"Do not rely on its figures. Allow more iterations, or try another mesh size. A flow that sheds vortices has no steady solution."))
	}
	return found
}

// caveats says where the equations that were solved do not describe the flow well.
func (p *plan) caveats(maxSpeed float64) (list []string) {
	const (
		fullyTurbulent = 4000 // in a pipe
		shedding       = 300  // behind a sphere
		compressible   = 100  // m/s in air: Mach 0.3
	)
	switch re := fmt.Sprintf("At a Reynolds number of %.4g ", p.reynolds); {
	case !p.Turbulent && p.reynolds >= p.laminarBelow():
		list = append(list, re+"the flow is probably turbulent, and it was solved as laminar.")
	case p.Turbulent && p.reynolds < p.laminarBelow():
		list = append(list, re+"the flow is probably laminar, and it was solved as turbulent.")
	case p.External && p.reynolds > shedding:
		list = append(list, re+"the wake of a blunt body is unsteady and its boundary layer is thin, so this drag is a rough estimate.")
	case p.Turbulent && p.reynolds < fullyTurbulent:
		list = append(list, re+"the flow is between laminar and turbulent, which neither model describes.")
	}
	if p.Fluid.Rho < 100 && maxSpeed > compressible {
		list = append(list, fmt.Sprintf("At %.3g m/s a gas is compressed, and it was solved as incompressible.", maxSpeed))
	}
	return list
}
