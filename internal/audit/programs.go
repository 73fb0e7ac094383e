package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

const (
	maxKnownPrograms = 8192
	// maxWaitingPrograms bounds the descriptors that are held open for hashing.
	maxWaitingPrograms = 256
	// maxHashed keeps one file from putting off the seal for ever.
	maxHashed = 64 << 30
	// maxHoles does so for all of a run's sparse files, which cost nothing to make.
	maxHoles = 16 << 30
	// smallHoles are not counted: a small file may be stored without any block.
	smallHoles = 64 << 10
)

var (
	errNoTime   = errors.New("the run was told to stop")
	errTooLarge = errors.New("larger than 64 GiB")
	errUnsteady = errors.New("it changed while it was being hashed")
	errHoles    = errors.New("the run's sparse files have more than 16 GiB of holes")
	errTouched  = errors.New("it was renamed, removed or altered before its hash was done")
)

// A fileVersion tells one content of one file from another.
type fileVersion struct {
	dev, ino uint64
	size     int64
	modified unix.Timespec
	changed  unix.Timespec // unlike the time of modification, it cannot be set back
}

func versionOf(st *unix.Stat_t) fileVersion {
	return fileVersion{st.Dev, st.Ino, st.Size, st.Mtim, st.Ctim}
}

type programKey struct {
	fileVersion
	exe string // only where the file cannot be examined
}

type programJob struct {
	number  int
	exe     string
	file    *os.File
	version fileVersion
}

// programs numbers the distinct programs of a run and hashes each in the background.
// Writer.mu guards known and last.
type programs struct {
	known   map[programKey]int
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
		key = programKey{fileVersion: versionOf(&st)}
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
	file, err := os.Open(link)
	if err != nil {
		return p.last, cause(err).Error()
	}
	p.pending.Add(1)
	p.waiting <- programJob{p.last, e.Exe, file, key.fileVersion}
	return p.last, ""
}

func (p *programs) hashAll(w *Writer) {
	h := w.newHasher()
	for job := range p.waiting {
		sum, err := h.programSum(job.file, job.version)
		f := programFields(job.number, job.exe).hashed(job.version, sum, err)
		_ = job.file.Close()
		w.background(func() {
			w.add(Program, time.Now(), f)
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

// A hasher hashes files, one at a time, until giveUp is closed.
type hasher struct {
	buffer []byte
	giveUp <-chan struct{}
	holes  *atomic.Int64 // bytes of holes that the run's hashers have taken on
}

func (w *Writer) newHasher() hasher { return hasher{make([]byte, 128<<10), w.giveUp, &w.holes} }

func (h hasher) late() bool {
	select {
	case <-h.giveUp:
		return true
	default:
		return false
	}
}

// content appends a regular file's size, and its hash or why there is none.
func (h hasher) content(f fields, file *os.File, version fileVersion) fields {
	sum, err := h.sum(file, version)
	return f.hashed(version, sum, err)
}

func (f fields) hashed(version fileVersion, sum []byte, err error) fields {
	f = f.integer("size", version.size)
	if errors.Is(err, errTouched) {
		f = f.text("laterSha256", hex.EncodeToString(sum))
	}
	if err != nil {
		return f.text("unhashed", cause(err).Error())
	}
	return f.text("sha256", hex.EncodeToString(sum))
}

// affordHoles charges a file's holes to the run's budget, if they fit.
func (h hasher) affordHoles(st *unix.Stat_t) bool {
	holes := st.Size - st.Blocks*512
	if holes > smallHoles && h.holes.Add(holes) > maxHoles {
		h.holes.Add(-holes)
		return false
	}
	return true
}

// sum hashes that version of a file. With errTouched it returns the hash of what may be a later one.
func (h hasher) sum(file *os.File, version fileVersion) ([]byte, error) {
	if version.size > maxHashed {
		return nil, errTooLarge
	}
	var st unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &st); err != nil {
		return nil, err
	} else if st.Size != version.size {
		return nil, errUnsteady
	} else if !h.affordHoles(&st) {
		return nil, errHoles
	}
	hash := sha256.New()
	for left := version.size; left > 0; {
		if h.late() {
			return nil, errNoTime
		}
		n, err := file.Read(h.buffer[:min(left, int64(len(h.buffer)))])
		if errors.Is(err, io.EOF) {
			return nil, errUnsteady
		} else if err != nil {
			return nil, err
		}
		hash.Write(h.buffer[:n])
		left -= int64(n)
	}
	if err := unix.Fstat(int(file.Fd()), &st); err != nil {
		return nil, err
	} else if st.Size != version.size || st.Mtim != version.modified {
		return nil, errUnsteady
	} else if st.Ctim != version.changed {
		return hash.Sum(nil), errTouched
	}
	return hash.Sum(nil), nil
}
