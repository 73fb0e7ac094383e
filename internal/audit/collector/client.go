package collector

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// retryInterval is the pause between attempts to reach a collector that is restarting.
const retryInterval = 50 * time.Millisecond

// A Client sends one run's log and kept content to a collector. It is not safe for concurrent use.
type Client struct {
	socket string
	log    string          // the name of the log's file
	store  string          // the directory of kept content
	giveUp <-chan struct{} // closed when there is no time to wait for a restart

	conn    *os.File // nil after a failure
	answers *bufio.Reader
	out     []byte           // messages that are not yet written
	sent    map[string]int64 // how much the collector has of each file of the store
	grown   map[string]int64 // how much it must get, of those files that have grown since
}

// A brokenError is one of the connection. That happens when the collector restarts, so it may pass.
type brokenError struct{ error }

// Dial connects to the collector, for the log of that name and the store in that directory.
func Dial(socket, log, store string, giveUp <-chan struct{}) (*Client, error) {
	c := &Client{socket: socket, log: log, store: store, giveUp: giveUp, sent: map[string]int64{}, grown: map[string]int64{}}
	if err := c.connect(); err != nil {
		return nil, fmt.Errorf("cannot reach the collector at %s, and the run does not start without it: %w", socket, err)
	}
	return c, nil
}

// Reach tries to connect to the collector, if socket names one, and leaves no record there.
func Reach(socket string) error {
	if socket == "" {
		return nil
	}
	c, err := Dial(socket, "", "", nil)
	c.Close()
	return err
}

// connect makes a blocking socket. The whole run waits for each answer, and Go's poller would pass it through two
// more threads. The kernel's time limits also begin again after a job was suspended, which Go's deadlines do not.
func (c *Client) connect() error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	limit := unix.NsecToTimeval(int64(patience))
	err = errors.Join(unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &limit), unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &limit))
	for again := err == nil; again; again = errors.Is(err, unix.EINTR) {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: c.socket})
	}
	if err != nil {
		unix.Close(fd)
		return brokenError{err}
	}
	c.conn = os.NewFile(uintptr(fd), c.socket)
	c.answers, c.out = bufio.NewReader(c.conn), []byte(greeting+c.log+"\n")
	return nil
}

// Stored notes that a file of the store has grown to that size. The next Send passes that on.
func (c *Client) Stored(name string, size int64) { c.grown[name] = size }

// Send returns when the collector has written the records, and all kept content so far.
// If the collector has gone away, Send waits for it to come back.
func (c *Client) Send(records []byte) error {
	err := c.exchange(records)
	for deadline := time.Now().Add(patience); isBroken(err) && time.Now().Before(deadline); {
		c.Close()
		select {
		case <-c.giveUp:
			deadline = time.Now()
		case <-time.After(retryInterval):
		}
		if err = c.connect(); err == nil {
			err = c.exchange(records)
		}
	}
	if err == nil {
		return nil
	} else if c.Close(); isBroken(err) {
		return fmt.Errorf("the collector at %s has gone away: %w", c.socket, err)
	}
	return fmt.Errorf("the collector at %s did not take the run's record: %w", c.socket, err)
}

func isBroken(err error) bool {
	_, broken := errors.AsType[brokenError](err)
	return broken
}

// ofConnection sorts an error of reading or writing. A collector that is there, and says nothing, is not waited for again.
func ofConnection(err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, unix.EAGAIN) {
		return fmt.Errorf("it did not answer within %v", patience)
	}
	return brokenError{err}
}

func (c *Client) exchange(records []byte) error {
	err := c.sendKept()
	if err == nil {
		c.out = append(fmt.Appendf(c.out, "%s %d\n", recordsMessage, len(records)), records...)
		err = c.write()
	}
	if err != nil && !isBroken(err) {
		return err
	}
	// A write also fails because the collector has refused and closed, and then its reason is waiting.
	answer, readErr := c.answers.ReadSlice('\n')
	if reason, ok := strings.CutPrefix(string(answer), refused); ok {
		return errors.New(diag.Printable(strings.TrimSpace(reason)))
	} else if readErr != nil {
		return ofConnection(readErr)
	} else if err != nil || string(answer) != accepted {
		return errors.New("what listens there is not a collector")
	}
	maps.Copy(c.sent, c.grown)
	clear(c.grown)
	return nil
}

// write sends what is in out. It raises no SIGPIPE.
func (c *Client) write() error {
	defer func() { c.out = c.out[:0] }()
	for rest := c.out; len(rest) > 0; {
		n, err := unix.SendmsgN(int(c.conn.Fd()), rest, nil, nil, unix.MSG_NOSIGNAL)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return ofConnection(err)
		}
		rest = rest[n:]
	}
	return nil
}

// sendKept adds to out what the collector may lack of the store, and writes that whenever there is much.
func (c *Client) sendKept() error {
	for name, size := range c.grown {
		if err := c.sendFile(name, c.sent[name], size); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) sendFile(name string, offset, end int64) error {
	file, err := os.Open(filepath.Join(c.store, name))
	if err != nil {
		return err
	}
	defer file.Close()
	for ; offset < end && err == nil; offset += maxKept {
		part := make([]byte, min(end-offset, maxKept))
		if _, err := file.ReadAt(part, offset); err != nil {
			return fmt.Errorf("cannot read %s: %w", file.Name(), err)
		}
		if c.out = append(fmt.Appendf(c.out, "%s %d %d %s\n", keptMessage, len(part), offset, name), part...); len(c.out) >= maxKept {
			err = c.write()
		}
	}
	return err
}

// Close ends the connection. It does nothing on a nil Client.
func (c *Client) Close() {
	if c != nil && c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
