package act

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/fdpass"
)

// helper is the socket to the newest helper.
var helper struct {
	sync.RWMutex
	socket int // 0 if nothing has been granted
}

// UseHelper takes over the socket to a helper. The one before it finishes its calls, and ends.
func UseHelper(socket int) {
	helper.Lock()
	defer helper.Unlock()
	if helper.socket != 0 {
		unix.Close(helper.socket)
	}
	helper.socket = socket
}

// inHelper has the helper make the call, or else fails as the call did here. The request
// brings a socket for its answer, which is one byte of errno and any new descriptor.
func (c Call) inHelper(here error) (int, error) {
	helper.RLock()
	if helper.socket == 0 {
		helper.RUnlock()
		return -1, here
	}
	ends, err := fdpass.Pair()
	if err == nil {
		defer unix.Close(ends[0])
		var request bytes.Buffer
		// ends[1] stands in for a descriptor that the call does not use.
		err = errors.Join(gob.NewEncoder(&request).Encode(c), fdpass.Send(helper.socket, request.Bytes(), ends[1], cmp.Or(c.File, ends[1]), cmp.Or(c.Dir, ends[1])))
		unix.Close(ends[1])
	}
	helper.RUnlock()
	for answer := []byte{0}; err == nil || errors.Is(err, unix.EINTR) && c.Op != Reopen && c.Op != Connect; { // only those two can wait for a peer
		var descriptors []int
		if _, descriptors, err = fdpass.Receive(ends[0], answer, 0); err == nil && answer[0] != 0 {
			return -1, unix.Errno(answer[0])
		} else if err == nil {
			return append(descriptors, -1)[0], nil
		}
	}
	return -1, err
}

// Serve is the work of a helper. It makes the calls that come through socket, until that is closed.
func Serve(socket int) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for request := make([]byte, 4*unix.PathMax); ; {
		n, descriptors, err := fdpass.Receive(socket, request, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		var c Call
		if err != nil || len(descriptors) != 3 || gob.NewDecoder(bytes.NewReader(request[:n])).Decode(&c) != nil {
			return
		}
		c.File, c.Dir = descriptors[1], descriptors[2]
		calls.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			answer(descriptors[0], c)
		})
	}
}

func answer(socket int, c Call) {
	defer unix.Close(socket)
	fd, err := c.here()
	fdpass.CloseAll([]int{c.File, c.Dir})
	if errno, failed := errors.AsType[unix.Errno](err); failed {
		_ = fdpass.Send(socket, []byte{byte(errno)})
	} else if c.Op == Reopen || c.Op == Create {
		_ = fdpass.Send(socket, []byte{0}, fd)
		unix.Close(fd)
	} else {
		_ = fdpass.Send(socket, []byte{0})
	}
}
