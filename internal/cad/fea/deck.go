package fea

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"ksupervise/internal/cad/model"
)

// deck returns CalculiX's input for one linear static step, in mm, N and MPa. It
// holds nothing of the user's but numbers, each within CalculiX's 20 columns.
func deck(m *tetMesh, material model.Material, fixed []int, forces []vec) []byte {
	var b bytes.Buffer
	b.WriteString("*NODE, NSET=NALL\n")
	for i, at := range m.nodes {
		fmt.Fprintf(&b, "%d, %.12g, %.12g, %.12g\n", i+1, at[0], at[1], at[2])
	}
	b.WriteString("*ELEMENT, TYPE=C3D10, ELSET=EALL\n")
	for i, tet := range m.tets {
		fmt.Fprint(&b, i+1)
		for _, node := range tet {
			fmt.Fprintf(&b, ", %d", node+1)
		}
		b.WriteByte('\n')
	}
	b.WriteString("*NSET, NSET=NFIXED\n")
	for _, node := range fixed {
		fmt.Fprintf(&b, "%d,\n", node+1)
	}
	fmt.Fprintf(&b, "*MATERIAL, NAME=SOLID\n*ELASTIC\n%.11e, %.11e\n", material.E, material.Nu)
	b.WriteString("*SOLID SECTION, ELSET=EALL, MATERIAL=SOLID\n*STEP\n*STATIC\n*BOUNDARY\nNFIXED, 1, 3\n*CLOAD\n")
	for node, force := range forces {
		for axis, component := range force {
			if component != 0 {
				fmt.Fprintf(&b, "%d, %d, %.11e\n", node+1, axis+1, component)
			}
		}
	}
	b.WriteString("*NODE FILE\nU\n*EL FILE\nS, ERR\n*NODE PRINT, NSET=NFIXED, TOTALS=ONLY\nRF\n*END STEP\n")
	return b.Bytes()
}

// A solution holds the solver's results, by node.
type solution struct {
	displacement []vec
	vonMises     []float64
	errorPercent []float64 // CalculiX's estimate, from the stress gradient within elements
}

// readFrd reads CalculiX's result file, whose columns have fixed widths and may touch.
func readFrd(r io.Reader, nodeCount int) (*solution, error) {
	s := &solution{make([]vec, nodeCount), make([]float64, nodeCount), make([]float64, nodeCount)}
	blocks := map[string]struct {
		columns int
		store   func(node int, v []float64)
	}{
		"DISP":   {3, func(node int, v []float64) { s.displacement[node] = vec(v) }},
		"STRESS": {6, func(node int, v []float64) { s.vonMises[node] = vonMises(v) }},
		"ERROR":  {1, func(node int, v []float64) { s.errorPercent[node] = v[0] }},
	}
	name, rows := "", map[string]int{}
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		line := lines.Text()
		if title, ok := strings.CutPrefix(line, " -4  "); ok {
			name, _, _ = strings.Cut(title, " ")
		}
		block, wanted := blocks[name]
		if !wanted || !strings.HasPrefix(line, " -1") {
			continue
		}
		node, values, err := frdRow(line, block.columns)
		if err != nil || node < 1 || node > nodeCount {
			return nil, fmt.Errorf("bad result %.90q", line)
		}
		block.store(node-1, values)
		rows[name]++
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	for _, name := range []string{"DISP", "STRESS", "ERROR"} {
		if rows[name] != nodeCount {
			return nil, fmt.Errorf("%s is given for %d of %d nodes", name, rows[name], nodeCount)
		}
	}
	return s, nil
}

func frdRow(line string, columns int) (node int, values []float64, err error) {
	const start, width = 13, 12
	if len(line) < start+columns*width {
		return 0, nil, io.ErrUnexpectedEOF
	}
	fields := make([]string, columns)
	for i := range fields {
		fields[i] = line[start+i*width:][:width]
	}
	if node, err = strconv.Atoi(strings.TrimSpace(line[3:start])); err != nil {
		return 0, nil, err
	}
	values, err = parseNumbers(fields)
	return node, values, err
}

// vonMises takes the stresses xx, yy, zz, xy, yz and zx.
func vonMises(s []float64) float64 {
	normal, shear := vec{s[0] - s[1], s[1] - s[2], s[2] - s[0]}, vec(s[3:])
	return math.Sqrt(normal.Dot(normal)/2 + 3*shear.Dot(shear))
}

// readTotalForce reads the sum over the fixed nodes from CalculiX's .dat file. It
// is their reaction plus whatever load was applied to those nodes themselves.
func readTotalForce(r io.Reader) (vec, error) {
	text, err := io.ReadAll(r)
	if err != nil {
		return vec{}, err
	}
	_, rest, _ := strings.Cut(string(text), "total force")
	_, rest, _ = strings.Cut(rest, "\n")
	fields := strings.Fields(rest)
	if len(fields) < 3 {
		return vec{}, errors.New("the reaction force is missing")
	}
	total, err := parseNumbers(fields[:3])
	if err != nil {
		return vec{}, err
	}
	return vec(total), nil
}
