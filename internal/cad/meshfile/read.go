// Package meshfile reads and writes the file formats of triangle meshes.
package meshfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ksupervise/internal/mesh"
)

var objVertex = regexp.MustCompile(`(?im)(^|\r)\s*v[ \t]`)

// Sniff guesses a file's format from its content: "3mf", "obj", or else "stl".
func Sniff(data []byte) string {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return "3mf"
	}
	if text := asText(data); !strings.Contains(text, "\x00") && objVertex.MatchString(text) {
		return "obj"
	}
	return "stl"
}

// textDecoder reads UTF-8, or whatever a byte order mark announces. What is not valid is replaced.
func textDecoder() transform.Transformer { return unicode.BOMOverride(unicode.UTF8.NewDecoder()) }

func asText(data []byte) string {
	text, _, _ := transform.Bytes(textDecoder(), data)
	return string(text)
}

// A collector welds the triangles of a file, up to a limit.
type collector struct {
	welder       *mesh.Welder
	limit, count int
}

func newCollector(tolerance float64, limit int) *collector {
	return &collector{welder: mesh.NewWelder(tolerance), limit: limit}
}

func (c *collector) add(p, q, r mesh.Vec) error {
	if c.count++; c.count > c.limit {
		return fmt.Errorf("it has more triangles than the limit of %d", c.limit)
	}
	if !(p.Len()+q.Len()+r.Len() < 1e9) {
		return fmt.Errorf("triangle %d has a coordinate that is too large or not a number", c.count)
	}
	c.welder.Add(p, q, r, 0)
	return nil
}

func (c *collector) finish() (*mesh.Mesh, error) {
	if len(c.welder.Triangles) == 0 {
		return nil, errors.New("it has no triangles")
	}
	return &c.welder.Mesh, nil
}
