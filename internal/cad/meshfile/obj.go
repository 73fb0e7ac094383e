package meshfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"ksupervise/internal/cad/mesh"
)

// maxCorners limits a polygon, since the time to split one grows with the cube of its corners at worst.
const maxCorners = 1000

const maxLine = 1 << 20

var lineEnds = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r\n", "\n", "\r", "\n")

// readOBJ reads the vertices and faces of a Wavefront OBJ file. It opens no material library.
func (c *collector) readOBJ(data []byte) error {
	text, err := io.ReadAll(asText(data))
	if err != nil {
		return err
	}
	var vertices []mesh.Vec
	number := 0
	for line := range strings.Lines(lineEnds.Replace(string(text))) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if len(line) > maxLine {
			return fmt.Errorf("line %d is longer than %d bytes", number, maxLine)
		}
		switch words := strings.Fields(line); {
		case c.ctx.Err() != nil:
			return c.ctx.Err()
		case len(words) == 0:
		case strings.EqualFold(words[0], "v"):
			var v []float64
			if v, err = numbers(words[1:], 3); err == nil {
				vertices = append(vertices, mesh.Vec(v))
			}
		case strings.EqualFold(words[0], "f"):
			err = c.addFace(words[1:], vertices)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

// numbers parses the first n words.
func numbers(words []string, n int) ([]float64, error) {
	if len(words) < n {
		return nil, fmt.Errorf("%d numbers are needed", n)
	}
	values := make([]float64, n)
	for i := range values {
		var err error
		if values[i], err = strconv.ParseFloat(words[i], 64); err != nil {
			return nil, fmt.Errorf("%.20q is not a number", words[i])
		}
	}
	return values, nil
}

func (c *collector) addFace(words []string, vertices []mesh.Vec) error {
	if len(words) < 3 || len(words) > maxCorners {
		return fmt.Errorf("a face needs 3 to %d corners", maxCorners)
	}
	var polygon []mesh.Vec
	for _, word := range words {
		word, _, _ = strings.Cut(word, "/")
		i, err := strconv.Atoi(word)
		if i < 0 {
			i += len(vertices) + 1
		}
		if err != nil || i < 1 || i > len(vertices) {
			return fmt.Errorf("there is no vertex %.20q", word)
		}
		polygon = append(polygon, vertices[i-1])
	}
	var normal mesh.Vec
	for i, p := range polygon {
		normal = normal.Add(p.Cross(polygon[(i+1)%len(polygon)]))
	}
	// A fan would overlap itself on a concave face, so ears are cut off one by one.
	for i, tried := 0, 0; len(polygon) > 3; i = (i + 1) % len(polygon) {
		ear := [3]mesh.Vec{polygon[(i+len(polygon)-1)%len(polygon)], polygon[i], polygon[(i+1)%len(polygon)]}
		if !isEar(ear, polygon, normal) {
			if tried++; tried > len(polygon) {
				return errors.New("the face crosses itself or has no area")
			}
			continue
		}
		if err := c.add(ear[0], ear[1], ear[2]); err != nil {
			return err
		}
		polygon, tried = slices.Delete(polygon, i, i+1), 0
	}
	return c.add(polygon[0], polygon[1], polygon[2])
}

// isEar reports whether a corner is convex and its triangle touches no other corner.
func isEar(ear [3]mesh.Vec, polygon []mesh.Vec, normal mesh.Vec) bool {
	left := func(from, to, p mesh.Vec) float64 { return to.Sub(from).Cross(p.Sub(from)).Dot(normal) }
	hair := 1e-12 * normal.Dot(normal)
	return left(ear[0], ear[1], ear[2]) > hair && !slices.ContainsFunc(polygon, func(p mesh.Vec) bool {
		return !slices.Contains(ear[:], p) && min(left(ear[0], ear[1], p), left(ear[1], ear[2], p), left(ear[2], ear[0], p)) >= -hair
	})
}
