package mesh

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// An Object is a mesh with what a file says about it.
type Object struct {
	Name                          string
	Mesh                          *Mesh
	Color                         [3]uint8 // sRGB
	Metalness, Roughness, Opacity float64
}

// Linear returns an sRGB colour in linear light, from 0 to 1.
func Linear(color [3]uint8) (linear Vec) {
	for i, c := range color {
		if v := float64(c) / 255; v <= 0.04045 {
			linear[i] = v / 12.92
		} else {
			linear[i] = math.Pow((v+0.055)/1.055, 2.4)
		}
	}
	return linear
}

func appendFloats(data []byte, vectors ...Vec) []byte {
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

// ReadSTL reads a binary or text STL file of at most limit triangles, and
// merges corners that are no further apart than tolerance.
func ReadSTL(data []byte, tolerance float64, limit int) (*Mesh, error) {
	corners, err := stlCorners(data)
	switch {
	case err != nil:
		return nil, err
	case len(corners) == 0:
		return nil, errors.New("it has no triangles")
	case len(corners)/3 > limit:
		return nil, fmt.Errorf("it has %d triangles, and the limit is %d", len(corners)/3, limit)
	}
	w := NewWelder(tolerance)
	for i := 0; i < len(corners); i += 3 {
		if !(corners[i].Len()+corners[i+1].Len()+corners[i+2].Len() < 1e9) {
			return nil, fmt.Errorf("triangle %d has a coordinate that is too large or not a number", i/3+1)
		}
		w.Add(corners[i], corners[i+1], corners[i+2], 0)
	}
	return &w.Mesh, nil
}

func stlCorners(data []byte) ([]Vec, error) {
	var corners []Vec
	// A binary file's header may start with "solid" too, so its length decides.
	if len(data) >= stlHeader {
		if end := stlHeader + stlFacet*int(binary.LittleEndian.Uint32(data[80:])); end <= len(data) {
			for at := stlHeader; at < end; at += stlFacet {
				var xyz [9]float64
				for i := range xyz {
					xyz[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[at+12+4*i:])))
				}
				corners = append(corners, Vec(xyz[0:]), Vec(xyz[3:]), Vec(xyz[6:]))
			}
			return corners, nil
		}
	}
	words := bytes.Fields(bytes.ToLower(data))
	for i := 1; i+3 < len(words); i++ {
		if string(words[i]) != "vertex" || len(corners)%3 == 0 && string(words[i-1]) != "loop" {
			continue
		}
		var p Vec
		for j := range p {
			var err error
			if p[j], err = strconv.ParseFloat(string(words[i+1+j]), 64); err != nil {
				return nil, fmt.Errorf("%.20q in triangle %d is not a number", words[i+1+j], len(corners)/3+1)
			}
		}
		corners = append(corners, p)
	}
	if len(corners) == 0 || len(corners)%3 != 0 {
		return nil, errors.New("it is not an STL file, or is cut short")
	}
	return corners, nil
}
