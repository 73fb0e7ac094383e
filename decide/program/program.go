// Package program reads from the start of a program which other program the kernel runs for it. The bytes may be the tree's.
package program

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A Start is what a program's file says about running it.
type Start struct {
	// Interpreter is named by a script's first line, or is the loader in an ELF header. It is empty if there is none.
	Interpreter string
	IsScript    bool
	// Argument is the rest of a script's first line.
	Argument string
}

// Interpreter returns the Interpreter of the program at a path.
func Interpreter(path string) string { return ReadFile(path).Interpreter }

// ReadFile returns the Start of the program at a path.
func ReadFile(path string) Start {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Start{}
	}
	defer unix.Close(fd)
	return read(descriptor(fd))
}

// descriptor spares each exec the cost of an os.File.
type descriptor int

func (fd descriptor) ReadAt(into []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(fd), into, offset)
	return max(n, 0), os.NewSyscallError("pread", err)
}

func read(file io.ReaderAt) Start {
	const firstLine = 256 // all that the kernel reads of it
	head := readAt(file, 0, firstLine)
	if bytes.HasPrefix(head, []byte("\x7fELF\x02\x01")) && len(head) >= 64 {
		return Start{Interpreter: loader(file, head)}
	}
	rest, isScript := bytes.CutPrefix(head, []byte("#!"))
	if !isScript {
		return Start{}
	}
	const blank = " \t" // for the kernel, no other white space ends the name
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	line, _, _ = bytes.Cut(line, []byte{0})
	line = bytes.Trim(line, blank)
	end := bytes.IndexAny(append(line, ' '), blank)
	return Start{Interpreter: string(line[:end]), IsScript: true, Argument: string(bytes.TrimLeft(line[end:], blank))}
}

// loader finds PT_INTERP in a 64-bit ELF file. It may lie anywhere: patchelf puts it at the end.
func loader(file io.ReaderAt, header []byte) string {
	const entrySize, interpreter, longestTable = 56, 3, 64 << 10
	order := binary.LittleEndian
	table := readAt(file, order.Uint64(header[32:]), min(entrySize*uint64(order.Uint16(header[56:])), longestTable))
	for ; len(table) >= entrySize; table = table[entrySize:] {
		if order.Uint32(table) == interpreter {
			name, _, _ := bytes.Cut(readAt(file, order.Uint64(table[8:]), min(order.Uint64(table[32:]), unix.PathMax)), []byte{0})
			return string(name)
		}
	}
	return ""
}

// readAt returns as much as is there.
func readAt(file io.ReaderAt, offset, length uint64) []byte {
	content := make([]byte, length)
	n, _ := file.ReadAt(content, int64(offset))
	return content[:n]
}
