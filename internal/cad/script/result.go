package script

import (
	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// A Feature is one modelling call of the script.
type Feature struct {
	ID       string         `json:"id"` // such as "hole_1"
	Kind     string         `json:"kind"`
	Inputs   []string       `json:"inputs,omitempty"` // the ids of the features that it builds on
	Location *diag.Location `json:"scriptLocation,omitempty"`
}

// A Param is a parameter that the script declared.
type Param struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`  // "number", "boolean" or "string"
	Value       any      `json:"value"` // float64, bool or string
	Default     any      `json:"defaultValue"`
	Min         *float64 `json:"min,omitempty"`
	Max         *float64 `json:"max,omitempty"`
	Step        *float64 `json:"step,omitempty"`
	Choices     []any    `json:"choices,omitempty"`
	Description string   `json:"description,omitempty"`
	Label       string   `json:"label,omitempty"`
	Unit        string   `json:"unit,omitempty"`
	Group       string   `json:"group,omitempty"`
}

// Appearance is how a part looks. A finish sets all of the numbers.
type Appearance struct {
	Color     string   `json:"color,omitempty"` // "#rrggbb", or empty if the script chose none
	Finish    string   `json:"finish,omitempty"`
	Metalness float64  `json:"metalness"`
	Roughness float64  `json:"roughness"`
	Opacity   float64  `json:"opacity"`
	Textures  Textures `json:"textures,omitzero"`
}

// A ReferenceImage is a picture to show beside the model. The file may be missing.
type ReferenceImage struct {
	Path         string   // has passed Options.Check
	Plane        string   // "xy", "xz" or "yz"
	Offset       float64  // of the plane, along the third axis
	Anchor       mesh.Vec // the picture's centre
	Width        float64  // in mm; 0 means to fit the model's bounding box
	Opacity      float64
	FlipU, FlipV bool
}

// View is what the script asked of the renderer. Zero values are "not set".
type View struct {
	Preset         string  // studio, softbox, neutral, outdoor or warehouse
	URL            string  // as the script gave it: neither checked nor fetched
	Intensity      float64 // 1 unless set
	Rotation       float64 // of the environment about Z, in degrees
	CameraTarget   *mesh.Vec
	CameraDistance float64
}

// A Mate joins two connectors, each named "part.connector".
type Mate struct {
	Name string  `json:"name"`
	Kind string  `json:"kind"` // a key of mateKinds
	A    string  `json:"a"`
	B    string  `json:"b"`
	Pose float64 `json:"pose"` // degrees or mm

	Parts     [2]string   `json:"parts"`              // those of A and B
	Angles    mesh.Vec    `json:"anglesDeg,omitzero"` // the pose of a ball mate
	LimitsDeg *[2]float64 `json:"limitsDeg,omitempty"`
	LimitsMm  *[2]float64 `json:"limitsMm,omitempty"`
}

// Material is a linear elastic material. E and Yield are in MPa.
type Material struct {
	Name  string  `json:"name,omitempty"` // the grade, if it is one
	E     float64 `json:"E"`
	Nu    float64 `json:"nu"`
	Yield float64 `json:"yield"`
}
