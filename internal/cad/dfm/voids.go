package dfm

import (
	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// Voids is what was found inside a part.
type Voids struct {
	Part   string   `json:"part"`
	Sealed []Cavity `json:"sealedVoids"`
	// Openings counts the mouths of the largest channel, if the dfmSpec declares an open one.
	Openings *int    `json:"openings,omitempty"`
	Voxel    float64 `json:"voxelMm,omitempty"`
}

// A Cavity is a space within a part that has no way out.
type Cavity struct {
	Volume   float64  `json:"volumeMm3"`
	Location mesh.Vec `json:"location"` // the centre of its box
}

// cavities returns the closed surfaces that face inward.
func (s *solid) cavities() []Cavity {
	found := []Cavity{}
	for _, region := range s.regions(func(int) bool { return true }) {
		shell, box := mesh.Mesh{Vertices: s.Vertices}, mesh.BoxOf(s.middle(region[0]))
		for _, i := range region {
			corners := s.corners(i)
			shell.Triangles, box = append(shell.Triangles, s.Triangles[i]), box.Union(mesh.BoxOf(corners[:]...))
		}
		if volume := shell.Volume(); volume < 0 {
			found = append(found, Cavity{rounded(-volume), roundedPoint(box.Center())})
		}
	}
	return found
}

func (c *checker) checkVoids(s *solid) error {
	const mismatch = "dfm.channel.openings-mismatch"
	found, declared := Voids{Part: s.name, Sealed: s.cavities()}, 0
	for _, channel := range c.spec.Channels {
		switch {
		case channel.Part != s.name:
		case channel.Openings == 0:
			if declared++; declared > len(found.Sealed) {
				c.report(diag.Error, mismatch, "Look for a cut that breaks through to the outside.",
					"The channel %q of %q is declared sealed, but the part has %d sealed cavities.", channel.Name, s.name, len(found.Sealed))
			}
		default:
			grid, err := newGrid(c.ctx, s)
			if err != nil {
				return err
			}
			found.Openings, found.Voxel = new(grid.openings()), rounded(grid.side)
			if *found.Openings != channel.Openings {
				c.report(diag.Error, mismatch, "Look for a cut that stops short, or that breaks through a wall. The part's largest channel is counted.",
					"The channel %q of %q has %d openings, not %d. They were counted in voxels of %.2g mm.", channel.Name, s.name, *found.Openings, channel.Openings, grid.side)
			}
		}
	}
	if len(found.Sealed) > declared {
		severity := diag.Error
		if c.spec.Channels == nil { // the script has not asked for this check
			severity = diag.Warn
		}
		last := found.Sealed[len(found.Sealed)-1]
		c.report(severity, "dfm.void.undeclared", "Open it, or declare it under channels with openings: 0 and sealed: true.",
			"%q has %d sealed cavities, and %d are declared. One, of %.4g mm³, is at %s.", s.name, len(found.Sealed), declared, last.Volume, place(last.Location))
	}
	c.Voids = append(c.Voids, found)
	return nil
}
