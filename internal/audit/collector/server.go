package collector

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// largeMessage is the size from which a user's messages are read one at a time, which bounds the collector's memory.
const largeMessage = 64 << 10

// Config describes a collector.
type Config struct {
	Dir     string
	KeyFile string // empty: collector.key in Dir. It is made if it is missing
	Quota   int64  // bytes for each user
	// Warn is called, from any goroutine, with what the administrator should know.
	Warn func(text string)
}

// A Server is a collector. Its runs lie in DIR/HOST/UID, so the collectors of many hosts can share DIR.
type Server struct {
	Config
	host    string
	key     ed25519.PrivateKey
	lock    *os.File // held while the server lives
	numbers *numbering

	mu       sync.Mutex // guards accounts, and the fields of an account that say so
	accounts map[uint32]*account
}

// Key returns the public key that verifies the collector's copies.
func (s *Server) Key() ed25519.PublicKey { return audit.PublicKey(s.key) }

func (s *Server) hostDir() string { return filepath.Join(s.Dir, s.host) }

// Serve takes runs until ctx ends. Runs that are still going then wait for the next collector.
func (s *Server) Serve(ctx context.Context, listener *net.UnixListener) {
	var running sync.WaitGroup
	defer running.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		conn, err := listener.AcceptUnix()
		if err == nil {
			running.Go(func() { s.serve(ctx, conn) })
		} else if ctx.Err() == nil { // out of descriptors, until a run ends
			s.Warn(err.Error())
			time.Sleep(time.Second)
		}
	}
}

// serve takes one run.
func (s *Server) serve(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	peer, err := peerOf(conn)
	if err != nil {
		return
	}
	c := &connection{conn: conn, in: bufio.NewReader(conn)}
	if c.account, err = s.admit(holderOf(peer.Uid, subordinateUIDs)); err == nil {
		defer s.dismiss(c.account)
		err = c.take(s, peer)
	}
	_, ofSocket := errors.AsType[*net.OpError](err)
	stalled := errors.Is(err, os.ErrDeadlineExceeded)
	hungUp := ofSocket && !stalled || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	// A run that stalls in a message may only be suspended. It connects again when it wakes.
	refusing := err != nil && !hungUp && !stalled
	if refusing {
		reason := diag.Printable(audit.Cause(err).Error())
		s.Warn(fmt.Sprintf("refused uid %d, pid %d: %s", peer.Uid, peer.Pid, reason))
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = fmt.Fprintf(conn, "%s%.1000s\n", refused, reason)
	}
	if c.copy == nil {
		return
	}
	if hungUp && ctx.Err() == nil {
		c.copy.abandon("the run went away without ending its log")
	} else if refusing {
		c.copy.abandon("the collector took no more of the run: " + audit.Cause(err).Error())
	}
	if err := c.copy.close(); err != nil {
		s.Warn(err.Error())
	}
}

// peerOf returns the kernel's word on who connected.
func peerOf(conn *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	failure := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, cmp.Or(failure, err)
}

// A connection is the collector's end of one run.
type connection struct {
	conn    *net.UnixConn
	in      *bufio.Reader
	account *account
	copy    *logCopy // nil until the run has named its log
}

var errMessage = errors.New("that is not a message of `ksupervise collect`, version 1")

// take reads messages until the log is sealed.
func (c *connection) take(s *Server, peer *unix.Ucred) error {
	line, err := c.readLine()
	if err != nil {
		return err
	}
	name, ok := strings.CutPrefix(line, greeting)
	if !ok {
		return errMessage
	} else if c.copy, err = s.openCopy(c.account, name, peer.Pid); err != nil {
		return err
	}
	for {
		if c.copy.started() { // a run may be idle for as long as it likes
			_ = c.conn.SetDeadline(time.Time{})
			if _, err := c.in.Peek(1); err != nil {
				return err
			}
		}
		if line, err = c.readLine(); err != nil {
			return err
		} else if err := c.takeMessage(strings.Split(line, " ")); err != nil || c.copy.sealed {
			return err
		}
	}
}

// readLine also starts the time within which the rest of the message must come.
func (c *connection) readLine() (string, error) {
	_ = c.conn.SetDeadline(time.Now().Add(patience))
	line, err := c.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", errMessage
	}
	return strings.TrimSuffix(string(line), "\n"), err
}

func (c *connection) takeMessage(words []string) error {
	switch {
	case len(words) == 2 && words[0] == recordsMessage:
		if err := c.withContent(words[1], maxRecords, c.copy.add); err != nil {
			return err
		}
		_ = c.conn.SetDeadline(time.Now().Add(patience))
		_, err := io.WriteString(c.conn, accepted)
		return err
	case len(words) == 4 && words[0] == keptMessage:
		offset, err := strconv.ParseUint(words[2], 10, 62)
		if err != nil {
			return errMessage
		}
		return c.withContent(words[1], maxKept, func(content []byte) error { return c.copy.keep(words[3], int64(offset), content) })
	}
	return errMessage
}

// withContent reads the bytes of a message, and gives them to use.
func (c *connection) withContent(sizeText string, limit uint64, use func([]byte) error) error {
	size, err := strconv.ParseUint(sizeText, 10, 64)
	if err != nil {
		return errMessage
	} else if size > limit {
		return fmt.Errorf("a message of %d bytes is over the limit of %d MiB", size, limit>>20)
	} else if size >= largeMessage {
		c.account.large.Lock()
		defer c.account.large.Unlock()
		_ = c.conn.SetDeadline(time.Now().Add(patience / 3)) // the user's other runs are waiting
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(c.in, content); err != nil {
		return err
	}
	return use(content)
}
