package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/internal/cad/fea"
)

func init() { commands = append(commands, newFEACommand) }

// inlineStudy holds the flags that describe a study on the command line.
type inlineStudy struct {
	material, fixed string
	loads           []string
	minSafetyFactor float64
}

func newFEACommand() *cobra.Command {
	var (
		options fea.Options
		inline  inlineStudy
	)
	cmd := &cobra.Command{
		Use:   "fea <file>",
		Short: "Solve a static stress study, and draw its heat maps",
		Example: `  kernelcad fea bracket.kcad.ts -o results
  kernelcad fea beam.kcad.ts --material steel --fixed left --load right=0,0,-100`,
		Args: asInUsage,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := rejectZero(cmd, "mesh-size", "min-safety-factor", "mesh-timeout", "solve-timeout"); err != nil {
				return err
			}
			if options.Inline, err = inline.spec(); err != nil {
				return err
			}
			return runFEA(cmd, args[0], options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Study, "study", "", "the `name` of one of the script's studies (default: its last)")
	flags.StringVarP(&options.OutDir, "out", "o", "", "the `directory` for the results (default: a new one)")
	flags.Float64Var(&options.MeshSize, "mesh-size", 0, "the largest element, in `mm` (default: the study's, or 1/20 of the diagonal)")
	flags.BoolVar(&options.NoHeatmaps, "no-heatmaps", false, "draw no pictures, so that no browser is needed")
	flags.BoolVar(&options.NoRefine, "no-refine", false, "keep the first mesh even if the highest stress is poorly resolved")
	flags.DurationVar(&options.MeshLimit, "mesh-timeout", fea.DefaultMeshLimit, "stop gmsh after this `time`")
	flags.DurationVar(&options.SolveLimit, "solve-timeout", fea.DefaultSolveLimit, "stop CalculiX after this `time`")
	flags.StringVar(&inline.material, "material", "", "for an inline study: a `grade`, or JSON with E, nu and yield")
	flags.StringVar(&inline.fixed, "fixed", "", "for an inline study: the fixed `faces`, by name or as a JSON query")
	flags.StringArrayVar(&inline.loads, "load", nil, "for an inline study: `faces=x,y,z`, a total force in N (repeats)")
	flags.Float64Var(&inline.minSafetyFactor, "min-safety-factor", 0, "for an inline study: exit with 1 below this `factor`")
	addParamFlag(cmd)
	addJSONFlag(cmd)
	return cmd
}

// spec returns the argument of feaStudy, or nil if none of the flags was given.
func (s inlineStudy) spec() (map[string]any, error) {
	if s.material == "" && s.fixed == "" && len(s.loads) == 0 && s.minSafetyFactor == 0 {
		return nil, nil
	}
	if s.material == "" || s.fixed == "" || len(s.loads) == 0 {
		return nil, errors.New("an inline study needs all of --material, --fixed and --load")
	}
	var problem error
	read := func(flag, text string) any {
		value, err := nameOrJSON(flag, text)
		problem = cmp.Or(problem, err)
		return value
	}
	var loads []any
	for _, load := range s.loads {
		var force []any
		i := strings.LastIndex(load, "=")
		if i < 1 || json.Unmarshal([]byte("["+strings.Trim(load[i+1:], "[] ")+"]"), &force) != nil || len(force) != 3 {
			return nil, fmt.Errorf("--load %q is not of the form faces=x,y,z", load)
		}
		loads = append(loads, map[string]any{"faces": read("--load", load[:i]), "force": force})
	}
	spec := map[string]any{"material": read("--material", s.material), "fixed": read("--fixed", s.fixed), "loads": loads}
	if s.minSafetyFactor != 0 {
		spec["minSafetyFactor"] = s.minSafetyFactor
	}
	return spec, problem
}

func runFEA(cmd *cobra.Command, file string, options fea.Options) error {
	m, _ := runScript(cmd, file) // the error is among the diagnostics
	defer m.Close()
	if exitCode(m.Diagnostics) != 0 {
		return finish(cmd, nil, m.Diagnostics, nil)
	}
	options.Progress = progressLine()
	r, err := fea.Run(cmd.Context(), m, options)
	options.Progress("")
	if err != nil {
		return finish(cmd, nil, withError(m.Diagnostics, err), nil)
	}
	if !wantsJSON(cmd) { // also for a part that fails its study
		printStudy(cmd, r)
	}
	result := fields{"summary": r.Summary, "images": r.Images, "legend": r.Legend, "outDir": r.OutDir, "artifacts": r.Artifacts}
	return finish(cmd, result, r.Diagnostics, nil)
}

func printStudy(cmd *cobra.Command, r *fea.Result) {
	s := r.Summary
	printLine(cmd, "Study:          %s", s.Study)
	printLine(cmd, "Fixed:          %v", s.Fixed)
	for _, load := range s.Loads {
		printLine(cmd, "Loaded:         %.6g N on %v", load.Force, load.Faces)
	}
	printLine(cmd, "Mesh:           %d elements, %d nodes, size %.3g mm", s.ElementCount, s.NodeCount, s.MeshSize)
	printLine(cmd, "Highest stress: %.4g MPa at %.4g", s.MaxVonMises, s.MaxVonMisesAt)
	printLine(cmd, "Displacement:   %.4g mm at %.4g", s.MaxDisplacement, s.MaxDisplacementAt)
	printLine(cmd, "Load:           %.6g N, balanced to %.1g", s.AppliedForce, s.EquilibriumResidual)
	printLine(cmd, "Safety factor:  %.2f against a yield strength of %g MPa", s.MinSafetyFactor, s.Material.Yield)
	printLine(cmd, "Wrote %s", r.Artifacts["summary"])
	for _, image := range r.Images {
		printLine(cmd, "Wrote %s", image.Path)
	}
}
