// Package hashing hashes the files that a log names, within limits of size and time.
package hashing

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/files"
)

const (
	// maxHashed keeps one file from putting off the seal for ever.
	maxHashed = 64 << 30
	// maxHoles does so for all of a run's sparse files, which cost nothing to make.
	maxHoles = 16 << 30
	// smallHoles are not counted: a small file may be stored without any block.
	smallHoles = 64 << 10

	bufferSize = 128 << 10
	// checkEvery is after how many buffers a hasher looks whether the file has changed.
	checkEvery = 64
)

// The reasons why a file has no hash.
var (
	ErrNoTime   = errors.New("the run was told to stop")
	ErrUnsteady = errors.New("it changed while it was being hashed")
	errTooLarge = errors.New("larger than 64 GiB")
	errHoles    = errors.New("the run's sparse files have more than 16 GiB of holes")
	errTouched  = errors.New("it was renamed, removed or altered before its hash was done")
)

// A Version tells one content of one file from another.
type Version struct {
	files.ID
	Size     int64
	Modified int64
	Changed  int64 // unlike the time of modification, it cannot be set back
}

// VersionOf returns the version that st describes.
func VersionOf(st *unix.Stat_t) Version {
	return Version{files.IDOf(st), st.Size, st.Mtim.Nano(), st.Ctim.Nano()}
}

// VersionFrom returns the version that an event describes.
func VersionFrom(s diag.FileState) Version {
	return Version{files.ID{Device: s.Device, Inode: s.Inode}, s.Size, s.Modified, s.Changed}
}

// A Budget limits the work that the hashers of one run may do, and counts it.
type Budget struct {
	GiveUp      <-chan struct{} // closed when there is no more time
	holes       atomic.Int64    // bytes of holes in the sparse files taken on so far
	begun, done atomic.Int64
	pruneOnce   sync.Once
}

// Progress returns how many bytes have been hashed, and the size of all files begun so far.
func (b *Budget) Progress() (done, total int64) { return b.done.Load(), b.begun.Load() }

// A Hasher hashes one file at a time.
type Hasher struct {
	budget *Budget
	buffer []byte
}

// NewHasher returns a hasher for one goroutine.
func (b *Budget) NewHasher() *Hasher { return &Hasher{budget: b} }

// Late reports whether the time for hashing is over.
func (h *Hasher) Late() bool {
	select {
	case <-h.budget.GiveUp:
		return true
	default:
		return false
	}
}

// Sum returns the hash of the open file in hex, or ErrUnsteady if it does not have that version throughout.
func (h *Hasher) Sum(fd int, version Version) (audit.Text, error) {
	sum, err := h.sum(fd, version, func(now Version) bool { return now == version })
	return audit.Text(hex.EncodeToString(sum)), err
}

// At is Sum for the file at a path.
func (h *Hasher) At(view disk.View, path string, version Version) (audit.Text, error) {
	o, err := view.Look(path)
	if err != nil {
		return "", err
	}
	defer o.Close()
	if !o.IsFile() {
		return "", ErrUnsteady
	}
	file, err := o.Open(unix.O_RDONLY | unix.O_NONBLOCK)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return h.Sum(int(file.Fd()), version)
}

// Data is Sum for a file that may get a new name or mode meanwhile. It gives up when wanted, if set, says no.
func (h *Hasher) Data(fd int, version Version, wanted func() bool) (audit.Text, error) {
	sum, err := h.sum(fd, version, func(now Version) bool {
		now.Changed = version.Changed
		return now == version && (wanted == nil || wanted())
	})
	return audit.Text(hex.EncodeToString(sum)), err
}

// Program returns the size and hash of a program or library that had that version when
// it was loaded. If only its ctime has moved since, the hash is marked as a later one.
func (h *Hasher) Program(fd int, version Version) audit.Content {
	touched := false
	sum, err := h.cached(version, isInstalled(fd, version), func() ([]byte, error) {
		sum, err := h.sum(fd, version, func(now Version) bool {
			touched, now.Changed = now.Changed != version.Changed, version.Changed
			return now == version
		})
		if err == nil && touched {
			err = errTouched
		}
		return sum, err
	})
	text := audit.Text(hex.EncodeToString(sum))
	if err != nil {
		return audit.Content{Size: &version.Size, Unhashed: audit.Text(err.Error()), LaterSHA256: text}
	}
	return audit.Content{Size: &version.Size, SHA256: text}
}

// sum hashes a file of that version, as long as steady accepts the version that it has.
func (h *Hasher) sum(fd int, version Version, steady func(Version) bool) ([]byte, error) {
	var st unix.Stat_t
	check := func() error {
		if err := unix.Fstat(fd, &st); err != nil || steady(VersionOf(&st)) {
			return err
		}
		return ErrUnsteady
	}
	if version.Size > maxHashed {
		return nil, errTooLarge
	} else if err := check(); err != nil {
		return nil, err
	} else if !h.affordHoles(&st) {
		return nil, errHoles
	}
	sum, err := h.read(fd, version.Size, check)
	if err == nil {
		err = check()
	}
	if err != nil {
		return nil, err
	}
	return sum, nil
}

// read hashes the first size bytes of a file, and calls check now and then.
func (h *Hasher) read(fd int, size int64, check func() error) ([]byte, error) {
	if need := min(size, bufferSize); int64(len(h.buffer)) < need {
		h.buffer = make([]byte, min(2*need, bufferSize))
	}
	hash, left := sha256.New(), size
	h.budget.begun.Add(size)
	defer func() { h.budget.done.Add(left) }()
	for round := 1; left > 0; round++ {
		n, err := unix.Pread(fd, h.buffer[:min(left, int64(len(h.buffer)))], size-left)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case h.Late():
			err = ErrNoTime
		case n == 0:
			err = ErrUnsteady
		case err == nil && round%checkEvery == 0:
			err = check()
		}
		if err != nil {
			return nil, err
		}
		hash.Write(h.buffer[:n])
		left -= int64(n)
		h.budget.done.Add(int64(n))
	}
	return hash.Sum(nil), nil
}

// affordHoles charges a file's holes to the run's budget, if they fit.
func (h *Hasher) affordHoles(st *unix.Stat_t) bool {
	holes := st.Size - st.Blocks*512
	if holes > smallHoles && h.budget.holes.Add(holes) > maxHoles {
		h.budget.holes.Add(-holes)
		return false
	}
	return true
}
