package script

import (
	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A Node is one step of the feature tree: a recipe for a shape. It never changes.
type Node struct {
	Recipe
	// Key is the same for nodes that make the same shape, also across runs.
	Key      string
	Feature  string
	Location *diag.Location

	Inputs       []*Node `json:"-"`
	Index        int     // in the order of creation
	InputIndexes []int
}

// A Recipe is an operation with the arguments that it uses.
type Recipe struct {
	// Op is box, cylinder, sphere, torus, extrude, revolve, loft, sweep, screw, step, brep,
	// stl, 3mf, transform, paint, union, subtract, intersect, pattern, compound, fillet,
	// chamfer, shell, offset, hole, cutout, emboss or bend.
	Op string

	// Size is a box's sides; a cylinder's radius and height; a sphere's or a torus's radii.
	Size mesh.Vec `json:",omitzero"`
	// Amount is the depth of an extrusion or a cutout (0: through), the angle of
	// a revolution, the wall of a shell, the distance of an offset, or the tolerance of a mesh.
	Amount    float64        `json:",omitzero"`
	Transform mesh.Transform `json:",omitzero"`

	// Through and Axis give the axis of a revolution, in its sketch. Without them it is the sketch's y axis.
	Through, Axis mesh.Vec `json:",omitzero"`

	Sections []Section        `json:",omitzero"`
	Profile  outline.Profile  `json:",omitzero"` // of a sketch with holes or several regions; it stands for each section's outline
	Rail     outline.Outline  `json:",omitzero"` // open
	Capped   bool             `json:",omitzero"` // an extrusion whose ends are named top and bottom
	Ruled    bool             `json:",omitzero"`
	Paired   bool             `json:",omitzero"` // a loft of one outline with itself
	Frenet   bool             `json:",omitzero"`
	Round    bool             `json:",omitzero"`
	Labels   map[string]Faces `json:",omitzero"`

	Faces  []Faces  `json:",omitzero"` // opened by a shell or moved by an offset; the one that a hole or a cutout enters
	Blends []Blend  `json:",omitzero"`
	Hole   *Hole    `json:",omitzero"`
	UpTo   *Faces   `json:",omitzero"` // on whose plane a hole or a cutout ends
	Anchor mesh.Vec `json:",omitzero"` // of an embossed text, from 0 to 1 across its face
	Sheet  *Sheet   `json:",omitzero"` // of a blank or a bend
	Name   string   `json:",omitzero"` // of a hole or a cutout

	Paint *Paint `json:",omitzero"`
	Screw *Screw `json:",omitzero"`
	// Finished lists the operands of a union that were given a finish of their own.
	Finished []int `json:",omitzero"`

	Asset string `json:",omitzero"` // what Host.Asset returned
	Solid string `json:",omitzero"` // of a STEP file: a name or an index, or "" for all
	Limit int    `json:",omitzero"` // on a mesh's triangles
}

// Flat returns all that the first section holds.
func (r Recipe) Flat() outline.Profile {
	if r.Profile != nil {
		return r.Profile
	}
	return outline.Filled(r.Sections[0].Outline)
}

// A Section is an outline and where it stands.
type Section struct {
	Outline outline.Outline
	Frame   mesh.Transform
}

// A Blend rounds or bevels edges. An uneven chamfer has Size on Face, and Size2 or Angle.
type Blend struct {
	Edges              []Edges
	Size, Size2, Angle float64
	Face               *Faces
}

// A Hole describes holes of one kind. Lengths that do not apply are 0.
type Hole struct {
	Positions               []Position
	Axis                    mesh.Vec // the way that the drill moves; zero for the inward normal
	Diameter, Depth         float64  // Depth is 0 for a through hole
	BoreDiameter, BoreDepth float64
	SinkDiameter, SinkDepth float64
	Threaded                bool `json:",omitzero"` // Diameter is the minor one of a thread, which is not modelled
}

// A Part is a named shape and its place.
type Part struct {
	Name       string
	Node       int // in Result.Nodes; its last step is no rigid move
	Placement  mesh.Transform
	Appearance Appearance
	Material   string
	Density    float64 // in kg/m³; 0 if neither it nor a grade is given

	features []string // the ids by which an animation may name it
}

// A Study is a feaStudy.
type Study struct {
	Name, Feature             string
	Location                  *diag.Location
	Node                      int
	Material                  Material
	Fixed                     []Faces
	Loads                     []Load
	MeshSize, MinSafetyFactor float64
}

// A Load is a total force on faces.
type Load struct {
	Name  string
	Faces []Faces
	Force mesh.Vec
}

// A Result is what a script declared.
type Result struct {
	Features    []Feature
	Params      []Param
	Diagnostics []*diag.Diagnostic // warnings
	Parts       []Part
	Shapes      map[string]int // each feature's node, with the transforms that followed
	Assembly    string
	Mates       []Mate
	Animation   *Animation
	Studies     []Study
	Flows       []FlowStudy
	Images      []ReferenceImage
	View        View

	Requirements []Requirement

	FitChecks    []*FitCheck
	Envelopes    []*FitCheck // one for each assembly that was placed, if the job has an Envelope
	Declarations []Declaration
	DFM          *DFMSpec

	Nodes []*Node `json:"-"`
}
