package supervisor

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
	"ksupervise/supervisor/internal/fdpass"
	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/tree"
)

// copyOf returns our own descriptor for what the thread has open as fd. It is closed when the call has been served.
// Whatever the thread's other threads do, the copy is what gets judged and acted on.
func (c *call) copyOf(fd int) (copied int, err error) {
	err = proc.ErrOwnTable
	if c.machine.CopiesDescriptors {
		copied, err = proc.CopyDescriptor(c.thread.PID, c.thread.TID, fd)
	}
	if errors.Is(err, proc.ErrOwnTable) {
		copied, err = c.borrow(fd)
	}
	if err == nil {
		c.copies = append(c.copies, copied)
	}
	return copied, err
}

// A loan gets us a copy where pidfd_getfd is denied: the thread sends it. In place of its call, the thread is first given
// a socket to us, then made to send the descriptor through that, and then to close it. After each step it makes its call again.
type loan struct {
	ours   *os.File
	theirs int64 // the thread's number for the other end
	step   int   // how many are done
	fd     int   // what it has sent
	sent   int64 // the result of that
}

func (c *call) borrow(fd int) (int, error) {
	switch {
	case !c.machine.HandsOver():
		return -1, errors.New("this machine has neither pidfd_getfd nor seccomp notification")
	case !c.mayWait: // or the copy would be lost if the call moved to a worker afterwards
		return -1, errWouldWait
	}
	l := c.loans.get(c.thread)
	stepDone := func(result int64) int64 { l.step++; return again }
	switch {
	case l == nil:
		ends, err := fdpass.Pair()
		if err != nil {
			return -1, err
		}
		l = &loan{ours: os.NewFile(uintptr(ends[0]), "loan")}
		return -1, detour{descriptorOf(ends[1], nil, true).finishing(func(number int64) int64 {
			if l.theirs = number; number < 0 {
				l.ours.Close()
				return number
			}
			c.loans.put(c.thread, l)
			return stepDone(number)
		})}
	case l.step == 1:
		l.fd = fd
		return -1, detour{c.sendDescriptor(l, func(result int64) int64 { l.sent = result; return stepDone(result) })}
	case l.step == 2:
		return -1, detour{reply{kind: replyLetThrough, instead: unix.SYS_CLOSE, arguments: map[int]uint64{0: uint64(l.theirs)}, finish: stepDone}}
	}
	c.loans.take(c.thread)
	defer l.ours.Close()
	if l.fd != fd { // a signal handler has made a call of its own in between
		return c.borrow(fd)
	} else if l.sent < 0 {
		return -1, unix.EBADF
	}
	copied, err := fdpass.Take(int(l.ours.Fd()))
	var sent, present unix.Stat_t
	if err == nil && unix.Fstat(copied, &sent) == nil && unix.Stat(proc.Descriptor(c.thread.TID, fd), &present) == nil && files.IDOf(&sent) != files.IDOf(&present) {
		unix.Close(copied) // it was sent for an earlier call, which ended before the last step
		return c.borrow(fd)
	}
	return copied, err
}

// sendDescriptor has the thread call sendmsg.
func (c *call) sendDescriptor(l *loan, finish func(int64) int64) reply {
	words := func(values ...uint64) []byte {
		bytes, _ := binary.Append(nil, binary.NativeEndian, values)
		return bytes
	}
	room, rights := c.argumentSpace(), unix.UnixRights(l.fd)
	vector := room.push(words(room.push([]byte{0}), 1))
	header := room.push(words(0, 0, vector, 1, room.push(rights), uint64(len(rights)), 0)) // struct msghdr
	return room.use(reply{instead: unix.SYS_SENDMSG, arguments: map[int]uint64{0: uint64(l.theirs), 1: header, 2: unix.MSG_NOSIGNAL | unix.MSG_DONTWAIT}, finish: finish})
}

// A threadMap has a value for some threads. It is safe for concurrent use.
type threadMap[V any] struct{ values sync.Map }

func (m *threadMap[V]) put(t *tree.Thread, value V) { m.values.Store(t, value) }

func (m *threadMap[V]) get(t *tree.Thread) V {
	found, _ := m.values.Load(t)
	value, _ := found.(V)
	return value
}

func (m *threadMap[V]) take(t *tree.Thread) V {
	found, _ := m.values.LoadAndDelete(t)
	value, _ := found.(V)
	return value
}
