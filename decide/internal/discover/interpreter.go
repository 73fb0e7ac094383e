package discover

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Interpreter returns the program that a script's first line or a program's ELF header names, or "".
func Interpreter(script string) string {
	fd, err := unix.Open(script, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var head [2048]byte
	n, _ := unix.Pread(fd, head[:], 0)
	if bytes.HasPrefix(head[:], []byte("\x7fELF\x02\x01")) {
		return loader(head[:])
	}
	line, _, _ := bytes.Cut(head[:max(n, 0)], []byte("\n"))
	if rest, ok := bytes.CutPrefix(line, []byte("#!")); ok {
		endsName := func(c rune) bool { return c == ' ' || c == '\t' || c == 0 } // for the kernel, no other white space does
		if words := bytes.FieldsFunc(rest, endsName); len(words) > 0 {
			return string(words[0])
		}
	}
	return ""
}

// loader finds PT_INTERP in the start of a 64-bit ELF file, where linkers put it.
func loader(head []byte) string {
	const entrySize, interpreter = 56, 3
	order, size := binary.LittleEndian, uint64(len(head))
	at := order.Uint64(head[32:])
	for count := order.Uint16(head[56:]); count > 0 && at < size-entrySize; count, at = count-1, at+entrySize {
		if offset := order.Uint64(head[at+8:]); order.Uint32(head[at:]) == interpreter && offset < size {
			if name, _, whole := bytes.Cut(head[offset:], []byte{0}); whole {
				return string(name)
			}
		}
	}
	return ""
}
