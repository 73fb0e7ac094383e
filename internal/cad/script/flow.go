package script

import (
	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// A FlowStudy is a cfdStudy as the script gave it. A command may replace some
// members of Spec before ParseFlow reads it.
type FlowStudy struct {
	Name, Feature string
	Location      *diag.Location
	Node          int
	Spec          map[string]any
}

// Flow is the argument of cfdStudy, with its defaults filled in.
type Flow struct {
	Name     string
	External bool
	Fluid    Fluid

	// Of internal flow.
	SolidIsFluid   bool
	Inlet          []Faces
	Outlets        []Faces
	FlowRate       float64 // litres a minute; 0 if Velocity is given
	OutletPressure float64 // Pa

	// Of external flow.
	Direction     mesh.Vec
	ReferenceArea float64 // mm²; 0 for the frontal area

	Velocity       float64 // m/s
	MeshSize       float64 // mm; 0 if CellsAcross is given
	CellsAcross    int
	Iterations     int
	ResidualTarget float64
	Turbulence     string // auto, laminar or kOmegaSST
}

// A Fluid has a density in kg/m³ and a kinematic viscosity in m²/s.
type Fluid struct {
	Name string  `json:"name,omitempty"`
	Rho  float64 `json:"rho"`
	Nu   float64 `json:"nu"`
}

var (
	fluids      = map[string]Fluid{"water": {"water", 998.2, 1.004e-6}, "air": {"air", 1.205, 1.511e-5}}
	cellsAcross = map[string]int{"coarse": 8, "medium": 14, "fine": 22}
)

// ParseFlow reads the argument of cfdStudy from decoded JSON.
func ParseFlow(data any) (Flow, error) { return parse("study", data, value.flow) }

func (v value) fluid() Fluid {
	if is[string](v) {
		return pick(v, fluids)
	}
	as[map[string]any](v, "water, air or {rho, nu}")
	v.object("rho nu name")
	return Fluid{v.get("name").label(), v.get("rho").positive(), v.get("nu").positive()}
}

func (v value) flow() Flow {
	v.object("name flow fluid fluidVolume inlet outlet velocity flowRateLpm outletPressurePa direction referenceAreaMm2 meshSize iterations residualTarget turbulence")
	kind := v.get("flow")
	if v.get("inlet").given() {
		kind = kind.or("internal")
	}
	f := Flow{
		Name: v.get("name").or("flow").text(), External: kind.oneOf("internal", "external") == "external",
		Iterations:     v.get("iterations").or(400.0).whole(10, 5000),
		ResidualTarget: v.get("residualTarget").or(1e-4).between(1e-12, 1e-2),
		Turbulence:     v.get("turbulence").or("auto").oneOf("auto", "laminar", "kOmegaSST"),
	}
	if size := v.get("meshSize").or("medium"); is[string](size) {
		f.CellsAcross = pick(size, cellsAcross)
	} else {
		f.MeshSize = size.length()
	}
	if f.External {
		v.notFor("external flow", "fluidVolume", "inlet", "outlet", "flowRateLpm", "outletPressurePa")
		f.Fluid, f.Velocity = v.get("fluid").or("air").fluid(), v.get("velocity").positive()
		f.Direction, f.ReferenceArea = v.get("direction").or("+X").direction(), v.get("referenceAreaMm2").optionalPositive()
		return f
	}
	v.notFor("internal flow", "direction", "referenceAreaMm2")
	f.Fluid = v.get("fluid").or("water").fluid()
	f.SolidIsFluid = v.get("fluidVolume").or("cavity").oneOf("cavity", "solid") == "solid"
	f.Inlet, f.Outlets = v.get("inlet").faceList(), v.get("outlet").faceList()
	f.Velocity, f.FlowRate = v.get("velocity").optionalPositive(), v.get("flowRateLpm").optionalPositive()
	f.OutletPressure = v.get("outletPressurePa").numberOr(0)
	if (f.Velocity == 0) == (f.FlowRate == 0) {
		reject(InvalidArgs, "", "%s needs either velocity (m/s) or flowRateLpm, and not both.", v.name)
	}
	return f
}

// notFor rejects members that would have no effect.
func (v value) notFor(what string, keys ...string) {
	for _, key := range keys {
		if v.get(key).given() {
			reject(InvalidArgs, "Leave it out.", "%s does not apply to %s.", v.get(key).name, what)
		}
	}
}

func cfdStudy(c *call, s *shape, args []value) any {
	flow := args[0].flow()
	c.result.Flows = append(c.result.Flows, FlowStudy{
		Name: flow.Name, Feature: c.feature("cfdStudy", s), Location: c.here(), Node: s.node.Index, Spec: as[map[string]any](args[0], "an object"),
	})
	return &studyHandle{}
}
