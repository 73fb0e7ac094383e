package stub

import (
	"errors"
	"slices"
	"syscall"
	"unsafe"
)

// A Plan is what a stub is to do. None of its strings may hold a NUL.
type Plan struct {
	// These are descriptors. Floor is the Landlock ruleset, or -1.
	Streams [3]int
	Floor   int

	Filter      []syscall.SockFilter
	FilterFlags uint32 // if they ask for a listener, the stub sends it through the gate
	Name        string // the command, fit for a terminal
	Path        string
	Argv, Env   []string
}

// header starts an encoded plan. The filter follows, and then the strings, each with a NUL after it.
type header struct {
	FilterFlags, Instructions, Args, Length uint32
}

// Send gives the plan, with its descriptors, to the stub at the other end of gate.
func (p *Plan) Send(gate int) error {
	rest, err := p.encode()
	descriptors := slices.DeleteFunc(append(p.Streams[:], p.Floor), func(fd int) bool { return fd < 0 })
	for control := syscall.UnixRights(descriptors...); err == nil && len(rest) > 0; {
		var n int
		if n, err = syscall.SendmsgN(gate, rest, control, nil, syscall.MSG_NOSIGNAL); err == nil {
			rest, control = rest[n:], nil
		} else if errors.Is(err, syscall.EINTR) {
			err = nil
		}
	}
	return err
}

func (p *Plan) encode() ([]byte, error) {
	var text []byte
	for _, word := range slices.Concat([]string{p.Name, p.Path}, p.Argv, p.Env) {
		if len(p.Argv) == 0 || slices.Contains([]byte(word), 0) {
			return nil, errors.New("the command has no name, or a NUL in its arguments or variables")
		}
		text = append(append(text, word...), 0)
	}
	h := []header{{p.FilterFlags, uint32(len(p.Filter)), uint32(len(p.Argv)), uint32(len(text))}}
	return slices.Concat(memoryOf(h), memoryOf(p.Filter), text), nil
}

// memoryOf returns the bytes of values that hold no pointer. Both ends are the same program, so they lay those out alike.
func memoryOf[T header | syscall.SockFilter](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

// readPlan reports false unless the whole plan came.
func readPlan(fd int) (p Plan, ok bool) {
	descriptors, first := readDescriptors(fd), make([]header, 1)
	if len(descriptors) < 3 || !readFull(fd, memoryOf(first)) {
		return p, false
	}
	h := first[0]
	p.Streams, p.Floor = [3]int(descriptors), append(descriptors, -1)[3]
	p.FilterFlags, p.Filter = h.FilterFlags, make([]syscall.SockFilter, h.Instructions)
	text := make([]byte, h.Length)
	if !readFull(fd, memoryOf(p.Filter)) || !readFull(fd, text) {
		return p, false
	}
	var words []string
	for len(text) > 0 {
		end := slices.Index(text, 0)
		words, text = append(words, string(text[:end])), text[end+1:]
	}
	p.Name, p.Path, p.Argv, p.Env = words[0], words[1], words[2:2+h.Args], words[2+h.Args:]
	return p, true
}

// readDescriptors takes those that come with the plan's first byte, which it leaves to be read.
func readDescriptors(fd int) []int {
	control := make([]byte, syscall.CmsgSpace(4*4))
	for {
		_, length, _, _, err := syscall.Recvmsg(fd, make([]byte, 1), control, syscall.MSG_PEEK|syscall.MSG_CMSG_CLOEXEC)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		messages, _ := syscall.ParseSocketControlMessage(control[:max(length, 0)])
		if len(messages) == 0 {
			return nil
		}
		descriptors, _ := syscall.ParseUnixRights(&messages[0])
		return descriptors
	}
}

func readFull(fd int, into []byte) bool {
	for len(into) > 0 {
		n, err := syscall.Read(fd, into)
		if n > 0 {
			into = into[n:]
		} else if !errors.Is(err, syscall.EINTR) {
			return false
		}
	}
	return true
}
