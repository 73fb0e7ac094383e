package mcpserver

import (
	"ksupervise/internal/cad/designloop"
)

func init() {
	define(tool{name: "design_loop", description: "Judge your attempts at a design, in order; it writes none itself. An attempt passes if it builds, passes its gates, " +
		"has no overlapping parts and no warning, and you have reviewed a picture of it from render_preview. nextActionPrompt says what to do next. " +
		"A visual review needs accepted, screenshotPath, findings, and a passed check with a finding for each of: " + designloop.VisualChecks + "."}, designLoop)
}

type designLoopArgs struct {
	Goal     string `json:"goal" need:"yes" help:"What the design is to be."`
	Attempts []struct {
		ID    string `json:"id" help:"Default: 01, 02 and so on."`
		Title string `json:"title"`
		script
		VisualReview *designloop.VisualReview `json:"visualReview"`
	} `json:"attempts" need:"yes"`
	StopOnPass          *bool    `json:"stopOnPass" help:"Judge no attempt after one that passes. Default true."`
	RequireVisualReview *bool    `json:"requireVisualReview" help:"Default true."`
	AllowReviewWarnings []string `json:"allowReviewWarnings" help:"The codes of warnings that an attempt may pass with."`
	OutputRecordPath    string   `json:"outputRecordPath" help:"A .json file for the record of all judged attempts."`
}

func designLoop(c *call, args designLoopArgs) error {
	options := designloop.Options{
		Goal: args.Goal, AllowedWarnings: args.AllowReviewWarnings, RecordPath: args.OutputRecordPath, Check: c.guard.Asset, Progress: c.progress.stage,
		JudgeAll: args.StopOnPass != nil && !*args.StopOnPass, NoVisualReview: args.RequireVisualReview != nil && !*args.RequireVisualReview,
	}
	for _, a := range args.Attempts {
		options.Attempts = append(options.Attempts, designloop.Attempt{ID: a.ID, Title: a.Title, File: a.File, Code: a.Code, Params: a.Params, Visual: a.VisualReview})
	}
	report, err := designloop.Run(c.ctx, options)
	if err != nil {
		return err
	}
	return c.adopt(report, report.Diagnostics, nil)
}
