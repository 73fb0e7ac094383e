package mcpserver

import (
	"maps"
	"time"

	"ksupervise/internal/cad/cfd"
	"ksupervise/internal/cad/model"
)

func init() {
	define(tool{name: "run_cfd", description: "Solve a steady, incompressible flow through or round a part with OpenFOAM: the script's cfdStudy, " +
		"with the arguments given here in place of its own, or a study given wholly here. Returns pressure drop or drag, and a picture of the speed. " +
		"ok is true only if the run converged. It can take minutes; an identical call reuses the result."}, runCFD)
}

type cfdArgs struct {
	script
	Study          string   `json:"study" help:"The name of one of the script's studies. Default: its last."`
	Flow           string   `json:"flow" enum:"internal external" help:"Through the part, or round it."`
	Fluid          any      `json:"fluid" help:"water (the default inside), air (the default outside), or {rho, nu} in kg/m³ and m²/s."`
	FluidVolume    string   `json:"fluid_volume" enum:"cavity solid" help:"cavity (the default): the fluid is the bounding box less the part. solid: the shape is the fluid."`
	Inlet          any      `json:"inlet" or:"list" help:"Faces of the fluid: a name such as left, or a query such as {atX: 0}."`
	Outlet         any      `json:"outlet" or:"list" help:"Likewise. A list gives outlet_1, outlet_2 and so on."`
	Velocity       *float64 `json:"velocity" above:"0" help:"At the inlet, in m/s."`
	FlowRate       *float64 `json:"flow_rate_lpm" above:"0" help:"In litres a minute, in place of velocity."`
	OutletPressure *float64 `json:"outlet_pressure_pa" help:"Default 0."`
	Direction      any      `json:"direction" or:"vector" help:"Of external flow: +X (the default), -Z and so on, or [x, y, z]."`
	ReferenceArea  *float64 `json:"reference_area_mm2" above:"0" help:"For the drag coefficient. Default: the frontal area."`
	MeshSize       any      `json:"mesh_size" or:"number" help:"A cell's size in mm, or coarse, medium (the default) or fine."`
	Iterations     *int     `json:"iterations" min:"10" max:"5000" help:"Default 400."`
	ResidualTarget *float64 `json:"residual_target" above:"0" help:"Default 1e-4."`
	Turbulence     string   `json:"turbulence" enum:"auto laminar kOmegaSST" help:"auto (the default) goes by the Reynolds number."`
	Cores          int      `json:"cores" min:"1" help:"Default 1."`
	OutputDir      string   `json:"output_dir" help:"Where to save the results. Default: a directory named after the case."`
	ExportVTK      bool     `json:"export_vtk" help:"Also write the solution for ParaView."`
	Preview        *bool    `json:"preview" help:"Draw the picture. Default true."`
	MeshTimeoutMs  int      `json:"mesh_timeout_ms" min:"1" max:"86400000" help:"Default 300000."`
	SolveTimeoutMs int      `json:"solve_timeout_ms" min:"1" max:"86400000" help:"Default 1200000."`
}

// changes returns the members of cfdStudy's argument that the call gives.
func (args cfdArgs) changes() (changes fields, err error) {
	err = recode(fields{
		"flow": args.Flow, "fluid": args.Fluid, "fluidVolume": args.FluidVolume, "inlet": args.Inlet, "outlet": args.Outlet,
		"velocity": args.Velocity, "flowRateLpm": args.FlowRate, "outletPressurePa": args.OutletPressure,
		"direction": args.Direction, "referenceAreaMm2": args.ReferenceArea, "meshSize": args.MeshSize,
		"iterations": args.Iterations, "residualTarget": args.ResidualTarget, "turbulence": args.Turbulence,
	}, &changes)
	maps.DeleteFunc(changes, func(_ string, value any) bool { return value == nil || value == "" })
	return changes, err
}

func runCFD(c *call, args cfdArgs) error {
	changes, err := args.changes()
	if err != nil {
		return err
	}
	options := cfd.Options{
		Study: args.Study, Changes: changes, Cores: args.Cores, OutDir: args.OutputDir, Progress: c.progress.stage,
		VTK: args.ExportVTK, NoPreview: args.Preview != nil && !*args.Preview,
		MeshLimit: time.Duration(args.MeshTimeoutMs) * time.Millisecond, SolveLimit: time.Duration(args.SolveTimeoutMs) * time.Millisecond,
	}
	return c.build(args.script, func(m *model.Model) error {
		result, err := cfd.Run(c.ctx, m, options)
		if err != nil {
			return err
		}
		return c.adopt(result, result.Diagnostics, result.Images)
	})
}
