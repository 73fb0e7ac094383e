package tracker

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// maxRounds bounds how often a search looks again for processes that began meanwhile.
const maxRounds = 8

// processes finds the run's processes: those that this one traces.
type processes struct {
	mu     sync.Mutex
	traced map[process]bool // for all of the user's, as of the last listing
}

// A process is told from a later one with the same pid by the inode of its directory in /proc.
type process struct {
	dir   string
	inode uint64
}

func (all *processes) list() (dirs []string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	before, own, user := all.traced, entries("/proc/self/task"), uint32(os.Geteuid())
	all.traced = map[process]bool{}
	for _, dir := range entries("/proc") {
		var st unix.Stat_t
		pid, err := strconv.Atoi(dir[len("/proc/"):])
		if err != nil || unix.Lstat(dir, &st) != nil {
			continue
		}
		// The run's processes have our user. /proc shows another for one that cannot be dumped, but we may still signal that.
		if st.Uid != user && unix.Kill(pid, 0) != nil {
			continue
		}
		p := process{dir, st.Ino}
		traced, known := before[p]
		if !known {
			status, _ := os.ReadFile(dir + "/status") // it may have ended
			_, tracer, _ := strings.Cut(string(status), "\nTracerPid:\t")
			tracer, _, _ = strings.Cut(tracer, "\n")
			traced = slices.Contains(own, "/proc/self/task/"+tracer)
		}
		if all.traced[p] = traced; traced {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// openForWriting learns which files the run can still write without a further open: through
// a descriptor, perhaps an inherited one, or a shared mapping. If /proc does not tell, every
// file counts as open, so that the run's own write is never taken for an outsider's.
func (all *processes) openForWriting() (isOpen func(inode uint64) bool) {
	s, seen := search{inodes: map[uint64]bool{}}, map[string]bool{}
	s.descriptors("/proc/self") // one may be on its way to a process
	for round, more := 0, true; more && !s.blind; round++ {
		more, s.blind = false, round == maxRounds
		for _, dir := range all.list() {
			if !seen[dir] {
				seen[dir], more = true, true
				s.process(dir)
			}
		}
	}
	return func(inode uint64) bool { return s.blind || s.inodes[inode] }
}

type search struct {
	inodes map[uint64]bool
	blind  bool
}

func (s *search) process(dir string) {
	// Threads share descriptors and memory, but one that has ended shows neither.
	for _, thread := range entries(dir + "/task") {
		_, err := os.Readlink(thread + "/exe")
		if err == nil {
			s.descriptors(thread)
			s.mappings(thread)
			break
		}
		// A thread without memory is ending; another that is closed to us may hold anything.
		if memory, _ := os.ReadFile(thread + "/statm"); errors.Is(err, fs.ErrPermission) && len(memory) > 0 && memory[0] != '0' {
			s.blind = true
		}
	}
}

// entries returns the paths in a directory of /proc, or none if its process has ended.
func entries(dir string) (paths []string) {
	list, _ := os.ReadDir(dir)
	for _, entry := range list {
		paths = append(paths, dir+"/"+entry.Name())
	}
	return paths
}

func (s *search) descriptors(thread string) {
	for _, link := range entries(thread + "/fd") {
		// The link's own mode tells how the file is open. The flag keeps a network file system from being asked.
		var st unix.Stat_t
		var target unix.Statx_t
		if unix.Lstat(link, &st) == nil && st.Mode&unix.S_IWUSR != 0 &&
			unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_TYPE, &target) == nil &&
			target.Mode&unix.S_IFMT == unix.S_IFREG {
			s.inodes[target.Ino] = true
		}
	}
}

func (s *search) mappings(thread string) {
	text, _ := os.ReadFile(thread + "/maps") // it may have ended
	for line := range strings.Lines(string(text)) {
		// The columns are addresses, rights, offset, device and inode.
		if _, rest, _ := strings.Cut(line, " "); strings.HasPrefix(rest, "rw-s") || strings.HasPrefix(rest, "rwxs") {
			if columns := strings.Fields(rest); len(columns) > 3 {
				inode, _ := strconv.ParseUint(columns[3], 10, 64)
				s.inodes[inode] = true
			}
		}
	}
}

// OpenForWriting tells which files the run can write now without opening them again. It needs no lock.
func (t *Tracker) OpenForWriting() (isOpen func(inode uint64) bool) {
	return t.processes.openForWriting()
}
