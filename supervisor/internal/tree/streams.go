package tree

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
)

// A Stream is one of the command's standard streams.
type Stream struct {
	FD          int // ours; valid until the command has started
	Stat        unix.Stat_t
	Read, Write bool
}

// Streams are the standard streams. They do not change once the command runs.
type Streams []Stream

// NewStreams examines the files that the command is to inherit.
func NewStreams(files [3]*os.File) (streams Streams, err error) {
	for i, file := range files {
		s := Stream{FD: int(file.Fd())}
		if err := unix.Fstat(s.FD, &s.Stat); err != nil {
			return nil, fmt.Errorf("standard stream %d: %w", i, err)
		}
		kind, err := unix.GetsockoptInt(s.FD, unix.SOL_SOCKET, unix.SO_TYPE)
		if err == nil && kind != unix.SOCK_STREAM && kind != unix.SOCK_SEQPACKET {
			return nil, fmt.Errorf("standard stream %d is a datagram socket, which could send to any address; use a pipe or a file", i)
		}
		if s.Read, s.Write = decide.StreamMode(&s.Stat, s.FD); s.Read || s.Write {
			streams = append(streams, s)
		}
	}
	return streams, nil
}

// Stream reports in which modes a file is one of the command's standard streams.
func (t *Tree) Stream(stat *unix.Stat_t) (read, write bool) {
	for i := range t.Streams {
		if s := &t.Streams[i]; s.Stat.Dev == stat.Dev && s.Stat.Ino == stat.Ino {
			read, write = read || s.Read, write || s.Write
		}
	}
	return read, write
}
