package fea

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/picture"
	"ksupervise/render"
)

// A Legend is the scale of the stress pictures, from blue at Min to red at Max.
type Legend struct {
	Quantity string  `json:"quantity"`
	Unit     string  `json:"unit"`
	Min      float64 `json:"min"`
	Max      float64 `json:"max"`
}

type view struct {
	name, description string
	camera            render.Camera
	displacement      bool
}

func (v view) file() string { return "fea-" + v.name + ".png" }

// The two stress views are opposite, so that every side is in one of them.
var views = []view{
	{"stress", "Von Mises stress, from the front, right and above.", render.Camera{Azimuth: 32, Elevation: 26}, false},
	{"stress-rear", "Von Mises stress, from the back, left and below.", render.Camera{Azimuth: 212, Elevation: -26}, false},
	{"displacement", "Displacement, on the exaggerated deformed shape.", render.Camera{Azimuth: 32, Elevation: 26}, true},
}

func (r *Result) draw(ctx context.Context, p *pass, staging string) error {
	player, err := picture.StartPlayer(ctx, &r.Diagnostics)
	if err != nil {
		return err
	}
	defer player.Close()
	s := p.summary
	surface, nodes := p.surface()
	deformed := &mesh.Mesh{Triangles: surface.Triangles, FaceIDs: surface.FaceIDs}
	gain := max(1, maxDeflection*surface.Bounds().Size().Len()/s.MaxDisplacement)
	var stresses, distances []float64
	for _, node := range nodes {
		deformed.Vertices = append(deformed.Vertices, p.nodes[node].Add(p.displacement[node].Scale(gain)))
		stresses, distances = append(stresses, p.vonMises[node]), append(distances, p.displacement[node].Len())
	}
	for _, view := range views {
		body, legend := render.Body{Mesh: surface, Values: stresses}, render.Legend{Title: r.Legend.Quantity, Unit: r.Legend.Unit, Max: r.Legend.Max}
		subtitle := fmt.Sprintf("Highest stress %.4g MPa, yield strength %g MPa, safety factor %.2f", s.MaxVonMises, s.Material.Yield, s.MinSafetyFactor)
		if view.displacement {
			body, legend = render.Body{Mesh: deformed, Values: distances}, render.Legend{Title: "Displacement", Unit: "mm", Max: s.MaxDisplacement}
			subtitle = fmt.Sprintf("Largest displacement %.4g mm, drawn at %.3g times its size", s.MaxDisplacement, gain)
		}
		png, err := player.Draw(render.Scene{Bodies: []render.Body{body}, Legend: &legend},
			render.Shot{Width: 1200, Height: 800, Camera: view.camera, Title: s.Study, Subtitle: subtitle, Triad: true})
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(staging, view.file()), png, 0o666); err != nil {
			return err
		}
		r.Images = append(r.Images, picture.Image{Name: view.name, Path: filepath.Join(r.OutDir, view.file()), Description: view.description})
	}
	return nil
}

// surface returns the skin as flat triangles, four to each curved one, and the node of each vertex.
func (m *tetMesh) surface() (*mesh.Mesh, []int) {
	faces := slices.Sorted(maps.Keys(m.skin))
	nodes, surface := m.nodesOn(faces...), &mesh.Mesh{}
	for _, node := range nodes {
		surface.Vertices = append(surface.Vertices, m.nodes[node])
	}
	for _, face := range faces {
		for _, t := range m.skin[face] {
			for i, node := range t {
				t[i], _ = slices.BinarySearch(nodes, node)
			}
			surface.Triangles = append(surface.Triangles, [3]int{t[0], t[3], t[5]}, [3]int{t[3], t[1], t[4]}, [3]int{t[5], t[4], t[2]}, [3]int{t[3], t[4], t[5]})
			surface.FaceIDs = append(surface.FaceIDs, face, face, face, face)
		}
	}
	return surface, nodes
}
