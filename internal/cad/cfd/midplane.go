package cfd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
	"ksupervise/render"
)

const pictureFile = "velocity-midplane.png"

// A section is the plane that the picture shows.
type section struct {
	Point, Normal vec
	along         vec       // to the right in the picture
	window        *mesh.Box // what to show, from Point and along the picture's axes; nil for all
}

// passageSection returns the plane that holds the inlet's axis and the middle of an outlet.
func (p *plan) passageSection() section {
	largest := func(faces []model.Face) model.Face {
		return slices.MaxFunc(faces, func(a, b model.Face) int { return cmp.Compare(a.Area, b.Area) })
	}
	inlet, outlet := largest(p.Inlet.Faces), largest(p.Outlets[0].Faces)
	along := inlet.Normal.Scale(-1)
	normal := along.Cross(outlet.Centroid.Sub(inlet.Centroid))
	if normal.Len() < p.cell/2 { // in a straight passage, show the wider side
		normal = along.Across()
		other, size := along.Cross(normal), p.surface.Bounds().Transformed(mesh.Frame(vec{}, along, normal, along.Cross(normal)).Inverse()).Size()
		if size[2] < 0.99*size[1] {
			normal = other
		}
	}
	return section{Point: inlet.Centroid, Normal: normal.Unit(), along: along}
}

// Cut is a point of the section, moved a little so that the plane does not lie on the faces of cells.
func (p *plan) Cut() vec { return p.Section.Point.Add(p.Section.Normal.Scale(p.cell / 50)) }

// draw saves the picture of the speed on the section.
func (r *run) draw(ctx context.Context, result *Result, staging string) error {
	path := filepath.Join(r.dir, "postProcessing", "midplane", strconv.Itoa(result.Summary.Convergence.Iterations), "plane.vtk")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	cut, speeds, err := readSection(string(text))
	if err != nil {
		return err
	}
	player, err := picture.StartPlayer(ctx, &result.Diagnostics)
	if err != nil {
		return err
	}
	defer player.Close()
	s := result.Summary
	subtitle := fmt.Sprintf("Pressure drop %.4g Pa", s.PressureDrop)
	if s.Forces != nil {
		subtitle = fmt.Sprintf("Drag %.4g N, coefficient %.3g", s.Forces.Drag, s.Forces.DragCoefficient)
	}
	subtitle += fmt.Sprintf(", Re %.4g. The direction %.3g points right", s.Reynolds, r.Section.along.Add(vec{}))
	title := s.Study
	if !result.OK {
		title += " (not converged)"
	}
	png, err := player.Draw(
		render.Scene{Bodies: []render.Body{{Mesh: r.Section.flatten(cut), Values: speeds}}, Legend: &render.Legend{Title: "Speed", Unit: "m/s", Max: slices.Max(speeds)}},
		render.Shot{Width: 1200, Height: 800, Camera: render.Camera{Elevation: 90}, Title: title, Subtitle: subtitle})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(staging, pictureFile), png, 0o666)
}

// flatten lays the cut into the XY plane, face up, and trims it to the window.
func (s section) flatten(cut *mesh.Mesh) *mesh.Mesh {
	flat := cut.Transformed(mesh.Frame(s.Point, s.along, s.along.Cross(s.Normal), s.Normal.Scale(-1)).Inverse())
	for i, v := range flat.Vertices {
		if v[2] = 0; s.window != nil {
			v[0], v[1] = min(max(v[0], s.window.Min[0]), s.window.Max[0]), min(max(v[1], s.window.Min[1]), s.window.Max[1])
		}
		flat.Vertices[i] = v
	}
	for i, t := range flat.Triangles {
		if flat.Normal(i)[2] < 0 {
			flat.Triangles[i] = [3]int{t[0], t[2], t[1]}
		}
	}
	return flat
}

// readSection reads convex polygons in metres, and a velocity at each corner, from a legacy VTK file.
// OpenFOAM 1912 writes triangles, as it is asked to, and 2412 whatever the cells give.
func readSection(text string) (cut *mesh.Mesh, speeds []float64, err error) {
	words := strings.Fields(text)
	// after returns the numbers that follow a keyword and the other words of its line.
	after := func(keyword string, skip int) (numbers []float64) {
		if i := slices.Index(words, keyword); i >= 0 {
			for _, word := range words[min(i+1+skip, len(words)):] {
				n, err := strconv.ParseFloat(word, 64)
				if err != nil || math.IsNaN(n) {
					break
				}
				numbers = append(numbers, n)
			}
		}
		return numbers
	}
	points, polygons, velocities := after("POINTS", 2), after("POLYGONS", 2), after("U", 3)
	malformed := errors.New("OpenFOAM's section is empty or malformed")
	if len(points) == 0 || len(points)%3 != 0 || len(velocities) != len(points) || len(polygons) == 0 {
		return nil, nil, malformed
	}
	cut = &mesh.Mesh{}
	for i := 0; i < len(points); i += 3 {
		cut.Vertices, speeds = append(cut.Vertices, vec(points[i:i+3]).Scale(metre)), append(speeds, vec(velocities[i:i+3]).Len())
	}
	for len(polygons) > 0 { // each is a count, and then that many corners
		if polygons[0] < 3 || polygons[0] >= float64(len(polygons)) {
			return nil, nil, malformed
		}
		corners := polygons[1 : 1+int(polygons[0])]
		if slices.Min(corners) < 0 || slices.Max(corners) >= float64(len(speeds)) {
			return nil, nil, malformed
		}
		for i := 2; i < len(corners); i++ {
			cut.Triangles = append(cut.Triangles, [3]int{int(corners[0]), int(corners[i-1]), int(corners[i])})
		}
		polygons = polygons[1+len(corners):]
	}
	return cut, speeds, nil
}
