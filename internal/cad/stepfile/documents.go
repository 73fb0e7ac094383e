package stepfile

import (
	"bytes"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// The kinds of entity by which a file names others.
const (
	documentFile         = "DOCUMENT_FILE"
	identification       = "APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT"
	externalSource       = "EXTERNAL_SOURCE"
	plainDocument        = "DOCUMENT"
	productWithDocuments = "PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS" // AP203's way
)

func namesFiles(kind string) bool {
	return kind == documentFile || kind == identification || kind == externalSource || kind == plainDocument
}

// A Document is another file that a STEP file names: a part of an assembly, or a drawing, say.
type Document struct {
	// Names are the ways in which it is named, the most specific first. There is at least one.
	Names []string
}

type name struct {
	span
	document *Document // nil if the string belongs to none
}

func (f *File) findDocuments(g *graph) {
	documents, owners := map[int]*Document{}, map[int]*Document{}
	text := func(entity, n int) string {
		if spans := g.strings[entity]; n < len(spans) && spans[n].end-spans[n].start <= maxName {
			return unquote(f.text[spans[n].start:spans[n].end])
		}
		return ""
	}
	for i, e := range g.entities {
		if e.kind == documentFile {
			documents[i] = &Document{[]string{text(i, 0), text(i, 1)}}
		}
		for _, target := range g.targets(i) {
			if e.kind == productWithDocuments && target >= 0 && g.entities[target].kind == plainDocument && documents[target] == nil {
				documents[target] = &Document{[]string{text(target, 1)}}
			}
		}
	}
	for i, e := range g.entities {
		if e.kind != identification {
			continue
		}
		id, source := text(i, 0), ""
		for _, target := range g.targets(i) {
			switch d := documents[target]; {
			case target >= 0 && g.entities[target].kind == externalSource:
				source = text(target, 0)
			case d == nil || len(d.Names) > 8:
			case id == "" || id[0] == '#':
				owners[i], d.Names = d, append([]string{source}, d.Names...)
			case source == "":
				owners[i], d.Names = d, append([]string{id}, d.Names...)
			default: // the source is its directory
				owners[i], d.Names = d, append([]string{id, source + "/" + id}, d.Names...)
			}
		}
	}
	maps.Copy(owners, documents)
	for _, i := range slices.Sorted(maps.Keys(g.strings)) {
		for _, s := range g.strings[i] {
			f.names = append(f.names, name{s, owners[i]})
		}
		if d := documents[i]; d != nil {
			if d.Names = slices.Compact(slices.DeleteFunc(d.Names, func(name string) bool { return name == "" })); len(d.Names) > 0 {
				f.Documents = append(f.Documents, d)
			}
		}
	}
}

const maxName = 16 << 10

// Renamed returns the file's text, in which documents have the given names and no other file
// is named. The new names are written as they are, so they must be plain words.
func (f *File) Renamed(names map[*Document]string) []byte {
	if len(f.names) == 0 {
		return f.text
	}
	text, copied := make([]byte, 0, len(f.text)+16*len(f.names)), 0
	for _, n := range f.names {
		text = append(append(text, f.text[copied:n.start]...), "'"+names[n.document]+"'"...)
		copied = n.end
	}
	return append(text, f.text[copied:]...)
}

var escape = regexp.MustCompile(`''|\\\\|[\r\n]|\\X\\[[:xdigit:]]{2}|\\X2\\[[:xdigit:]]*\\X0\\|\\S\\[ -~]`)

// unquote reads a string as ISO 10303-21 writes it. A lone backslash, as in a careless Windows path, stays.
func unquote(quoted []byte) string {
	quoted = bytes.TrimSuffix(quoted[1:], []byte("'"))
	return strings.TrimSpace(escape.ReplaceAllStringFunc(string(quoted), func(code string) string {
		switch {
		case len(code) <= 2:
			return code[1:]
		case code[1] == 'S':
			return string(charmap.ISO8859_1.DecodeByte(code[3] + 128))
		case code[2] == '\\':
			digits, _ := hex.DecodeString(code[3:])
			return string(charmap.ISO8859_1.DecodeByte(digits[0]))
		}
		digits, _ := hex.DecodeString(code[4 : len(code)-4])
		text, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(digits) // what is not valid is replaced
		return string(text)
	}))
}
