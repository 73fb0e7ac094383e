package meshfile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"ksupervise/internal/cad/mesh"
)

// An Object is a mesh with what a file says about it.
type Object struct {
	Name                          string
	Mesh                          *mesh.Mesh
	Color                         [3]uint8 // sRGB
	Metalness, Roughness, Opacity float64
	// Pieces, if there are any, make up Mesh, and each has a look of its own. Only GLB writes them.
	Pieces []Object
	// Maps and UVs are as in a mesh.Coat of all triangles. Only GLB writes them.
	Maps []mesh.Map
	UVs  [][3]mesh.UV
}

// Linear returns an sRGB colour in linear light, from 0 to 1.
func Linear(color [3]uint8) (linear mesh.Vec) {
	for i, c := range color {
		if v := float64(c) / 255; v <= 0.04045 {
			linear[i] = v / 12.92
		} else {
			linear[i] = math.Pow((v+0.055)/1.055, 2.4)
		}
	}
	return linear
}

func appendFloats(data []byte, vectors ...mesh.Vec) []byte {
	for _, v := range vectors {
		for _, x := range v {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(x)))
		}
	}
	return data
}

const stlHeader, stlFacet = 84, 50

// STL returns the objects as one binary STL file.
func STL(objects []Object) []byte {
	data := make([]byte, stlHeader)
	copy(data, "kernelcad, millimetres")
	for _, o := range objects {
		for i := range o.Mesh.Triangles {
			a, b, c := o.Mesh.Corners(i)
			data = append(appendFloats(data, o.Mesh.Normal(i), a, b, c), 0, 0)
		}
	}
	binary.LittleEndian.PutUint32(data[80:], uint32((len(data)-stlHeader)/stlFacet))
	return data
}

// ReadSTL returns the triangles of an STL file as they are, closed or not. The arguments are those of ReadSolids.
func ReadSTL(data []byte, tolerance float64, limit int) (*mesh.Mesh, error) {
	c := newCollector(context.Background(), tolerance, limit)
	return &c.welder.Mesh, c.readSTL(data)
}

func (c *collector) readSTL(data []byte) error {
	// A binary file's header may start with anything, "solid" too, so its length decides.
	if len(data) >= stlHeader {
		count := int(binary.LittleEndian.Uint32(data[80:]))
		if count == 0 && (len(data)-stlHeader)%stlFacet == 0 { // a writer that streams cannot go back to fill it in
			count = (len(data) - stlHeader) / stlFacet
		}
		end := stlHeader + stlFacet*count
		if utf16 := data[0] == 0xFF && data[1] == 0xFE; end == len(data) || end < len(data) && !utf16 {
			return c.binarySTL(data[stlHeader:end])
		}
	}
	return c.textSTL(data)
}

func (c *collector) binarySTL(facets []byte) error {
	if n := len(facets) / stlFacet; n > c.limit {
		return fmt.Errorf("it has %d triangles, and the limit is %d", n, c.limit)
	}
	for facet := range slices.Chunk(facets, stlFacet) {
		var xyz [9]float64
		for i := range xyz {
			xyz[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(facet[12+4*i:])))
		}
		if err := c.add(mesh.Vec(xyz[0:]), mesh.Vec(xyz[3:]), mesh.Vec(xyz[6:])); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) textSTL(data []byte) error {
	var xyz []float64 // of the triangle that is being read
	previous, wanted := "", 0
	text := words(data)
	for text.Scan() {
		word := text.Text()
		switch {
		case c.ctx.Err() != nil:
			return c.ctx.Err()
		case wanted > 0:
			x, err := strconv.ParseFloat(word, 64)
			if err != nil {
				return fmt.Errorf("%.20q in triangle %d is not a number", word, c.count+1)
			}
			xyz, wanted = append(xyz, x), wanted-1
		case strings.EqualFold(word, "vertex") && (len(xyz) > 0 || strings.EqualFold(previous, "loop")): // not a solid's name
			wanted = 3
		}
		if previous = word; len(xyz) == 9 {
			if err := c.add(mesh.Vec(xyz[0:]), mesh.Vec(xyz[3:]), mesh.Vec(xyz[6:])); err != nil {
				return err
			}
			xyz = xyz[:0]
		}
	}
	if c.count == 0 || len(xyz)+wanted > 0 || text.Err() != nil {
		return errors.New("it is not an STL file, or is cut short")
	}
	return nil
}
