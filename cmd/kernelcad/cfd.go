package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/cfd"
)

func init() {
	commands = append(commands, func() *cobra.Command {
		return group("cfd", "Solve a steady flow with OpenFOAM", newCFDRun(), newCFDStatus())
	})
}

// flowFlags each replace a member of cfdStudy's argument.
var flowFlags = []struct {
	name, member string
	numeric      bool
	help         string
}{
	{"flow", "flow", false, "the `kind` of flow: internal or external"},
	{"fluid", "fluid", false, "the `fluid`: water, air, or JSON with rho and nu"},
	{"fluid-volume", "fluidVolume", false, "`where` the fluid of internal flow is: in the part's cavity (the default), or the solid itself"},
	{"inlet", "inlet", false, "the `faces` of the fluid where it enters, by name or as a JSON query"},
	{"outlet", "outlet", false, "the `faces` where it leaves; a JSON list gives several outlets"},
	{"velocity", "velocity", true, "the speed at the inlet, in `m/s`"},
	{"flow-rate-lpm", "flowRateLpm", true, "the flow through the inlet, in `litres` a minute"},
	{"outlet-pressure", "outletPressurePa", true, "the pressure at the outlets, in `Pa`"},
	{"direction", "direction", false, "the `direction` of external flow: +X (the default), -Z and so on, or [x,y,z]"},
	{"reference-area", "referenceAreaMm2", true, "the `area` in mm² for the drag coefficient (default: the frontal area)"},
	{"mesh-size", "meshSize", false, "the `size` of a cell: mm, or coarse, medium (the default) or fine"},
	{"iterations", "iterations", true, "the largest `number` of iterations, from 10 to 5000 (default 400)"},
	{"residual-target", "residualTarget", true, "stop once every residual is below this `value` (default 1e-4)"},
	{"turbulence", "turbulence", false, "the `model`: auto (the default), laminar or kOmegaSST"},
}

func newCFDRun() *cobra.Command {
	var options cfd.Options
	cmd := &cobra.Command{
		Use:   "run <file>",
		Short: "Solve the flow through or round a part, and draw its mid-plane",
		Long: "Solve the script's cfdStudy, with the flags in place of its members, or a study that the flags alone describe.\n" +
			"The exit status is 0 if the run converged, 1 if it did not, and 2 if there is no result.",
		Example: `  kernelcad cfd run pipe.kcad.ts -o results
  kernelcad cfd run duct.kcad.ts --inlet bottom --outlet top --fluid air --velocity 2
  kernelcad cfd run ball.kcad.ts --flow external --velocity 0.1 --cores 2`,
		Args: asInUsage,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := rejectZero(cmd, "cores", "mesh-timeout", "solve-timeout"); err != nil {
				return err
			}
			if options.Changes, err = flowChanges(cmd); err != nil {
				return err
			}
			return runCFD(cmd, args[0], options)
		},
	}
	flags := cmd.Flags()
	for _, flag := range flowFlags {
		if flag.numeric {
			flags.Float64(flag.name, 0, flag.help)
		} else {
			flags.String(flag.name, "", flag.help)
		}
	}
	flags.StringVar(&options.Study, "study", "", "the `name` of one of the script's studies (default: its last)")
	flags.StringVarP(&options.OutDir, "out", "o", "", "the `directory` for the results (default: one named after the case)")
	flags.IntVar(&options.Cores, "cores", 1, "solve on this `number` of cores, through Open MPI")
	flags.BoolVar(&options.VTK, "vtk", false, "also write the solution for ParaView")
	flags.BoolVar(&options.NoPreview, "no-preview", false, "draw no picture, so that no browser is needed")
	flags.DurationVar(&options.MeshLimit, "mesh-timeout", cfd.DefaultMeshLimit, "stop a meshing program after this `time`")
	flags.DurationVar(&options.SolveLimit, "solve-timeout", cfd.DefaultSolveLimit, "stop the solver after this `time`")
	addParamFlag(cmd)
	addJSONFlag(cmd)
	return cmd
}

