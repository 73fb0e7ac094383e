// Package store holds the content that --keep saves: the directory LOG.kept beside a log.
//
// Its file "pack" has each piece of content once, after a line with its SHA-256 and its size.
// A small file is one piece. A large one is cut where its content says, so that a new version
// adds only the pieces that differ. docs/reference/log-format.md describes the form.
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/restic/chunker"
	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
)

const (
	suffix     = ".kept"
	packName   = "pack"
	packHeader = "ksupervise kept 1\n"
	// pinPrefix begins the name of a removed file that waits in the store until its copy is on disk.
	pinPrefix = "removed-"

	// SmallFile is the largest content that is stored in one piece.
	SmallFile = 256 << 10
	// The pieces of a large file have 64 KiB on average.
	minPiece, pieceBits = 32 << 10, 15
	polynomial          = chunker.Pol(0x3DA3358B4DC173)
	// maxHashedHoles keeps a change from waiting while terabytes of zeros are hashed.
	maxHashedHoles = 1 << 30
	maxListSize    = 128 << 10
)

// ErrFull says that content would take the store past its limit.
var ErrFull = errors.New("the store is full")

var errStopped = errors.New("the run was told to stop")

// Of returns the store of a log.
func Of(log string) string { return strings.TrimSuffix(log, ".jsonl") + suffix }

// A Writer adds to a store, which it makes when it is first needed. It serves one
// goroutine at a time, except that Sync may be called from another once Create has succeeded.
type Writer struct {
	Dir   string
	Mode  fs.FileMode                   // of the log; those who may read that may read the store
	Limit int64                         // of the pack's size; 0 for none
	Stop  <-chan struct{}               // closed when there is no more time for copying
	Grown func(name string, size int64) // is told how much of a file in Dir is final

	pack   *os.File
	size   int64
	has    map[[sha256.Size]byte]int64 // the offset of each piece
	chunks map[audit.Text]audit.Text   // the list of each large content
	pins   int
}

func (w *Writer) failure(err error) error {
	if err == nil || errors.Is(err, errStopped) || errors.Is(err, ErrFull) {
		return err
	}
	return fmt.Errorf("--keep cannot write its store %s: %w", w.Dir, audit.Cause(err))
}

