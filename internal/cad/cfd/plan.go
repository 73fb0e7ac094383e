package cfd

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

type vec = mesh.Vec

const (
	metre    = 1000.0 // in mm, the unit of everything here that does not say otherwise
	maxCells = 1_000_000
	// maxBackground is how many cells the block round a passage may have before it is cut to shape.
	maxBackground = 100_000

	wall = "wall" // the name of the patch that is the part
)

// A plan has every number of a case. The templates read the exported ones.
type plan struct {
	*model.FlowStudy
	Options Options

	surface *mesh.Mesh     // of the fluid for internal flow, else of the part
	patchOf map[int]string // by face; the rest is wall
	Ports   []string       // the inlet, then the outlets

	Speed     float64 // at the inlet, in m/s
	Discharge float64 // through the inlet of a passage, in m³/s
	length    float64 // what the Reynolds number is based on
	reynolds  float64
	Turbulent bool
	area      float64 // what the drag coefficient is based on
	volume    float64 // of the fluid in a passage

	cell    float64
	Block   block
	Level   int   // how often the block's cells are halved to give cell
	Seeds   []vec // a point in each piece of fluid
	Near    float64
	Wake    wake
	Section section
}

// A block is the box that meshing starts from. Its first axis is that of an external flow.
type block struct {
	frame  mesh.Transform
	bounds mesh.Box // in the frame
	Cells  [3]int
}

// Corners are in the order of blockMesh.
func (b block) Corners() (corners []vec) {
	low, high := b.bounds.Min, b.bounds.Max
	for _, z := range []float64{low[2], high[2]} {
		for _, p := range []vec{{low[0], low[1], z}, {high[0], low[1], z}, {high[0], high[1], z}, {low[0], high[1], z}} {
			corners = append(corners, b.frame.Point(p))
		}
	}
	return corners
}

// A wake is a cylinder of finer cells round and behind a body.
type wake struct {
	From, To vec
	Radius   float64
}

