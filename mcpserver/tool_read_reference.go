package mcpserver

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

const referenceTool = "read_reference"

func init() {
	define(tool{name: referenceTool, readOnly: true, description: "Read kernelcad's manual. The page scripts has every call of the script language, with its options: read it before you write a script. " +
		"Without arguments, this lists the pages and their sections. With query, it finds the sections about a call, an option or an error code."}, readReference)
}

type referenceArgs struct {
	Page    string `json:"page" help:"Such as scripts, assemblies, import, fea or dfm. A link to a page works too, and so does its path under docs/kernelcad."`
	Section string `json:"section" help:"A heading of that page. Default: the whole page."`
	Query   string `json:"query" help:"Words to look for, such as fillet. With page, only there."`
}

func readReference(c *call, args referenceArgs) error {
	file, anchor, _ := strings.Cut(strings.TrimSpace(args.Page), "#")
	name, heading, chosen := strings.TrimSuffix(strings.ToLower(path.Base(file)), ".md"), cmp.Or(args.Section, anchor), pages()
	if file != "" {
		i := slices.IndexFunc(chosen, func(p page) bool { return strings.EqualFold(p.name, name) })
		if i < 0 {
			c.result["pages"] = contents(chosen)
			return invalid("%s: there is no page %.60q. The result lists the pages.", referenceTool, file)
		}
		chosen = chosen[i : i+1]
	}
	switch {
	case heading != "" && (file == "" || args.Query != ""):
		return invalid("%s: a section needs a page, and does not go with a query.", referenceTool)
	case args.Query != "":
		c.result["sections"] = findSections(chosen, args.Query)
	case file == "":
		c.result["pages"] = contents(chosen)
	case heading == "":
		c.result["page"], c.result["text"] = chosen[0].name, chosen[0].text
	default:
		text := chosen[0].under(heading)
		if text == "" {
			c.result["pages"] = contents(chosen)
			return invalid("%s: %s has no section %.60q. The result lists its sections.", referenceTool, name, heading)
		}
		c.result["page"], c.result["text"] = chosen[0].name, text
	}
	return nil
}

func contents(of []page) (list []fields) {
	for _, p := range of {
		headings := []string{}
		for _, s := range p.sections[1:] {
			headings = append(headings, s.Heading)
		}
		list = append(list, fields{"page": p.name, "title": p.sections[0].Heading, "sections": headings})
	}
	return list
}

var notAWord = regexp.MustCompile(`\W+`)

// letters makes a heading and a link to it the same text.
func letters(heading string) string { return notAWord.ReplaceAllString(strings.ToLower(heading), "") }

// under returns a section with its subsections, or "" if there is none of that name.
func (p page) under(heading string) string {
	first := slices.IndexFunc(p.sections, func(s section) bool { return letters(s.Heading) == letters(heading) })
	if first < 0 {
		return ""
	}
	text := p.sections[first].Text
	for _, s := range p.sections[first+1:] {
		if s.level <= p.sections[first].level {
			break
		}
		text += s.Text
	}
	return text
}

// findSections returns the sections that have the query's words, the best first. Only the first few have their text.
func findSections(in []page, query string) []section {
	const maxWords, maxFound, withText = 20, 12, 3
	words := notAWord.Split(strings.ToLower(query), maxWords)
	found, scores := []section{}, map[section]int{}
	for _, p := range in {
		for _, s := range p.sections {
			if scores[s] = s.score(words); scores[s] > 0 {
				found = append(found, s)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b section) int { return scores[b] - scores[a] })
	for i := withText; i < len(found); i++ {
		found[i].Text = ""
	}
	return found[:min(len(found), maxFound)]
}

// score counts first how many of the words a section has. Next it counts those in its heading, or in a table's row that defines a call.
func (s section) score(words []string) (score int) {
	text := strings.ToLower(s.Text)
	for _, word := range words {
		if word == "" || !strings.Contains(text, word) {
			continue
		}
		score += 100 + min(strings.Count(text, word), 9)
		if strings.Contains(strings.ToLower(s.Heading), word) || strings.Contains(text, "| `"+word+"(") {
			score += 20
		}
	}
	return score
}
