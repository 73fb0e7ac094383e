package store

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ksupervise/internal/audit"
)

// ErrGone says that the content that a log's run kept is gone.
var ErrGone = errors.New("the kept content has been pruned, or was not copied with the log")

// ErrDamaged says that one content cannot be had from a store. Others may be whole.
var ErrDamaged = errors.New("damaged")

const hashLength = 2 * sha256.Size

// A Reader reads a store. All that it returns has been checked against a hash from the log.
type Reader struct {
	Dir string

	pack     *os.File // nil if it is missing
	size     int64
	pieces   map[audit.Text]place // nil until the pack has been read
	searched bool
}

type place struct{ offset, size int64 }

// Check returns ErrGone if there is no store, and another error if it cannot be read.
func (r *Reader) Check() error {
	_, err := os.Stat(r.Dir + "/.")
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s: %w", r.Dir, ErrGone)
	} else if err != nil {
		return r.failure(err)
	}
	return nil
}

func (r *Reader) failure(err error) error {
	return fmt.Errorf("cannot read the store %s: %w", r.Dir, audit.Cause(err))
}

func (r *Reader) damaged(sum audit.Text) error {
	return fmt.Errorf("the store %s is %w: it has nothing with the hash %.12s", r.Dir, ErrDamaged, sum)
}

// Close closes the pack. The next use opens it again.
func (r *Reader) Close() {
	_ = r.pack.Close() // it was only read
	*r = Reader{Dir: r.Dir}
}

// index goes from the line of each piece to the next, up to the first fault.
func (r *Reader) index() error {
	if r.pieces != nil {
		return nil
	} else if err := r.Check(); err != nil {
		return err
	}
	pack, err := os.Open(filepath.Join(r.Dir, packName))
	if err == nil {
		r.size, err = pack.Seek(0, io.SeekEnd)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r.failure(err)
	}
	r.pack, r.pieces = pack, map[audit.Text]place{}
	for offset, buffer := int64(len(packHeader)), make([]byte, hashLength+22); offset < r.size; {
		n, _ := pack.ReadAt(buffer, offset) // a short line is a fault
		line, _, _ := bytes.Cut(buffer[:n], []byte("\n"))
		sum, at, ok := r.parse(line, offset+int64(len(line))+1)
		if !ok {
			break
		}
		r.pieces[sum], offset = at, at.offset+at.size
	}
	return nil
}

// parse reads the hash and size with which a line ends. The piece begins at offset.
func (r *Reader) parse(line []byte, offset int64) (sum audit.Text, at place, ok bool) {
	space := bytes.LastIndexByte(line, ' ')
	if space < hashLength {
		return "", at, false
	}
	size, err := strconv.ParseInt(string(line[space+1:]), 10, 32)
	sum = audit.Text(line[space-hashLength : space])
	return sum, place{offset, size}, err == nil && size >= 0 && offset+size <= r.size && isHash(string(sum))
}

func isHash(text string) bool {
	return len(text) == hashLength && strings.Trim(text, "0123456789abcdef") == ""
}

// search finds the pieces that lie beyond a damaged line, by trying all that looks like one.
func (r *Reader) search() {
	r.searched = true
	var tail []byte
	for in, offset := bufio.NewReader(io.NewSectionReader(r.pack, 0, r.size)), int64(0); offset < r.size; {
		line, err := in.ReadSlice('\n')
		offset, tail = offset+int64(len(line)), append(tail[max(0, len(tail)-2*hashLength):], line...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return
		}
		if sum, at, ok := r.parse(tail[:len(tail)-1], offset); ok && r.pieces[sum] != at && r.read(sum, at) != nil {
			r.pieces[sum] = at
		}
	}
}

// read returns what is at a place if it has that hash, and otherwise nil.
func (r *Reader) read(sum audit.Text, at place) []byte {
	data := make([]byte, at.size)
	if _, err := r.pack.ReadAt(data, at.offset); err != nil || audit.HashOf(data) != sum {
		return nil
	}
	return data
}

// Piece returns the piece with that hash.
func (r *Reader) Piece(sum audit.Text) ([]byte, error) {
	if err := r.index(); err != nil {
		return nil, err
	} else if data := r.read(sum, r.pieces[sum]); data != nil {
		return data, nil
	} else if r.searched {
		return nil, r.damaged(sum)
	}
	r.search()
	return r.Piece(sum)
}

// Copy writes the content of a stored snapshot. If to is a file, holes stay holes, and the caller
// gives it its size. After an error, what was written must not be used.
func (r *Reader) Copy(to io.Writer, s *audit.Snapshot) error {
	if s.Chunks != "" {
		left := s.Size
		return r.copyList(to, s.Chunks, &left, 2)
	} else if s.Size > SmallFile {
		return r.copyWhole(to, s.SHA256)
	}
	data, err := r.Piece(s.SHA256)
	if err == nil {
		_, err = to.Write(data)
	}
	return err
}

func (r *Reader) copyList(to io.Writer, sum audit.Text, left *int64, depth int) error {
	list, err := r.Piece(sum)
	for line := range strings.Lines(string(list)) {
		var data []byte
		kind, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		hole, _ := strconv.ParseInt(value, 10, 64) // 0 for a hash
		switch {
		case err != nil:
			return err
		case kind == "list" && depth > 1:
			err = r.copyList(to, audit.Text(value), left, depth-1)
		case kind == "hole" && hole > 0 && hole <= *left:
			*left, err = *left-hole, Skip(to, hole)
		case kind == "data" && *left > 0:
			if data, err = r.Piece(audit.Text(value)); err == nil {
				*left -= int64(len(data))
				_, err = to.Write(data)
			}
		default:
			return r.damaged(sum)
		}
	}
	return err
}

// Skip leaves a hole in a file, and writes zeros to anything else.
func Skip(to io.Writer, hole int64) (err error) {
	if file, ok := to.(*os.File); ok {
		_, err = file.Seek(hole, io.SeekCurrent)
	} else if to != io.Discard {
		_, err = to.Write(make([]byte, hole))
	}
	return err
}

// copyWhole reads a large content from a file that has its hash as its name, as the first stores have it.
func (r *Reader) copyWhole(to io.Writer, sum audit.Text) error {
	if err := r.Check(); err != nil {
		return err
	} else if !isHash(string(sum)) {
		return r.damaged(sum)
	}
	file, err := os.Open(filepath.Join(r.Dir, string(sum)))
	if errors.Is(err, fs.ErrNotExist) {
		return r.damaged(sum)
	} else if err != nil {
		return r.failure(err)
	}
	defer file.Close()
	hash := sha256.New()
	if _, err = io.Copy(io.MultiWriter(to, hash), file); err == nil && hex.EncodeToString(hash.Sum(nil)) != string(sum) {
		return r.damaged(sum)
	}
	return err
}
