package decide

import (
	"os"

	"golang.org/x/sys/unix"
)

var ownPID = os.Getpid()

// Own returns the calling process's view, as a tree of one that holds nothing.
func Own() View { return View{PID: ownPID, TID: ownPID, Tree: alone{}} }

type alone struct{}

func (alone) HasProcess(pid int) bool                  { return pid == ownPID }
func (alone) HasTerminal(int) bool                     { return false }
func (alone) HasSharedMemory(string) bool              { return false }
func (alone) Stream(s *unix.Stat_t) (read, write bool) { return StreamMode(s, 0, 1, 2) }

// StreamMode reports in which modes the given descriptors have the file s open.
func StreamMode(s *unix.Stat_t, descriptors ...int) (read, write bool) {
	for _, fd := range descriptors {
		var stream unix.Stat_t
		if unix.Fstat(fd, &stream) != nil || stream.Dev != s.Dev || stream.Ino != s.Ino || s.Mode&unix.S_IFMT == unix.S_IFDIR {
			continue
		}
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err == nil && flags&unix.O_PATH == 0 {
			mode := flags & unix.O_ACCMODE
			read = read || mode == unix.O_RDONLY || mode == unix.O_RDWR
			write = write || mode == unix.O_WRONLY || mode == unix.O_RDWR
		}
	}
	return read, write
}
