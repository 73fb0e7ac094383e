// Package xmlfile decodes XML files that may be of any size and shape.
package xmlfile

import (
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
	maxEntity   = 256 // bytes that an entity stands for
)

// Decode is like xml.Unmarshal, but it heeds a byte order mark, stops when ctx
// ends, and limits the number and the nesting of elements. It opens no other file.
func Decode(ctx context.Context, r io.Reader, into any) error {
	source := xml.NewDecoder(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	source.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	source.Entity = map[string]string{}
	return xml.NewTokenDecoder(&limited{ctx: ctx, source: source}).Decode(into)
}

type limited struct {
	ctx             context.Context
	source          *xml.Decoder
	depth, elements int
}

// plainEntity matches the entities by which Illustrator abbreviates namespaces and styles.
var plainEntity = regexp.MustCompile(`<!ENTITY\s+(\w+)\s+"([^"&<]*)"`)

func (l *limited) Token() (xml.Token, error) {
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
