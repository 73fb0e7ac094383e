package mcpserver

import "ksupervise/internal/cad/cfd"

func init() {
	define(tool{name: "cfd_summary", readOnly: true, description: "Say whether OpenFOAM can be run, and with output_dir, " +
		"read the result of an earlier run_cfd without solving again. ok is false if that run did not converge, or is still running."}, cfdSummary)
}

type cfdSummaryArgs struct {
	OutputDir string `json:"output_dir" help:"The out_dir of a run."`
}

func cfdSummary(c *call, args cfdSummaryArgs) error {
	status := cfd.StatusOf(c.ctx, args.OutputDir)
	return c.adopt(status, status.Diagnostics, nil)
}
