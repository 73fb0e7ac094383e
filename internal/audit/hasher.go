package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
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
func (h hasher) content(f fields, fd int, version fileVersion) fields {
	sum, err := h.sum(fd, version)
	return f.hashed(version, sum, err)
}

func (f fields) hashed(version fileVersion, sum []byte, err error) fields {
	f = f.integer("size", version.size)
	if errors.Is(err, errTouched) {
		f = f.text("laterSha256", hex.EncodeToString(sum))
	}
	if err != nil {
		return f.text("unhashed", err.Error())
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
func (h hasher) sum(fd int, version fileVersion) ([]byte, error) {
	if version.size > maxHashed {
		return nil, errTooLarge
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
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
		n, err := unix.Read(fd, h.buffer[:min(left, int64(len(h.buffer)))])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, err
		case n == 0:
			return nil, errUnsteady
		}
		hash.Write(h.buffer[:n])
		left -= int64(n)
	}
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	} else if st.Size != version.size || st.Mtim != version.modified {
		return nil, errUnsteady
	} else if st.Ctim != version.changed {
		return hash.Sum(nil), errTouched
	}
	return hash.Sum(nil), nil
}
