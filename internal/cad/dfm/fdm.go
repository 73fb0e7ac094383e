package dfm

import (
	"math"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// The least sizes that print well, in diameters of the nozzle.
const (
	wallNozzles = 2
	holeNozzles = 5
	pinNozzles  = 7.5
)

const (
	// leastContact is the share of what faces the bed that should lie on it.
	leastContact = 0.1
	// slenderest is the greatest height, in widths of its footing, at which a part stands safely.
	slenderest = 8
)

// A printed is a solid as it stands on the bed.
type printed struct {
	*solid
	upright *mesh.Mesh // turned so that it is built along +Z
	box     mesh.Box   // of upright
}

func (p *printed) onBed(triangle int) bool {
	a, b, c := p.upright.Corners(triangle)
	return max(a[2], b[2], c[2]) < p.box.Min[2]+0.01 && p.upright.Normal(triangle)[2] < 0
}

func (c *checker) checkFDM(s *solid) error {
	fdm := c.spec.FDM
	p := &printed{solid: s, upright: s.Transformed(mesh.Turning(fdm.BuildDirection, mesh.Vec{0, 0, 1}))}
	p.box = p.upright.Bounds()
	if size, bed := p.box.Size(), fdm.Printer.Bed; !fdm.Printer.Fits(size) {
		c.report(diag.Error, "dfm.fdm.exceeds-bed", "Split the part, turn it, or name a larger printer.",
			"%q is %.4g x %.4g x %.4g mm as it is built; the printer %s takes %g x %g x %g.", s.name, size[0], size[1], size[2], fdm.Printer.Name, bed[0], bed[1], bed[2])
	}
	if w, _ := s.thinnestWall(c.ctx); w != nil && w.most() < wallNozzles*fdm.Nozzle {
		c.report(diag.Error, "dfm.fdm.wall-below-nozzle", "Thicken it, or use a finer nozzle.",
			"%q has a wall of %.3g mm at %s; two lines of the nozzle are %g mm.", s.name, w.thickness, place(w.at), wallNozzles*fdm.Nozzle)
	}
	c.checkOverhangs(p)
	c.checkFooting(p)
	return c.checkSmallFeatures(s)
}

func (c *checker) checkFooting(p *printed) {
	var contact, facing float64
	var footing []mesh.Vec
	for i := range p.Triangles {
		facing += p.area(i) * max(0, -p.upright.Normal(i)[2])
		if p.onBed(i) {
			a, b, c := p.upright.Corners(i)
			contact, footing = contact+p.area(i), append(footing, a, b, c)
		}
	}
	size := mesh.BoxOf(footing...).Size()
	switch width, height := min(size[0], size[1]), p.box.Size()[2]; {
	case contact < leastContact*facing:
		c.report(diag.Warn, "dfm.fdm.bed-contact-low", "Give it a flat base, or choose another buildDirection.",
			"%q touches the bed with %.4g mm², of %.4g mm² that face it.", p.name, contact, facing)
	case height > slenderest*width:
		c.report(diag.Warn, "dfm.fdm.tip-risk", "Widen its base, lay it down, or print it with a brim.",
			"%q is %.4g mm tall, and stands on a base only %.3g mm wide.", p.name, height, width)
	}
}

func (c *checker) checkSmallFeatures(s *solid) error {
	faces, err := s.body.Faces(c.ctx, nil)
	if err != nil {
		return err
	}
	holes, err := s.body.Holes(c.ctx)
	if err != nil {
		return err
	}
	// smallest warns once of all the holes, or all the pins, that are below their limit.
	smallest := func(kind string, nozzles float64, diameters []float64, places []mesh.Vec) {
		limit, count, worst := nozzles*c.spec.FDM.Nozzle, 0, 0
		for i, diameter := range diameters {
			if diameter < limit-1e-6 {
				count++
			}
			if diameter < diameters[worst] {
				worst = i
			}
		}
		if count > 0 {
			c.report(diag.Warn, "dfm.fdm.feature-too-small", "Enlarge it, or make it after printing.",
				"%q has a %s of %.3g mm at %s; less than %.3g mm does not print well. Such %ss: %d.", s.name, kind, diameters[worst], place(places[worst]), limit, kind, count)
		}
	}
	var diameters []float64
	var places []mesh.Vec
	for _, hole := range holes {
		diameters, places = append(diameters, hole.Diameter), append(places, hole.Origin)
	}
	smallest("hole", holeNozzles, diameters, places)
	diameters, places = nil, nil
	for _, f := range faces {
		if f.Surface == "CYLINDER" && !f.Concave() && f.Turn() > 1.5*math.Pi {
			diameters, places = append(diameters, 2*f.Radius), append(places, f.Centroid)
		}
	}
	smallest("pin", pinNozzles, diameters, places)
	return nil
}
