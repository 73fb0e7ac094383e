package gear

import (
	"math"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
	"ksupervise/tests/harness"
)

// gap returns how far a point lies outside a rack's tooth, which is centred on x = 0 with its pitch line at y = 0.
// It is the distance from a narrower, sharp tooth, less the radius of the corners.
func gap(t Teeth, x, y float64) float64 {
	corner := 0.38 * t.Module
	sin, cos := math.Sincos(t.PressureAngle * math.Pi / 180)
	depth := 1.25*t.Module - corner
	x, y = math.Abs(x)-(math.Pi*t.Module/4+t.Backlash/4-depth*sin/cos-corner/cos), y+depth
	if x > 0 && x*sin+y*cos < 0 {
		return math.Hypot(x, y) - corner
	}
	return max(-y, x*cos-y*sin) - corner
}

// Rolling a rack past the gear, it touches every point of a flank and a root, and cuts into none.
func TestASpurGearIsWhatARackLeaves(t *testing.T) {
	for _, teeth := range []Teeth{{1, 6, 20, 0}, {2, 12, 20, 0.1}, {1, 17, 20, 0.05}, {1, 25, 14.5, 0.2}, {3, 120, 20, 0.15}} {
		o, err := teeth.Spur()
		harness.Must(t, err)
		radius := teeth.Module * float64(teeth.Count) / 2
		upright := mesh.Rotation(mesh.Vec{0, 0, 1}, 90-180/float64(teeth.Count), mesh.Vec{})
		for _, s := range o[:3].Transformed(upright) {
			for share := 0.02; share < 1; share += 0.12 {
				p, least := s.At(share), math.Inf(1)
				for shift := -5 * teeth.Module; shift < 5*teeth.Module; shift += teeth.Module / 1000 {
					sin, cos := math.Sincos(shift / radius)
					least = min(least, gap(teeth, p[0]*cos+p[1]*sin-shift, p[1]*cos-p[0]*sin-radius))
				}
				if math.Abs(least) > 1e-3*teeth.Module {
					t.Errorf("%+v: the rack passes %v at %g mm", teeth, p, least)
				}
			}
		}
	}
}

func TestAPinionRollsInARingWithItsBacklash(t *testing.T) {
	pinion, err := Teeth{1, 20, 20, 0.1}.Spur()
	harness.Must(t, err)
	ring, err := Teeth{1, 60, 20, 0.1}.Ring()
	harness.Must(t, err)
	inside := ring.Corners(1e-4)
	collides := func(degrees, play float64) bool {
		// The pinion has a tooth on +X, as the ring has: half a pitch puts a gap there.
		place := mesh.Rotation(mesh.Vec{0, 0, 1}, 9+3*degrees+play/10*180/math.Pi, mesh.Vec{}).
			Then(mesh.Translation(mesh.Vec{20, 0, 0})).Then(mesh.Rotation(mesh.Vec{0, 0, 1}, -degrees, mesh.Vec{}))
		for _, p := range pinion.Transformed(place).Corners(1e-3) {
			if p.Len() > 29 && outline.Winding(inside, p) == 0 {
				return true
			}
		}
		return false
	}
	for _, degrees := range []float64{0, 2, 4} {
		if collides(degrees, 0.045) || collides(degrees, -0.045) || !collides(degrees, 0.055) || !collides(degrees, -0.055) {
			t.Errorf("at %g degrees the play is not 0.1 mm", degrees)
		}
	}
}
