package fea

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// The element types of gmsh that matter here.
const (
	mshTriangle6 = 9
	mshTet10     = 11
)

var errTooManyElements = errors.New("too many elements")

// readMsh reads gmsh's text format 2.2. faceOf gives the model's face for each of gmsh's surfaces.
func readMsh(r io.Reader, faceOf map[int]int) (*tetMesh, error) {
	p := mshParser{tetMesh: tetMesh{skin: map[int][][6]int{}}, index: map[int]int{}, faceOf: faceOf}
	section := ""
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		var err error
		switch fields := strings.Fields(lines.Text()); {
		case len(fields) == 1 && fields[0][0] == '$':
			section = fields[0]
		case section == "$Nodes" && len(fields) > 1:
			err = p.node(fields)
		case section == "$Elements" && len(fields) > 1:
			err = p.element(fields)
		}
		if err != nil {
			return nil, fmt.Errorf("line %.80q: %w", lines.Text(), err)
		}
	}
	switch {
	case lines.Err() != nil:
		return nil, lines.Err()
	case section != "$EndElements":
		return nil, errors.New("the file is cut short")
	case len(p.tets) == 0:
		return nil, errors.New("it has no tetrahedra")
	}
	return &p.tetMesh, nil
}

type mshParser struct {
	tetMesh
	index  map[int]int // of a node, by gmsh's tag
	faceOf map[int]int
}

// node reads "tag x y z".
func (p *mshParser) node(fields []string) error {
	if len(fields) != 4 {
		return errors.New("not a node")
	}
	tag, err := strconv.Atoi(fields[0])
	if err != nil {
		return err
	}
	at, err := parseNumbers(fields[1:])
	if err != nil {
		return err
	}
	p.index[tag] = len(p.nodes)
	p.nodes = append(p.nodes, vec(at))
	return nil
}

// element reads "tag type 2 group entity node…".
func (p *mshParser) element(fields []string) error {
	numbers := make([]int, len(fields))
	for i, field := range fields {
		var err error
		if numbers[i], err = strconv.Atoi(field); err != nil {
			return err
		}
	}
	kind := numbers[1]
	if kind != mshTet10 && kind != mshTriangle6 {
		return nil
	}
	nodes := numbers[min(5, len(numbers)):]
	for i, tag := range nodes {
		var known bool
		if nodes[i], known = p.index[tag]; !known {
			return fmt.Errorf("there is no node %d", tag)
		}
	}
	switch {
	case kind == mshTet10 && len(p.tets) == maxElements:
		return errTooManyElements
	case kind == mshTet10 && len(nodes) == 10:
		nodes[8], nodes[9] = nodes[9], nodes[8] // gmsh's order to CalculiX's
		p.tets = append(p.tets, [10]int(nodes))
	case kind == mshTriangle6 && len(nodes) == 6:
		if face, ok := p.faceOf[numbers[4]]; ok {
			p.skin[face] = append(p.skin[face], [6]int(nodes))
		}
	default:
		return errors.New("wrong number of nodes")
	}
	return nil
}

// parseNumbers reads finite numbers.
func parseNumbers(fields []string) ([]float64, error) {
	numbers := make([]float64, len(fields))
	for i, field := range fields {
		var err error
		if numbers[i], err = strconv.ParseFloat(strings.TrimSpace(field), 64); err != nil || !finite(numbers[i]) {
			return nil, fmt.Errorf("%.40q is not a finite number", field)
		}
	}
	return numbers, nil
}
