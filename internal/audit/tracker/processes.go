package tracker

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxRounds bounds how often a search looks again for processes that began meanwhile.
const maxRounds = 8

// processes are those of the run's that have started a program or opened a file for writing, and have not ended.
type processes map[int]bool

// A search finds in /proc the files that the run has open for writing, where no lease can tell. It looks at
// this process, the known ones, and their descendants, so its cost does not depend on what else the machine runs.
type search struct {
	*writers
	now      bool // it is made even if one was made a moment ago
	mayWatch bool // a file that is found open gets a watch

	done      bool
	opensThen int // it says nothing of a file that has been opened since
	inodes    map[uint64]bool
	blind     bool // some process could not be looked at
}

func (t *Tracker) newSearch(now bool) *search {
	return &search{writers: &t.writers, now: now, mayWatch: true}
}

// finds reports whether the run has a file open for writing, through a descriptor or a shared mapping.
// If that cannot be told now, it returns otherwise.
func (s *search) finds(inode uint64, otherwise bool) bool {
	s.done = s.done && s.opensThen == s.opens
	if began := time.Now(); !s.done && (s.now || began.After(s.nextSearch)) {
		s.run()
		s.done, s.opensThen, s.nextSearch = true, s.opens, time.Now().Add(restFactor*time.Since(began))
	}
	return s.inodes[inode] || otherwise && (!s.done || s.blind)
}

func (s *search) run() {
	s.inodes = map[uint64]bool{}
	// Parents come first: a descriptor passes from this process to the supervisor's children, and from those to theirs.
	queue, seen := append([]int{os.Getpid()}, slices.Sorted(maps.Keys(s.processes))...), map[int]bool{}
	for round := 0; len(queue) > 0; round++ {
		for ; len(queue) > 0; queue = queue[1:] {
			if pid := queue[0]; !seen[pid] {
				seen[pid] = true
				s.process(pid)
				queue = append(queue, children(pid)...)
			}
		}
		// A child whose parent has ended meanwhile has a new one.
		for pid := range seen {
			queue = append(queue, slices.DeleteFunc(children(pid), func(child int) bool { return seen[child] })...)
		}
		if round == maxRounds {
			s.blind = true
			return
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

func threads(pid int) []string { return entries("/proc/" + strconv.Itoa(pid) + "/task") }

func children(pid int) (pids []int) {
	for _, thread := range threads(pid) {
		text, _ := os.ReadFile(thread + "/children") // it may have ended
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

func (s *search) process(pid int) {
	// Threads share descriptors and memory, but one that has ended shows neither.
	for _, thread := range threads(pid) {
		_, err := os.Readlink(thread + "/exe")
		if err == nil {
			s.descriptors(thread)
			s.mappings(thread)
			break
		}
		// A thread without memory is ending; another of the run's that is closed to us may hold anything.
		if memory, _ := os.ReadFile(thread + "/statm"); errors.Is(err, fs.ErrPermission) && len(memory) > 0 && memory[0] != '0' && s.processes[pid] {
			s.blind = true
		}
	}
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
