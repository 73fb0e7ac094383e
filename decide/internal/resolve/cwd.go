package resolve

import (
	"sync"

	"golang.org/x/sys/unix"
)

// Most relative paths start at the working directory, and finding /proc/TID/cwd costs more than
// reading it. So we keep the links of the latest threads open. Such a link stays tied to its
// thread, and reading it fails once the thread has ended, even if another has got its id.
var cwdLinks [8]struct {
	sync.Mutex     // guards the fields below
	tid, fd    int // tid is 0 while there is no link
}

// startName returns the kernel's name for the directory in which a relative path starts.
func (w *Walker) startName(dirfd int) (string, error) {
	if dirfd != unix.AT_FDCWD {
		return readlink(unix.AT_FDCWD, w.directory(dirfd))
	}
	link := &cwdLinks[w.TID%len(cwdLinks)]
	link.Lock()
	defer link.Unlock()
	if link.tid == w.TID {
		if name, err := readlink(link.fd, ""); err == nil {
			return name, nil
		}
	}
	fd, err := unix.Open(w.directory(dirfd), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	if link.tid != 0 {
		unix.Close(link.fd)
	}
	link.tid, link.fd = w.TID, fd
	return readlink(fd, "")
}
