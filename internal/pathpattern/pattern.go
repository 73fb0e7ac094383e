// Package pathpattern matches paths against patterns written as in .gitignore.
//
// It takes a path one name at a time, so a caller can also learn that a pattern
// is under way at a directory, or that nothing below it can match.
//
// It differs from git where git's reading would protect less than was meant:
//   - A pattern matches in any letter case, since some file systems ignore case. An
//     exception ("!pattern") matches only in the case in which it is written.
//   - The composed and the decomposed Unicode form of a name are the same.
//   - "*.{a,b}" and "*.a,*.b" also stand for each of their parts.
//   - A pattern that could never match is an error.
package pathpattern

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A Pattern is one reading of a line.
type Pattern struct {
	text          string
	order         int  // its place in its list
	exception     bool // it starts with "!"
	directoryOnly bool // it ends with "/"
	steps         []step
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.text }

// A step matches one name of a path.
type step struct {
	glob, composed, folded string
	ending                 string // of folded, after its last wildcard: most names fail on that
	literal                bool   // glob is a plain name
	anyDepth               bool   // any number of directories may come first
	pattern                *Pattern
	next                   *step
}

// Fold returns the spelling that name shares with its other letter cases and Unicode forms.
func Fold(name string) string {
	for i := range len(name) {
		if name[i] >= 0x80 {
			return norm.NFC.String(strings.ToLower(strings.ToUpper(name)))
		}
	}
	return strings.ToLower(name)
}

// Quote returns the pattern text that matches just this name or path.
func Quote(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if strings.IndexByte(`\*?[]{}!# `+separators, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

// Parse returns the readings of one line. A leading "./" means the same as a leading "/".
func Parse(line string) ([]*Pattern, error) {
	texts, err := readings(line)
	if err != nil {
		return nil, err
	}
	patterns := make([]*Pattern, len(texts))
	for i, text := range texts {
		if patterns[i], err = parse(text); err != nil {
			return nil, err
		}
		patterns[i].text = line
	}
	return patterns, nil
}

func parse(text string) (*Pattern, error) {
	p := &Pattern{}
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
		plain, literal := unquote(glob)
		if literal {
			glob = plain
		}
		folded := Fold(glob)
		ending := folded[strings.LastIndexAny(folded, `*?]\`)+1:]
		if strings.ContainsFunc(ending, func(r rune) bool { return r >= utf8.RuneSelf }) {
			ending = "" // it could combine with the letter before it
		}
		p.steps = append(p.steps, step{glob: glob, composed: norm.NFC.String(glob), folded: folded, ending: ending, literal: literal, anyDepth: anyDepth, pattern: p})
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

// unquote returns the one name that a glob matches, if it has no wildcard.
func unquote(glob string) (name string, ok bool) {
	var b strings.Builder
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '*', '?', '[':
			return "", false
		case '\\':
			i++
		}
		b.WriteByte(glob[i])
	}
	return b.String(), true
}

func (s *step) matches(name, folded string) bool {
	switch {
	case s.pattern.exception && s.literal:
		return folded == s.folded && norm.NFC.String(name) == s.composed
	case s.pattern.exception:
		return matchGlob(s.composed, norm.NFC.String(name))
	case s.literal:
		return folded == s.folded
	}
	return matchGlob(s.glob, name) || (folded != name || s.folded != s.glob) && matchGlob(s.folded, folded)
}

func matchGlob(glob, name string) bool {
	matched, _ := path.Match(glob, name) // parse has checked the glob
	return matched
}
