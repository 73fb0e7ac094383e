// Package pathpattern matches paths against patterns written as in .gitignore.
//
// It takes a path one name at a time, so a caller can also learn that a pattern
// is under way at a directory, or that nothing below it can match.
//
// It differs from git in two ways. A pattern matches in any letter case, since
// some file systems ignore case, while an exception ("!pattern") matches only as
// written. And a pattern that could never match is an error.
package pathpattern

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// A Pattern is one parsed line.
type Pattern struct {
	text          string
	exception     bool // it starts with "!"
	directoryOnly bool // it ends with "/"
	steps         []step
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.text }

// A step matches one name of a path.
type step struct {
	glob, folded string
	literal      bool
	anyDepth     bool // any number of directories may come first
	pattern      *Pattern
	next         *step
}

// Fold returns the spelling that name shares with its other letter cases.
func Fold(name string) string {
	for i := range len(name) {
		if name[i] >= 0x80 {
			return strings.ToLower(strings.ToUpper(name))
		}
	}
	return strings.ToLower(name)
}

// Parse reads one pattern. A leading "./" means the same as a leading "/".
func Parse(text string) (*Pattern, error) {
	p := &Pattern{text: text}
	rest := strings.TrimRight(text, " ")
	if strings.HasSuffix(rest, `\`) && rest != text {
		rest += " "
	}
	switch {
	case strings.HasPrefix(rest, "#"):
		return nil, errors.New(`in .gitignore that is a comment; write \# for a name that starts with #`)
	case strings.HasPrefix(rest, "~/"):
		return nil, errors.New("a pattern starts at the workspace or another root, not at home")
	case strings.ContainsAny(rest, "\x00\r\n"):
		return nil, errors.New("a pattern is one line of text")
	case strings.Contains(rest, "[:") && strings.Contains(rest, ":]"):
		return nil, errors.New("named classes are not supported; write a range such as [0-9]")
	}
	rest, p.exception = strings.CutPrefix(rest, "!")
	rest, p.directoryOnly = strings.CutSuffix(rest, "/")
	anyDepth := !strings.Contains(rest, "/")
	names := slices.DeleteFunc(strings.Split(rest, "/"), func(name string) bool { return name == "" || name == "." })
	if len(names) == 0 {
		return nil, errors.New("it names nothing; write * for everything")
	}
	for i, name := range names {
		if name == ".." {
			return nil, errors.New("a pattern cannot leave its root")
		}
		if name == "**" {
			if anyDepth = true; i < len(names)-1 {
				continue
			}
		}
		glob := goGlob(name)
		if _, err := path.Match(glob, ""); err != nil {
			return nil, errors.New(`it has an unfinished [ or \; write \[ for a bracket`)
		}
		p.steps = append(p.steps, step{glob: glob, folded: Fold(glob), literal: !strings.ContainsAny(glob, `*?[\`), anyDepth: anyDepth, pattern: p})
		anyDepth = false
	}
	for i := range len(p.steps) - 1 {
		p.steps[i].next = &p.steps[i+1]
	}
	return p, nil
}

// goGlob rewrites the character classes that git and path.Match spell differently.
func goGlob(glob string) string {
	var b strings.Builder
	first := -1 // where the members of the open class start
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\' && i+1 < len(glob):
			b.WriteString(glob[i : i+2])
			i++
		case c == '[' && first < 0:
			b.WriteByte(c)
			if strings.HasPrefix(glob[i+1:], "!") || strings.HasPrefix(glob[i+1:], "^") {
				b.WriteByte('^')
				i++
			}
			first = i + 1
		case i == first && (c == ']' || c == '-'), first >= 0 && strings.HasPrefix(glob[i:], "-]"):
			b.WriteString(`\` + glob[i:i+1])
		case c == ']':
			b.WriteByte(c)
			first = -1
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

func (s *step) matches(name, folded string) bool {
	if s.literal {
		return name == s.glob || folded == s.folded && !s.pattern.exception
	}
	matched, _ := path.Match(s.glob, name)
	if !matched && !s.pattern.exception && (folded != name || s.folded != s.glob) {
		matched, _ = path.Match(s.folded, folded)
	}
	return matched
}
