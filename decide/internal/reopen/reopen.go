// Package reopen opens files for the decision itself, also in a root that was granted during the run.
package reopen

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Helper, if set, opens the file that an O_PATH descriptor holds, where the calling process may not by itself.
// The supervisor sets it once, at its start: a root that is granted during the run lies beyond its own wall.
var Helper func(held, flags int) (int, error)

// At is openat for a file that exists.
func At(dir int, name string, flags int) (int, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0)
	if !errors.Is(err, unix.EACCES) || Helper == nil {
		return fd, err
	}
	held, err := unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC|flags&unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(held)
	return Helper(held, flags&^unix.O_NOFOLLOW|unix.O_CLOEXEC)
}
