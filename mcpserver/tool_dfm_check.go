package mcpserver

import (
	"maps"

	"ksupervise/internal/cad/dfm"
	"ksupervise/internal/cad/model"
)

func init() {
	define(tool{name: "dfm_check", readOnly: true, description: "Check whether a script's parts can be made as its dfmSpec asks, and report each clearance, thinnest wall and cavity. " +
		"The script declares, for example, dfmSpec({minWall: 1.2, minClearance: 0.3, process: 'fdm'}); the other process is 'moulding'."}, dfmCheck)
}

type dfmArgs struct{ script }

func dfmCheck(c *call, args dfmArgs) error {
	maps.Copy(c.result, dfm.Empty().Fields())
	return c.build(args.script, func(m *model.Model) error {
		c.progress.stage("Checking the parts")
		report := dfm.Check(c.ctx, m)
		maps.Copy(c.result, report.Fields())
		c.diagnostics = append(c.diagnostics, report.Diagnostics...)
		return nil
	})
}
