package recorder

import (
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
	"ksupervise/internal/files"
)

const (
	maxKnownPrograms = 8192
	// maxWaitingPrograms bounds the descriptors that are held open for hashing.
	maxWaitingPrograms = 256
)

type programKey struct {
	hashing.Version
	exe string // only where the file cannot be examined
}

type programJob struct {
	number  int
	exe     string
	fd      int // O_PATH
	version hashing.Version
}

// programs numbers the distinct programs of a run and hashes each in the background.
// Writer.mu guards known, byExe and last.
type programs struct {
	known   map[programKey]int
	byExe   map[string]int // the program that last ran under each path
	last    int
	waiting chan programJob
	pending sync.WaitGroup
}

func programFields(number int, exe string) fields {
	return fields(nil).count("program", number).text("exe", exe)
}

// identify returns the number of the program that a stopped process has just
// started and, if it is new and will get no hash, why.
func (p *programs) identify(w *Writer, e *diag.Event) (number int, unhashed string) {
	link := "/proc/" + strconv.Itoa(e.PID) + "/exe"
	key := programKey{exe: e.Exe}
	// This flag, and O_PATH below, keep the program's file system from being asked, since the whole run waits meanwhile.
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &st) == nil {
		key = programKey{Version: hashing.Version{
			ID: files.ID{Device: unix.Mkdev(st.Dev_major, st.Dev_minor), Inode: st.Ino}, Size: int64(st.Size), Modified: nanoseconds(st.Mtime), Changed: nanoseconds(st.Ctime),
		}}
	}
	if number := p.known[key]; number != 0 {
		return number, ""
	}
	if p.waiting == nil {
		p.waiting = make(chan programJob, maxWaitingPrograms)
		go p.hashAll(w)
	}
	p.last++
	if len(p.waiting) == cap(p.waiting) {
		return p.last, "too many programs were waiting to be hashed"
	}
	if p.known == nil || len(p.known) >= maxKnownPrograms {
		p.known = map[programKey]int{}
	}
	p.known[key] = p.last
	fd, err := unix.Open(link, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return p.last, err.Error()
	}
	p.pending.Add(1)
	p.waiting <- programJob{p.last, e.Exe, fd, key.Version}
	return p.last, ""
}

func (p *programs) hashAll(w *Writer) {
	h := w.budget.NewHasher()
	for job := range p.waiting {
		f := programFields(job.number, job.exe).content(job.hash(h))
		unix.Close(job.fd)
		w.background(func() {
			w.add(audit.Program, time.Now(), f)
			w.arm()
		})
		p.pending.Done()
	}
}

func (job programJob) hash(h *hashing.Hasher) audit.Content {
	fd, err := unix.Open("/proc/self/fd/"+strconv.Itoa(job.fd), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return audit.Content{Unhashed: audit.Text(err.Error())}
	}
	defer unix.Close(fd)
	return h.Program(fd, job.version)
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// finish waits for the hashes. No program may be identified after it.
func (p *programs) finish() {
	if p.waiting != nil {
		close(p.waiting)
	}
	p.pending.Wait()
}
