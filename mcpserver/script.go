package mcpserver

import (
	"io"

	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
)

// script are the arguments of every tool that runs one.
type script struct {
	File   string `json:"file" help:"Path of a .kcad.ts script. Give this or code."`
	Code   string `json:"code" help:"The script itself. Give this or file."`
	Params fields `json:"params" help:"Values for the script's param() declarations, by name."`
}

func (s script) source() (model.Source, error) {
	if (s.File == "") == (s.Code == "") {
		return model.Source{}, invalid("Give the script as either file or code.")
	}
	return model.Source{File: s.File, Code: s.Code}, nil
}

// build runs a script, and lets use work with its model.
func (c *call) build(s script, use func(*model.Model) error) error {
	return c.buildWith(s, false, nil, use)
}

func (c *call) buildWith(s script, dryRun bool, console io.Writer, use func(*model.Model) error) error {
	source, err := s.source()
	if err != nil {
		return err
	}
	c.progress.stage("Building the model")
	m, err := model.Run(c.ctx, source, model.Options{Params: s.Params, Check: c.guard.Asset, DryRun: dryRun, Console: console})
	c.diagnostics = append(c.diagnostics, m.Diagnostics...)
	defer m.Close()
	if err != nil {
		return err
	}
	return use(m)
}

// measure returns the measures of what a feature made, or for "" of the whole model.
func (c *call) measure(m *model.Model, featureID string) (model.Measures, error) {
	body, err := m.Shape(c.ctx, featureID)
	if err != nil {
		return model.Measures{}, err
	}
	return body.Measure(c.ctx)
}

// summarise adds sceneSummary to the result.
func (c *call) summarise(m *model.Model) error {
	measures, err := c.measure(m, "")
	if err == nil {
		c.result["sceneSummary"] = fields{"valid": true, "volume": measures.Volume, "faceCount": measures.Faces, "size": measures.Bounds.Size()}
	}
	return err
}

// outputDir returns the directory that the caller gave, or else a new one.
func outputDir(given, kind string) (string, error) {
	if given != "" {
		return given, nil
	}
	return helper.OutputDir(kind)
}
