package stub

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Plan is what a stub is to do. None of its strings may hold a NUL.
type Plan struct {
	Floor       bool // there is a Landlock ruleset
	Filter      []unix.SockFilter
	FilterFlags uint32 // if they ask for a listener, the stub sends it through the gate
	Name        string // the command, fit for a terminal
	Path        string
	Argv, Env   []string
}

// header starts an encoded plan. The filter follows, and then the strings, joined by NULs.
type header struct {
	Floor                                   bool
	FilterFlags, Instructions, Args, Length uint32
}

// Encode returns what the stub reads at its gate.
func (p *Plan) Encode() ([]byte, error) {
	words := slices.Concat([]string{p.Name, p.Path}, p.Argv, p.Env)
	text := strings.Join(words, "\x00")
	if len(p.Argv) == 0 || strings.Count(text, "\x00") != len(words)-1 {
		return nil, errors.New("the command has no name, or a NUL in its arguments or variables")
	}
	encoded, _ := binary.Append(nil, binary.NativeEndian, header{p.Floor, p.FilterFlags, uint32(len(p.Filter)), uint32(len(p.Argv)), uint32(len(text))})
	encoded, err := binary.Append(encoded, binary.NativeEndian, p.Filter)
	return append(encoded, text...), err
}

// readPlan reports false unless the whole plan came.
func readPlan(fd int) (p Plan, ok bool) {
	var h header
	if !readValue(fd, &h) {
		return p, false
	}
	p.Floor, p.FilterFlags, p.Filter = h.Floor, h.FilterFlags, make([]unix.SockFilter, h.Instructions)
	text := make([]byte, h.Length)
	if !readValue(fd, p.Filter) || !readFull(fd, text) {
		return p, false
	}
	words := strings.Split(string(text), "\x00")
	p.Name, p.Path, p.Argv, p.Env = words[0], words[1], words[2:2+h.Args], words[2+h.Args:]
	return p, true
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
