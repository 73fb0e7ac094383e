package supervisor

import (
	"errors"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/supervisor/internal/query"
	"ksupervise/supervisor/internal/sysv"
	"ksupervise/syscalls"
)

// Stage 5, act: carry out the ruling. Where the supervisor makes the call, it uses only the
// descriptors and copies that were judged, and never reads the tracee's memory again.

type actor struct {
	*world
	umask    uint32 // the supervisor's own
	recorder *recorder
	standIns standIns
}

func (a actor) act(r *resolved, d ruling) reply {
	if d.action == returnErrno {
		return fail(d.errno)
	}
	if d.action == askForHost {
		return a.standIn(r, *d.otherwise)
	}
	a.remember(r)
	var settle []func(succeeded bool)
	for _, path := range d.shared {
		settle = append(settle, a.tree.Shared.Changing(path))
	}
	var result reply
	if d.action == perform {
		result = a.perform(r)
	} else {
		result = a.letThrough(r, d)
	}
	for _, done := range settle {
		result = result.then(func(result int64) { done(result >= 0) })
	}
	return result
}

// remember notes what later calls must be judged by, before this one takes effect.
func (a actor) remember(r *resolved) {
	switch r.Operation {
	case syscalls.ChangeDirectory:
		a.tree.Cwd.Leaving(r.thread)
	case syscalls.ChangeRoot:
		a.tree.Chrooted.Store(true)
	case syscalls.Clone:
		a.tree.SharedDescriptors.Store(true)
	case syscalls.SetUmask:
		if uint32(r.args[r.Value])&0o777 != a.umask {
			a.tree.OtherUmask.Store(true)
		}
	case syscalls.BindSocket:
		if r.address.Inet().IsValid() {
			a.sockets.Bound.Put(r.socket.inode, r.address.Inet())
		}
	case syscalls.ListenOnSocket:
		if a.sockets.AddListener(r.socket.inode); r.socket.local.IsValid() {
			a.sockets.Ports.Put(r.socket.local.Port(), true)
		}
	}
}

func (a actor) letThrough(r *resolved, d ruling) reply {
	switch {
	case d.checkAfterwards:
		return letThroughReply.then(a.checkOpened(r))
	case r.Operation == syscalls.MakeSocket:
		return a.makeSocket(r)
	case r.Operation == syscalls.GetIPC && r.int(0) == unix.IPC_PRIVATE && !r.ipc.ownNamespace:
		kind := r.Op
		return letThroughReply.then(func(id int64) {
			if id >= 0 {
				a.tree.IPC.Add(sysv.Object{Kind: kind, ID: int(id)})
			}
		})
	}
	return letThroughReply
}

func (a actor) perform(r *resolved) reply {
	switch r.Class {
	case syscalls.Open:
		return a.open(r)
	case syscalls.Create, syscalls.Remove, syscalls.Rename, syscalls.Link:
		return resultOf(a.changeName(r))
	case syscalls.Alter:
		return resultOf(alter(r))
	case syscalls.Bind:
		if r.socket.moved {
			return resultOf(r.socket.copy.BindTCP(r.socket.local))
		}
		return resultOf(a.bind(r))
	case syscalls.Connect:
		return connect(r.detach())
	case syscalls.Listen:
		return resultOf(listen(r))
	case syscalls.Signal:
		return resultOf(sendSignal(r.aim.recipients, r.signal()))
	case syscalls.IPC:
		return a.makeIPC(r)
	case syscalls.Control:
		return a.replyToQuery(r)
	}
	return fail(unix.ENOSYS)
}

// blocking is the reply for a call that may wait for as long as the program's own would.
// try returns EINTR's reply if the worker is interrupted, because a signal waits for the tracee.
func blocking(r *resolved, try func() reply) reply {
	return reply{kind: replyLater, blocks: true, rest: func() reply {
		defer r.release()
		result := try()
		if result.kind == replyResult && result.result == -int64(unix.EINTR) {
			return restart(ptrace.RestartUnlessCaught)
		}
		return result
	}}
}

// sendSignal succeeds if it reaches any of the recipients, as kill does for a group.
func sendSignal(recipients []int, signal unix.Signal) error {
	var err error = unix.ESRCH
	for _, pid := range recipients {
		if sent := unix.Kill(pid, signal); err != nil {
			err = sent
		}
	}
	return err
}

func (a actor) makeIPC(r *resolved) reply {
	args := [3]uint64(r.args[:3])
	args[r.Flags] |= unix.IPC_EXCL
	object, errno := sysv.Get(r.Op, args)
	if errno != 0 {
		return fail(errno)
	}
	a.tree.IPC.Add(object)
	return reply{result: int64(object.ID)}
}

// replyToQuery writes the reply into the buffer at argument 3, if it fits, and returns its length.
func (a actor) replyToQuery(r *resolved) reply {
	var message query.Reply
	switch r.query.Op {
	case query.Policy:
		r.thread.KeepRefusals()
		message.Policy = a.policy
	case query.Check:
		message.Answer = r.checked
	case query.Refusals:
		message.Events, message.Mark = r.thread.Refusals.Load().Since(r.query.Mark)
	}
	text, err := query.Encode(message)
	if err != nil {
		return resultOf(errors.Join(unix.EBADMSG, err))
	}
	if uint64(len(text)) <= r.args[4] {
		if err := ptrace.Memory(r.thread.TID).Write(r.args[3], text); err != nil {
			return resultOf(err)
		}
	}
	return reply{result: int64(len(text))}
}