// flowChanges returns the members of cfdStudy's argument that flags have set.
func flowChanges(cmd *cobra.Command) (changes map[string]any, err error) {
	changes = map[string]any{}
	for _, flag := range flowFlags {
		given := cmd.Flag(flag.name)
		if !given.Changed {
			continue
		}
		if number, err := strconv.ParseFloat(given.Value.String(), 64); err == nil && (flag.numeric || flag.name == "mesh-size") {
			changes[flag.member] = number
		} else if changes[flag.member], err = nameOrJSON("--"+flag.name, given.Value.String()); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func runCFD(cmd *cobra.Command, file string, options cfd.Options) error {
	noResult := func(diagnostics []*diag.Diagnostic) error {
		err := finish(cmd, nil, diagnostics, nil)
		if errors.Is(err, exitStatus(1)) {
			return exitStatus(2)
		}
		return err
	}
	m, _ := runScript(cmd, file) // the error is among the diagnostics
	defer m.Close()
	if exitCode(m.Diagnostics) != 0 {
		return noResult(m.Diagnostics)
	}
	options.Progress = progressLine()
	r, err := cfd.Run(cmd.Context(), m, options)
	options.Progress("")
	if err != nil {
		return noResult(withError(m.Diagnostics, err))
	}
	if !wantsJSON(cmd) { // also for a run that did not converge
		printFlow(cmd, r)
	}
	return finish(cmd, flowFields(r), r.Diagnostics, nil)
}

func flowFields(r *cfd.Result) fields {
	result := fields{"summary": r.Summary, "images": r.Images, "out_dir": r.OutDir, "artifacts": r.Artifacts}
	if r.Reused != "" {
		result["reused"] = r.Reused
	}
	return result
}

func printFlow(cmd *cobra.Command, r *cfd.Result) {
	s := r.Summary
	printLine(cmd, "Study:         %s (%s, %s, Re %.4g)", s.Study, s.Flow, s.Turbulence, s.Reynolds)
	printLine(cmd, "Mesh:          %d cells of %.3g mm", s.Mesh.Cells, s.Mesh.CellSize)
	printLine(cmd, "Verdict:       %s after %d iterations", s.Convergence.Verdict, s.Convergence.Iterations)
	if f := s.Forces; f != nil {
		printLine(cmd, "Drag:          %.4g N, coefficient %.3g on %.4g mm²", f.Drag, f.DragCoefficient, f.ReferenceArea)
	} else {
		printLine(cmd, "Pressure drop: %.4g Pa", s.PressureDrop)
		for _, patch := range s.Patches {
			printLine(cmd, "  %-12s %.4g l/min at %.6g Pa", patch.Name+":", patch.FlowRate, patch.Pressure)
			if patch.Faces != nil {
				printLine(cmd, "  %-12s through %v", "", patch.Faces)
			}
		}
	}
	printLine(cmd, "Highest speed: %.4g m/s", s.MaxVelocity)
	if r.Reused != "" {
		printLine(cmd, "An identical run had the result already.")
	}
	printLine(cmd, "Results:       %s", r.OutDir)
}

func newCFDStatus() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether OpenFOAM can be run, or show the result in a directory",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status := cfd.StatusOf(cmd.Context(), dir)
			result := fields{"solver": status.Solver}
			if status.Result != nil {
				result = flowFields(status.Result)
				result["solver"] = status.Solver
			}
			if status.State != "" {
				result["state"] = status.State
			}
			if !wantsJSON(cmd) {
				printFlowStatus(cmd, status)
			}
			return finish(cmd, result, status.Diagnostics, nil)
		},
	}
	cmd.Flags().StringVarP(&dir, "out", "o", "", "the output `directory` of a run")
	addJSONFlag(cmd)
	return cmd
}

func printFlowStatus(cmd *cobra.Command, status cfd.Status) {
	if status.Solver.Available {
		printLine(cmd, "OpenFOAM:      %s", status.Solver.Version)
	} else {
		printLine(cmd, "OpenFOAM:      not available")
	}
	if status.State != "" {
		printLine(cmd, "Run:           %s", status.State)
	}
	if status.Result != nil {
		printFlow(cmd, status.Result)
	}
}
