package catalog

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// defaultLimit is the number of results of a query that sets no limit.
const defaultLimit = 20

// A Query selects the parts that satisfy each of its fields that is set. Letter
// case, spaces and hyphens do not matter: "iso4762" finds "ISO 4762".
type Query struct {
	// Text is words that must all describe the part, such as "M3 x 10 socket screw".
	Text                            string
	Category, Family, Standard, Tag string
	Limit                           int
}

// Search returns the first matches, smallest first within a family, and how many there are in all.
func Search(q Query) (results []Part, total int) {
	if q.Limit <= 0 {
		q.Limit = defaultLimit
	}
	wanted := words(q.Text)
	results = []Part{}
	for _, p := range parts() {
		tagged := slices.ContainsFunc(p.Tags, func(tag string) bool { return allows(q.Tag, tag) })
		if !tagged || !allows(q.Category, p.Category) || !allows(q.Family, p.Family) || !allows(q.Standard, p.Standard) || !p.describedBy(wanted) {
			continue
		}
		if total++; total <= q.Limit {
			results = append(results, p)
		}
	}
	return results, total
}

func allows(filter, value string) bool {
	squeezed := strings.Join(words(filter), "")
	return squeezed == "" || squeezed == strings.Join(words(value), "")
}

// describedBy matches numbers whole, so that M2 is not M2.5, and other words by their beginning.
func (p Part) describedBy(wanted []string) bool {
	if len(wanted) == 0 {
		return true
	}
	own := words(strings.Join(append([]string{p.ID, p.Name, p.Category, p.Family}, p.Tags...), " "))
	for _, w := range wanted {
		numeric := strings.ContainsFunc(w, unicode.IsDigit)
		if !slices.ContainsFunc(own, func(o string) bool { return o == w || !numeric && strings.HasPrefix(o, w) }) {
			return false
		}
	}
	return true
}

var (
	times    = regexp.MustCompile(`(\d)\s*[x×*]\s*(\d)`)
	standard = regexp.MustCompile(`\biso(\d)`)
	unit     = regexp.MustCompile(`(x[\d.]+)\s*mm\b|(\d)\s+(mm)\b`)
	word     = regexp.MustCompile(`[\pL\d]+(\.\d[\pL\d]*)*`)
)

// words splits text into singular lower-case words, with a size such as "M3 × 10 mm" as the one word "m3x10".
func words(text string) []string {
	text = strings.ToLower(text)
	for range 2 { // matches cannot overlap, as they would in "8 x 2 x 7"
		text = times.ReplaceAllString(text, "${1}x$2")
	}
	text = unit.ReplaceAllString(standard.ReplaceAllString(text, "iso $1"), "$1$2$3")
	list := word.FindAllString(text, -1)
	for i, w := range list {
		if len(w) > 3 {
			list[i] = strings.TrimSuffix(w, "s")
		}
	}
	return list
}
