package cfd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
)

const (
	foamSetting = "KERNELCAD_OPENFOAM"
	installHint = "Install it (Debian, Ubuntu: apt install openfoam openmpi-bin), or set " + foamSetting + " to a wrapper such as openfoam2406."
	// debianProject is where Debian's package, which has no wrapper, keeps OpenFOAM's settings.
	debianProject = "/usr/share/openfoam"
)

// wrappers are the scripts of OpenFOAM's own packages. Each runs a shell line in OpenFOAM's environment.
var wrappers = []string{"openfoam2412", "openfoam2406", "openfoam2312", "openfoam"}

// An installation is a way to start OpenFOAM's programs.
type installation struct {
	wrapper string // empty if the programs are on PATH
}

func findOpenFOAM(cores int) (installation, error) {
	unavailable := func(problem string) (installation, error) {
		return installation{}, diag.New(solverUnavailable, problem, installHint)
	}
	set := os.Getenv(foamSetting)
	switch set {
	case "docker":
		return unavailable(foamSetting + " is docker, which this build does not use: a container would run outside the supervised process tree.")
	case "", "native":
	default:
		path, err := helper.Program{Name: "OpenFOAM", Setting: foamSetting}.Find()
		if err != nil {
			return unavailable(model.Diagnose(err).Message)
		}
		return installation{path}, nil
	}
	if _, err := exec.LookPath("simpleFoam"); err == nil {
		if _, err := exec.LookPath("mpirun"); err != nil && cores > 1 {
			return unavailable("Several cores need Open MPI, and mpirun was not found on PATH.")
		}
		return installation{}, nil
	}
	for _, name := range wrappers {
		if path, err := exec.LookPath(name); err == nil && set == "" {
			return installation{path}, nil
		}
	}
	return unavailable("OpenFOAM was not found: simpleFoam is not on PATH.")
}

// anywhere are the variables with which OpenFOAM runs in any directory. It rejects a space
// in either, and with no home it reads no user's settings.
var anywhere = []string{"PWD=/proc/self/cwd", "HOME=/nonexistent"}

// A step is one run of one of OpenFOAM's programs, in a case directory.
type step struct {
	argv  []string // plain words, which need no quoting
	env   []string
	dir   string
	log   io.Writer
	limit time.Duration
}

func (foam installation) run(ctx context.Context, name string, s step) (stderr string, err error) {
	job := helper.Job{Dir: s.dir, Stdout: s.log, Limit: s.limit, Env: s.env}
	if foam.wrapper != "" {
		// The wrapper's shell sets PWD again.
		job.Path, job.Args = foam.wrapper, []string{"-c", strings.Join(slices.Concat([]string{"exec", "env"}, anywhere, s.argv), " ")}
		return helper.Program{Name: name}.Run(ctx, job)
	}
	if job.Path, err = exec.LookPath(s.argv[0]); err != nil {
		return "", diag.New(solverUnavailable, s.argv[0]+" was not found on PATH.", installHint)
	}
	job.Args, job.Env = s.argv[1:], slices.Concat(job.Env, anywhere)
	if os.Getenv("WM_PROJECT_DIR") == "" {
		job.Env = append(job.Env, "WM_PROJECT_DIR="+debianProject)
	}
	return helper.Program{Name: name}.Run(ctx, job)
}

// parallel returns a step that runs on several cores of this machine. Open MPI keeps its files in scratch.
// mpirun listens on every address while it runs: no setting prevents that, and it does not start without the listener.
func (s step) parallel(cores int, scratch string) step {
	// Open MPI gives each rank a process group of its own, and a PWD of its own choice.
	// setpriv has the kernel end a rank when mpirun ends, however that happens.
	s.argv = slices.Concat([]string{"mpirun", "-np", fmt.Sprint(cores), "setpriv", "--pdeathsig", "KILL", "env"}, anywhere, s.argv, []string{"-parallel"})
	s.env = slices.Concat(s.env, []string{
		"OMPI_MCA_orte_tmpdir_base=" + scratch, "OMPI_MCA_btl_vader_backing_directory=" + scratch,
		// All settings are here, so the site's, which are for its cluster, are not read.
		"OPAL_SYSCONFDIR=" + scratch, "PMIX_MCA_psec=native",
		// The ranks talk through shared memory, and nothing is started elsewhere, even in a Slurm job.
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_btl_vader_single_copy_mechanism=none",
		"OMPI_MCA_osc=sm", "OMPI_MCA_shmem=mmap", "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_orte_default_hostfile=none",
		"OMPI_MCA_plm=isolated", "OMPI_MCA_ras=^slurm,gridengine", "OMPI_MCA_reachable=weighted",
		// A description of the machine takes the place of a survey of /sys, PCI and the X displays.
		fmt.Sprintf("HWLOC_SYNTHETIC=core:%d pu:1", cores), "HWLOC_COMPONENTS=synthetic,stop", "HWLOC_PLUGINS_PATH=/nonexistent",
		"OMPI_MCA_hwloc_base_binding_policy=none", "OMPI_MCA_rmaps_base_oversubscribe=1",
		// On a busy machine, a rank that spins takes the time of the rank that it waits for.
		"OMPI_MCA_mpi_yield_when_idle=1",
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	})
	return s
}
