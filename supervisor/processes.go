package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/syscalls"
)

// aim lets a call go ahead if the process that it names is the tree's. A number
// in a PID namespace that the tree made can name no other.
func (s *Supervisor) aim(c *call, pid int, decision diag.Decision) outcome {
	switch {
	case pid <= 0 || s.tree.HasProcess(pid) || !sharesNamespace(c.task.tid, "pid") || readStatus(pid).dead():
		return proceed
	case errors.Is(unix.Kill(pid, 0), unix.ESRCH):
		return fail(unix.ESRCH)
	}
	return s.forbid(c, decision, fmt.Sprintf("process %d is outside the supervised tree", pid))
}

// aimAtGroup lets a call go ahead if a process group is one that the tree made.
func (s *Supervisor) aimAtGroup(c *call, group int, decision diag.Decision) outcome {
	if !sharesNamespace(c.task.tid, "pid") || group != unix.Getpgrp() && (len(s.members(group)) > 0 || !s.hasOutsider(group)) {
		return proceed
	}
	return s.forbid(c, decision, fmt.Sprintf("process group %d reaches outside the supervised tree", group))
}

// members returns the tree's processes in a group.
func (s *Supervisor) members(group int) (pids []int) {
	for tid, t := range s.tree.tasks {
		if its, err := unix.Getpgid(tid); tid == t.pid && err == nil && its == group {
			pids = append(pids, tid)
		}
	}
	return pids
}

// hasOutsider reports whether a group has a living process outside the tree. The
// group of a helper that has just ended may still have dead ones, which go as we look.
func (s *Supervisor) hasOutsider(group int) bool {
	exists := func() bool { return !errors.Is(unix.Kill(-group, 0), unix.ESRCH) }
	if !exists() {
		return false
	}
	seen := false
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if its, err := unix.Getpgid(pid); pid <= 0 || err != nil || its != group {
			continue
		}
		status := readStatus(pid)
		if status != "" && !status.dead() && status.number("TracerPid") != s.tree.tracer {
			return true
		}
		seen = seen || status != ""
	}
	return !seen && exists() // /proc may hide them
}

func (s *Supervisor) signal(c *call) outcome {
	signal := unix.Signal(c.int(1))
	if strings.Contains(c.Name, "tg") {
		signal = unix.Signal(c.int(2))
	}
	decision := diag.Deny
	if signal == 0 { // it only asks whether the process is there
		decision = diag.Probe
	}
	if c.Value == syscalls.None {
		return s.signalDescriptor(c, signal, decision)
	}
	pid := c.int(c.Value)
	if c.Name != "kill" || pid > 0 {
		return s.aim(c, pid, decision)
	}
	if pid != 0 && !sharesNamespace(c.task.tid, "pid") {
		return proceed
	}
	// The tree starts in the supervisor's process group, which may hold the rest of
	// a pipeline. There, and for "everyone", the signal goes to the tree's part only.
	var pids []int
	switch group, err := unix.Getpgid(c.task.pid); {
	case err != nil:
		return s.trouble(err)
	case pid == -1:
		for tid, t := range s.tree.tasks {
			if tid == t.pid && tid != c.task.pid {
				pids = append(pids, tid)
			}
		}
	case pid == 0 && group != unix.Getpgrp():
		pids = []int{-group} // not left to the kernel: the caller could change its group meanwhile
	case pid == 0 || -pid == unix.Getpgrp():
		pids = s.members(unix.Getpgrp())
	default:
		return s.aimAtGroup(c, -pid, decision)
	}
	var err error = unix.ESRCH
	for _, pid := range pids {
		if sent := unix.Kill(pid, signal); err != nil {
			err = sent
		}
	}
	return answer(err)
}

// signalDescriptor judges pidfd_send_signal. The descriptor can be swapped, so
// unless the floor bounds signals the supervisor sends this one itself.
func (s *Supervisor) signalDescriptor(c *call, signal unix.Signal, decision diag.Decision) outcome {
	fd := strconv.Itoa(c.int(0))
	pid := readFields(procPath(c.task.tid, "fdinfo/"+fd)).number("Pid")
	if pid == 0 { // a directory /proc/PID serves too
		dir, _ := os.Readlink(procPath(c.task.tid, "fd/"+fd))
		pid, _ = strconv.Atoi(strings.TrimPrefix(dir, "/proc/"))
	}
	switch {
	case pid > 0 && !s.tree.HasProcess(pid) && !readStatus(pid).dead() && unix.Kill(pid, 0) == nil:
		return s.forbid(c, decision, fmt.Sprintf("process %d is outside the supervised tree", pid))
	case s.floor.abi >= abiScopes:
		return proceed
	case pid == 0:
		return fail(unix.EBADF)
	case c.int(3) != 0:
		return fail(unix.EINVAL)
	case pid < 0 || !s.tree.HasProcess(pid):
		return fail(unix.ESRCH)
	}
	return answer(unix.Kill(pid, signal))
}

func (s *Supervisor) actOnProcess(c *call) outcome {
	const ioprioOfProcess = 1
	pid := c.int(c.Value)
	switch {
	case c.Name == "pidfd_open":
		return s.aim(c, pid, diag.Probe)
	case c.Name == "setpgid":
		// Joining an outsider's group would make it look like one of the tree's.
		if pid <= 0 || pid == unix.Getpgrp() || s.tree.HasProcess(pid) {
			return proceed
		}
		return s.aimAtGroup(c, pid, diag.Deny)
	case c.Name == "setpriority" && c.int(0) != unix.PRIO_PROCESS, c.Name == "ioprio_set" && c.int(0) != ioprioOfProcess:
		return s.forbid(c, diag.Deny, "a whole group or user reaches outside the supervised tree")
	}
	return s.aim(c, pid, diag.Deny)
}

func (s *Supervisor) control(c *call) outcome {
	switch option := c.int(c.Value); {
	case c.Name == "prctl" && option == syscalls.PrivatePrctl:
		return s.answerHotline(c)
	case c.Name == "prctl" && c.args[1] == 0:
		// A process that is not dumpable is hidden from an unprivileged tracer, so it only hears that it is.
		return outcome{}
	case c.Name == "prctl", option == unix.F_SETOWN_EX && s.floor.abi >= abiScopes:
		return proceed
	case option == unix.F_SETOWN_EX:
		return s.forbid(c, diag.Deny, "F_SETOWN_EX could aim signals outside the supervised tree on this kernel")
	case c.int(2) < 0:
		return s.aimAtGroup(c, -c.int(2), diag.Deny)
	}
	return s.aim(c, c.int(2), diag.Deny)
}
