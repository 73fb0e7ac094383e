package render

import (
	"iter"
	"math"

	"ksupervise/internal/cad/mesh"
)

// A Scene is what there is to see.
type Scene struct {
	Bodies []Body
	// Bounds is the box that dimensions are read from. If it is zero, the vertices give it.
	Bounds mesh.Box
	// Legend is needed if a body has Values.
	Legend    *Legend
	Underlays []Underlay
}

// A Body is a mesh, where it stands and how it looks. Only Mesh is required.
type Body struct {
	Name string
	// Mesh needs no face ids. It is sent to the browser once, so neither it nor
	// Values may change while a Player lives.
	Mesh *mesh.Mesh
	// Values, one for each vertex, make the body a heat map.
	Values               []float64
	Placement            mesh.Transform // rigid; zero means the identity
	Color                string         // "#rrggbb"
	Metalness, Roughness float64
	Transparency         float64 // from 0 to 1
	Emissive             string  // "#rrggbb": the light that it gives off
	// Coats, if there are any, give each triangle a look. Like Mesh they may not change.
	Coats []mesh.Coat
}

// A Legend is a heat map's scale. Values outside it get the colour of its end.
type Legend struct {
	Title, Unit string
	Min, Max    float64
}

// An Underlay is an image that is shown behind the bodies. It keeps its shape,
// and is just large enough to cover Width by Height millimetres.
type Underlay struct {
	File    []byte   `json:"file"` // PNG, JPEG or WebP
	Center  mesh.Vec `json:"center"`
	Right   mesh.Vec `json:"right"` // of length 1
	Down    mesh.Vec `json:"down"`  // likewise
	Width   float64  `json:"width"`
	Height  float64  `json:"height"`
	Opacity float64  `json:"opacity"`
}

func (b Body) placement() mesh.Transform {
	if b.Placement == (mesh.Transform{}) {
		return mesh.Identity()
	}
	return b.Placement
}

// Points yields every vertex, where it stands.
func (s Scene) Points() iter.Seq[mesh.Vec] {
	return func(yield func(mesh.Vec) bool) {
		for _, body := range s.Bodies {
			placement := body.placement()
			for _, vertex := range body.Mesh.Vertices {
				if !yield(placement.Point(vertex)) {
					return
				}
			}
		}
	}
}

// extent returns the box round the scenes' vertices, in the given axes.
func extent(axes [3]mesh.Vec, scenes ...Scene) mesh.Box {
	far := math.Inf(1)
	box := mesh.Box{Min: mesh.Vec{far, far, far}, Max: mesh.Vec{-far, -far, -far}}
	for _, scene := range scenes {
		for p := range scene.Points() {
			p = mesh.Vec{p.Dot(axes[0]), p.Dot(axes[1]), p.Dot(axes[2])}
			box = box.Union(mesh.Box{Min: p, Max: p})
		}
	}
	return box
}

func (s Scene) bounds() mesh.Box {
	if s.Bounds != (mesh.Box{}) {
		return s.Bounds
	}
	return extent([3]mesh.Vec{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, s)
}

// A Camera is a parallel projection. Azimuth 0 and elevation 0 is the front
// view, along +Y; the azimuth turns counter-clockwise about Z. Both are degrees.
type Camera struct {
	Azimuth, Elevation float64
	// The picture shows Width by Height millimetres round Center, and a margin.
	// If both are zero, it is fitted to the scene.
	Center        mesh.Vec
	Width, Height float64
}

// axes returns the picture's right, its up, and the direction towards the viewer.
func (c Camera) axes() [3]mesh.Vec {
	turn := mesh.Rotation(mesh.Vec{1, 0, 0}, 90-c.Elevation, mesh.Vec{}).Then(mesh.Rotation(mesh.Vec{0, 0, 1}, c.Azimuth, mesh.Vec{}))
	return [3]mesh.Vec{turn.Column(0), turn.Column(1), turn.Column(2)}
}

// Fit returns a camera that looks the same way and shows all of every scene.
func (c Camera) Fit(scenes ...Scene) Camera {
	axes := c.axes()
	box := extent(axes, scenes...)
	c.Center = mesh.Frame(mesh.Vec{}, axes[0], axes[1], axes[2]).Point(box.Center())
	c.Width, c.Height = box.Size()[0], box.Size()[1]
	return c
}

// Depth returns the distances from Center, towards the viewer, at which the
// depth channel is white (+) and black (-).
func (c Camera) Depth(scene Scene) float64 {
	axes := c.axes()
	box, middle := extent(axes, scene), c.Center.Dot(axes[2])
	return max(box.Max[2]-middle, middle-box.Min[2]) + 0.02*box.Size().Len()
}
