package mesh

// A Coat is the look of some of a mesh's triangles.
type Coat struct {
	Triangles []int
	// Base is set where the coat has the colour and finish of its whole part, and follows changes to them.
	Base                          bool
	Color                         string // "#rrggbb"
	Metalness, Roughness, Opacity float64

	Maps []Map
	UVs  [][3]UV // for the corners of each of Triangles, if there are Maps
}

// A UV is a place on an image, from 0 to 1 rightward and upward. Beyond that the image repeats.
type UV [2]float64

// A Map is an image that varies one property over a coat.
type Map struct {
	Role string // albedo, normal, roughness, metalness or emissive
	Key  string // the same for the same file
	File []byte // PNG, JPEG or WebP
	// Matrix takes a coat's UV, as (u, v, 1), to the place on this image.
	Matrix [2][3]float64
}

// Place returns the place on the image for a coat's UV.
func (m Map) Place(uv UV) (place UV) {
	for i, row := range m.Matrix {
		place[i] = row[0]*uv[0] + row[1]*uv[1] + row[2]
	}
	return place
}
