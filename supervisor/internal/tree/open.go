package tree

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// maxKept bounds the descriptors kept for one thread. More than one means that a signal handler's own open was interrupted.
const maxKept = 8

// OpenState is what we remember of the opens that one thread makes through seccomp notification.
type OpenState struct {
	// Blocked says that the open waits for something other than us, such as the other end of a FIFO.
	Blocked atomic.Bool
	// Turn is held while one of the thread's opens is served, on kernels where a signal can start the next too early.
	Turn sync.Mutex

	mu     sync.Mutex // guards the fields below
	kept   []KeptOpen
	closed bool
}

// A KeptOpen is the result of an open that changed a file, but whose thread was taking a signal when we answered.
type KeptOpen struct {
	Args        [6]uint64
	Path        string
	FD          int
	CloseOnExec bool
}

// Keep takes over the descriptor, until the thread makes the call again or ends.
func (s *OpenState) Keep(open KeptOpen) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept = append(s.kept, open); s.closed || len(s.kept) > maxKept {
		unix.Close(s.kept[0].FD)
		s.kept = s.kept[1:]
	}
}

// TakeKept returns the result that was kept for a call with these arguments and this path.
func (s *OpenState) TakeKept(args [6]uint64, readPath func() (string, error)) (KeptOpen, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, open := range s.kept {
		if open.Args != args {
			continue
		}
		if path, err := readPath(); err == nil && path == open.Path {
			s.kept = slices.Delete(s.kept, i, i+1)
			return open, true
		}
	}
	return KeptOpen{}, false
}

func (s *OpenState) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.kept {
		unix.Close(open.FD)
	}
	s.kept, s.closed = nil, true
}
