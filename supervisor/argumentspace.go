package supervisor

import "golang.org/x/sys/unix"

// An argumentSpace is memory of a thread that has stopped for ptrace, into which the supervisor puts the arguments of a call.
// A few bytes go below the thread's stack. A goroutine's stack has no more to spare, so for more the thread maps an area, once.
type argumentSpace struct {
	*call
	top, bottom uint64
	full        bool
}

const (
	redZone     = 128 // below the stack pointer, which the program may use without moving that
	belowStack  = 256
	mappedSpace = 256 << 10 // only what is written uses memory
)

func (c *call) argumentSpace() *argumentSpace {
	if area := c.thread.ArgumentSpace.Load(); area != 0 {
		return &argumentSpace{call: c, top: area + mappedSpace, bottom: area}
	}
	return &argumentSpace{call: c, top: c.stack - redZone, bottom: c.stack - redZone - belowStack}
}

// push returns the address at which it has put content.
func (s *argumentSpace) push(content []byte) uint64 {
	s.top = (s.top - uint64(len(content))) &^ 7
	s.full = s.full || s.notification != 0 || s.top < s.bottom || s.memory().Write(s.top, content) != nil // the write does not make a stack grow
	return s.top
}

func (s *argumentSpace) pushText(text string) uint64 { return s.push(append([]byte(text), 0)) }

// use lets the call through as r says. If there was no room, the thread gets some instead, and makes its call again.
func (s *argumentSpace) use(r reply) reply {
	switch r.kind = replyLetThrough; {
	case !s.full:
		return r
	case s.thread.ArgumentSpace.Load() != 0:
		return fail(unix.E2BIG)
	}
	return reply{
		kind: replyLetThrough, instead: unix.SYS_MMAP,
		arguments: map[int]uint64{0: 0, 1: mappedSpace, 2: unix.PROT_READ | unix.PROT_WRITE, 3: unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE, 4: ^uint64(0), 5: 0},
		finish: func(address int64) int64 {
			if address < 0 {
				return address
			}
			s.thread.ArgumentSpace.Store(uint64(address))
			return again
		},
	}
}
