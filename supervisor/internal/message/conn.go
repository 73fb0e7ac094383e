package message

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// A Conn is one end of a socket between keeper and supervisor. One goroutine may send while another receives.
type Conn struct {
	buffer  *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// NewConn returns the Conn over a socket.
func NewConn(socket io.ReadWriter) *Conn {
	const bufferSize = 32 << 10
	buffer := bufio.NewWriterSize(socket, bufferSize)
	return &Conn{buffer, gob.NewEncoder(buffer), gob.NewDecoder(bufio.NewReaderSize(socket, bufferSize))}
}

// Buffer adds a message to those that the next Flush sends.
func (c *Conn) Buffer(message any) error { return c.encoder.Encode(message) }

// Flush sends what is buffered.
func (c *Conn) Flush() error { return c.buffer.Flush() }

// Send sends a message now.
func (c *Conn) Send(message any) error {
	if err := c.Buffer(message); err != nil {
		return err
	}
	return c.Flush()
}

// Receive waits for a message. What it is put into must be zero.
func (c *Conn) Receive(into any) error { return c.decoder.Decode(into) }

// A Socket is a descriptor that blocks. Going round Go's poller saves a change of thread for each message.
type Socket int

func (s Socket) Read(into []byte) (int, error) {
	for {
		switch n, err := unix.Read(int(s), into); {
		case n > 0:
			return n, nil
		case err == nil:
			return 0, io.EOF
		case !errors.Is(err, unix.EINTR):
			return 0, err
		}
	}
}

func (s Socket) Write(from []byte) (written int, err error) {
	for written < len(from) {
		n, err := unix.SendmsgN(int(s), from[written:], nil, nil, unix.MSG_NOSIGNAL)
		if err == nil {
			written += n
		} else if !errors.Is(err, unix.EINTR) {
			return written, err
		}
	}
	return written, nil
}
