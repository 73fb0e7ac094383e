package supervisor

import (
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/sockets"
	"ksupervise/supervisor/internal/strategy"
	"ksupervise/supervisor/internal/sysv"
	"ksupervise/syscalls"
)

// Stage 2, resolve, for calls that name a socket, a process or a System V object.

// socketFacts describe the socket in argument 0, and the address that it is given.
type socketFacts struct {
	inode    uint64
	datagram bool           // it was asked for as UDP
	local    netip.AddrPort // the TCP address that it has, if it has one and that is known
	abstract string         // listen: its abstract name, if it has one
	// moved says that the socket asks for every address, and that we are to bind it to local, on loopback, instead.
	moved bool
	// copy is our own descriptor for it, where the supervisor may make the call.
	copy *sockets.Socket

	to       netip.AddrPort // connect: where a TCP connection really leads
	listener sockets.Owner  // connect: who would answer
}

func (s resolver) resolveSocket(r *resolved) (err error) {
	k, tid, fd := &r.socket, r.thread.TID, r.int(0)
	if r.Class == syscalls.Send && r.address == nil {
		return nil
	}
	if k.inode, err = sockets.Inode(tid, fd); err != nil {
		return err
	}
	k.datagram, k.local = s.sockets.Datagram.Get(k.inode), s.sockets.Bound.Get(k.inode)
	mayMove := s.policy.BindLoopback && !k.datagram &&
		(r.Class == syscalls.Listen || r.Class == syscalls.Bind && r.address.Inet().Addr().IsUnspecified())
	if s.performs(strategy.Connect) && (r.Class == syscalls.Connect || r.Class == syscalls.Listen || mayMove || r.operand.lookUp != nothing) {
		if k.copy, err = sockets.Copy(r.thread.PID, tid, fd, k.inode); err != nil {
			return err
		}
	}
	switch {
	case r.Class == syscalls.Connect:
		if server := s.policy.StandIn(r.file.Path); server != "" && k.copy != nil { // only if we make the connection
			r.file.Close()
			r.file.Object = decide.Own().Resolve(unix.AT_FDCWD, server, false)
		}
		s.resolveListener(r)
	case r.Class == syscalls.Listen && k.copy != nil:
		k.local, k.abstract = k.copy.Local()
	case r.Class == syscalls.Listen && !k.local.IsValid() && !sockets.IsUnix(tid, fd): // listen without bind opens every address
		k.local = netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
	}
	if mayMove && k.copy != nil && k.copy.Unbound() {
		var port uint16
		if r.Class == syscalls.Bind {
			port = r.address.Inet().Port()
		}
		k.moved, k.local = true, netip.AddrPortFrom(k.copy.Loopback(), port)
	}
	return nil
}

// resolveListener finds out who would answer a connection, unless the policy allows it whoever that is.
func (s resolver) resolveListener(r *resolved) {
	k := &r.socket
	switch given := r.address.Inet(); {
	case given.IsValid():
		k.to = netip.AddrPortFrom(decide.Destination(given.Addr()), given.Port())
		if !k.datagram && k.to.Addr().IsLoopback() && !s.policy.Connect(k.to, func() bool { return false }).Allowed {
			k.listener = s.sockets.TCPOwner(k.to)
		}
	case r.address.Abstract() != "":
		k.listener = s.sockets.AbstractOwner(r.address.Abstract())
	case !r.file.Exists():
		k.listener = sockets.Nobody
	case r.operand.lookUp != nothing && s.policy.File(&r.file.Object, decide.Rename, s.tree).Allowed: // the tree can bind nowhere else
		k.listener = s.sockets.FileOwner(r.file.FD, &r.file.Stat, r.thread.TID)
	}
}

// An aim is what a call on processes would reach. The zero aim stays within the tree.
type aim struct {
	reach reach
	id    int // the process or group
	// recipients are what the supervisor would pass to kill, for partOfGroup and a pidfd.
	recipients []int
}

type reach int

const (
	withinTree     reach = iota
	noSuchProcess        // it has ended
	notAProcess          // the descriptor is no pidfd
	outsideProcess       // it lives, and is not the tree's
	outsideGroup         // a process group that is not the tree's alone
	manyProcesses        // a whole group or user, for a call that cannot be narrowed
	partOfGroup          // a group, or everyone, of which only the recipients may be reached
)

