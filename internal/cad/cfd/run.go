package cfd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
)

// A run is a plan being carried out.
type run struct {
	*plan
	foam  installation
	files map[string][]byte
	dir   string // of the case
}

// solve meshes and solves the case in r.dir.
func (r *run) solve(ctx context.Context) (Summary, error) {
	if err := safefile.WriteAll(ctx, r.dir, r.files); err != nil {
		return Summary{}, err
	}
	quality, err := r.makeMesh(ctx)
	if err != nil {
		return Summary{}, recoded(err, meshFailed, "Try another mesh size.")
	}
	r.Options.report("Solving %d cells", quality.Cells)
	log := &solverLog{residuals: map[string]float64{}}
	if err := r.runSolver(ctx, log); err != nil && log.iteration == 0 && r.Options.Cores > 1 {
		return Summary{}, recoded(err, solveFailed, "Try one core. Open MPI does not start unless it may listen on every address.")
	} else if err != nil {
		return Summary{}, recoded(err, solveFailed, "If the solution diverged, try another mesh size, or a turbulence model that suits the Reynolds number.")
	}
	history, err := r.readHistory(log.iteration)
	if err != nil {
		return Summary{}, diag.New(solveFailed, fmt.Sprintf("simpleFoam left no usable results: %v.", err), "Check that the disk has room, and try another mesh size.")
	}
	if r.Options.VTK {
		r.Options.report("Writing VTK files")
		if err := r.execute(ctx, r.Options.MeshLimit, nil, "foamToVTK", "-latestTime"); err != nil {
			return Summary{}, err
		}
	}
	return r.summarize(quality, log, history), nil
}

// recoded gives the failure of a program the code of its stage. A time-out keeps its own.
func recoded(err error, code, hint string) error {
	if d := model.Diagnose(err); d.Code == helper.Failed {
		return diag.New(code, d.Message, hint)
	}
	return err
}

var (
	fatalError = regexp.MustCompile(`(?s)FOAM FATAL (?:IO )?ERROR.*?\n(.*?)(?:From |FOAM (?:exiting|aborting|parallel)|$)`)
	cellCount  = regexp.MustCompile(`(?m)^\s*cells:\s+(\d+)`)
	meshVolume = regexp.MustCompile(`Total volume = (\S+)\.\s`)
	meshFault  = regexp.MustCompile(`(?m)^\s*\*\*\*(.*)`)
)

// execute runs one program in the case, and keeps what it prints as log.NAME. watch, if not nil, gets that too.
func (r *run) execute(ctx context.Context, limit time.Duration, watch io.Writer, argv ...string) error {
	name := argv[0]
	log, err := os.Create(filepath.Join(r.dir, "log."+name))
	if err != nil {
		return err
	}
	defer log.Close()
	buffered := bufio.NewWriter(log)
	s := step{argv: argv, dir: r.dir, log: buffered, limit: limit}
	if watch != nil {
		s.log = io.MultiWriter(buffered, watch)
	}
	if name == "simpleFoam" && r.Options.Cores > 1 {
		scratch, err := os.MkdirTemp("", "kernelcad-mpi-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		s = s.parallel(r.Options.Cores, scratch)
	}
	stderr, err := r.foam.run(ctx, name, s)
	if err == nil || model.Diagnose(err).Code != helper.Failed {
		return errors.Join(err, buffered.Flush())
	}
	if match := fatalError.FindStringSubmatch(stderr); match != nil {
		return diag.New(helper.Failed, fmt.Sprintf("%s failed. It said: %.400s", name, strings.Join(strings.Fields(match[1]), " ")), "")
	} else if strings.Contains(stderr, "sigFpe") {
		return diag.New(helper.Failed, name+" stopped at a number that is out of range: the computation diverged.", "")
	}
	return err
}

func (r *run) makeMesh(ctx context.Context) (quality MeshQuality, err error) {
	r.Options.report("Meshing at %.3g mm", r.cell)
	var report strings.Builder
	limit := r.Options.MeshLimit
	if err := r.execute(ctx, limit, nil, "blockMesh"); err != nil {
		return quality, err
	}
	if err := r.execute(ctx, limit, nil, "snappyHexMesh", "-overwrite"); err != nil {
		return quality, err
	}
	if err := r.execute(ctx, limit, &report, "checkMesh"); err != nil {
		return quality, err
	}
	return r.judgeMesh(report.String())
}

// judgeMesh reads the report of checkMesh. A mesh that is not of the planned fluid is an error.
func (p *plan) judgeMesh(report string) (MeshQuality, error) {
	quality := MeshQuality{CellSize: p.cell, Problems: []string{}}
	cells, volume := cellCount.FindStringSubmatch(report), meshVolume.FindStringSubmatch(report)
	for _, fault := range meshFault.FindAllStringSubmatch(report, -1) {
		quality.Problems = append(quality.Problems, strings.TrimRight(strings.Join(strings.Fields(fault[1]), " "), "."))
	}
	if cells == nil || volume == nil {
		return quality, diag.New(meshFailed, "checkMesh found no usable mesh. "+strings.Join(quality.Problems, "; "), "Try another mesh size.")
	}
	quality.Cells, _ = strconv.Atoi(cells[1])
	hasPatch := func(name string) bool {
		return regexp.MustCompile(`(?m)^\s*` + name + `\s+[1-9]\d*\s+\d`).MatchString(report)
	}
	const finer = "Use a smaller mesh size: each opening and gap needs several cells across it."
	for _, name := range append([]string{wall}, p.Ports...) {
		if !hasPatch(name) {
			return quality, diag.New(meshFailed, fmt.Sprintf("Cells of %.3g mm miss the %s.", p.cell, name), finer)
		}
	}
	if !p.External {
		meshed, _ := strconv.ParseFloat(volume[1], 64)
		switch share := meshed * metre * metre * metre / p.volume; {
		case hasPatch("sides"):
			return quality, diag.New(meshFailed, "The mesh leaks out of the passage.", finer)
		case share < 0.95 || share > 1.05:
			quality.Problems = append(quality.Problems, fmt.Sprintf("the mesh has %.0f %% of the fluid's volume", 100*share))
		}
	}
	quality.OK = len(quality.Problems) == 0
	return quality, nil
}

func (r *run) runSolver(ctx context.Context, log *solverLog) error {
	log.progress = func() {
		r.Options.report("Iteration %d of at most %d, residual %.1e", log.iteration, r.Iterations, log.largestResidual())
	}
	if r.Options.Cores == 1 {
		return r.execute(ctx, r.Options.SolveLimit, log, "simpleFoam")
	}
	if err := r.execute(ctx, r.Options.MeshLimit, nil, "decomposePar"); err != nil {
		return err
	}
	if err := r.execute(ctx, r.Options.SolveLimit, log, "simpleFoam"); err != nil {
		return err
	}
	err := r.execute(ctx, r.Options.MeshLimit, nil, "reconstructPar", "-latestTime")
	for i := range r.Options.Cores {
		err = errors.Join(err, os.RemoveAll(filepath.Join(r.dir, fmt.Sprint("processor", i))))
	}
	return err
}
