// Package stub confines a command and starts it. Go cannot run code between fork
// and exec, so the supervisor starts its own program again, with Environment, and
// this package's initialisation takes that process over.
//
// It does not import os, directly or not. That lets it run before the other
// packages are initialised, which would double the time that it takes.
package stub

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Environment is the whole environment of a stub. The command's own comes with the Plan.
var Environment = []string{"KSUPERVISE_STUB=1", "GOMAXPROCS=1"}

// gateFD is a socket to the supervisor. It gives a Plan, and then one more byte when the stub is
// being traced. It is the stub's stdin, stdout and stderr, so that if the Go runtime fails, the
// supervisor gets the message and the command's stderr does not.
const gateFD = 2

// Failed is the exit status of a stub that could not confine itself. It has then written why to the gate.
const Failed = 125

// KeptCapabilities let root work in a workspace that belongs to someone else. The
// floor and the supervisor bound them as they do the owner's rights. Without
// CAP_SETUID, every tracee keeps the supervisor's user.
const KeptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER

func init() {
	if !slices.Equal(syscall.Environ(), Environment) {
		return
	}
	// Initialisation runs on the main thread, which is the one that gets traced.
	runtime.LockOSThread()
	plan, ok := readPlan(gateFD)
	if !ok || !readFull(gateFD, make([]byte, 1)) {
		unix.Exit(Failed) // not traced; the supervisor says why
	}
	if step, err := confine(&plan); err != nil {
		_, _ = unix.Write(gateFD, []byte(step+": "+err.Error()))
		unix.Exit(Failed)
	}
	for fd, stream := range plan.Streams {
		if unix.Dup3(stream, fd, 0) != nil {
			unix.Exit(Failed)
		}
	}
	err := syscall.Exec(plan.Path, plan.Argv, plan.Env)
	if errors.Is(err, unix.ENOEXEC) { // a script without a first line, as in the shell
		err = syscall.Exec("/bin/sh", append([]string{"sh", plan.Path}, plan.Argv[1:]...), plan.Env)
	}
	if errors.Is(err, unix.ENOENT) {
		quit(127, plan.Name, err)
	}
	quit(126, plan.Name, err)
}

func quit(status int, step string, err error) {
	_, _ = unix.Write(2, []byte("ksupervise: "+step+": "+err.Error()+"\n"))
	unix.Exit(status)
}

// confine puts the calling thread under the floor and the filter, or says which
// step failed. The process's other threads end at exec.
func confine(plan *Plan) (step string, err error) {
	if err := unix.Fchdir(plan.Dir); err != nil {
		return "entering the working directory", err
	}
	if err := closeInherited(); err != nil {
		return "closing inherited descriptors", err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return "setting no_new_privs", err
	}
	if err := dropCapabilities(); err != nil {
		return "dropping capabilities", err
	}
	if plan.Floor >= 0 {
		if _, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(plan.Floor), 0, 0); errno != 0 {
			return "the Landlock floor was refused; it needs a container profile that allows it, and fewer than 16 Landlock sandboxes around it", errno
		}
	}
	program := unix.SockFprog{Len: uint16(len(plan.Filter)), Filter: unsafe.SliceData(plan.Filter)}
	listener, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, uintptr(plan.FilterFlags), uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return "the seccomp filter was refused; it needs CONFIG_SECCOMP_FILTER, and a container profile that allows seccomp", errno
	}
	if plan.FilterFlags&unix.SECCOMP_FILTER_FLAG_NEW_LISTENER != 0 {
		// The listener is closed at exec, so the command never has it.
		return "sending the seccomp listener", unix.Sendmsg(gateFD, []byte{0}, unix.UnixRights(int(listener)), nil, 0)
	}
	return "", nil
}

// closeInherited marks every descriptor above 2 to be closed at exec.
func closeInherited() error {
	if unix.CloseRange(3, ^uint(0), unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	// Older container profiles deny that call.
	dir, err := unix.Open("/proc/self/fd", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	for buffer := make([]byte, 4096); ; {
		n, err := unix.Getdents(dir, buffer)
		if n <= 0 {
			return err
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if fd, _ := strconv.Atoi(name); fd > 2 {
				unix.CloseOnExec(fd)
			}
		}
	}
}

// dropCapabilities leaves the calling thread only the kept ones. Under
// no_new_privs, exec gives none back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var own [2]unix.CapUserData
	if err := unix.Capget(&header, &own[0]); err != nil || own[0].Permitted|own[1].Permitted == 0 {
		return err
	}
	for c := range uintptr(64) {
		if KeptCapabilities&(uint64(1)<<c) == 0 {
			_ = unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) // tidiness only, and needs CAP_SETPCAP
		}
	}
	kept := own[0].Permitted & KeptCapabilities
	own = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &own[0])
}
