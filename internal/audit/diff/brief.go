package diff

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The bounds of what Brief shows.
const (
	maxLines = 200
	maxWidth = 400
	// lead is how much a long line shows before the place where it differs.
	lead = 80
)

// Brief returns the lines of hunks as a page shows them, safe to print, and how many it leaves out at the end.
// Where there are too many, the removed and the added get equal room. A long line is cut around its change.
func Brief(hunks string) (lines []string, omitted int) {
	rest := strings.Split(strings.TrimSuffix(ForTerminal(hunks), "\n"), "\n")
	for hunks != "" && len(rest) > 0 {
		removed := block(rest, '-')
		added := block(rest[len(removed):], '+')
		if len(lines) >= maxLines {
			return lines, len(rest)
		} else if len(removed)+len(added) == 0 {
			lines, rest = append(lines, cut(rest[0], "")), rest[1:]
			continue
		}
		room := max(maxLines-len(lines), 2)
		lines, rest = slices.Concat(lines, side(removed, added, room), side(added, removed, room)), rest[len(removed)+len(added):]
	}
	return lines, 0
}

// side returns the removed or the added lines of one block. They share their room with the others.
func side(own, others []string, room int) (lines []string) {
	for i, line := range own {
		if i == max(room/2, room-len(others)) {
			return append(lines, fmt.Sprintf("%c… and %d more lines", own[0][0], len(own)-i))
		} else if i < len(others) {
			lines = append(lines, cut(line, others[i]))
		} else {
			lines = append(lines, cut(line, ""))
		}
	}
	return lines
}

// block returns the first lines, as far as they have that sign or say that a file ends without a newline.
func block(lines []string, sign byte) []string {
	if len(lines) == 0 || !strings.HasPrefix(lines[0], string(sign)) {
		return nil
	} else if end := slices.IndexFunc(lines, func(line string) bool { return line == "" || line[0] != sign && line[0] != '\\' }); end >= 0 {
		return lines[:end]
	}
	return lines
}

// cut shortens a long line so that it shows where it first differs from its counterpart, if it has one.
func cut(line, other string) string {
	if line = strings.TrimSuffix(line, "\r"); len(line) <= maxWidth {
		return line
	}
	same := 1
	for same < min(len(line), len(other)) && line[same] == other[same] {
		same++
	}
	boundary := func(i int) int {
		for i = min(i, len(line)); i < len(line) && !utf8.RuneStart(line[i]); {
			i++
		}
		return i
	}
	start := boundary(max(same-lead, 1))
	end, text := boundary(start+maxWidth), line[:1]
	if start > 1 {
		text += "…"
	}
	if text += line[start:end]; end < len(line) {
		text += "…"
	}
	return text
}
