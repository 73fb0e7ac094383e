package outline

import (
	"slices"

	"ksupervise/internal/cad/mesh"
)

// A Region is the area inside one outline, less the holes that lie wholly in it.
type Region struct {
	Outer Outline
	Holes []Outline `json:",omitzero"`
}

// Outlines returns the outer outline, then the holes.
func (r Region) Outlines() []Outline { return append([]Outline{r.Outer}, r.Holes...) }

// A Profile is one or more regions that do not overlap, such as the letters of a word.
type Profile []Region

// Filled returns the profile of all that lies inside an outline.
func Filled(o Outline) Profile { return Profile{{Outer: o}} }

// Plain reports whether the profile is one outline without holes.
func (p Profile) Plain() bool { return len(p) == 1 && len(p[0].Holes) == 0 }

// Outlines returns those of all regions.
func (p Profile) Outlines() (all []Outline) {
	for _, r := range p {
		all = append(all, r.Outlines()...)
	}
	return all
}

// Segments returns those of all outlines.
func (p Profile) Segments() []Segment { return slices.Concat(p.Outlines()...) }

// Map returns the profile with each outline replaced.
func (p Profile) Map(change func(Outline) Outline) (changed Profile) {
	for _, r := range p {
		region := Region{Outer: change(r.Outer)}
		for _, hole := range r.Holes {
			region.Holes = append(region.Holes, change(hole))
		}
		changed = append(changed, region)
	}
	return changed
}

// Transformed returns a copy that is moved, reflected or evenly scaled within the plane.
func (p Profile) Transformed(t mesh.Transform) Profile {
	return p.Map(func(o Outline) Outline { return o.Transformed(t) })
}
