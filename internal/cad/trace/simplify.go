package trace

import (
	"context"
	"math"
	"slices"
)

// A point is x to the right and y down.
type point [2]float64

// straight is how far, in pixels, the points of a straight edge can lie from a line through two of them.
const straight = 1.05

// A polygon is some of the points of a closed edge.
type polygon struct {
	edge    []point
	corners []int // indexes of edge, once round in its order
}

// simplify picks at most limit points of a closed edge, and no more than are needed.
// It returns them, and how far the edge strays from their polygon.
func simplify(ctx context.Context, edge []point, limit int) (corners []point, deviation float64, err error) {
	p := &polygon{edge: edge}
	// Splitting alone leaves corners in the middle of straight sides, and spaces those of a curve
	// unevenly. So it is given more than the limit, and the rest is done by moving and removing.
	p.split(ctx, 2*limit+16)
	for range 2 {
		p.thin(ctx, limit)
		p.relax(ctx)
	}
	for i, corner := range p.corners {
		distance, _ := p.farthest(corner, p.corner(i+1))
		corners, deviation = append(corners, edge[corner]), max(deviation, distance)
	}
	return corners, deviation, ctx.Err()
}

func (p *polygon) corner(i int) int { return p.corners[(i+len(p.corners))%len(p.corners)] }

// farthest returns the point of the edge between two others that is farthest from
// the line that joins them. If the two are one, that is the whole edge.
func (p *polygon) farthest(from, to int) (distance float64, index int) {
	a, b := p.edge[from], p.edge[to]
	dx, dy := b[0]-a[0], b[1]-a[1]
	length2 := max(dx*dx+dy*dy, 1e-12)
	for i := (from + 1) % len(p.edge); i != to; i = (i + 1) % len(p.edge) {
		x, y := p.edge[i][0]-a[0], p.edge[i][1]-a[1]
		t := min(max((x*dx+y*dy)/length2, 0), 1)
		if x, y = x-t*dx, y-t*dy; x*x+y*y > distance {
			distance, index = x*x+y*y, i
		}
	}
	return math.Sqrt(distance), index
}

// split adds the point that is farthest from the polygon, again and again (Douglas and Peucker).
func (p *polygon) split(ctx context.Context, limit int) {
	_, start := p.farthest(0, 0)
	p.corners = []int{start}
	distances := []float64{math.Inf(1)} // of the side after each corner
	for len(p.corners) < limit && ctx.Err() == nil {
		i := slices.Index(distances, slices.Max(distances))
		if distances[i] == 0 || distances[i] <= straight && len(p.corners) >= 3 {
			return
		}
		from, to := p.corner(i), p.corner(i+1)
		_, added := p.farthest(from, to)
		before, _ := p.farthest(from, added)
		after, _ := p.farthest(added, to)
		p.corners, distances = slices.Insert(p.corners, i+1, added), slices.Replace(distances, i, i+1, before, after)
	}
}

// thin removes the corner that is missed least, until the limit is kept and every corner is needed.
func (p *polygon) thin(ctx context.Context, limit int) {
	costs := make([]float64, len(p.corners))
	update := func(i int) { costs[(i+len(costs))%len(costs)], _ = p.farthest(p.corner(i-1), p.corner(i+1)) }
	for i := range costs {
		update(i)
	}
	for len(p.corners) > 3 && ctx.Err() == nil {
		i := slices.Index(costs, slices.Min(costs))
		if costs[i] > straight && len(p.corners) <= limit {
			return
		}
		p.corners, costs = slices.Delete(p.corners, i, i+1), slices.Delete(costs, i, i+1)
		update(i - 1)
		update(i)
	}
}

// relax slides each corner along the edge for as long as that brings its two sides closer to it.
func (p *polygon) relax(ctx context.Context) {
	const rounds = 30
	n := len(p.edge)
	for round, moved := 0, true; round < rounds && moved; round++ {
		moved = false
		for i := 0; i < len(p.corners) && ctx.Err() == nil; i++ {
			from, to := p.corner(i-1), p.corner(i+1)
			cost := func(offset int) float64 {
				before, _ := p.farthest(from, (from+offset)%n)
				after, _ := p.farthest((from+offset)%n, to)
				return max(before, after)
			}
			span, offset := (to-from+n)%n, (p.corners[i]-from+n)%n
			best := cost(offset)
			for step := max(span/8, 1); step > 0; step /= 2 {
				for _, tried := range []int{offset - step, offset + step} {
					if tried <= 0 || tried >= span {
						continue
					}
					if c := cost(tried); c < best {
						best, offset, moved = c, tried, true
					}
				}
			}
			p.corners[i] = (from + offset) % n
		}
	}
}

func round(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}
