// Package mounts reads the mount table of the calling process.
package mounts

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A Mount is one line of the table.
type Mount struct {
	// ID is what statx gives as the mount of a file.
	ID uint64
	// Device is the file system's number. On btrfs and overlayfs, stat may give another.
	Device uint64
	// Root is the directory of the file system that shows at Point.
	Root, Point string
	Type        string // of the file system, such as "ext4"
}

var known struct {
	sync.Mutex // guards the fields below
	file       *os.File
	fd         int32
	table      []Mount // nil if it must be read
}

// Table returns the mounts as they are now. It returns the very same slice until
// the kernel says that they have changed. The caller must not change it.
func Table() ([]Mount, error) {
	const name = "/proc/self/mountinfo"
	known.Lock()
	defer known.Unlock()
	if known.file == nil {
		// Opened by hand, or Go's own poller would take the news of a change.
		fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: name, Err: err}
		}
		known.file, known.fd = os.NewFile(uintptr(fd), name), int32(fd)
	}
	if changed, err := unix.Poll([]unix.PollFd{{Fd: known.fd, Events: unix.POLLPRI}}, 0); changed != 0 || err != nil {
		known.table = nil
	}
	if known.table == nil {
		text, err := io.ReadAll(io.NewSectionReader(known.file, 0, math.MaxInt64))
		if err != nil {
			return nil, err
		}
		known.table = Parse(string(text))
	}
	return known.table, nil
}

// Parse reads the format of proc_pid_mountinfo(5).
func Parse(text string) (table []Mount) {
	const root, point = 3, 4 // the numbers of the fields
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		if fields := strings.SplitN(before, " ", point+2); len(fields) > point {
			m := Mount{Root: unescape.Replace(fields[root]), Point: unescape.Replace(fields[point])}
			var parent, major, minor uint32
			_, _ = fmt.Sscanf(before, "%d %d %d:%d", &m.ID, &parent, &major, &minor) // the kernel wrote it
			m.Device = unix.Mkdev(major, minor)
			m.Type, _, _ = strings.Cut(after, " ")
			table = append(table, m)
		}
	}
	return table
}
