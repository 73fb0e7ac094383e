package supervisor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/diag"
)

// maxConnecting bounds the connections that wait at once, each of which holds a thread.
const maxConnecting = 1024

// connect judges a connection, and makes it itself, to its own copy of the address.
func (s *Supervisor) connect(c *call) outcome {
	inode, err := c.task.socketInode(c.int(0))
	if err != nil {
		return s.trouble(err)
	}
	a, err := c.task.readAddress(c.args[1], c.int(2))
	if err != nil {
		return s.trouble(err)
	}
	file := target{Object: decide.Object{Err: unix.ENOENT}} // the socket's file, if it has one
	var errno unix.Errno
	switch name, abstract := a.unixName(); {
	case a.family() == unix.AF_UNSPEC: // to disconnect
	case a.family() == unix.AF_NETLINK:
		if len(a) < unix.SizeofSockaddrNetlink || binary.NativeEndian.Uint64(a[4:]) != 0 { // only the kernel, and no group
			errno = unix.EPERM
		}
	case a.inet().IsValid():
		// Where "any address" leads depends on what the socket is bound to, so the judged address takes its place.
		if a.inet().Addr().IsUnspecified() && s.floor.noConnect != nil && s.sockets.bound.get(inode).IsValid() {
			return s.forbid(c, diag.Deny, "a bound socket must name the host that it connects to")
		}
		a.setHost(decide.Destination(a.inet().Addr()))
		errno = s.admitTCP(a.inet(), s.sockets.datagram.get(inode))
	case a.family() != unix.AF_UNIX:
		errno = unix.EAFNOSUPPORT
	case name == "" || len(a) > unix.SizeofSockaddrUnix:
		errno = unix.EINVAL
	case abstract:
		errno = s.admitConnection("unix:"+name, s.policy.ConnectUnix(name, func() bool {
			return s.sockets.owner(unixListeners, func(l listener) bool { return l.abstract == name }) == treeAlone
		}))
	default:
		file = target{dir: unix.AT_FDCWD, given: name}
		if err := s.resolve(&file, follow); err != nil {
			return s.trouble(err)
		}
		errno = s.admitUnix(&file)
		a = append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), file.held()...)
	}
	if errno == 0 && s.sockets.connecting >= maxConnecting {
		errno = unix.EAGAIN
	}
	if errno != 0 || s.floor.noConnect != nil {
		file.Close()
		return proceedUnless(errno)
	}
	socket, err := c.task.copySocket(c.int(0), inode)
	if err != nil {
		file.Close()
		return s.trouble(err)
	}
	s.sockets.connecting++
	go s.performConnect(c.task, socket, a, file)
	return outcome{action: deferred}
}

func (s *Supervisor) admitConnection(address string, v decide.Verdict) unix.Errno {
	e := diag.Event{Kind: diag.Net, Op: "connect", Address: address, Decision: diag.Deny}
	if !v.Allowed {
		s.refuse(e, v)
		return unix.ENETUNREACH
	}
	if !s.allow(e) {
		return unix.EIO
	}
	return 0
}

func (s *Supervisor) admitTCP(to netip.AddrPort, datagram bool) unix.Errno {
	host := decide.Destination(to.Addr())
	e := diag.Event{Kind: diag.Net, Op: "connect", Address: netip.AddrPortFrom(host, to.Port()).String(), Decision: diag.Probe}
	if datagram {
		// It would send nothing, and the C library does it to sort localhost's addresses.
		if e.Exists = !host.IsLoopback(); decide.IsResolver(to) {
			e.Decision = diag.Deny
		}
		s.refuse(e, s.policy.Send(to))
		return unix.ENETUNREACH
	}
	owner := outsider
	v := s.policy.Connect(to, func() bool {
		owner = s.sockets.owner(tcpListeners, func(l listener) bool { return l.accepts(host, to.Port()) })
		return owner == treeAlone
	})
	if owner == nobody && s.sockets.ports.get(to.Port()) && !v.Allowed {
		s.refuse(e, decide.Verdict{Reason: "the tree's own listener is not open"})
		return unix.ECONNREFUSED
	}
	return s.admitConnection(e.Address, v)
}

func (s *Supervisor) admitUnix(file *target) unix.Errno {
	e := diag.Event{Kind: diag.Net, Op: "connect", Address: "unix:" + file.Path, Decision: diag.Probe}
	owner := outsider
	if !file.Exists() {
		owner = nobody
	} else if s.policy.File(&file.Object, decide.Rename, &s.tree).Allowed { // the tree can bind nowhere else
		bound := file.socketFile(s.call.task.tid)
		owner = s.sockets.owner(unixListeners, func(l listener) bool { return l.file == bound })
	}
	v := s.policy.ConnectUnix(file.Path, func() bool { return owner == treeAlone })
	if owner == nobody && (!v.Allowed || !file.Exists()) {
		s.refuse(e, decide.Verdict{Reason: "nothing listens there"})
		return cmp.Or(file.Err, unix.ECONNREFUSED)
	}
	return s.admitConnection(e.Address, v)
}

// canCopyDescriptors says why copySocket cannot work here, as under Docker's default profile.
func canCopyDescriptors() error {
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	fd, err := unix.PidfdGetfd(pidfd, pidfd, 0)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

// copySocket returns the supervisor's own descriptor for the task's socket.
func (t *task) copySocket(fd int, inode uint64) (int, error) {
	const ofThread = unix.O_EXCL // PIDFD_THREAD, from Linux 6.9
	pidfd, err := unix.PidfdOpen(t.tid, ofThread)
	if err != nil {
		if pidfd, err = unix.PidfdOpen(t.pid, 0); err != nil {
			return -1, err
		}
	}
	defer unix.Close(pidfd)
	socket, err := unix.PidfdGetfd(pidfd, fd, 0)
	if err != nil {
		return -1, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(socket, &stat); err != nil || stat.Ino != inode {
		unix.Close(socket)
		return -1, errors.New("its descriptor changed meanwhile")
	}
	return socket, nil
}

// performConnect runs off the trace thread, since it may block. A stopped tracee
// takes no signals, so this gives up when one waits, and the kernel restarts the call or not.
func (s *Supervisor) performConnect(t *task, socket int, to address, file target) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = hearBell() // it worked for the trace thread
	thread, done := unix.Gettid(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
				if interrupted(t.tid) {
					_ = unix.Tgkill(os.Getpid(), thread, bell)
				}
			}
		}
	}()
	errno := connectRaw(socket, to)
	done <- struct{}{}
	unix.Close(socket)
	file.Close()
	s.mail.post(func() {
		switch s.sockets.connecting--; {
		case s.tree.tasks[t.tid] != t: // it died meanwhile
		case errno == unix.EINTR:
			t.interrupt(unix.SYS_CONNECT)
		default:
			t.act(fail(errno))
		}
	})
}

// interrupted reports whether a thread is dead, or has a signal waiting.
func interrupted(tid int) bool {
	status := readStatus(tid)
	waiting := (status.mask("SigPnd") | status.mask("ShdPnd")) &^ status.mask("SigBlk")
	return waiting != 0 || status.text("State") != "t (tracing stop)"
}
