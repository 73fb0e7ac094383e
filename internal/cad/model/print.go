package model

import (
	"context"
	"fmt"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// PrintSurface returns what an export selects as one mesh of placed parts, for a slicer.
// It makes the checks of Export, and writes nothing.
func (m *Model) PrintSurface(ctx context.Context, options ExportOptions) (*mesh.Mesh, error) {
	if err := CheckOutput(options.Path); err != nil {
		return nil, err
	}
	parts, err := m.selection(ctx, options)
	if err != nil {
		return nil, err
	}
	all := &mesh.Mesh{}
	for _, p := range parts {
		surface, err := p.Body.Mesh(ctx)
		if err != nil {
			return nil, err
		}
		if !surface.Watertight() && !options.NoVerify {
			return nil, diag.New(notWatertight, fmt.Sprintf("The mesh of %q is not watertight, so nothing was sliced.", p.Name), "Pass --no-verify to slice it as it is.")
		}
		placed, first := surface.Transformed(p.Placement), len(all.Vertices)
		all.Vertices = append(all.Vertices, placed.Vertices...)
		for _, t := range placed.Triangles {
			all.Triangles = append(all.Triangles, [3]int{first + t[0], first + t[1], first + t[2]})
		}
	}
	return all, nil
}
