// Package meshfile reads and writes the file formats of triangle meshes.
package meshfile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ksupervise/internal/cad/mesh"
)

// Errors of a file that can be read, but describes no solid.
var (
	ErrOpen     = errors.New("its mesh is not a closed surface")
	ErrNoVolume = errors.New("its mesh encloses no volume")
)

var readers = map[string]func(*collector, []byte) error{"stl": (*collector).readSTL, "obj": (*collector).readOBJ, "3mf": (*collector).read3MF}

// Readable reports whether ReadSolids knows a format.
func Readable(format string) bool { return readers[format] != nil }

// ReadSolids reads a Readable file of at most limit triangles, in millimetres. It returns a closed
// mesh that faces outward for each object of a 3MF file, and one for the other formats. Corners no
// further apart than tolerance are merged, and faults that leave the shape certain are mended: see closed.
func ReadSolids(ctx context.Context, format string, data []byte, tolerance float64, limit int) ([]*mesh.Mesh, error) {
	c := newCollector(ctx, tolerance, limit)
	if err := readers[format](c, data); err != nil {
		return nil, err
	}
	if c.endObject(); len(c.objects) == 0 {
		return nil, errors.New("it has no triangles")
	}
	solids, err := c.solids()
	if errors.Is(err, ErrOpen) && len(c.objects) > 1 { // some programs make an object of each face
		for _, object := range c.objects {
			for i := range object.Triangles {
				p, q, r := object.Corners(i)
				c.welder.Add(p, q, r, 0)
			}
		}
		c.objects = []*mesh.Mesh{&c.welder.Mesh}
		solids, err = c.solids()
	}
	if errors.Is(err, ErrOpen) {
		err = explainOpen(ctx, c.objects[0], tolerance)
	}
	return solids, err
}

var objVertex = regexp.MustCompile(`(?im)(^|\r)\s*v[ \t]`)

// Sniff guesses a file's format from its first MiB: "3mf", "obj", or else "stl".
func Sniff(data []byte) string {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return "3mf"
	}
	if text, _ := io.ReadAll(asText(data[:min(len(data), 1<<20)])); !bytes.Contains(text, []byte{0}) && objVertex.Match(text) {
		return "obj"
	}
	return "stl"
}

// asText reads UTF-8, or whatever a byte order mark announces. What is not valid is replaced.
func asText(data []byte) io.Reader {
	return transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// words splits text at white space.
func words(data []byte) *bufio.Scanner {
	scanner := bufio.NewScanner(asText(data))
	scanner.Split(bufio.ScanWords)
	return scanner
}

// A collector welds the triangles of a file, up to a limit.
type collector struct {
	ctx          context.Context
	tolerance    float64
	limit, count int
	welder       *mesh.Welder // of the object that is being read
	objects      []*mesh.Mesh
}

func newCollector(ctx context.Context, tolerance float64, limit int) *collector {
	return &collector{ctx: ctx, tolerance: tolerance, limit: limit, welder: mesh.NewWelder(tolerance)}
}

func (c *collector) add(p, q, r mesh.Vec) error {
	if c.count++; c.count > c.limit {
		return fmt.Errorf("it has more triangles than the limit of %d", c.limit)
	}
	if !(p.Len()+q.Len()+r.Len() < 1e9) {
		return fmt.Errorf("triangle %d has a coordinate that is too large or not a number", c.count)
	}
	c.welder.Add(p, q, r, 0)
	return c.ctx.Err()
}

func (c *collector) endObject() {
	if object := c.welder.Mesh; len(object.Triangles) > 0 {
		c.objects, c.welder = append(c.objects, &object), mesh.NewWelder(c.tolerance)
	}
}

func (c *collector) solids() (solids []*mesh.Mesh, err error) {
	for _, object := range c.objects {
		m, err := closed(c.ctx, object, c.tolerance)
		if err = cmp.Or(c.ctx.Err(), err); err != nil {
			return nil, err
		}
		if m.Volume() < 0 {
			m.Reverse()
		}
		solids = append(solids, m)
	}
	return solids, nil
}
