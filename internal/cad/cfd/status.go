package cfd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
)

var versionLine = regexp.MustCompile(`Using: OpenFOAM-\S* \((\w+)\)|Using: OpenFOAM-(\S+)|\(Open\s?(?:MPI|RTE)\) (\S+)`)

// Version starts simpleFoam, to learn which OpenFOAM there is. The path is that of
// simpleFoam or its wrapper, and is empty if neither was found.
func Version(ctx context.Context) (path, version string, err error) {
	foam, err := findOpenFOAM(1)
	if err != nil {
		return "", "", err
	}
	if path = foam.wrapper; path == "" {
		path, _ = exec.LookPath("simpleFoam") // findOpenFOAM has found it
	}
	version, err = foam.version(ctx, step{argv: []string{"simpleFoam", "-help"}})
	return path, version, err
}

// MPIVersion is Version for the mpirun on PATH. scratch is a directory for it to work in.
func MPIVersion(ctx context.Context, scratch string) (path, version string, err error) {
	if path, err = exec.LookPath("mpirun"); err != nil {
		return "", "", diag.New(solverUnavailable, "mpirun was not found on PATH.", "Install it (Debian, Ubuntu: apt install openmpi-bin).")
	}
	version, err = installation{}.version(ctx, step{argv: []string{"mpirun", "--version"}, env: step{}.parallel(1, scratch).env})
	return path, version, err
}

func (foam installation) version(ctx context.Context, s step) (string, error) {
	var said strings.Builder
	s.log, s.limit = &said, time.Minute
	if _, err := foam.run(ctx, s.argv[0], s); err != nil {
		return "", err
	}
	if match := versionLine.FindStringSubmatch(said.String()); match != nil {
		return strings.Join(match[1:], ""), nil
	}
	return "unknown", nil
}

// A Status is the reply of the cfd_summary tool.
type Status struct {
	Solver struct {
		Available bool   `json:"available"`
		Version   string `json:"version,omitempty"`
	} `json:"solver"`
	State   string `json:"state,omitempty"` // of an output directory: running or finished
	*Result        // nil unless a run has finished there
	// Diagnostics have an error unless the run converged or, without a directory, OpenFOAM is available.
	Diagnostics []*diag.Diagnostic `json:"diagnostics"`
}

// StatusOf looks at OpenFOAM and, unless dir is empty, at an output directory.
func StatusOf(ctx context.Context, dir string) (status Status) {
	_, version, err := Version(ctx)
	status.Solver.Available, status.Solver.Version = err == nil, version
	if dir != "" {
		err = status.read(dir)
	}
	if err != nil {
		status.Diagnostics = append(status.Diagnostics, model.Diagnose(err))
	}
	return status
}

func (status *Status) read(dir string) error {
	if file, err := os.OpenFile(dir, unix.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
		defer file.Close()
		if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
			status.State = "running"
			return diag.New("cfd.run.unfinished", "A run is still at work in "+dir+".", "Ask again later, or repeat the call that started it, which waits for it.")
		}
	}
	s, err := readSaved(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("it has no %s", resultFile)
	}
	if err != nil {
		return diag.New(model.FileRead, fmt.Sprintf("There is no flow result in %s: %v.", dir, err), "Give the output directory of a run.")
	}
	status.State, status.Result = "finished", s.result(dir)
	status.Diagnostics = status.Result.Diagnostics
	return nil
}
