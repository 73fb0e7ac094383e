// Package harness runs tests the way users run the product: without root, and,
// because a guard may fail, in a network namespace that has only loopback.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Nobody is the user and group that commands run as when the tests run as root.
const Nobody = 65534

const (
	stageVariable = "KSUPERVISE_TEST_STAGE"
	binVariable   = "KSUPERVISE_TEST_BIN"
	repoVariable  = "KSUPERVISE_TEST_REPO"
)

// Main is the TestMain of end-to-end tests. It builds the given main packages,
// such as "./cmd/ksupervise", for Bin to find, and runs the tests in an empty
// network namespace. The tests keep their user; a Lab drops root for what it runs.
func Main(m *testing.M, packages ...string) { os.Exit(stage(m, false, packages)) }

// Unprivileged is the TestMain of a package whose tests start real programs
// themselves. It runs them in an empty network namespace, and not as root. Like Main, it builds the given packages first.
func Unprivileged(m *testing.M, packages ...string) { os.Exit(stage(m, true, packages)) }

// Bin returns the path of a program that Main built.
func Bin(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

// Repo returns the path of a file of the checkout. Nobody may be unable to reach it.
func Repo(name string) string { return filepath.Join(os.Getenv(repoVariable), name) }

// stage runs the test binary three times over: to build and make the namespace,
// to bring loopback up in it, and, with the rights for that given up, to test.
func stage(m *testing.M, drop bool, packages []string) int {
	// The parent-death signal and the ambient capabilities belong to a thread.
	runtime.LockOSThread()
	var err error
	switch os.Getenv(stageVariable) {
	case "":
		err = isolate(packages)
	case "isolated":
		err = settle(drop)
	default:
		return m.Run()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), 1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		return 1
	}
	return 0
}

func isolate(packages []string) error {
	dir, err := os.MkdirTemp("", "ks")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bin, tmp := filepath.Join(dir, "bin"), filepath.Join(dir, "t")
	err = errors.Join(os.Chmod(dir, 0o755), os.Mkdir(bin, 0o755), os.Mkdir(tmp, 0o700), os.Chmod(tmp, 0o777|os.ModeSticky))
	if err != nil {
		return err
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	repo := filepath.Dir(string(module))
	if len(packages) > 0 {
		build := exec.Command("go", append([]string{"build", "-o", bin + "/"}, packages...)...)
		build.Dir, build.Env, build.Stderr = repo, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
	}
	cmd := again("isolated", binVariable+"="+bin, repoVariable+"="+repo, "TMPDIR="+tmp)
	cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWNET
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot make a network namespace (where user namespaces are restricted, run the tests as root): %w", err)
	}
	return cmd.Wait()
}

func settle(drop bool) error {
	if err := loopbackUp(); err != nil {
		return fmt.Errorf("cannot bring up loopback (where user namespaces are restricted, run the tests as root): %w", err)
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	cmd := again("ready")
	if drop && os.Getuid() == 0 {
		home := filepath.Join(os.TempDir(), "home")
		if err := errors.Join(os.Mkdir(home, 0o700), os.Chown(home, Nobody, Nobody)); err != nil {
			return err
		}
		cmd.Env = append(cmd.Env, "HOME="+home, "PATH="+systemPath)
		cmd.Args = withoutTestLog(cmd.Args)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	}
	return cmd.Run()
}

// withoutTestLog drops the flag by which go test asks for a log in a directory that only root can write.
func withoutTestLog(args []string) []string {
	return slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile=") })
}

// again prepares the next stage.
func again(stage string, env ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(append(os.Environ(), stageVariable+"="+stage), env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
