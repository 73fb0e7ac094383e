package keeper

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/internal/files"
	"ksupervise/supervisor/internal/fdpass"
	"ksupervise/supervisor/internal/proc"
)

// streams are the command's standard streams.
//
// Landlock cannot bound a pipe or a memory file. A program that wins a race on an open which it makes itself can
// open one again, through /proc/self/fd, in the other direction. Where it makes opens of that direction,
// it therefore gets a pipe of its own, and the keeper copies.
type streams struct {
	files    [3]*os.File
	examined decide.Streams
	own      []*os.File // the command's ends of our pipes
	output   sync.WaitGroup
}

func newStreams(given [3]*os.File, rules *decide.Rules) (*streams, error) {
	s := &streams{files: given}
	opensToRead, opensToWrite := rules.Watch != decide.WatchStrict, len(rules.GivenDevices()) > 0
	replaced := map[files.ID]*os.File{} // stdout and stderr keep their order if they are one pipe
	for i, file := range given {
		fd := int(file.Fd())
		if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err == nil && kind != unix.SOCK_STREAM && kind != unix.SOCK_SEQPACKET {
			return nil, fmt.Errorf("standard stream %d is a datagram socket, which could send to any address; use a pipe or a file", i)
		}
		for _, stream := range decide.StreamsOf(fd) {
			if id := files.IDOf(&stream.Stat); isBeyondLandlock(&stream) && (!stream.Read && opensToRead || !stream.Write && opensToWrite) {
				if replaced[id] == nil || stream.Read {
					var err error
					if replaced[id], err = s.copyThroughPipe(stream); err != nil {
						return nil, fmt.Errorf("standard stream %d: %w", i, err)
					}
				}
				s.files[i] = replaced[id]
			}
		}
		s.examined = append(s.examined, decide.StreamsOf(int(s.files[i].Fd()))...)
	}
	return s, nil
}

// isBeyondLandlock reports whether a stream is a pipe or a memory file.
func isBeyondLandlock(s *decide.Stream) bool {
	name, _ := os.Readlink(proc.OwnDescriptor(s.FD))
	return strings.HasPrefix(name, "pipe:") || strings.HasPrefix(name, "/memfd:") && s.Stat.Nlink == 0
}

// copyThroughPipe returns the command's end of a pipe to or from the stream. When either side closes, the other notices.
func (s *streams) copyThroughPipe(stream decide.Stream) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	fd, err := unix.FcntlInt(uintptr(stream.FD), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		fdpass.CloseAll(ends[:])
		return nil, err
	}
	real, from, to := os.NewFile(uintptr(fd), "stream"), os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe")
	theirs, run := to, s.output.Go
	if stream.Read {
		theirs, from, run = from, real, func(copy func()) { go copy() }
	} else {
		to = real
	}
	run(func() {
		_, _ = io.CopyBuffer(lineWriter{to}, struct{ io.Reader }{from}, make([]byte, pipeCapacity))
		_, _ = from.Close(), to.Close()
	})
	s.own = append(s.own, theirs)
	return theirs, nil
}

const (
	pipeCapacity = 64 << 10 // a read of this size never ends in the middle of a short write
	atomicWrite  = 4096     // PIPE_BUF
)

// A lineWriter writes whole lines, in pieces that a pipe does not mix with those of other writers, as under xargs -P.
type lineWriter struct{ to io.Writer }

func (w lineWriter) Write(text []byte) (written int, err error) {
	for written < len(text) && err == nil {
		piece := text[written:]
		if len(piece) > atomicWrite {
			if end := bytes.LastIndexByte(piece[:atomicWrite], '\n'); end >= 0 {
				piece = piece[:end+1]
			} else if end = bytes.IndexByte(piece, '\n'); end >= 0 {
				piece = piece[:end+1]
			}
		}
		var n int
		n, err = w.to.Write(piece)
		written += n
	}
	return written, err
}

// handedOver is called when the supervisor has its copies.
func (s *streams) handedOver() {
	for _, end := range s.own {
		_ = end.Close()
	}
}

// drain waits until the reader has taken what the command wrote, as the command itself would have, or until a signal asks for an end.
func (s *streams) drain(signals <-chan os.Signal) {
	drained := make(chan struct{})
	go func() {
		s.output.Wait()
		close(drained)
	}()
	for {
		select {
		case <-drained:
			return
		case signal := <-signals:
			if signal == unix.SIGTERM || signal == unix.SIGINT || signal == unix.SIGHUP || signal == unix.SIGQUIT {
				return
			}
		}
	}
}
