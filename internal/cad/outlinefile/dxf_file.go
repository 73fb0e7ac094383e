package outlinefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"ksupervise/internal/cad/mesh"
)

// Limits on what is kept of a DXF file.
const (
	maxEntities = 1_000_000
	maxNumbers  = 5_000_000
	maxName     = 1024
)

// annotations are the entities that are no part of a shape.
var annotations = strings.Fields(`TEXT MTEXT RTEXT ARCALIGNEDTEXT DIMENSION ARC_DIMENSION LARGE_RADIAL_DIMENSION LEADER MULTILEADER MLEADER
	POINT VIEWPORT ATTDEF ATTRIB TOLERANCE XLINE RAY SEQEND ACAD_TABLE IMAGE WIPEOUT OLEFRAME OLE2FRAME PDFUNDERLAY DWFUNDERLAY DGNUNDERLAY LIGHT`)

var unitVariables = []string{"$INSUNITS", "$MEASUREMENT", "$LUNITS"}

// A dxfFile is what a DXF file says about shapes. Names are in capitals.
type dxfFile struct {
	header   map[string]float64 // those of unitVariables that it has
	layers   map[string]layerState
	blocks   map[string]*entity
	entities []*entity
	clipped  bool // a block is shown only in part
}

type layerState struct{ frozen, off bool }

// An entity is a DXF record.
type entity struct {
	kind, name, layer string
	at                position
	groups                      // its numbers, in order
	members           []*entity // of a BLOCK; the vertices of a POLYLINE
	fault             error     // matters only if the entity is used
}

type group struct {
	code  int
	value float64
}

type groups []group

// or returns the first value with a code, or else the default.
func (gs groups) or(code int, value float64) float64 {
	for _, g := range gs {
		if g.code == code {
			return g.value
		}
	}
	return value
}

func (gs groups) get(code int) float64 { return gs.or(code, 0) }

func (gs groups) flag(code, bits int) bool { return int(gs.get(code))&bits != 0 }

func (gs groups) point(code int) mesh.Vec {
	return mesh.Vec{gs.get(code), gs.get(code + 10), gs.get(code + 20)}
}

// all returns every value with a code.
func (gs groups) all(code int) (values []float64) {
	for _, g := range gs {
		if g.code == code {
			values = append(values, g.value)
		}
	}
	return values
}

// each returns the runs of groups that start with a code.
func (gs groups) each(code int) (runs []groups) {
	end := len(gs)
	for i, g := range slices.Backward(gs) {
		if g.code == code {
			runs, end = append(runs, gs[i:end]), i
		}
	}
	slices.Reverse(runs)
	return runs
}

func (gs groups) points(code int) (points []mesh.Vec) {
	for _, run := range gs.each(code) {
		points = append(points, run.point(code))
	}
	return points
}

// capitals folds a name's case. Of a name in an old code page it folds only the ASCII letters, so that names stay apart.
func capitals(text []byte) string {
	name := slices.Clone(text[:min(len(text), maxName)])
	if utf8.Valid(name) {
		return strings.ToUpper(string(name))
	}
	for i, c := range name {
		if c >= 'a' && c <= 'z' {
			name[i] -= 'a' - 'A'
		}
	}
	return string(name)
}

// A dxfParser sorts records into a dxfFile.
type dxfParser struct {
	dxfFile
	section, variable string
	record            *entity // that is being read, or nil if it is of no use
	block, polyline   *entity // that the next records belong to
	complete          bool    // the ENTITIES section has ended
	records, numbers  int
}

func parseDXF(ctx context.Context, data []byte) (*dxfFile, error) {
	p, source := &dxfParser{dxfFile: dxfFile{header: map[string]float64{}, layers: map[string]layerState{}, blocks: map[string]*entity{}}}, groupsOf(data)
	for ctx.Err() == nil {
		code, text, number, err := source.next()
		switch {
		case err != nil && p.complete: // what follows the entities is rarely needed
			return &p.dxfFile, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it has no complete ENTITIES section")
		case err != nil:
			return nil, err
		case code == 0:
			p.endRecord()
			p.record = p.startRecord(capitals(text), source.position())
		case code == 9:
			p.variable = capitals(text)
		case code == 70 && p.section == "HEADER" && slices.Contains(unitVariables, p.variable):
			p.header[p.variable] = number
		case p.record == nil:
		case code == 2 && p.record.kind == "SECTION":
			p.section, p.record = capitals(text), nil
		case code == 2:
			p.record.name = capitals(text)
		case code == 8:
			p.record.layer = capitals(text)
		case numeric(code):
			if !(math.Abs(number) < 1e21) && p.record.fault == nil {
				p.record.fault = fmt.Errorf("%v: %.20q is not a number", source.position(), text)
			}
			p.record.groups = append(p.record.groups, group{code, number})
			p.numbers++
		}
		if p.records > maxEntities || p.numbers > maxNumbers {
			return nil, fmt.Errorf("it has more than %d entities, or %d numbers", maxEntities, maxNumbers)
		}
	}
	return nil, ctx.Err()
}

// endRecord files a record that is known by its name.
func (p *dxfParser) endRecord() {
	switch e := p.record; {
	case e == nil:
	case e.kind == "LAYER":
		p.layers[e.name] = layerState{frozen: e.flag(70, 1), off: e.get(62) < 0}
	case e.kind == "BLOCK":
		p.blocks[e.name] = e
	}
}

// startRecord returns the new record, or nil if it is of no use.
func (p *dxfParser) startRecord(kind string, at position) *entity {
	e := &entity{kind: kind, at: at, layer: "0"}
	if kind != "VERTEX" {
		p.polyline = nil
	}
	switch {
	case kind == "ENDSEC":
		p.complete, p.section, p.block = p.complete || p.section == "ENTITIES", "", nil
		return nil
	case kind == "ENDBLK":
		p.block = nil
		return nil
	case kind == "SECTION", kind == "LAYER" && p.section == "TABLES":
	case kind == "BLOCK" && p.section == "BLOCKS":
		p.block = e
	case p.section != "ENTITIES" && p.block == nil || slices.Contains(annotations, kind):
		p.clipped = p.clipped || kind == "SPATIAL_FILTER"
		return nil
	case p.polyline != nil:
		p.polyline.members = append(p.polyline.members, e)
	case p.block != nil:
		p.block.members = append(p.block.members, e)
	default:
		p.entities = append(p.entities, e)
	}
	if p.records++; kind == "POLYLINE" {
		p.polyline = e
	}
	return e
}
