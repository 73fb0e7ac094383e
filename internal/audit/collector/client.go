package collector

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ksupervise/diag"
)

const (
	// retryInterval is the pause between attempts to reach a collector that is restarting.
	retryInterval = 50 * time.Millisecond
	// suspensionGrace is the last wait for an answer, once the time for it is up.
	suspensionGrace = 5 * time.Second
)

// A Client sends one run's log and kept content to a collector. It is not safe for concurrent use.
type Client struct {
	socket string
	log    string          // the name of the log's file
	store  string          // the directory of kept content
	giveUp <-chan struct{} // closed when there is no time to wait for a restart

	conn    net.Conn // nil after a failure
	answers *bufio.Reader
	sent    map[string]int64 // how much the collector has of each file of the store
	grown   map[string]int64 // how much it must get, of those files that have grown since
}

// A refusal is the collector's own "no". Unlike a broken connection, it is final.
type refusal string

func (r refusal) Error() string { return diag.Printable(string(r)) }

// Dial connects to the collector, for the log of that name and the store in that directory.
func Dial(socket, log, store string, giveUp <-chan struct{}) (*Client, error) {
	c := &Client{socket: socket, log: log, store: store, giveUp: giveUp, sent: map[string]int64{}, grown: map[string]int64{}}
	if err := c.connect(); err != nil {
		return nil, fmt.Errorf("cannot reach the collector at %s, and the run does not start without it: %w", socket, cause(err))
	}
	return c, nil
}

// Reach tries to connect to the collector, if socket names one, and leaves no record there.
func Reach(socket string) error {
	if socket == "" {
		return nil
	}
	c, err := Dial(socket, "none.jsonl", "", nil)
	c.Close()
	return err
}

func (c *Client) connect() error {
	conn, err := net.DialTimeout("unix", c.socket, patience)
	if err != nil {
		return err
	}
	c.conn, c.answers = conn, bufio.NewReader(conn)
	_, _ = io.WriteString(conn, greeting+c.log+"\n") // a failure shows at the first answer
	return nil
}

// Stored notes that a file of the store has grown to that size. The next Send passes that on.
func (c *Client) Stored(name string, size int64) { c.grown[name] = size }

// Send returns when the collector has written the records, and all kept content so far.
// If the collector has gone away, Send waits for it to come back.
func (c *Client) Send(records []byte) error {
	err := c.exchange(records)
	for deadline := time.Now().Add(patience); mayPass(err) && time.Now().Before(deadline); {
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
	}
	c.Close()
	if mayPass(err) {
		return fmt.Errorf("the collector at %s has gone away: %w", c.socket, cause(err))
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the collector at %s did not answer within %v", c.socket, patience)
	}
	return fmt.Errorf("the collector at %s did not take the run's record: %w", c.socket, err)
}

// mayPass reports whether err is of a connection that broke, as it does when the collector restarts.
func mayPass(err error) bool {
	_, ofConnection := errors.AsType[*net.OpError](err)
	return (ofConnection || errors.Is(err, io.EOF)) && !errors.Is(err, os.ErrDeadlineExceeded)
}

func cause(err error) error {
	if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		return failure.Err
	}
	return err
}

func (c *Client) exchange(records []byte) error {
	err := c.sendKept()
	if err == nil {
		err = c.write(fmt.Appendf(nil, "%s %d\n", recordsMessage, len(records)), records)
	}
	if _, ofConnection := errors.AsType[*net.OpError](err); err != nil && !ofConnection {
		return err
	}
	// A write also fails because the collector has refused and closed, and then its reason is waiting.
	answer, readErr := c.answers.ReadSlice('\n')
	if errors.Is(readErr, os.ErrDeadlineExceeded) { // it may be this process that was stopped meanwhile, as in a suspended job
		_ = c.conn.SetDeadline(time.Now().Add(suspensionGrace))
		answer, readErr = c.answers.ReadSlice('\n')
	}
	if reason, ok := strings.CutPrefix(string(answer), refused); ok {
		return refusal(strings.TrimSpace(reason))
	} else if readErr != nil {
		return readErr
	} else if err != nil || string(answer) != accepted {
		return refusal("what listens there is not a collector")
	}
	maps.Copy(c.sent, c.grown)
	clear(c.grown)
	return nil
}

func (c *Client) write(line, content []byte) error {
	_ = c.conn.SetDeadline(time.Now().Add(patience))
	_, err := (&net.Buffers{line, content}).WriteTo(c.conn)
	return err
}

// sendKept sends what the collector may lack of the store.
func (c *Client) sendKept() error {
	for name, size := range c.grown {
		if err := c.sendFile(name, c.sent[name], size); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) sendFile(name string, offset, end int64) error {
	if offset >= end {
		return nil
	}
	file, err := os.Open(filepath.Join(c.store, name))
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, min(end-offset, maxKept))
	for ; offset < end; offset += maxKept {
		part := buffer[:min(end-offset, maxKept)]
		if _, err := file.ReadAt(part, offset); err != nil {
			return fmt.Errorf("cannot read %s: %s", file.Name(), err.Error()) // not wrapped: its EOF is not the connection's
		} else if err := c.write(fmt.Appendf(nil, "%s %d %d %s\n", keptMessage, len(part), offset, name), part); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the connection. It does nothing on a nil Client.
func (c *Client) Close() {
	if c != nil && c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