// Create makes the store, unless that has been done.
func (w *Writer) Create() error {
	if w.pack != nil {
		return nil
	}
	if err := os.Mkdir(w.Dir, w.Mode|w.Mode&0o444>>2); err != nil {
		return w.failure(err)
	}
	pack, err := os.OpenFile(filepath.Join(w.Dir, packName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, w.Mode)
	if err == nil {
		_, err = pack.WriteString(packHeader)
	}
	if err != nil {
		_, _ = pack.Close(), os.RemoveAll(w.Dir)
		return w.failure(err)
	}
	w.pack, w.size, w.has, w.chunks = pack, int64(len(packHeader)), map[[sha256.Size]byte]int64{}, map[audit.Text]audit.Text{}
	w.Grown(packName, w.size)
	return nil
}

// IsHalfFull reports whether the rest of the room should be left to what a restore needs.
func (w *Writer) IsHalfFull() bool { return w.Limit > 0 && w.size > w.Limit/2 }

// Add stores one piece.
func (w *Writer) Add(data []byte) error {
	return w.allOrNothing(func() error {
		_, err := w.put(data)
		return err
	})
}

// allOrNothing takes back what work has added, if it fails.
func (w *Writer) allOrNothing(work func() error) error {
	if err := w.Create(); err != nil {
		return err
	}
	before := w.size
	err := work()
	if err != nil {
		for sum, offset := range w.has {
			if offset >= before {
				delete(w.has, sum)
			}
		}
		w.size, _ = before, w.pack.Truncate(before) // the next piece overwrites what is left
	} else if w.size > before {
		w.Grown(packName, w.size)
	}
	return w.failure(err)
}

func (w *Writer) put(data []byte) ([sha256.Size]byte, error) {
	sum := sha256.Sum256(data)
	if w.has[sum] != 0 {
		return sum, nil
	}
	entry := append(fmt.Appendf(make([]byte, 0, len(data)+96), "%x %d\n", sum, len(data)), data...)
	if w.Limit > 0 && w.size+int64(len(entry)) > w.Limit {
		return sum, ErrFull
	}
	if _, err := w.pack.WriteAt(entry, w.size); err != nil {
		return sum, err
	}
	w.has[sum], w.size = w.size, w.size+int64(len(entry))
	return sum, nil
}

// Recall marks a snapshot as stored if the store has content with its hash, and reports whether it has.
func (w *Writer) Recall(s *audit.Snapshot) bool {
	sum, _ := hex.DecodeString(string(s.SHA256))
	s.Chunks = w.chunks[s.SHA256]
	s.Stored = s.Chunks != "" || len(sum) == sha256.Size && w.has[[sha256.Size]byte(sum)] != 0
	return s.Stored
}

// AddFile stores the content of a file, and completes its snapshot.
func (w *Writer) AddFile(o *disk.Object) error {
	if o.Size <= SmallFile {
		data, err := o.Read()
		if err != nil {
			return fmt.Errorf("--keep cannot read %w", err)
		}
		err = w.Add(data)
		o.Stored = err == nil
		return err
	}
	file, err := o.Open(unix.O_RDONLY)
	if err != nil {
		return fmt.Errorf("--keep cannot read %w", err)
	}
	defer file.Close()
	return w.allOrNothing(func() error {
		if err := w.checkRoom(file, o.Snapshot); err != nil {
			return err
		} else if err := w.cut(file, &o.Snapshot, w.put); err != nil {
			return err
		}
		if o.Stored = true; o.SHA256 != "" {
			w.chunks[o.SHA256] = o.Chunks
		}
		return nil
	})
}

// checkRoom goes through a file that fits only if the store has much of it already.
func (w *Writer) checkRoom(file *os.File, s audit.Snapshot) error {
	info, err := file.Stat()
	if err != nil || w.Limit == 0 {
		return err
	}
	room, seen := w.Limit-w.size, map[[sha256.Size]byte]bool{}
	if used := min(s.Size, info.Sys().(*syscall.Stat_t).Blocks*512); used > w.Limit {
		return ErrFull
	} else if used+used/128 < room {
		return nil
	}
	return w.cut(file, &s, func(data []byte) ([sha256.Size]byte, error) {
		sum := sha256.Sum256(data)
		if w.has[sum] == 0 && !seen[sum] {
			seen[sum], room = true, room-int64(len(data))-80
		}
		if room < 0 {
			return sum, ErrFull
		}
		return sum, nil
	})
}

// cut gives put the pieces of a large file, then lists of those, and last a list of the lists.
// A list also ends where its content says, so most lists of a new version are there already.
func (w *Writer) cut(file *os.File, s *audit.Snapshot, put func([]byte) ([sha256.Size]byte, error)) error {
	var list, lists []byte
	endList := func() error {
		sum, err := put(list)
		list, lists = list[:0], fmt.Appendf(lists, "list %x\n", sum)
		return err
	}
	whole, size, holes := sha256.New(), int64(0), int64(0)
	piece, buffer, zeros := make([]byte, SmallFile), make([]byte, 2*SmallFile), make([]byte, minPiece)
	err := disk.Extents(file, s.Size, func(hole int64, data *io.SectionReader) error {
		if size, holes = size+hole, holes+hole; hole > 0 {
			list = fmt.Appendf(list, "hole %d\n", hole)
		}
		for ; hole > 0 && holes <= maxHashedHoles; hole -= minPiece {
			whole.Write(zeros[:min(hole, minPiece)])
		}
		pieces := chunker.New(data, polynomial, chunker.WithBoundaries(minPiece, SmallFile), chunker.WithAverageBits(pieceBits), chunker.WithBuffer(buffer))
		for {
			next, err := pieces.Next(piece)
			select {
			case <-w.Stop:
				return errStopped
			default:
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("reading %s: %s", file.Name(), audit.Cause(err).Error())
			}
			whole.Write(next.Data)
			sum, err := put(next.Data)
			if size, list = size+int64(next.Length), fmt.Appendf(list, "data %x\n", sum); err == nil && (sum[0] < 2 || len(list) > maxListSize) {
				err = endList()
			}
			if err != nil {
				return err
			}
		}
	})
	if err == nil {
		err = endList()
	}
	if err != nil {
		return err
	}
	sum, err := put(lists)
	if s.Size, s.Chunks, s.SHA256 = size, audit.Text(hex.EncodeToString(sum[:])), ""; holes <= maxHashedHoles {
		s.SHA256 = audit.Text(hex.EncodeToString(whole.Sum(nil)))
	}
	return err
}

// Pin gives a file that is about to be removed a name in the store, and returns its path, or "" if that cannot
// be done. A file system writes its names to disk in order, so a power cut that finds the file removed finds it
// here. That spares a wait for the disk at each removal. The caller removes the pin after the next Sync.
func (w *Writer) Pin(o *disk.Object) string {
	w.pins++
	name := fmt.Sprintf("%s%d-%s", pinPrefix, w.pins, filepath.Base(o.Path))
	pin := filepath.Join(w.Dir, name[:min(len(name), unix.NAME_MAX)])
	if unix.Linkat(unix.AT_FDCWD, o.Held(), unix.AT_FDCWD, pin, unix.AT_SYMLINK_FOLLOW) != nil {
		return ""
	}
	return pin
}

// Sync waits until the pack is on disk. The first time, the caller asks for the names of the store and the log too.
func (w *Writer) Sync(names bool) error {
	err := audit.Sync(w.pack)
	for _, name := range []string{w.Dir, filepath.Dir(w.Dir)} {
		if !names {
			break
		} else if dir, cannotList := os.Open(name); cannotList == nil {
			err = errors.Join(err, audit.Sync(dir), dir.Close())
		}
	}
	return w.failure(err)
}

// Close closes the store, if it was made.
func (w *Writer) Close() error {
	if w.pack == nil {
		return nil
	}
	return w.failure(w.pack.Close())
}