func newPlan(ctx context.Context, study *model.FlowStudy, options Options) (*plan, error) {
	surface, err := study.Body.Mesh(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{FlowStudy: study, Options: options, surface: surface, patchOf: map[int]string{}}
	var cells float64
	if study.External {
		cells = p.around(ctx)
	} else {
		cells = p.through(ctx)
	}
	if ctx.Err() != nil { // the plan is incomplete
		return nil, model.Diagnose(ctx.Err())
	}
	if !(cells <= maxCells) {
		return nil, diag.New(meshTooLarge, fmt.Sprintf("Cells of %.3g mm would number about %.2g, and the limit is %d.", p.cell, cells, maxCells),
			"Use a larger mesh size, or study a smaller part of the flow.")
	}
	p.reynolds = p.Speed * p.length / metre / study.Fluid.Nu
	p.Turbulent = study.Turbulence == "kOmegaSST" || study.Turbulence == "auto" && p.reynolds >= p.laminarBelow()
	return p, nil
}

// laminarBelow is the Reynolds number up to which the flow counts as laminar.
func (p *plan) laminarBelow() float64 {
	if p.External {
		return 1000
	}
	return 2300
}

// ports returns those of internal flow, in the order of Ports.
func (p *plan) ports() []model.Port { return append([]model.Port{p.Inlet}, p.Outlets...) }

func hydraulicDiameter(port model.Port) float64 { return 4 * port.Area / port.Perimeter }

// through plans internal flow, and returns about how many cells that takes.
func (p *plan) through(ctx context.Context) float64 {
	narrowest := math.Inf(1)
	for i, port := range p.ports() {
		name := fmt.Sprint("outlet_", i)
		if i == 0 {
			name = "inlet"
		} else if len(p.Outlets) == 1 {
			name = "outlet"
		}
		p.Ports, narrowest = append(p.Ports, name), min(narrowest, hydraulicDiameter(port))
		for _, face := range port.Faces {
			p.patchOf[face.Index] = name
		}
	}
	inletArea := p.Inlet.Area / (metre * metre)
	p.Discharge = cmp.Or(p.FlowRate/60_000, p.Velocity*inletArea)
	p.Speed, p.length = p.Discharge/inletArea, hydraulicDiameter(p.Inlet)
	p.cell = cmp.Or(p.MeshSize, narrowest/float64(max(p.CellsAcross, 1)))

	var faces []model.Face
	for _, passage := range p.Passages {
		if ctx.Err() != nil {
			return 0
		}
		faces, p.volume = append(faces, passage.Faces...), p.volume+passage.Volume
		p.Seeds = append(p.Seeds, pointInside(ctx, surfaceOf(p.surface, passage.Faces)))
	}
	p.surface = surfaceOf(p.surface, faces)
	p.Section = p.passageSection()

	// The cells divide the fluid's box evenly, so that flat ends and sides need no snapping.
	bounds := p.surface.Bounds()
	size := bounds.Size()
	for coarse := p.cell; (size[0]/coarse+2)*(size[1]/coarse+2)*(size[2]/coarse+2) > maxBackground; coarse *= 2 {
		p.Level++
	}
	p.Block = block{frame: mesh.Identity(), bounds: bounds}
	for i := range 3 {
		count := max(1, math.Ceil(size[i]/math.Ldexp(p.cell, p.Level)-0.01))
		p.Block.Cells[i] = int(count) + 2
		p.Block.bounds.Min[i] -= size[i] / count
		p.Block.bounds.Max[i] += size[i] / count
	}
	return p.volume / (p.cell * p.cell * p.cell)
}

// around plans external flow, and returns about how many cells that takes.
func (p *plan) around(ctx context.Context) float64 {
	up := vec{0, 0, 1}
	if math.Abs(p.Direction[2]) > 0.9 {
		up = vec{0, 1, 0}
	}
	side := up.Cross(p.Direction).Unit()
	frame := mesh.Frame(vec{}, p.Direction, side, p.Direction.Cross(side))
	facing := p.surface.Transformed(frame.Inverse())
	bounds := facing.Bounds()
	size, middle := bounds.Size(), bounds.Center()

	p.Ports, p.Speed, p.length = []string{"inlet", "outlet"}, p.Velocity, max(size[0], size[1], size[2])
	p.area = cmp.Or(p.ReferenceArea, frontalArea(ctx, facing))
	across := max(min(size[1], size[2]), p.length/8)
	p.cell = cmp.Or(p.MeshSize, across/float64(max(p.CellsAcross, 1)))
	p.Level = max(1, int(math.Log2(0.8*p.length/p.cell)))

	margin := vec{3, 3, 3}.Scale(p.length)
	p.Block = block{frame: frame, bounds: mesh.Box{Min: bounds.Min.Sub(margin), Max: bounds.Max.Add(margin).Add(vec{5 * p.length, 0, 0})}}
	for i, extent := range p.Block.bounds.Size() {
		p.Block.Cells[i] = max(4, int(math.Round(extent/math.Ldexp(p.cell, p.Level))))
	}
	p.Seeds = []vec{frame.Point(bounds.Min.Sub(vec{1.0123, 1.0317, 1.0531}.Scale(p.length)))} // uneven, to lie on no cell's face
	p.Near = across / 5
	p.Wake = wake{
		From: frame.Point(vec{bounds.Min[0] - across/2, middle[1], middle[2]}), To: frame.Point(vec{bounds.Max[0] + 3*across, middle[1], middle[2]}),
		Radius: math.Hypot(size[1], size[2])/2 + across/4,
	}
	p.Section = section{Point: frame.Point(middle), Normal: side, along: p.Direction,
		window: &mesh.Box{Min: vec{-1.5 * p.length, -1.5 * p.length, -1}, Max: vec{3.5 * p.length, 1.5 * p.length, 1}}}

	skin := surfaceArea(p.surface)
	wakeVolume := math.Pi * p.Wake.Radius * p.Wake.Radius * p.Wake.To.Sub(p.Wake.From).Len()
	return 8*skin/(p.cell*p.cell) + (skin*p.Near+wakeVolume/8)/(p.cell*p.cell*p.cell)
}

// Inflow is the velocity of an external flow, in m/s.
func (p *plan) Inflow() vec { return p.Direction.Scale(p.Speed) }

// K is the turbulent energy at the inlet, for an intensity of 5 % in a passage and 1 % in the open.
func (p *plan) K() float64 {
	intensity := 0.05
	if p.External {
		intensity = 0.01
	}
	return 1.5 * intensity * intensity * p.Speed * p.Speed
}

// Omega is the rate at which that energy dissipates, for eddies of 7 % of the length.
func (p *plan) Omega() float64 {
	return math.Sqrt(p.K()) / (math.Pow(0.09, 0.25) * 0.07 * p.length / metre)
}

// Shares says into how many slabs the mesh is cut along each axis: one for each core, along the longest.
func (p *plan) Shares() [3]int {
	shares, longest, size := [3]int{1, 1, 1}, 0, mesh.BoxOf(p.Block.Corners()...).Size()
	for i := range size {
		if size[i] > size[longest] {
			longest = i
		}
	}
	shares[longest] = p.Options.Cores
	return shares
}
