package mcpserver

import (
	"cmp"
	"path/filepath"
	"strings"

	"ksupervise/internal/cad/gates"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/slicer"
)

func init() {
	define(tool{name: "export", description: "Write a model to a file: exact STEP or BREP, a watertight mesh, or G-code from PrusaSlicer. " +
		"Missing directories are made, and a failed export leaves an earlier file as it was. Warnings say which of the script's own checks fail, and what the file leaves out."}, export)
}

type exportArgs struct {
	script
	Target     string `json:"target" enum:"model part" help:"model (the default) is everything in one file. part is one part into output_path, or a file for each part into output_dir."`
	Format     string `json:"format" enum:"step stl 3mf glb obj brep gcode" help:"Required for a model. For parts the default is output_path's extension, else stl."`
	OutputPath string `json:"output_path" help:"The file to write."`
	OutputDir  string `json:"output_dir" help:"The directory for <part>.<format>."`
	Part       string `json:"part" help:"The name of a part."`
	FeatureID  string `json:"feature_id" help:"Export only what this feature made, such as box_1."`
	NoVerify   bool   `json:"no_verify" help:"Write a mesh even if it is not watertight."`
	Options    fields `json:"options" help:"For gcode: printer (generic-fdm), material (pla or petg), layerHeight (0.2), infill (15), supports (false), timeoutSeconds (120)."`
}

func export(c *call, args exportArgs) error {
	options := model.ExportOptions{Format: args.Format, Path: args.OutputPath, FeatureID: args.FeatureID, NoVerify: args.NoVerify}
	if args.Format == slicer.Format || args.Format == "" && args.Target == "part" && strings.EqualFold(filepath.Ext(args.OutputPath), ".gcode") {
		return exportGCode(c, args)
	} else if args.Options != nil {
		return invalid("export: options are only for the format gcode.")
	}
	if args.Target == "part" {
		return exportParts(c, args, options)
	}
	if args.Format == "" || args.OutputPath == "" || args.OutputDir != "" || args.Part != "" {
		return invalid("export: a model needs format and output_path; part and output_dir are for target 'part'.")
	}
	return c.build(args.script, func(m *model.Model) error {
		if err := c.summarise(m); err != nil {
			return err
		}
		c.progress.stage("Writing " + args.Format)
		written, err := m.Export(c.ctx, options)
		if err == nil {
			c.result["output_path"], c.result["byte_count"] = written.Path, written.Bytes
			c.result["format"], c.result["feature_count"] = args.Format, len(m.Features)
			c.diagnostics = append(c.diagnostics, options.Warnings()...)
			c.checkExport(m, args)
		}
		return err
	})
}

// checkExport is for an export that has been written.
func (c *call) checkExport(m *model.Model, args exportArgs) {
	var parts []string
	if args.Part != "" {
		parts = []string{args.Part}
	}
	c.diagnostics = append(c.diagnostics, gates.AfterExport(c.ctx, m, parts, args.FeatureID, c.progress.stage)...)
}

func exportParts(c *call, args exportArgs, options model.ExportOptions) error {
	if (args.OutputDir == "") == (args.OutputPath == "") || args.OutputPath != "" && args.Part == "" || args.FeatureID != "" {
		return invalid("export: target 'part' needs either part and output_path, or output_dir, and takes no feature_id.")
	}
	if options.Format == "" {
		options.Format = cmp.Or(model.FormatOf(args.OutputPath), "stl")
	}
	return c.build(args.script, func(m *model.Model) (err error) {
		c.progress.stage("Writing " + options.Format)
		written := make([]model.Written, 1)
		if args.OutputPath != "" {
			options.Part = args.Part
			if written[0], err = m.Export(c.ctx, options); err == nil {
				c.diagnostics = append(c.diagnostics, options.Warnings()...)
			}
		} else {
			var names []string
			if options.Path = args.OutputDir; args.Part != "" {
				names = []string{args.Part}
			}
			written, err = m.ExportParts(c.ctx, options, names)
		}
		if err == nil {
			c.result["written"], c.result["format"] = written, options.Format
			c.checkExport(m, args)
		}
		return err
	})
}

func exportGCode(c *call, args exportArgs) error {
	if args.OutputPath == "" || args.OutputDir != "" || (args.Target == "part") != (args.Part != "") {
		return invalid("export: G-code is one file, so it needs output_path; for one part, give target 'part' and part.")
	}
	target := model.ExportOptions{Format: slicer.Format, Path: args.OutputPath, Part: args.Part, FeatureID: args.FeatureID, NoVerify: args.NoVerify}
	return c.build(args.script, func(m *model.Model) error {
		if err := c.summarise(m); err != nil {
			return err
		}
		c.progress.stage("Slicing")
		r, err := slicer.Export(c.ctx, m, target, args.Options)
		if err == nil {
			c.result["output_path"], c.result["byte_count"], c.result["gcodeStats"] = target.Path, r.Bytes, r.Stats
			c.result["format"], c.result["feature_count"] = target.Format, len(m.Features)
			c.diagnostics = append(c.diagnostics, r.Warnings...)
			c.checkExport(m, args)
		}
		return err
	})
}
