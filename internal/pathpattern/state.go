package pathpattern

import (
	"fmt"
	"slices"
	"strings"
)

// A list is patterns in order: of those that match a name, the last decides.
type list struct {
	// The first steps of the patterns that can start in any directory. Most are plain names, which are looked up.
	globs []*step
	names map[string][]*step
	// anywhere is one such pattern that is no exception, if there is one.
	anywhere *Pattern
	// lastMatching is the order of the last pattern that is no exception.
	lastMatching int
}

// A Kind is what a name stands for.
type Kind int

// The kinds.
const (
	File Kind = iota
	Directory
	// Link is a symbolic link. It may come to lead to either, so "name/" matches it and "!name/" does not except it.
	Link
)

// A State is how far a list of patterns has got along a path. It is a value that is never changed.
type State struct {
	list     *list
	expected []*step // what could match the next name, besides the list's globs and names
	match    *Pattern
}

// Start returns the state of a list of patterns at the directory from which they are written.
func Start(lines []string) (State, error) {
	state := State{list: &list{names: map[string][]*step{}}}
	for i, line := range lines {
		patterns, err := Parse(line)
		if err != nil {
			return State{}, fmt.Errorf("pattern %q: %w", line, err)
		}
		for _, p := range patterns {
			p.order = i
			state.add(p)
		}
	}
	return state, nil
}

func (s *State) add(p *Pattern) {
	l, first := s.list, &p.steps[0]
	if !p.exception {
		l.lastMatching = p.order
	}
	switch {
	case !first.anyDepth:
		s.expected = append(s.expected, first)
		return
	case first.literal:
		l.names[first.folded] = append(l.names[first.folded], first)
	default:
		l.globs = append(l.globs, first)
	}
	if !p.exception {
		l.anywhere = p
	}
}

// Next returns the state at an entry of this directory. Whatever lies in a match is a match too.
func (s State) Next(name string, kind Kind) State {
	if s.match != nil {
		return s
	}
	next := s.advance(name, kind)
	if next.match != nil {
		next.expected = nil
	}
	return next
}

func (s State) advance(name string, kind Kind) State {
	next, folded := State{list: s.list}, Fold(name)
	expect := func(step *step) {
		if !slices.Contains(next.expected, step) {
			next.expected = append(next.expected, step)
		}
	}
	for _, step := range s.expected {
		if step.anyDepth {
			expect(step)
		}
	}
	for _, steps := range [][]*step{s.expected, s.list.globs, s.list.names[folded]} {
		for _, step := range steps {
			if n := len(step.ending); n > 0 && (n > len(folded) || folded[len(folded)-1] != step.ending[n-1] || !strings.HasSuffix(folded, step.ending)) {
				continue
			}
			switch p := step.pattern; {
			case !step.matches(name, folded):
			case step.next != nil:
				expect(step.next)
			case p.directoryOnly && (kind == File || kind == Link && p.exception):
			case next.match == nil || p.order > next.match.order:
				next.match = p
			}
		}
	}
	if next.match != nil && next.match.exception {
		next.match = nil
	}
	return next
}

// Before returns the kind of a name in a path that leads to k, where rest follows that name.
func (k Kind) Before(rest string) Kind {
	if rest != "" {
		return Directory
	}
	return k
}

// Walk returns the state at a path below this directory.
func (s State) Walk(path string, kind Kind) State {
	for rest := strings.Trim(path, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		s = s.Next(name, kind.Before(rest))
	}
	return s
}

// Enter is Walk, except that it does not count if a directory above the last name matches.
func (s State) Enter(path string, kind Kind) State {
	for rest := strings.Trim(path, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		s = s.advance(name, kind.Before(rest))
	}
	return s
}

// Match returns the pattern that matches this path or a directory above it, or nil.
func (s State) Match() *Pattern { return s.match }

// UnderWay returns a pattern whose first names have matched this path and
// that has more to match below it, or nil. "a/b" is under way at "a".
func (s State) UnderWay() *Pattern {
	for _, step := range s.expected {
		if !step.pattern.exception {
			return step.pattern
		}
	}
	return nil
}

// Possible returns a pattern that could match something below this path, or nil.
func (s State) Possible() *Pattern {
	if s.match != nil {
		return s.match
	}
	for _, step := range s.expected {
		if p := step.pattern; p.exception && p.order > s.list.lastMatching && step.glob == "**" && step.next == nil && !p.directoryOnly {
			return nil // "!dir/**" has the last word on everything below
		}
	}
	if p := s.UnderWay(); p != nil {
		return p
	}
	return s.list.anywhere
}

// Equal reports whether two states will treat every path below them alike.
func (s State) Equal(other State) bool {
	missing := func(step *step) bool { return !slices.Contains(other.expected, step) }
	return s.list == other.list && s.match == other.match && len(s.expected) == len(other.expected) && !slices.ContainsFunc(s.expected, missing)
}

// Covers reports whether each path that matches below other surely matches below s too.
func (s State) Covers(other State) bool {
	if s.list != other.list || s.match != nil || other.match != nil {
		return s.list == other.list && s.match != nil
	}
	onlyThere := func(step *step) bool { return !step.pattern.exception && !slices.Contains(s.expected, step) }
	exceptedHere := func(step *step) bool { return step.pattern.exception && !slices.Contains(other.expected, step) }
	return !slices.ContainsFunc(other.expected, onlyThere) && !slices.ContainsFunc(s.expected, exceptedHere)
}

// Names returns the plain names that patterns expect in this directory, and whether no other name could match.
func (s State) Names() (names []string, all bool) {
	all = s.match == nil && s.list.anywhere == nil
	for _, step := range s.expected {
		if step.pattern.exception {
			continue
		}
		if all = all && step.literal && !step.anyDepth; step.literal && !slices.Contains(names, step.glob) {
			names = append(names, step.glob)
		}
	}
	return names, all
}
