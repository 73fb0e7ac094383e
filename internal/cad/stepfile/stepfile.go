// Package stepfile looks through a STEP file before OpenCASCADE reads it, for what
// OpenCASCADE would get wrong without saying so: missing entities, cycles, and the
// names of other files, which it would open by itself. It reads no geometry.
package stepfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxBrackets limits the nesting of lists. OpenCASCADE reads them recursively.
const maxBrackets = 64

// A File is a STEP file that is whole and has no cycle.
type File struct {
	// Documents are the other files that it names.
	Documents []*Document

	text  []byte
	names []name // every string from which OpenCASCADE may take a file's name, in order
}

// An entity is one numbered record. Its references are graph.references[first:last].
type entity struct {
	number      int
	kind        string // of a complex entity, that of its first part
	first, last int32
}

// A graph says which entities refer to which.
type graph struct {
	entities   []entity
	references []int          // entity numbers; after resolve, indexes of entities, or -1 for none
	strings    map[int][]span // of the entities that name files, by index
}

// A span is a string with its quotes.
type span struct{ start, end int }

// Parse checks a file, which must be UTF-8 or ASCII without a byte order mark.
func Parse(ctx context.Context, text []byte) (*File, error) {
	text = bytes.TrimSpace(text)
	switch {
	case !bytes.Contains(text[:min(len(text), 4096)], []byte("ISO-10303-21")):
		return nil, errors.New("it is no STEP file")
	case !bytes.Contains(text, []byte("END-ISO-10303-21")):
		return nil, errors.New("the STEP file is cut short")
	}
	g, err := scan(ctx, text)
	if err == nil {
		err = g.resolve()
	}
	if err == nil {
		err = g.checkCycles()
	}
	if err != nil {
		return nil, err
	}
	f := &File{text: text}
	f.findDocuments(g)
	return f, ctx.Err()
}

// shortNames are the standard's abbreviations of the kinds that matter here.
var shortNames = map[string]string{
	"DCMFL": documentFile, "DCMNT": plainDocument, "EXTSRC": externalSource, "APEXID": identification, "PDWAD": productWithDocuments, "NAUO": occurrence,
}

var keyword = regexp.MustCompile(`^[\s(]*(?:/\*(?s:.*?)\*/[\s(]*)*(\w+)`)

func scan(ctx context.Context, text []byte) (*graph, error) {
	g, kinds, depth := &graph{strings: map[int][]span{}}, map[string]string{}, 0
	for i, steps := 0, 0; i < len(text); i, steps = i+1, steps+1 {
		if steps%65536 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		current := len(g.entities) - 1
		switch text[i] {
		case '(':
			if depth++; depth > maxBrackets {
				return nil, fmt.Errorf("the STEP file is damaged: its brackets nest more than %d deep", maxBrackets)
			}
		case ')':
			depth = max(0, depth-1)
		case '/':
			if bytes.HasPrefix(text[i:], []byte("/*")) {
				i = past(text, i+2, "*/") - 1
			}
		case '\'':
			s := span{i, past(text, i+1, "'")}
			for s.end < len(text) && text[s.end] == '\'' { // two stand for one
				s.end = past(text, s.end+1, "'")
			}
			if i = s.end - 1; current >= 0 && namesFiles(g.entities[current].kind) && len(g.strings[current]) < 2 {
				g.strings[current] = append(g.strings[current], s)
			}
		case '#':
			rest := bytes.TrimLeft(text[i+1:], "0123456789")
			number, err := strconv.Atoi(string(text[i+1 : len(text)-len(rest)]))
			if i = len(text) - len(rest) - 1; err != nil {
				continue
			}
			if rest = bytes.TrimLeft(rest, " \t\r\n"); bytes.HasPrefix(rest, []byte("=")) {
				at := int32(len(g.references))
				g.entities, depth = append(g.entities, entity{number, kindOf(rest[1:], kinds), at, at}), 0
			} else if current >= 0 {
				g.references = append(g.references, number)
				g.entities[current].last++
			}
		}
		if len(g.entities) > maxEntities || len(g.references) > 4*maxEntities {
			return nil, fmt.Errorf("the STEP file has more than %d entities, or %d references to them", maxEntities, 4*maxEntities)
		}
	}
	return g, nil
}

const maxEntities = 5_000_000

// past returns the place after the next end, or else the length of the text.
func past(text []byte, from int, end string) int {
	if i := bytes.Index(text[from:], []byte(end)); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

// kindOf returns the keyword that a record starts with. known saves a string for each entity.
func kindOf(record []byte, known map[string]string) string {
	record = record[:min(len(record), 512)]
	word, _, _ := bytes.Cut(record, []byte("("))
	if kind, ok := known[string(word)]; ok {
		return kind
	}
	match := keyword.FindSubmatch(record)
	if match == nil {
		return ""
	}
	kind := strings.ToUpper(string(match[1]))
	if long, ok := shortNames[kind]; ok {
		kind = long
	}
	if len(match[0]) <= len(word) && len(known) < 10_000 {
		known[string(word)] = kind
	}
	return kind
}

// resolve turns entity numbers into indexes. OpenCASCADE would leave out
// whatever depends on a missing entity, and read the rest.
func (g *graph) resolve() error {
	indexes := make(map[int]int32, len(g.entities))
	for i, e := range g.entities {
		indexes[e.number] = int32(i)
	}
	for i, number := range g.references {
		index, defined := indexes[number]
		if !defined {
			if index = -1; number != 0 { // some writers put #0 for "none"
				return fmt.Errorf("the STEP file is damaged. It refers to #%d, which it does not define", number)
			}
		}
		g.references[i] = int(index)
	}
	return nil
}

func (g *graph) targets(i int) []int { return g.references[g.entities[i].first:g.entities[i].last] }
