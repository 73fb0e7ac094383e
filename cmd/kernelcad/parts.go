package main

import (
	"context"

	"github.com/spf13/cobra"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

func init() { commands = append(commands, newParts) }

type partReport struct {
	Name      string   `json:"name"`
	Bounds    mesh.Box `json:"bbox"`
	Volume    float64  `json:"volumeMm3"`
	Area      float64  `json:"surfaceAreaMm2"`
	Triangles int      `json:"triangleCount"`
}

func newParts() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "parts <file>",
		Short: "List a script's parts with their sizes",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			m, _ := runScript(cmd, args[0]) // after an error there are no parts
			defer m.Close()
			reports, err := reportParts(cmd.Context(), m)
			return finish(cmd, fields{"parts": reports}, withError(m.Diagnostics, err), func() {
				for _, r := range reports {
					printLine(cmd, "%s: %s, %.1f mm3, %.1f mm2, %d triangles", r.Name, sizeText(r.Bounds), r.Volume, r.Area, r.Triangles)
				}
			})
		},
	}
	addParamFlag(cmd)
	addJSONFlag(cmd)
	return cmd
}

func reportParts(ctx context.Context, m *model.Model) ([]partReport, error) {
	reports := []partReport{}
	for _, p := range m.Parts {
		placed, err := p.Placed(ctx)
		if err != nil {
			return reports, err
		}
		measures, err := placed.Measure(ctx)
		if err != nil {
			return reports, err
		}
		surface, err := p.Body.Mesh(ctx)
		if err != nil {
			return reports, err
		}
		reports = append(reports, partReport{p.Name, measures.Bounds, measures.Volume, measures.Area, len(surface.Triangles)})
	}
	return reports, nil
}
