package supervisor

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// The kernel knows nothing of the run's private /tmp and /dev/shm. So where the program must make a call
// itself, it is given the real path. That lies in its own memory, and is trusted no more than the one it gave.

// letThroughTo lets the program make a call on the file that t is.
func (c *call) letThroughTo(t *target) reply {
	if !t.Redirected {
		return letThrough()
	}
	stack := c.belowStack()
	return stack.replacing(map[int]uint64{c.Path.Name: stack.pushText(c.realPath(t))})
}

// realPath returns a path by which the kernel reaches t. It keeps a last link where it can, since a program may go by its own name.
func (c *call) realPath(t *target) string {
	if link, err := c.resolve(operand{dir: t.operand.dir, given: t.given, last: keepLink}); err == nil && link.Is(unix.S_IFLNK) {
		if behind, err := c.resolve(operand{dir: unix.AT_FDCWD, given: link.Path, last: t.last}); err == nil && !behind.Redirected {
			return link.Path
		}
	}
	return t.Path
}

// letInterpreterRun turns the exec of a script into that of its interpreter, with the arguments that the kernel would give it.
func (c *call) letInterpreterRun(interpreter *target, argument string, script *target) reply {
	argv := c.Path.Name + 1
	stack := c.belowStack()
	words := []uint64{stack.pushText(interpreter.given)}
	if argument != "" {
		words = append(words, stack.pushText(argument))
	}
	if script.operand.dir == unix.AT_FDCWD {
		words = append(words, c.args[c.Path.Name])
	} else {
		words = append(words, stack.pushText(script.Path))
	}
	for address, word := c.args[argv], make([]byte, 8); c.args[argv] != 0; address += 8 {
		if err := c.memory().Read(address, word); err != nil {
			return resultOf(0, err)
		}
		pointer := binary.NativeEndian.Uint64(word)
		if pointer == 0 {
			break
		} else if len(words) > maxPushed/8 {
			return fail(unix.E2BIG)
		} else if address != c.args[argv] { // the script's own name gives way
			words = append(words, pointer)
		}
	}
	list, _ := binary.Append(nil, binary.NativeEndian, append(words, 0))
	return stack.replacing(map[int]uint64{c.Path.Name: stack.pushText(c.realPath(interpreter)), argv: stack.push(list)})
}

// maxPushed bounds the list of arguments that is put below a thread's stack.
const maxPushed = 16 << 10

// A scratchStack is the unused memory below the stack of a thread that has stopped for ptrace.
type scratchStack struct {
	*call
	top uint64
	err error // the first failure
}

func (c *call) belowStack() *scratchStack {
	const redZone = 128 // which the program may use without moving the stack pointer
	return &scratchStack{call: c, top: c.stack - redZone}
}

// push returns the address at which it has put content.
func (s *scratchStack) push(content []byte) uint64 {
	s.top = (s.top - uint64(len(content))) &^ 7
	if s.err == nil && s.stack == 0 {
		s.err = unix.ENOSYS // the call came by notification, which the filter rules out for those that get here
	} else if s.err == nil {
		s.err = s.memory().Write(s.top, content)
	}
	return s.top
}

func (s *scratchStack) pushText(text string) uint64 { return s.push(append([]byte(text), 0)) }

// replacing lets the call through with other arguments, unless a push has failed.
func (s *scratchStack) replacing(arguments map[int]uint64) reply {
	if s.err != nil {
		return resultOf(0, s.err)
	}
	return reply{kind: replyLetThrough, arguments: arguments}
}
