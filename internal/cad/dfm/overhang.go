package dfm

import (
	"cmp"
	"context"
	"math"
	"slices"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

const (
	// ledgeNozzles is how far, in diameters of the nozzle, a ledge may stand out with nothing under it.
	ledgeNozzles = 2
	// regionSamples is about how many points of one overhang are tried.
	regionSamples = 300
)

// A rim is one edge of an overhang, seen from above.
type rim struct {
	from, to  mesh.Vec
	supported bool // the part goes on downward from it, or stands on the bed there
}

// A finding is the worst place of some kind of fault, and how many overhangs have that fault.
type finding struct {
	size  float64
	at    mesh.Vec
	count int
}

func (f *finding) note(size float64, at mesh.Vec) {
	if size > f.size {
		f.size, f.at = size, at
	}
}

func (f *finding) add(other finding) {
	if other.size > 0 {
		f.note(other.size, other.at)
		f.count++
	}
}

// checkOverhangs looks at each area that faces down too steeply. A point of it is
// a bridge if a straight line through it has support at both ends, and otherwise a ledge.
func (c *checker) checkOverhangs(p *printed) {
	fdm := c.spec.FDM
	steep := func(i int) bool {
		allowance := 0.01
		if p.isCurved(i) {
			allowance = 0.5 // the triangles of a cone lean a little more than the cone
		}
		return -p.upright.Normal(i)[2] > sine(min(90, fdm.MaxOverhang+allowance))+1e-9 && !p.onBed(i)
	}
	var ledges, bridges finding
	for _, region := range p.regions(steep) {
		if c.ctx.Err() != nil {
			return
		}
		ledge, bridge := p.judgeOverhang(c.ctx, region, p.rims(region, steep), ledgeNozzles*fdm.Nozzle, fdm.MaxBridge)
		ledges.add(ledge)
		bridges.add(bridge)
	}
	back := mesh.Turning(fdm.BuildDirection, mesh.Vec{0, 0, 1}).Inverse()
	if ledges.count > 0 {
		c.report(diag.Error, "dfm.fdm.overhang-unsupported", "Slope it, choose another buildDirection, or raise maxOverhangDeg if it is printed with supports.",
			"%q overhangs by more than %g° at %s, with nothing to bridge to. Such areas: %d.", p.name, fdm.MaxOverhang, place(back.Point(ledges.at)), ledges.count)
	}
	if bridges.count > 0 {
		c.report(diag.Error, "dfm.fdm.bridge-too-long", "Shorten the span, or give it a pointed roof.",
			"%q has a bridge of %.3g mm at %s; maxBridgeMm is %g. Such bridges: %d.", p.name, bridges.size, place(back.Point(bridges.at)), fdm.MaxBridge, bridges.count)
	}
}

func level(p mesh.Vec) mesh.Vec { return mesh.Vec{p[0], p[1], 0} }

// rims returns the border of an overhang.
func (p *printed) rims(region []int, steep func(int) bool) (rims []rim) {
	for _, i := range region {
		for k, beyond := range p.neighbours[i] {
			if steep(beyond) {
				continue
			}
			from, to := p.upright.Vertices[p.Triangles[i][k]], p.upright.Vertices[p.Triangles[i][(k+1)%3]]
			onward := p.upright.Normal(beyond).Cross(from.Sub(to).Unit()) // away from the edge, within the other triangle
			grounded := max(from[2], to[2]) < p.box.Min[2]+0.01
			rims = append(rims, rim{level(from), level(to), grounded || onward[2] < -1e-3})
		}
	}
	return rims
}

// judgeOverhang returns the point of an overhang that is furthest from support, if
// no bridge reaches it; and its longest bridge, if that is too long. It ends early if ctx does.
func (p *printed) judgeOverhang(ctx context.Context, region []int, rims []rim, maxLedge, maxBridge float64) (ledge, bridge finding) {
	area := 0.0
	for _, i := range region {
		area += p.area(i)
	}
	headings := bridgeHeadings(rims)
	for n, i := range region {
		if stride := len(region)/regionSamples + 1; n%stride != 0 && p.area(i) < area/regionSamples {
			continue
		}
		a, b, c := p.upright.Corners(i)
		pointsOn([3]mesh.Vec{a, b, c}, max(math.Sqrt(area/regionSamples), 0.05), func(at mesh.Vec) bool {
			if ctx.Err() != nil {
				return false
			}
			reach := distanceToSupport(level(at), rims)
			if reach <= maxLedge {
				return true
			}
			if span := shortestSpan(level(at), headings, rims, maxBridge); math.IsInf(span, 1) {
				ledge.note(reach, at)
			} else if span > maxBridge*1.002 {
				bridge.note(span, at)
			}
			return true
		})
	}
	return ledge, bridge
}

// bridgeHeadings returns the directions in which a bridge is tried: along the longest free edges, and every 5 degrees.
func bridgeHeadings(rims []rim) (headings []mesh.Vec) {
	for _, r := range rims {
		if !r.supported {
			headings = append(headings, r.to.Sub(r.from))
		}
	}
	slices.SortFunc(headings, func(a, b mesh.Vec) int { return cmp.Compare(b.Len(), a.Len()) })
	headings = headings[:min(len(headings), 8)]
	for degrees := 0.0; degrees < 180; degrees += 5 {
		headings = append(headings, mesh.Vec{sine(90 - degrees), sine(degrees), 0})
	}
	return headings
}

func distanceToSupport(p mesh.Vec, rims []rim) float64 {
	least := math.Inf(1)
	for _, r := range rims {
		if edge := r.to.Sub(r.from); r.supported && edge.Len() > 0 {
			share := min(max(p.Sub(r.from).Dot(edge)/edge.Dot(edge), 0), 1)
			least = min(least, p.Sub(r.from.Add(edge.Scale(share))).Len())
		}
	}
	return least
}

// shortestSpan returns the length of the shortest line through p that ends on
// support both ways, or infinity. It settles for any that is short enough.
func shortestSpan(p mesh.Vec, headings []mesh.Vec, rims []rim, enough float64) float64 {
	shortest := math.Inf(1)
	for _, heading := range headings {
		heading = heading.Unit()
		distances, supported := [2]float64{math.Inf(1), math.Inf(1)}, [2]bool{} // to the nearest rim ahead, and behind
		for _, r := range rims {
			a, b := r.from.Sub(p), r.to.Sub(p)
			sideA, sideB := heading.Cross(a)[2], heading.Cross(b)[2]
			if sideA > 0 == (sideB > 0) {
				continue
			}
			along, way := a.Add(b.Sub(a).Scale(sideA/(sideA-sideB))).Dot(heading), 0
			if along < 0 {
				along, way = -along, 1
			}
			if along < distances[way] {
				distances[way], supported[way] = along, r.supported
			}
		}
		if supported[0] && supported[1] {
			if shortest = min(shortest, distances[0]+distances[1]); shortest <= enough {
				break
			}
		}
	}
	return shortest
}
