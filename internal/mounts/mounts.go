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
	Point string
	Type  string // of the file system, such as "ext4"
	// device is MAJOR:MINOR.
	device string
}

// Device returns the number that stat gives for the mount's files.
func (m Mount) Device() uint64 {
	var major, minor uint32
	_, _ = fmt.Sscanf(m.device, "%d:%d", &major, &minor) // the kernel wrote it
	return unix.Mkdev(major, minor)
}

var known struct {
	sync.Mutex // guards the fields below
	file       *os.File
	table      []Mount // nil if it must be read
}

// Table returns the mounts as they are now. It reads them again only if the kernel
// says that they have changed. The caller must not change the result.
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
		known.file = os.NewFile(uintptr(fd), name)
	}
	if changed, err := unix.Poll([]unix.PollFd{{Fd: int32(known.file.Fd()), Events: unix.POLLPRI}}, 0); changed != 0 || err != nil {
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
	const device, point = 2, 4 // the numbers of the fields
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		if fields := strings.SplitN(before, " ", point+2); len(fields) > point {
			kind, _, _ := strings.Cut(after, " ")
			table = append(table, Mount{Point: unescape.Replace(fields[point]), Type: kind, device: fields[device]})
		}
	}
	return table
}
