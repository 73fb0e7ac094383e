package mcpserver

import (
	"encoding/json"

	"ksupervise/internal/cad/trace"
)

func init() {
	define(tool{name: "resolve_assumptions", description: "Confirm or override facts in a ledger file from trace_from_image, and rewrite that file. " +
		"paramOverrides has the settled values by id, for use as a script's params."}, resolveAssumptions)
}

type resolveArgs struct {
	LedgerPath  string `json:"ledgerPath" need:"yes"`
	Resolutions []struct {
		ID      string          `json:"id" need:"yes"`
		Value   json.RawMessage `json:"value" help:"Overrides the fact's value. That of scale is mm to the pixel."`
		Confirm bool            `json:"confirm" help:"Accepts the fact as it is."`
	} `json:"resolutions" need:"yes"`
}

func resolveAssumptions(c *call, args resolveArgs) error {
	var resolutions []trace.Resolution
	for _, r := range args.Resolutions {
		resolutions = append(resolutions, trace.Resolution(r))
	}
	result, err := trace.Resolve(c.ctx, args.LedgerPath, resolutions)
	if err != nil {
		return err
	}
	return c.adopt(result, result.Diagnostics, nil)
}
