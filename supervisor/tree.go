package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
)

type process struct {
	pid, ppid int
	exe       string
	started   time.Time
	journal   *journal // nil unless it or an ancestor asked for one
}

// A task is a traced thread.
type task struct {
	*process
	tid int
	// after runs when the current call returns, or with -ESRCH if the thread dies first.
	after func(result int64)
}

type stream struct {
	fd          int // valid until the launch
	dev, ino    uint64
	read, write bool
}

// The tree is the supervised processes and what they own. It belongs to the trace thread.
type tree struct {
	tracer  int // the trace thread's id
	main    int // the command's process; 0 once it has ended
	tasks   map[int]*task
	streams []stream
	shared  map[string]bool // the entries of /dev/shm that it made
}

func (t *tree) open(streams [3]*os.File) error {
	t.tracer, t.tasks, t.shared = unix.Gettid(), map[int]*task{}, map[string]bool{}
	for i, file := range streams {
		fd := int(file.Fd())
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return fmt.Errorf("standard stream %d: %w", i, err)
		}
		kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
		if err == nil && kind != unix.SOCK_STREAM && kind != unix.SOCK_SEQPACKET {
			return fmt.Errorf("standard stream %d is a datagram socket, which could send to any address; use a pipe or a file", i)
		}
		if read, write := decide.StreamMode(&stat, fd); read || write {
			t.streams = append(t.streams, stream{fd, stat.Dev, stat.Ino, read, write})
		}
	}
	return nil
}

// adopt returns a thread's task. A new one is heard of twice, from its parent and
// from itself, in either order and maybe after its death; /proc settles it.
func (t *tree) adopt(tid int) *task {
	if known := t.tasks[tid]; known != nil {
		return known
	}
	status := readStatus(tid)
	if status.number("TracerPid") != t.tracer {
		return nil
	}
	adopted := &task{tid: tid}
	if leader := t.tasks[status.number("Tgid")]; leader != nil {
		adopted.process = leader.process
	} else {
		adopted.process = &process{pid: status.number("Tgid"), ppid: status.number("PPid"), started: time.Now()}
		if parent := t.tasks[adopted.ppid]; parent != nil {
			adopted.exe, adopted.journal = parent.exe, parent.journal
		} else {
			adopted.exe, _ = os.Readlink(procPath(tid, "exe"))
		}
	}
	t.tasks[tid] = adopted
	return adopted
}

func (t *tree) forget(tid int) *task {
	gone := t.tasks[tid]
	if gone != nil {
		delete(t.tasks, tid)
		gone.finish(-int64(unix.ESRCH))
	}
	return gone
}

func (t *task) finish(result int64) {
	if after := t.after; after != nil {
		t.after = nil
		after(result)
	}
}

// HasProcess counts in a child that has died, and so is no longer traced, until its parent has waited for it.
func (t *tree) HasProcess(pid int) bool {
	if t.tasks[pid] != nil {
		return true
	}
	status := readStatus(pid)
	return status.number("TracerPid") == t.tracer || status.dead() && t.tasks[status.number("PPid")] != nil
}

func (t *tree) HasTerminal(number int) bool {
	mark := fmt.Sprintf("\ntty-index:\t%d\n", number)
	for tid, task := range t.tasks {
		if tid != task.pid {
			continue
		}
		entries, _ := os.ReadDir(procPath(tid, "fd"))
		for _, entry := range entries {
			if target, _ := os.Readlink(procPath(tid, "fd/"+entry.Name())); strings.HasSuffix(target, "/ptmx") {
				if strings.Contains(readProc(procPath(tid, "fdinfo/"+entry.Name())), mark) {
					return true
				}
			}
		}
	}
	return false
}

func (t *tree) HasSharedMemory(name string) bool { return t.shared[name] }

func (t *tree) Stream(stat *unix.Stat_t) (read, write bool) {
	for _, s := range t.streams {
		if s.dev == stat.Dev && s.ino == stat.Ino {
			read, write = read || s.read, write || s.write
		}
	}
	return read, write
}

// claimShared makes an entry of /dev/shm the tree's ahead of a call that may make
// or remove it, and gives it up if it is not there afterwards.
func (t *tree) claimShared(c *call, path string) {
	name, _ := decide.SharedName(path)
	t.shared[name] = true
	c.then(func(int64) {
		if _, err := os.Lstat(decide.SharedMemory + "/" + name); errors.Is(err, os.ErrNotExist) {
			delete(t.shared, name)
		}
	})
}

func (t *tree) removeSharedMemory() {
	for name := range t.shared {
		_ = os.RemoveAll(decide.SharedMemory + "/" + name) // follows no link; what stays does no harm
	}
}
