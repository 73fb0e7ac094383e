// Package printer knows the sizes of 3D printers, and uploads G-code to one.
package printer

import (
	"fmt"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// Default is the name of the profile that holds where none is named.
const Default = "generic-fdm"

// A Profile is a kind of printer. dfmSpec and the G-code export both go by it.
type Profile struct {
	Name  string   `json:"name"`
	Label string   `json:"label"`
	Bed   mesh.Vec `json:"bedMm"` // the printable width, depth and height
	// purgeRoom is how many mm in front of the bed, or left of it, a start script may lay its purge line.
	purgeRoom float64
}

// Profiles are the printers that can be named.
var Profiles = []Profile{
	{Default, "Generic FDM printer", mesh.Vec{220, 220, 250}, 5},
	{"bambu-a1", "Bambu Lab A1", mesh.Vec{256, 256, 256}, 5},
	{"bambu-a1-mini", "Bambu Lab A1 mini", mesh.Vec{180, 180, 180}, 5},
	{"creality-ender-3", "Creality Ender-3", mesh.Vec{220, 220, 250}, 5},
	{"prusa-mini", "Original Prusa MINI", mesh.Vec{180, 180, 180}, 5},
	{"prusa-mk3s", "Original Prusa i3 MK3S", mesh.Vec{250, 210, 210}, 5},
	{"prusa-mk4", "Original Prusa MK4", mesh.Vec{250, 210, 220}, 5},
	{"prusa-xl", "Original Prusa XL", mesh.Vec{360, 360, 360}, 10}, // Prusa's own profiles go to Y-8
}

// Names returns the names of the profiles.
func Names() (names []string) {
	for _, p := range Profiles {
		names = append(names, p.Name)
	}
	return names
}

// Find returns the profile of that name, in any letter case. The empty name is Default.
func Find(name string) (Profile, error) {
	for _, p := range Profiles {
		if strings.EqualFold(p.Name, strings.TrimSpace(name)) || name == "" && p.Name == Default {
			return p, nil
		}
	}
	return Profile{}, diag.New(invalidArgs, fmt.Sprintf("There is no printer %.60q.", name), "The printers are "+strings.Join(Names(), ", ")+".")
}

// Fits reports whether a box of that size fits the printer without being turned.
func (p Profile) Fits(size mesh.Vec) bool {
	const rounding = 1e-4
	return size[0] <= p.Bed[0]+rounding && size[1] <= p.Bed[1]+rounding && size[2] <= p.Bed[2]+rounding
}

const invalidArgs = "cli.invalid-args"
