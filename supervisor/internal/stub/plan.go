package stub

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Plan is what a stub is to do. None of its strings may hold a NUL.
type Plan struct {
	// These are descriptors. Floor is the Landlock ruleset, or -1.
	Streams    [3]int
	Dir, Floor int

	Filter      []unix.SockFilter
	FilterFlags uint32 // if they ask for a listener, the stub sends it through the gate
	Name        string // the command, fit for a terminal
	Path        string
	Argv, Env   []string
}

// header starts an encoded plan. The filter follows, and then the strings, joined by NULs.
type header struct {
	FilterFlags, Instructions, Args, Length uint32
}

// Send gives the plan, with its descriptors, to the stub at the other end of gate.
func (p *Plan) Send(gate int) error {
	rest, err := p.encode()
	descriptors := slices.DeleteFunc(append(p.Streams[:], p.Dir, p.Floor), func(fd int) bool { return fd < 0 })
	for control := unix.UnixRights(descriptors...); err == nil && len(rest) > 0; {
		var n int
		if n, err = unix.SendmsgN(gate, rest, control, nil, unix.MSG_NOSIGNAL); err == nil {
			rest, control = rest[n:], nil
		} else if errors.Is(err, unix.EINTR) {
			err = nil
		}
	}
	return err
}

func (p *Plan) encode() ([]byte, error) {
	words := slices.Concat([]string{p.Name, p.Path}, p.Argv, p.Env)
	text := strings.Join(words, "\x00")
	if len(p.Argv) == 0 || strings.Count(text, "\x00") != len(words)-1 {
		return nil, errors.New("the command has no name, or a NUL in its arguments or variables")
	}
	encoded, _ := binary.Append(nil, binary.NativeEndian, header{p.FilterFlags, uint32(len(p.Filter)), uint32(len(p.Argv)), uint32(len(text))})
	return append(append(encoded, p.filterBytes()...), text...), nil
}

// filterBytes returns the memory of the filter, which both ends lay out alike.
func (p *Plan) filterBytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(p.Filter))), len(p.Filter)*unix.SizeofSockFilter)
}

// readPlan reports false unless the whole plan came.
func readPlan(fd int) (p Plan, ok bool) {
	var h header
	descriptors := readDescriptors(fd)
	if len(descriptors) < 4 || !readValue(fd, &h) {
		return p, false
	}
	p.Streams, p.Dir, p.Floor = [3]int(descriptors), descriptors[3], append(descriptors, -1)[4]
	p.FilterFlags, p.Filter = h.FilterFlags, make([]unix.SockFilter, h.Instructions)
	text := make([]byte, h.Length)
	if !readFull(fd, p.filterBytes()) || !readFull(fd, text) {
		return p, false
	}
	words := strings.Split(string(text), "\x00")
	p.Name, p.Path, p.Argv, p.Env = words[0], words[1], words[2:2+h.Args], words[2+h.Args:]
	return p, true
}

// readDescriptors takes those that come with the plan's first byte, which it leaves to be read.
func readDescriptors(fd int) []int {
	control := make([]byte, unix.CmsgSpace(5*4))
	for {
		_, length, _, _, err := unix.Recvmsg(fd, make([]byte, 1), control, unix.MSG_PEEK|unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		messages, _ := unix.ParseSocketControlMessage(control[:max(length, 0)])
		if len(messages) == 0 {
			return nil
		}
		descriptors, _ := unix.ParseUnixRights(&messages[0])
		return descriptors
	}
}

func readValue(fd int, into any) bool {
	raw := make([]byte, binary.Size(into))
	if !readFull(fd, raw) {
		return false
	}
	_, err := binary.Decode(raw, binary.NativeEndian, into)
	return err == nil
}

func readFull(fd int, into []byte) bool {
	for len(into) > 0 {
		n, err := unix.Read(fd, into)
		if n > 0 {
			into = into[n:]
		} else if !errors.Is(err, unix.EINTR) {
			return false
		}
	}
	return true
}
