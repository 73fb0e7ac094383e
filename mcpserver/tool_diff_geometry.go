package mcpserver

import (
	"ksupervise/internal/cad/compare"
	"ksupervise/internal/cad/model"
)

func init() {
	define(tool{name: "diff_geometry", description: "Say how a model differs from a base, part by part: the volume added and removed, and whether it was moved, resized or changed in topology. " +
		"The revised model is file or code, or else the base with other params."}, diffGeometry)
}

type diffArgs struct {
	BaseFile string `json:"baseFile" help:"Path of the base script. Give this or baseCode."`
	BaseCode string `json:"baseCode" help:"The base script itself."`
	script
	Render bool   `json:"render" help:"Also draw the difference."`
	OutDir string `json:"out_dir" help:"Where to save the picture. Default: a new directory."`
}

func diffGeometry(c *call, args diffArgs) error {
	if (args.BaseFile == "") == (args.BaseCode == "") || args.File != "" && args.Code != "" {
		return invalid("diff_geometry: give either baseFile or baseCode, and at most one of file and code.")
	}
	if args.OutDir != "" && !args.Render {
		return invalid("diff_geometry: out_dir is for the picture, and needs render: true.")
	}
	c.progress.stage("Building and comparing both models")
	report, err := compare.Diff(c.ctx, compare.DiffOptions{
		Base: model.Source{File: args.BaseFile, Code: args.BaseCode}, Revised: model.Source{File: args.File, Code: args.Code},
		Params: args.Params, Model: model.Options{Check: c.guard.Asset}, Render: args.Render, OutDir: args.OutDir,
	})
	if err != nil {
		return err
	}
	return c.adopt(report, report.Diagnostics, report.Images)
}