func (s resolver) resolveAim(q *request) (aim, error) {
	const ioprioOfProcess = 1
	switch q.Operation {
	case syscalls.Kill:
		return s.aimOfKill(q, q.int(q.Value))
	case syscalls.SignalByDescriptor:
		return s.aimOfDescriptor(q), nil
	case syscalls.JoinGroup:
		// Joining an outsider's group would make it look like one of the tree's.
		if group := q.int(q.Value); group > 0 && group != unix.Getpgrp() && !s.tree.HasProcess(group) {
			return s.aimAtGroup(q, group), nil
		}
	case syscalls.SetSignalOwner:
		if owner := q.int(2); q.int(q.Value) == unix.F_SETOWN && owner < 0 {
			return s.aimAtGroup(q, -owner), nil
		} else if q.int(q.Value) == unix.F_SETOWN {
			return s.aimAtProcess(q, owner), nil
		}
	case syscalls.SetPriority, syscalls.SetIOPriority:
		if q.Operation == syscalls.SetPriority && q.int(0) != unix.PRIO_PROCESS || q.Operation == syscalls.SetIOPriority && q.int(0) != ioprioOfProcess {
			return aim{reach: manyProcesses}, nil
		}
		fallthrough
	case syscalls.SignalProcess, syscalls.SignalThread, syscalls.OpenProcess, syscalls.ReachMemory, syscalls.ActOnProcess:
		return s.aimAtProcess(q, q.int(q.Value)), nil
	}
	return aim{}, nil
}

// aimAtProcess takes a number in a PID namespace that the tree made for the tree's, since it can name no other.
func (s resolver) aimAtProcess(q *request, pid int) aim {
	switch {
	case pid <= 0 || s.tree.HasProcess(pid) || !proc.SharesNamespace(q.thread.TID, "pid") || proc.Status(pid).Dead():
		return aim{}
	case errors.Is(unix.Kill(pid, 0), unix.ESRCH):
		return aim{reach: noSuchProcess}
	}
	return aim{reach: outsideProcess, id: pid}
}

// aimAtGroup takes a process group for the tree's if the tree made it.
func (s resolver) aimAtGroup(q *request, group int) aim {
	if !proc.SharesNamespace(q.thread.TID, "pid") || group != unix.Getpgrp() && (len(s.tree.Members(group)) > 0 || !s.tree.GroupHasOutsider(group)) {
		return aim{}
	}
	return aim{reach: outsideGroup, id: group}
}

// aimOfKill narrows a signal to "my group" or to "everyone". The tree starts in the
// supervisor's process group, which may hold the rest of a pipeline.
func (s resolver) aimOfKill(q *request, pid int) (aim, error) {
	if pid > 0 {
		return s.aimAtProcess(q, pid), nil
	}
	if pid != 0 && !proc.SharesNamespace(q.thread.TID, "pid") {
		return aim{}, nil
	}
	narrowed := aim{reach: partOfGroup}
	switch group, err := unix.Getpgid(q.thread.PID); {
	case err != nil:
		return aim{}, err
	case pid == -1:
		narrowed.recipients = slices.DeleteFunc(s.tree.Processes(), func(pid int) bool { return pid == q.thread.PID })
	case pid == 0 && group != unix.Getpgrp():
		narrowed.recipients = []int{-group} // not left to the kernel: the caller could change its group meanwhile
	case pid == 0 || -pid == unix.Getpgrp():
		narrowed.recipients = s.tree.Members(unix.Getpgrp())
	default:
		return s.aimAtGroup(q, -pid), nil
	}
	return narrowed, nil
}

func (s resolver) aimOfDescriptor(q *request) aim {
	pid := proc.DescriptorInfo(q.thread.TID, q.int(0)).Number("Pid")
	if pid == 0 { // a directory /proc/PID serves too
		dir, _ := os.Readlink(proc.Descriptor(q.thread.TID, q.int(0)))
		pid, _ = strconv.Atoi(strings.TrimPrefix(dir, "/proc/"))
	}
	switch {
	case pid == 0:
		return aim{reach: notAProcess}
	case pid > 0 && s.tree.HasProcess(pid):
		return aim{recipients: []int{pid}}
	case pid > 0 && !proc.Status(pid).Dead() && unix.Kill(pid, 0) == nil:
		return aim{reach: outsideProcess, id: pid}
	}
	return aim{reach: noSuchProcess}
}

// ipcFacts describe the System V object that a key or an id names.
type ipcFacts struct {
	// ownNamespace says that the tree has made an IPC namespace, whose ids can name nothing else.
	ownNamespace bool
	exists, ours bool
}

func (s resolver) resolveIPC(q *request) ipcFacts {
	if !proc.SharesNamespace(q.thread.TID, "ipc") {
		return ipcFacts{ownNamespace: true}
	}
	if q.Operation != syscalls.GetIPC {
		object := sysv.Object{Kind: q.Op, ID: q.int(0)}
		ours := s.tree.IPC.Has(object)
		return ipcFacts{exists: ours || object.Exists(), ours: ours}
	}
	if q.int(0) == unix.IPC_PRIVATE {
		return ipcFacts{}
	}
	object, errno := sysv.Get(q.Op, [3]uint64{q.args[0]})
	return ipcFacts{exists: errno != unix.ENOENT, ours: errno == 0 && s.tree.IPC.Has(object)}
}
