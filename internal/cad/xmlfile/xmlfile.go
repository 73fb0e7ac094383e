// Package xmlfile decodes XML files that may be of any size and shape.
package xmlfile

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxDepth    = 256
	maxElements = 2_000_000
	maxEquals   = 100_000 // in one tag or text. This limits the attributes, which package xml reads all at once.
	maxEntity   = 256     // bytes that an entity stands for
)

// Decode is like xml.Unmarshal, but it heeds a byte order mark, stops when ctx
// ends, and limits the number and the nesting of elements. It opens no other file.
func Decode(ctx context.Context, r io.Reader, into any) error {
	l := &limited{ctx: ctx, text: transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))}
	l.source = xml.NewDecoder(l)
	l.source.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	l.source.Entity = map[string]string{}
	return xml.NewTokenDecoder(l).Decode(into)
}

// limited stands on both sides of source: it hands it the text, and passes on its tokens.
type limited struct {
	ctx                     context.Context
	text                    io.Reader
	source                  *xml.Decoder
	depth, elements, equals int
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.text.Read(p)
	if l.equals += bytes.Count(p[:n], []byte("=")); l.equals > maxEquals {
		return 0, fmt.Errorf("one of its XML elements has more than %d attributes", maxEquals)
	}
	return n, err
}

// plainEntity matches the entities by which Illustrator abbreviates namespaces and styles.
var plainEntity = regexp.MustCompile(`<!ENTITY\s+(\w+)\s+"([^"&<]*)"`)

func (l *limited) Token() (xml.Token, error) {
	l.equals = 0
	token, err := l.source.Token()
	switch t := token.(type) {
	case xml.StartElement:
		l.depth++
		l.elements++
	case xml.EndElement:
		l.depth--
	case xml.Directive:
		for _, entity := range plainEntity.FindAllSubmatch(t, 1000) {
			if len(entity[2]) <= maxEntity {
				l.source.Entity[string(entity[1])] = string(entity[2])
			}
		}
	}
	switch {
	case l.ctx.Err() != nil:
		return nil, l.ctx.Err()
	case l.depth > maxDepth:
		return nil, fmt.Errorf("its XML elements nest more than %d deep", maxDepth)
	case l.elements > maxElements:
		return nil, fmt.Errorf("it has more than %d XML elements", maxElements)
	}
	return token, err
}
