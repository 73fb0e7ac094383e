package mcpserver

import (
	"ksupervise/internal/cad/compare"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
)

func init() {
	define(tool{name: "mesh_boolean", description: "Combine two closed triangle meshes into one. The result is binary STL: in output_path if that is given, else in data_base64."}, meshBoolean)
}

type operand struct {
	File   string `json:"file" help:"Path of a mesh. Give this or data."`
	Data   string `json:"data" help:"A mesh file in base64."`
	Format string `json:"format" enum:"stl obj 3mf" help:"Default: by the extension or the content."`
}

type booleanArgs struct {
	Operation    string  `json:"operation" need:"yes" enum:"union subtract intersect" help:"subtract is a less b."`
	A            operand `json:"a" need:"yes"`
	B            operand `json:"b" need:"yes"`
	Tolerance    float64 `json:"toleranceMm" above:"0" help:"Corners that are closer are one. Default 1e-6."`
	MaxTriangles int     `json:"maxTriangles" min:"1" help:"Of each mesh. Default 100000."`
	OutputPath   string  `json:"output_path" help:"The STL file to write."`
}

func meshBoolean(c *call, args booleanArgs) error {
	if err := model.CheckOutput(args.OutputPath); err != nil {
		return err
	}
	c.progress.stage("Combining the meshes")
	result, err := compare.Boolean(c.ctx, compare.BooleanOptions{
		Operation: args.Operation, A: compare.Input(args.A), B: compare.Input(args.B), Tolerance: args.Tolerance, MaxTriangles: args.MaxTriangles,
	})
	if err != nil {
		return err
	}
	if err := c.adopt(result, nil, nil); err != nil || args.OutputPath == "" {
		return err
	}
	delete(c.result, "data_base64")
	if err := safefile.Write(c.ctx, args.OutputPath, result.Data); err != nil {
		return err
	}
	c.result["output_path"] = args.OutputPath
	return nil
}
