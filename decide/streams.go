package decide

import (
	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
)

// A Stream is a file that the command gets as a standard stream.
type Stream struct {
	FD          int
	Stat        unix.Stat_t
	Read, Write bool
}

// Streams are the standard streams that can be read or written.
type Streams []Stream

// StreamsOf examines descriptors of the calling process.
func StreamsOf(descriptors ...int) (streams Streams) {
	for _, fd := range descriptors {
		s := Stream{FD: fd}
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err == nil && flags&unix.O_PATH == 0 && unix.Fstat(fd, &s.Stat) == nil && s.Stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			s.Read, s.Write = Modes(flags)
			streams = append(streams, s)
		}
	}
	return streams
}

// Stream reports in which modes a file is one of the streams.
func (streams Streams) Stream(id files.ID) (read, write bool) {
	for i := range streams {
		if s := &streams[i]; files.IDOf(&s.Stat) == id {
			read, write = read || s.Read, write || s.Write
		}
	}
	return read, write
}
