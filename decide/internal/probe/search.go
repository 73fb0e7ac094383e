package probe

import (
	"path"
	"sync"
)

// Searches tells a program that lists every directory from / down to its project, as
// bundlers do, from one that wants to know what a particular directory holds.
type Searches struct {
	passed sync.Map // for each directory, the program that last passed it
}

// Passes notes that program was refused the listing of dir, which lies above a root. It
// reports whether the program has been refused all the directories above that one before.
func (s *Searches) Passes(program, dir string) bool {
	if last, _ := s.passed.Load(path.Dir(dir)); dir != "/" && last != program {
		return false
	}
	s.passed.Store(dir, program)
	return true
}
