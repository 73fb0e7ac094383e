package mcpserver

import (
	"time"

	"ksupervise/internal/cad/fea"
	"ksupervise/internal/cad/model"
)

func init() {
	define(tool{name: "run_fea", description: "Solve a linear static stress study with gmsh and CalculiX: one of the script's feaStudy calls, " +
		"or one given here by material, fixed and loads. Returns stress, displacement, safety factor and heat maps. " +
		"Read summary.trust before relying on the stress."}, runFEA)
}

type feaArgs struct {
	script
	Study    string `json:"study" help:"The name of one of the script's studies. Default: its last."`
	Material any    `json:"material" help:"mild-steel, aluminum-6061, pla, petg, abs or nylon; or {E, nu, yield} in MPa."`
	Fixed    any    `json:"fixed" help:"The faces that are held: a name such as left, or a query such as {atX: 0}."`
	Loads    []struct {
		Faces any        `json:"faces" need:"yes" help:"A name or a query."`
		Force [3]float64 `json:"force" need:"yes" help:"The total force, in N."`
		Name  string     `json:"name"`
	} `json:"loads"`
	MinSafetyFactor float64 `json:"min_safety_factor" above:"0" help:"For a study given here: ok is false below this factor."`
	Solver          string  `json:"solver" enum:"auto calculix" help:"Both mean CalculiX."`
	OutputDir       string  `json:"output_dir" help:"Where to save the results. Default: a new directory."`
	MeshSize        float64 `json:"mesh_size" above:"0" help:"The largest element, in mm. Default: the study's, or 1/20 of the diagonal."`
	Heatmaps        *bool   `json:"heatmaps" help:"Draw pictures. Default true."`
	Refine          *bool   `json:"refine" help:"Solve again on a finer mesh if the highest stress is poorly resolved. Default true."`
	MeshTimeoutMs   int     `json:"mesh_timeout_ms" min:"1" max:"86400000" help:"Default 120000."`
	SolveTimeoutMs  int     `json:"solve_timeout_ms" min:"1" max:"86400000" help:"Default 300000."`
}

// inline returns the argument of feaStudy, or nil if the call gives no study of its own.
func (args feaArgs) inline() (fields, error) {
	if args.Material == nil && args.Fixed == nil && len(args.Loads) == 0 && args.MinSafetyFactor == 0 {
		return nil, nil
	}
	if args.Material == nil || args.Fixed == nil || len(args.Loads) == 0 {
		return nil, invalid("run_fea: a study that is given here needs all of material, fixed and loads.")
	}
	var loads []any
	for _, load := range args.Loads {
		entry := fields{"faces": load.Faces, "force": []any{load.Force[0], load.Force[1], load.Force[2]}}
		if load.Name != "" {
			entry["name"] = load.Name
		}
		loads = append(loads, entry)
	}
	study := fields{"material": args.Material, "fixed": args.Fixed, "loads": loads}
	if args.MinSafetyFactor != 0 {
		study["minSafetyFactor"] = args.MinSafetyFactor
	}
	return study, nil
}

func runFEA(c *call, args feaArgs) error {
	inline, err := args.inline()
	if err != nil {
		return err
	}
	options := fea.Options{
		Study: args.Study, Inline: inline, MeshSize: args.MeshSize, OutDir: args.OutputDir, Progress: c.progress.stage,
		NoHeatmaps: args.Heatmaps != nil && !*args.Heatmaps, NoRefine: args.Refine != nil && !*args.Refine,
		MeshLimit: time.Duration(args.MeshTimeoutMs) * time.Millisecond, SolveLimit: time.Duration(args.SolveTimeoutMs) * time.Millisecond,
	}
	return c.build(args.script, func(m *model.Model) error {
		result, err := fea.Run(c.ctx, m, options)
		if err != nil {
			return err
		}
		return c.adopt(result, result.Diagnostics, result.Images)
	})
}
