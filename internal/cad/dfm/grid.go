package dfm

import (
	"context"
	"math"

	"ksupervise/internal/cad/mesh"
)

// voxelCount is about the number of voxels in a part's box.
const voxelCount = 2e6

// What a voxel holds.
const (
	outside  = iota
	material // any of the surface passes through it, or it lies within
	enclosed // air with material on both sides along two of the three axes, or shut in by such air
	mouth    // outside air next to the channel that is being counted
	counted
)

// A grid is a part as voxels. Two layers of outside air surround it, so that no voxel of interest lacks a neighbour.
type grid struct {
	origin       mesh.Vec
	side         float64
	size, stride [3]int
	voxels       []byte
}

func newGrid(ctx context.Context, s *solid) (*grid, error) {
	box := s.Bounds()
	extent := box.Size()
	g := &grid{side: max(math.Cbrt(extent[0]*extent[1]*extent[2]/voxelCount), extent.Len()/1000)}
	total := 1
	for i := range 3 {
		// The odd offset keeps the middles of voxels off the faces of a part with round dimensions.
		g.origin[i] = box.Min[i] - 2.4137*g.side
		g.size[i], g.stride[i] = int(extent[i]/g.side)+6, total
		total *= g.size[i]
	}
	g.voxels = make([]byte, total)
	g.fill(ctx, s)
	// A wall that is thinner than a voxel must not leak.
	for i := 0; i < len(s.Triangles) && ctx.Err() == nil; i++ {
		pointsOn(s.corners(i), g.side/2, func(p mesh.Vec) bool {
			p = p.Sub(g.origin).Scale(1 / g.side)
			g.voxels[int(p[0])+int(p[1])*g.stride[1]+int(p[2])*g.stride[2]] = material
			return true
		})
	}
	g.markEnclosed()
	return g, ctx.Err()
}

// fill marks the voxels whose middles lie within the solid, by following a ray along each row.
func (g *grid) fill(ctx context.Context, s *solid) {
	along := mesh.Vec{1, 0, 0}
	for row := 0; row < len(g.voxels) && ctx.Err() == nil; row += g.size[0] {
		y, z := row/g.stride[1]%g.size[1], row/g.stride[2]
		from := g.origin.Add(mesh.Vec{0, float64(y) + 0.5, float64(z) + 0.5}.Scale(g.side))
		column := func() int { return int((from[0]-g.origin[0])/g.side + 0.5) }
		for h := s.rays.cast(from, along); h.triangle >= 0; h = s.rays.cast(from, along) {
			start := column()
			from[0] += h.distance
			for x := max(start, 2); x < column() && s.normals[h.triangle][0] > 0; x++ {
				g.voxels[row+x] = material
			}
		}
	}
}

func (g *grid) markEnclosed() {
	axes := make([]byte, len(g.voxels)) // along how many there is material on both sides
	for axis, stride := range g.stride {
		for line := range len(g.voxels) / g.size[axis] {
			start := line%stride + line/stride*stride*g.size[axis]
			first, last := start, start+(g.size[axis]-1)*stride
			for first < last && g.voxels[first] != material {
				first += stride
			}
			for first < last && g.voxels[last] != material {
				last -= stride
			}
			for i := first; i < last; i += stride {
				axes[i]++
			}
		}
	}
	for i, n := range axes {
		if n >= 2 && g.voxels[i] == outside {
			g.voxels[i] = enclosed
		}
	}
	// Where channels meet, air can see out along two axes, and is still within them.
	g.flood(0, g.sideSteps())
	for i, kind := range g.voxels {
		switch kind {
		case outside:
			g.voxels[i] = enclosed
		case counted:
			g.voxels[i] = outside
		}
	}
}

// sideSteps lead from a voxel to the six that share a side with it.
func (g *grid) sideSteps() []int {
	return []int{1, -1, g.stride[1], -g.stride[1], g.stride[2], -g.stride[2]}
}

// flood returns the voxels of one kind that can be reached from a start by the steps, and marks them as counted.
func (g *grid) flood(start int, steps []int) []int {
	kind, reached := g.voxels[start], []int{start}
	g.voxels[start] = counted
	for i := 0; i < len(reached); i++ {
		for _, step := range steps {
			if next := reached[i] + step; next >= 0 && next < len(g.voxels) && g.voxels[next] == kind {
				reached, g.voxels[next] = append(reached, next), counted
			}
		}
	}
	return reached
}

// openings counts the separate places at which the largest open channel meets the outside. It uses up the grid.
func (g *grid) openings() (count int) {
	byFaces, byCorners := g.sideSteps(), []int{}
	for i := range 27 {
		byCorners = append(byCorners, i%3-1+(i/3%3-1)*g.stride[1]+(i/9-1)*g.stride[2])
	}
	var mouths []int
	largest := 0
	for start := range g.voxels {
		if g.voxels[start] != enclosed {
			continue
		}
		channel := g.flood(start, byFaces)
		var beside []int
		for _, i := range channel {
			for _, step := range byFaces {
				if g.voxels[i+step] == outside {
					beside = append(beside, i+step)
				}
			}
		}
		if beside != nil && len(channel) > largest {
			largest, mouths = len(channel), beside
		}
	}
	for _, i := range mouths {
		g.voxels[i] = mouth
	}
	for _, i := range mouths {
		if g.voxels[i] == mouth {
			g.flood(i, byCorners)
			count++
		}
	}
	return count
}
