package outlinefile

import (
	"fmt"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

// A joiner makes closed outlines of curves. Its time grows in step with their number.
type joiner struct {
	*reader
	closed    []outline.Outline
	open      []outline.Outline // the runs of curves that lead nowhere
	loose     []curve           // not yet joined
	low, high float64           // the heights of the closed outlines
}

// add takes the curves of one entity or path, in order. If they close, they are
// an outline, whatever else touches them. Otherwise they wait for finish.
func (j *joiner) add(curves []curve) error {
	if len(curves) == 1 && curves[0].Kind != outline.Circle && tiny(curves[0].Segment, j.Tolerance) && curves[0].high-curves[0].low <= j.Tolerance {
		return nil // a dot
	}
	if len(curves) == 0 || curves[0].Points[0].Sub(curves[len(curves)-1].End()).Len() > j.Tolerance {
		j.loose = append(j.loose, curves...)
		return nil
	}
	return j.accept(curves)
}

// accept makes an outline of curves that each start about where the one before ends. One without area is dropped.
func (j *joiner) accept(curves []curve) error {
	if len(j.closed) == 0 {
		j.low, j.high = curves[0].low, curves[0].high
	}
	var o outline.Outline
	for _, c := range curves {
		if c.high-c.low > j.Tolerance {
			return fmt.Errorf("the outline through %s does not lie in the XY plane: it runs from z = %.6g to %.6g mm", pointText(c.Points[0]), c.low, c.high)
		}
		if j.low, j.high = min(j.low, c.low), max(j.high, c.high); !tiny(c.Segment, outline.Tolerance) {
			o = append(o, c.Segment)
		}
	}
	if o = sealed(o); len(o) > 0 && (o.Area() > 1e-12 || len(o) > 2) {
		j.closed = append(j.closed, o)
	}
	return j.ctx.Err()
}

func pointText(p mesh.Vec) string { return fmt.Sprintf("(%.9g, %.9g) mm", p[0]+0, p[1]+0) }

func tiny(s outline.Segment, size float64) bool {
	return !slices.ContainsFunc(s.Points, func(p mesh.Vec) bool { return p.Sub(s.Points[0]).Len() > size })
}

// sealed closes the small gaps between the segments of an outline, by moving their ends.
func sealed(o outline.Outline) (closed outline.Outline) {
	if len(o) == 1 && o[0].Kind == outline.Arc {
		center, _, angle := o[0].Circular()
		if angle < math.Pi {
			return nil
		}
		return outline.Round(center, o[0].End().Sub(center).Len())
	}
	// The end of an ellipse cannot leave it, so the neighbour's moves. Of two ellipses, one gives way as Bézier curves.
	for i, s := range o {
		if next := o[(i+1)%len(o)]; len(o) > 1 && s.Kind == outline.Ellipse && next.Kind == outline.Ellipse && s.End().Sub(next.Points[0]).Len() > outline.Tolerance/10 {
			closed = append(closed, asBeziers(s)...)
		} else {
			closed = append(closed, s)
		}
	}
	for i, s := range closed {
		if next := closed[(i+1)%len(closed)]; s.Kind == outline.Ellipse && len(closed) > 1 {
			next.Points[0] = s.End()
		} else {
			s.Points[len(s.Points)-1] = next.Points[0]
		}
	}
	return slices.DeleteFunc(closed, func(s outline.Segment) bool { return tiny(s, 0) })
}

// asBeziers follows an ellipse to within 1e-7 of its size.
func asBeziers(s outline.Segment) (pieces []outline.Segment) {
	center, major, minor, first, last := s.Elliptic()
	count := math.Ceil((last - first) / (math.Pi / 8))
	step := (last - first) / count
	at := func(angle, lead float64) mesh.Vec {
		sin, cos := math.Sincos(angle)
		return center.Add(major.Scale(cos - lead*sin)).Add(minor.Scale(sin + lead*cos))
	}
	for i, lead := 0.0, 4*math.Tan(step/4)/3; i < count; i++ {
		from, to := first+i*step, first+(i+1)*step
		pieces = append(pieces, outline.Segment{Kind: outline.Bezier, Points: []mesh.Vec{at(from, 0), at(from, lead), at(to, -lead), at(to, 0)}})
	}
	return pieces
}

func reversed(s outline.Segment) outline.Segment {
	if s.Kind == outline.Ellipse {
		center, major, minor, _, _ := s.Elliptic()
		return outline.EllipseArc(s.End(), s.Points[0], center, major, minor.Scale(-1))
	}
	s.Points = slices.Clone(s.Points)
	slices.Reverse(s.Points)
	return s
}

// A network is curves and the joints at which their ends meet.
type network struct {
	curves  []curve
	ends    [][2]int // the joints of each curve
	used    []bool
	joints  []mesh.Vec
	meeting [][]int // the curves at each joint; used ones are taken off as they are met
	degree  []int   // the number of unused curves at each joint
}

// connect leaves out curves that are drawn twice, or shorter than the tolerance.
func (j *joiner) connect() (*network, error) {
	n, joints, middles := &network{}, mesh.NewWelder(j.Tolerance), mesh.NewWelder(j.Tolerance)
	drawn := map[[3]int]bool{}
	for _, c := range j.loose {
		if err := j.ctx.Err(); err != nil {
			return nil, err
		}
		from, to, middle := joints.Vertex(c.Points[0]), joints.Vertex(c.End()), -1
		if c.Kind != outline.Line {
			middle = middles.Vertex(c.At(0.5))
		}
		key := [3]int{min(from, to), max(from, to), middle}
		if drawn[key] || from == to && (c.Kind == outline.Line || c.At(0.5).Sub(c.End()).Len() <= 2*j.Tolerance) {
			continue
		}
		drawn[key], n.curves, n.ends = true, append(n.curves, c), append(n.ends, [2]int{from, to})
	}
	n.joints, n.used = joints.Vertices, make([]bool, len(n.curves))
	n.meeting, n.degree = make([][]int, len(n.joints)), make([]int, len(n.joints))
	for i, ends := range n.ends {
		for _, joint := range ends {
			n.meeting[joint] = append(n.meeting[joint], i)
			n.degree[joint]++
		}
	}
	return n, nil
}

// follow uses up curves from a joint on, for as long as there is just one way to go.
func (n *network) follow(joint int) (run []curve) {
	for len(run) == 0 || n.degree[joint] == 1 {
		for n.used[n.meeting[joint][0]] {
			n.meeting[joint] = n.meeting[joint][1:]
		}
		i := n.meeting[joint][0]
		c, other := n.curves[i], n.ends[i][1]
		if n.ends[i][0] != joint {
			c.Segment, other = reversed(c.Segment), n.ends[i][0]
		}
		n.degree[joint]--
		n.degree[other]--
		run, n.used[i], joint = append(run, c), true, other
	}
	return run
}

// finish joins the loose curves end to end. What leads nowhere goes to open.
func (j *joiner) finish() error {
	n, err := j.connect()
	if err != nil {
		return err
	}
	for joint := range n.joints {
		if n.degree[joint] == 1 {
			var run outline.Outline
			for _, c := range n.follow(joint) {
				run = append(run, c.Segment)
			}
			j.open = append(j.open, run)
		}
	}
	if joint := slices.IndexFunc(n.degree, func(degree int) bool { return degree > 2 }); joint >= 0 {
		return fmt.Errorf("%d curves meet at %s, so the outline is ambiguous", n.degree[joint], pointText(n.joints[joint]))
	}
	for i, ends := range n.ends {
		if !n.used[i] {
			if err := j.accept(n.follow(ends[0])); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *joiner) warnOfOpenLines() {
	if len(j.open) > 0 {
		j.warnings = append(j.warnings, fmt.Sprintf("open lines belong to no outline, and were left out: %d, the first at %s", len(j.open), pointText(j.open[0][0].Points[0])))
	}
}

func openError(run outline.Outline) error {
	return fmt.Errorf("an outline is open at %s; close it, or raise the option tolerance", pointText(run[0].Points[0]))
}

// brokenOutline returns an open run that must have been meant as an outline, or nil: one whose gap
// is under 1 % of its size, or that reaches round the largest outline, which would be taken for the part.
func (j *joiner) brokenOutline() outline.Outline {
	var largest outline.Outline
	largestArea := 0.0
	for _, o := range j.closed {
		if area := o.Area(); area > largestArea {
			largest, largestArea = o, area
		}
	}
	for _, run := range j.open {
		end := run[len(run)-1].End()
		polygon := append(run.Corners(math.Inf(1)), end)
		area := math.Abs(outline.SignedArea(polygon))
		if largest == nil || end.Sub(polygon[0]).Len() < 0.01*math.Sqrt(area) || area > largestArea && outline.Winding(polygon, largest[0].Points[0]) != 0 {
			return run
		}
	}
	return nil
}
