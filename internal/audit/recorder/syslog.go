package recorder

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/mask"
)

const (
	// Priorities in the facility authpriv.
	syslogWarning = 10<<3 | 4
	syslogInfo    = 10<<3 | 6

	// syslogQueue bounds the messages that wait for a slow daemon. Refusals may
	// fill only part of it, so that a flood of them cannot push out the chain heads.
	syslogQueue    = 4096
	syslogRefusals = syslogQueue - 256
	// syslogField is the size of a string in JSON. With at most six, a message is within the 8 KB that rsyslog takes.
	syslogField = 1024
)

// A syslog sends a copy of refusals and chain heads to a local daemon. The run
// never waits for it; what it does not take is counted.
type syslog struct {
	path, run string
	queue     chan []byte
	idle      chan struct{} // gets a token when waiting falls to zero
	waiting   atomic.Int64
	lost      atomic.Int64

	socket *os.File // the sending goroutine's own
	stream bool
}

// dialSyslog returns nil if path is empty.
func dialSyslog(path, run string) (*syslog, error) {
	if path == "" {
		return nil, nil
	}
	s := &syslog{path: path, run: run, queue: make(chan []byte, syslogQueue), idle: make(chan struct{}, 1)}
	if err := s.connect(); err != nil {
		return nil, fmt.Errorf("cannot reach the syslog socket %s: %w", path, err)
	}
	go s.sendAll()
	return s, nil
}

func (s *syslog) connect() (err error) {
	for _, kind := range []int{unix.SOCK_DGRAM, unix.SOCK_STREAM} {
		var fd int
		if fd, err = unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
			return err
		}
		if err = unix.Connect(fd, &unix.SockaddrUnix{Name: s.path}); err == nil {
			s.socket, s.stream = os.NewFile(uintptr(fd), s.path), kind == unix.SOCK_STREAM
			return nil
		}
		if unix.Close(fd); !errors.Is(err, unix.EPROTOTYPE) {
			break
		}
	}
	return err
}

func (s *syslog) sendAll() {
	for message := range s.queue {
		if s.send(message) != nil {
			// The daemon may have been restarted.
			if _ = s.socket.Close(); s.connect() != nil || s.send(message) != nil {
				s.lost.Add(1)
			}
		}
		if s.waiting.Add(-1) == 0 {
			select {
			case s.idle <- struct{}{}:
			default:
			}
		}
	}
	_ = s.socket.Close()
}

func (s *syslog) send(message []byte) error {
	if s.stream {
		message = append(message, '\n')
	}
	_, err := s.socket.Write(message)
	return err
}

func (s *syslog) head(kind diag.Kind, seq int64, members fields) {
	s.post(syslogInfo, syslogQueue, kind, seq, members)
}

func (s *syslog) refusal(e *diag.Event, seq int64) {
	short := func(text string) string { return clip(text, syslogField) }
	f := fields(nil).text("decision", string(e.Decision)).text("code", short(e.Code)).count("pid", e.PID).text("op", short(string(e.Op)))
	f = f.text("exe", short(e.Exe)).text("path", short(e.Path)).text("address", short(address(e)))
	if e.Reported {
		f = f.text("reason", short(mask.Text(e.Reason)))
	}
	s.post(syslogWarning, syslogRefusals, e.Kind, seq, f)
}

// clip shortens text until its JSON form, in which one byte may take eight, has at most size bytes.
func clip(text string, size int) string {
	if len(text) <= size && len(audit.AppendText(nil, text)) <= size {
		return text
	}
	end, used := 0, len(`"…"`)
	for {
		_, n := utf8.DecodeRuneInString(text[end:])
		if used += len(audit.AppendText(nil, text[end:end+n])) - len(`""`); used > size {
			return text[:end] + "…"
		}
		end += n
	}
}

// post queues a message unless limit are waiting. The caller holds Writer.mu.
func (s *syslog) post(priority, limit int, kind diag.Kind, seq int64, members fields) {
	if len(s.queue) >= limit {
		s.lost.Add(1)
		return
	}
	s.waiting.Add(1)
	s.queue <- fmt.Appendf(nil, `<%d>%s ksupervise[%d]: {"run":%q,"seq":%d,"event":%q%s}`,
		priority, time.Now().Format(time.Stamp), os.Getpid(), s.run, seq, kind, []byte(members))
}

// drain gives the daemon a moment, and returns how many messages it has not taken.
func (s *syslog) drain(hurry <-chan struct{}) int64 {
	if s == nil {
		return 0
	}
	for limit := time.After(patientSyslog); s.waiting.Load() > 0; {
		select {
		case <-s.idle:
		case <-hurry:
			limit, hurry = time.After(hurriedSyslog), nil
		case <-limit:
			return s.lost.Load() + s.waiting.Load()
		}
	}
	return s.lost.Load()
}

func (s *syslog) close() {
	if s != nil {
		close(s.queue)
	}
}
