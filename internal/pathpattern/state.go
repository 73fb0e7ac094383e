package pathpattern

import (
	"fmt"
	"slices"
	"strings"
)

// A list is patterns in order: of those that match a name, the last decides.
type list struct {
	order map[*Pattern]int
	// The first steps of the patterns that can start in any directory. Most are plain names, which are looked up.
	globs []*step
	names map[string][]*step
	// anywhere is one such pattern that is no exception, if there is one.
	anywhere *Pattern
}

// A State is how far a list of patterns has got along a path. It is a value that is never changed.
type State struct {
	list     *list
	expected []*step // what could match the next name, besides the list's globs and names
	match    *Pattern
}

// Start returns the state of a list of patterns at the directory from which they are written.
func Start(patterns []string) (State, error) {
	l := &list{order: map[*Pattern]int{}, names: map[string][]*step{}}
	state := State{list: l}
	for i, text := range patterns {
		p, err := Parse(text)
		if err != nil {
			return State{}, fmt.Errorf("pattern %q: %w", text, err)
		}
		l.order[p] = i
		first := &p.steps[0]
		switch {
		case !first.anyDepth:
			state.expected = append(state.expected, first)
			continue
		case first.literal:
			l.names[first.folded] = append(l.names[first.folded], first)
		default:
			l.globs = append(l.globs, first)
		}
		if !p.exception {
			l.anywhere = p
		}
	}
	return state, nil
}

// Next returns the state at an entry of this directory. Whatever lies in a match is a match too.
func (s State) Next(name string, isDirectory bool) State {
	if s.match != nil {
		return s
	}
	next := s.advance(name, isDirectory)
	if next.match != nil {
		next.expected = nil
	}
	return next
}

func (s State) advance(name string, isDirectory bool) State {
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
			switch p := step.pattern; {
			case !step.matches(name, folded):
			case step.next != nil:
				expect(step.next)
			case p.directoryOnly && !isDirectory:
			case next.match == nil || s.list.order[p] > s.list.order[next.match]:
				next.match = p
			}
		}
	}
	if next.match != nil && next.match.exception {
		next.match = nil
	}
	return next
}

// Walk returns the state at a path below this directory.
func (s State) Walk(path string, isDirectory bool) State {
	for rest := strings.Trim(path, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		s = s.Next(name, isDirectory || rest != "")
	}
	return s
}

// Enter is Walk, except that it does not count if a directory above the last name matches.
func (s State) Enter(path string, isDirectory bool) State {
	for rest := strings.Trim(path, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		s = s.advance(name, isDirectory || rest != "")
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
