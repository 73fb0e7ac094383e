// Package hashing hashes the files that a log names, within limits of size and time.
package hashing

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync/atomic"

	"ksupervise/internal/audit"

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

// The reasons why a file has no hash.
var (
	ErrNoTime   = errors.New("the run was told to stop")
	errTooLarge = errors.New("larger than 64 GiB")
	ErrUnsteady = errors.New("it changed while it was being hashed")
	errHoles    = errors.New("the run's sparse files have more than 16 GiB of holes")
	errTouched  = errors.New("it was renamed, removed or altered before its hash was done")
)

// A Version tells one content of one file from another.
type Version struct {
	dev, ino uint64
	size     int64
	modified unix.Timespec
	changed  unix.Timespec // unlike the time of modification, it cannot be set back
}

// VersionOf returns the version that st describes.
func VersionOf(st *unix.Stat_t) Version {
	return Version{st.Dev, st.Ino, st.Size, st.Mtim, st.Ctim}
}

// A Budget limits the time that the hashers of one run may take.
type Budget struct {
	GiveUp <-chan struct{} // closed when there is no more time
	holes  atomic.Int64    // bytes of holes in the sparse files taken on so far
}

// A Hasher hashes one file at a time.
type Hasher struct {
	budget *Budget
	buffer []byte
}

// NewHasher returns a hasher for one goroutine.
func (b *Budget) NewHasher() Hasher { return Hasher{b, make([]byte, 128<<10)} }

// Late reports whether the time for hashing is over.
func (h Hasher) Late() bool {
	select {
	case <-h.budget.GiveUp:
		return true
	default:
		return false
	}
}

// Content returns the size of that version of a regular file, and its hash or why there is none.
func (h Hasher) Content(fd int, version Version) audit.Content {
	sum, err := h.sum(fd, version)
	return content(version, sum, err)
}

// Installed is Content for a program or library, whose hash may be in the cache.
func (h Hasher) Installed(fd int, version Version) audit.Content {
	sum, err := h.programSum(fd, version)
	return content(version, sum, err)
}

func content(version Version, sum []byte, err error) audit.Content {
	c := audit.Content{Size: &version.size}
	if err == nil {
		c.SHA256 = audit.Text(hex.EncodeToString(sum))
	} else {
		c.Unhashed, c.LaterSHA256 = audit.Text(err.Error()), audit.Text(hex.EncodeToString(sum))
	}
	return c
}

// affordHoles charges a file's holes to the run's budget, if they fit.
func (h Hasher) affordHoles(st *unix.Stat_t) bool {
	holes := st.Size - st.Blocks*512
	if holes > smallHoles && h.budget.holes.Add(holes) > maxHoles {
		h.budget.holes.Add(-holes)
		return false
	}
	return true
}

// sum hashes that version of a file. With errTouched it returns the hash of what may be a later one.
func (h Hasher) sum(fd int, version Version) ([]byte, error) {
	if version.size > maxHashed {
		return nil, errTooLarge
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	} else if st.Size != version.size {
		return nil, ErrUnsteady
	} else if !h.affordHoles(&st) {
		return nil, errHoles
	}
	hash := sha256.New()
	for left := version.size; left > 0; {
		if h.Late() {
			return nil, ErrNoTime
		}
		n, err := unix.Read(fd, h.buffer[:min(left, int64(len(h.buffer)))])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, err
		case n == 0:
			return nil, ErrUnsteady
		}
		hash.Write(h.buffer[:n])
		left -= int64(n)
	}
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	} else if st.Size != version.size || st.Mtim != version.modified {
		return nil, ErrUnsteady
	} else if st.Ctim != version.changed {
		return hash.Sum(nil), errTouched
	}
	return hash.Sum(nil), nil
}
