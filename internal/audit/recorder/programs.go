package recorder

import (
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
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
	fd      int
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
	var st unix.Stat_t
	if unix.Stat(link, &st) == nil {
		key = programKey{Version: hashing.VersionOf(&st)}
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
	fd, err := unix.Open(link, unix.O_RDONLY|unix.O_CLOEXEC, 0)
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
		f := programFields(job.number, job.exe).content(h.Program(job.fd, job.version))
		unix.Close(job.fd)
		w.background(func() {
			w.add(audit.Program, time.Now(), f)
			w.arm()
		})
		p.pending.Done()
	}
}

// finish waits for the hashes. No program may be identified after it.
func (p *programs) finish() {
	if p.waiting != nil {
		close(p.waiting)
	}
	p.pending.Wait()
}
