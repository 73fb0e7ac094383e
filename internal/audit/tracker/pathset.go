package tracker

import (
	"bufio"
	"hash/maphash"
	"io"
	"maps"
	"os"
	"slices"

	"ksupervise/internal/audit"
)

const (
	pathBudget = 2 << 20
	// pathOverhead is about what a string's place in a map takes.
	pathOverhead = 40
)

// A pathSet is a set of strings without NUL, in bounded memory. What does not
// fit goes to a nameless file in dir.
type pathSet struct {
	dir     string
	held    map[string]struct{}
	size    int // of held
	spill   *os.File
	spilled int // the sum of the sizes that went there
}

func (s *pathSet) add(path string) error {
	if _, ok := s.held[path]; ok {
		return nil
	} else if s.held == nil {
		s.held = map[string]struct{}{}
	}
	s.held[path] = struct{}{}
	if s.size += len(path) + pathOverhead; s.size > pathBudget {
		return s.spillHeld()
	}
	return nil
}

func (s *pathSet) spillHeld() (err error) {
	if s.spill == nil {
		if s.spill, err = os.CreateTemp(s.dir, ".changes"); err != nil {
			return err
		}
		_ = os.Remove(s.spill.Name()) // at worst a hidden file stays behind
	}
	out := bufio.NewWriterSize(s.spill, 64<<10)
	for path := range s.held {
		_, _ = out.WriteString(path) // Flush reports it
		_ = out.WriteByte(0)
	}
	clear(s.held)
	s.spilled, s.size = s.spilled+s.size, 0
	return out.Flush()
}

// drain visits each member once, until visit returns false, and ends the set's
// life. A spilled set is read several times, each for a share that fits in memory.
func (s *pathSet) drain(visit func(string) bool) error {
	if s.spill == nil {
		s.visitHeld(visit)
		return nil
	}
	defer s.spill.Close()
	if err := s.spillHeld(); err != nil {
		return err
	}
	seed, shares := maphash.MakeSeed(), uint64(s.spilled/pathBudget+1)
	for share := range shares {
		in := bufio.NewReaderSize(io.NewSectionReader(s.spill, 0, 1<<62), 2*audit.MaxText)
		for {
			path, err := in.ReadSlice(0)
			if err == io.EOF {
				break
			} else if err != nil {
				return err
			}
			if maphash.Bytes(seed, path)%shares == share {
				s.held[string(path[:len(path)-1])] = struct{}{}
			}
		}
		if !s.visitHeld(visit) {
			break
		}
	}
	return nil
}

func (s *pathSet) visitHeld(visit func(string) bool) bool {
	defer clear(s.held)
	for _, path := range slices.Sorted(maps.Keys(s.held)) {
		if !visit(path) {
			return false
		}
	}
	return true
}
