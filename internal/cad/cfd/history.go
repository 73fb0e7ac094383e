package cfd

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A solverLog follows what simpleFoam prints.
type solverLog struct {
	iteration int
	residuals map[string]float64 // of each field, at the start of the latest iteration
	targetMet bool
	progress  func() // called after every tenth iteration
	partial   []byte // a line that has not ended yet
}

var residualLine = regexp.MustCompile(`Solving for (\w+), Initial residual = ([^,]+),`)

func (l *solverLog) Write(p []byte) (int, error) {
	l.partial = append(l.partial, p...)
	for {
		line, rest, ended := bytes.Cut(l.partial, []byte("\n"))
		if !ended {
			return len(p), nil
		}
		l.read(string(line))
		l.partial = rest
	}
}

func (l *solverLog) read(line string) {
	if time, ok := strings.CutPrefix(line, "Time = "); ok {
		l.iteration, _ = strconv.Atoi(time)
	} else if match := residualLine.FindStringSubmatch(line); match != nil {
		residual, err := strconv.ParseFloat(match[2], 64)
		if err != nil || !(residual <= 1) {
			residual = 1 // the most that a residual can be, so that "nan" does not pass for small
		}
		l.residuals[match[1]] = residual
	} else if strings.HasPrefix(line, "SIMPLE solution converged") {
		l.targetMet = true
	} else if strings.HasPrefix(line, "ExecutionTime") && l.iteration%10 == 0 {
		l.progress()
	}
}

func (l *solverLog) largestResidual() (largest float64) {
	for _, residual := range l.residuals {
		largest = max(largest, residual)
	}
	return largest
}

// A history has what the solver measured at each iteration.
type history struct {
	pressure, flow map[string][]float64 // by port: the mean over the density, and the outflow in m³/s
	force          [][]float64          // on the wall, in N: three numbers each for the total, pressure and friction
	maxSpeed       float64              // at the end
}

func (r *run) readHistory(iterations int) (h history, err error) {
	read := func(name, file string, columns int) [][]float64 {
		var rows [][]float64
		if err == nil {
			rows, err = readTable(filepath.Join(r.dir, "postProcessing", name, "0", file), columns, iterations)
		}
		return rows
	}
	series := func(name string) (values []float64) {
		for _, row := range read(name, "surfaceFieldValue.dat", 1) {
			values = append(values, row[0])
		}
		return values
	}
	h = history{pressure: map[string][]float64{}, flow: map[string][]float64{}, force: read("forces", "force.dat", 9)}
	for _, port := range r.Ports {
		h.pressure[port], h.flow[port] = series("pressure_"+port), series("flow_"+port)
	}
	if rows := read("speed", "fieldMinMax.dat", 2); err == nil {
		h.maxSpeed = last(rows)[1]
	}
	return h, err
}

func last[T any](list []T) T { return list[len(list)-1] }

// readTable reads rows of an iteration's number and finite values, which must reach the last iteration.
// It returns the values.
func readTable(path string, columns, lastIteration int) (rows [][]float64, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reached := -1.0
	for line := range strings.Lines(strings.NewReplacer("(", " ", ")", " ").Replace(string(text))) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var row []float64
		for word := range strings.FieldsSeq(line) {
			if n, err := strconv.ParseFloat(word, 64); err == nil && math.Abs(n) < 1e100 {
				row = append(row, n)
			}
		}
		if len(row) != columns+1 {
			return nil, fmt.Errorf("%s has the line %.80q", filepath.Base(path), line)
		}
		reached, rows = row[0], append(rows, row[1:])
	}
	if reached != float64(lastIteration) {
		return nil, fmt.Errorf("%s ends before iteration %d", filepath.Base(path), lastIteration)
	}
	return rows, nil
}
