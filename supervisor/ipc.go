package supervisor

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/syscalls"
)

// An ipcObject is a System V segment, semaphore set or queue. The tree may use
// only those that it made.
type ipcObject struct {
	kind string
	id   int
}

var ipcCalls = map[string]struct {
	get, control uintptr
	listing      []int // the commands, such as IPC_INFO and SHM_STAT, that take a place in the kernel's table instead of an id
}{
	"shm": {unix.SYS_SHMGET, unix.SYS_SHMCTL, []int{3, 13, 14, 15}},
	"sem": {unix.SYS_SEMGET, unix.SYS_SEMCTL, []int{3, 18, 19, 20}},
	"msg": {unix.SYS_MSGGET, unix.SYS_MSGCTL, []int{3, 11, 12, 13}},
}

const outsidersIPC = "that System V object was not made by the supervised tree"

func (s *Supervisor) useIPC(c *call) outcome {
	if !sharesNamespace(c.task.tid, "ipc") { // one that the tree made, whose ids mean nothing here
		return proceed
	}
	if c.Flags != syscalls.None {
		return s.getIPC(c)
	}
	if c.Value != 0 && slices.Contains(ipcCalls[c.Op].listing, c.int(c.Value)&0xff) {
		return s.forbid(c, diag.Probe, outsidersIPC)
	}
	object := ipcObject{c.Op, c.int(0)}
	switch {
	case s.ipc[object]:
		return proceed
	case object.control(unix.IPC_STAT) == unix.EINVAL:
		return fail(unix.EINVAL)
	}
	return s.forbid(c, diag.Deny, outsidersIPC)
}

// getIPC lets a key lead to one of the tree's objects, or to a new one.
func (s *Supervisor) getIPC(c *call) outcome {
	kind, key := c.Op, c.int(0)
	if key == unix.IPC_PRIVATE {
		c.then(func(id int64) { s.noteIPC(kind, id) })
		return proceed
	}
	id, _, errno := unix.Syscall(ipcCalls[kind].get, uintptr(key), 0, 0)
	switch {
	case errno == 0 && s.ipc[ipcObject{kind, int(id)}]:
		return proceed
	case errno != unix.ENOENT && c.flags()&unix.IPC_EXCL != 0:
		return fail(unix.EEXIST)
	case errno != unix.ENOENT:
		return s.forbid(c, diag.Deny, outsidersIPC)
	case c.flags()&unix.IPC_CREAT == 0:
		return fail(unix.ENOENT)
	}
	// The supervisor makes it, so that it is known as the tree's before the next call is judged.
	return s.asTracee(c.task.tid, func() outcome {
		args := c.args
		args[c.Flags] |= unix.IPC_EXCL
		id, _, errno := unix.Syscall(ipcCalls[kind].get, uintptr(args[0]), uintptr(args[1]), uintptr(args[2]))
		if errno != 0 {
			return fail(errno)
		}
		s.noteIPC(kind, int64(id))
		return outcome{result: int64(id)}
	})
}

// noteIPC takes the result of a call that makes an object. Now and then it forgets those that are gone.
func (s *Supervisor) noteIPC(kind string, id int64) {
	if id < 0 {
		return
	}
	if s.ipc[ipcObject{kind, int(id)}] = true; len(s.ipc)%1024 == 0 {
		maps.DeleteFunc(s.ipc, func(o ipcObject, _ bool) bool { return o.control(unix.IPC_STAT) == unix.EINVAL })
	}
}

// control gives a command no buffer, so IPC_STAT fails with EFAULT where the object exists and with EINVAL where not.
func (o ipcObject) control(command uintptr) unix.Errno {
	args := [2]uintptr{command, 0}
	if o.kind == "sem" {
		args = [2]uintptr{0, command}
	}
	_, _, errno := unix.Syscall6(ipcCalls[o.kind].control, uintptr(o.id), args[0], args[1], 0, 0, 0)
	return errno
}

func (s *Supervisor) removeIPC() {
	for object := range s.ipc {
		object.control(unix.IPC_RMID)
	}
}
