package mcpserver

import (
	"encoding/json"

	"ksupervise/internal/cad/trace"
)

func init() {
	define(tool{name: "trace_from_image", description: "Outline the largest dark shape of a picture, offline. Waypoints are [x, y] from 0 to 1, from the top left corner. " +
		"The ledger lists what was seen and what is only assumed, such as the scale; settle open facts with resolve_assumptions."}, traceFromImage)
}

type traceArgs struct {
	ImageURL string `json:"imageUrl" need:"yes" help:"A PNG, JPEG, WebP or GIF picture: a path, a file: URL or a data: URL."`
	Hint     string `json:"hint" help:"No effect: it is for the hosted back ends."`
	Features []struct {
		Label  string          `json:"label" need:"yes"`
		Kind   string          `json:"kind" need:"yes" enum:"silhouette curve point bbox"`
		Region json.RawMessage `json:"region" help:"No effect: it is for the hosted back ends."`
	} `json:"features" help:"Default: one silhouette. The offline back end gives each the same outline."`
	MaxWaypoints int    `json:"maxWaypointsPerFeature" min:"3" max:"1000" help:"Default 12."`
	Backend      string `json:"backend" enum:"auto opencv vision-llm hybrid" help:"Only opencv, the offline one, is built. auto chooses it for outlines on a plain background."`
	ScaleAnchor  *struct {
		Pixels float64 `json:"pixelDistance" need:"yes" above:"0"`
		Length float64 `json:"realDistance" need:"yes" above:"0"`
		Unit   string  `json:"unit" need:"yes" enum:"mm cm in"`
	} `json:"scaleAnchor" help:"A length in the picture, and that length on the real part."`
	Priors []struct {
		ID         string          `json:"id" need:"yes"`
		Statement  string          `json:"statement" need:"yes"`
		Value      json.RawMessage `json:"value"`
		Confidence float64         `json:"confidence" min:"0" max:"1"`
	} `json:"priors" help:"What you take for granted, such as a thickness. Each becomes an open fact."`
	Validate   string `json:"validate" enum:"warn error" help:"With error, a missing scale fails the call. Default warn."`
	LedgerPath string `json:"ledgerPath" help:"Also save the ledger in this new file, by convention <model>.ledger.json."`
}

func traceFromImage(c *call, args traceArgs) error {
	request := trace.Request{
		Image: args.ImageURL, MaxWaypoints: args.MaxWaypoints, Backend: args.Backend, Anchor: (*trace.Anchor)(args.ScaleAnchor), NeedScale: args.Validate == "error",
	}
	for _, f := range args.Features {
		request.Features = append(request.Features, trace.Wanted{Label: f.Label, Kind: f.Kind, HasRegion: f.Region != nil})
	}
	for _, p := range args.Priors {
		request.Priors = append(request.Priors, trace.Prior(p))
	}
	c.progress.stage("Tracing the picture")
	result, err := trace.Trace(c.ctx, request)
	if err != nil {
		return err
	}
	if err := c.adopt(result, result.Diagnostics, nil); err != nil || args.LedgerPath == "" || c.failure() != nil {
		return err
	}
	if err := result.Ledger.Save(args.LedgerPath); err != nil {
		return err
	}
	c.result["ledgerPath"] = args.LedgerPath
	return nil
}
