package outlinefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
)

// A DXF file is a series of groups, each a code and a value. The code tells the value's type.

// A groupSource reads the next group of a text or a binary file. It returns io.EOF at the end.
type groupSource interface {
	// next returns the value as text. In a binary file a number has no text, and comes as number.
	next() (code int, text []byte, number float64, err error)
	// position is that of the last value.
	position() position
}

// A position is a line of a text file or, if negative, a byte of a binary one.
type position int

func (p position) String() string {
	if p < 0 {
		return fmt.Sprint("byte ", -int(p))
	}
	return fmt.Sprint("line ", int(p))
}

func groupsOf(data []byte) groupSource {
	if rest, ok := bytes.CutPrefix(data, []byte("AutoCAD Binary DXF\r\n\x1a\x00")); ok {
		// The first group is 0 SECTION. Before release 13 a code had one byte.
		return &binaryGroups{rest: rest, size: len(data), shortCodes: bytes.HasPrefix(rest, []byte("\x00S"))}
	}
	return &textGroups{rest: bytes.TrimSpace(data)}
}

type textGroups struct {
	rest []byte
	line int
}

func (g *textGroups) position() position { return position(g.line) }

func (g *textGroups) readLine() []byte {
	end := bytes.IndexAny(g.rest, "\r\n")
	if end < 0 {
		end = len(g.rest)
	}
	line := g.rest[:end]
	g.rest = bytes.TrimPrefix(bytes.TrimPrefix(g.rest[end:], []byte("\r")), []byte("\n"))
	g.line++
	return bytes.TrimSpace(line)
}

func (g *textGroups) next() (int, []byte, float64, error) {
	word := g.readLine()
	if len(word) == 0 { // an empty line is no code, so passing over one is no guess
		word = g.readLine()
	}
	if len(g.rest) == 0 {
		return 0, nil, 0, io.EOF
	}
	code, err := strconv.Atoi(string(word[:min(len(word), 32)]))
	if err != nil {
		return 0, nil, 0, fmt.Errorf("line %d is not a DXF group code", g.line)
	}
	text, number := g.readLine(), math.NaN()
	if numeric(code) && len(text) < 400 {
		if n, err := strconv.ParseFloat(string(text), 64); err == nil {
			number = n
		}
	}
	return code, text, number, nil
}

// numeric reports whether a code is that of a number which may describe a shape.
func numeric(code int) bool { return code >= 10 && code < 100 || code >= 210 && code <= 230 }

type binaryGroups struct {
	rest       []byte
	size       int
	shortCodes bool
}

func (g *binaryGroups) position() position { return position(len(g.rest) - g.size) }

// take returns the next n bytes, or zeros and io.EOF.
func (g *binaryGroups) take(n int) ([]byte, error) {
	if n > len(g.rest) {
		g.rest = nil
		return make([]byte, n), io.EOF
	}
	taken := g.rest[:n]
	g.rest = g.rest[n:]
	return taken, nil
}

// binaryTypes gives the type of the codes up to each last one: s is text, x bytes
// with their length, d a double, and a digit an integer of so many bytes.
var binaryTypes = []struct {
	last int
	kind byte
}{
	{9, 's'}, {59, 'd'}, {79, '2'}, {99, '4'}, {109, 's'}, {149, 'd'}, {169, '8'}, {179, '2'}, {239, 'd'}, {289, '2'}, {299, '1'}, {309, 's'},
	{319, 'x'}, {369, 's'}, {389, '2'}, {399, 's'}, {409, '2'}, {419, 's'}, {429, '4'}, {439, 's'}, {459, '4'}, {469, 'd'},
	{1003, 's'}, {1004, 'x'}, {1009, 's'}, {1059, 'd'}, {1070, '2'}, {1071, '4'},
}

func (g *binaryGroups) code() int {
	if g.shortCodes {
		if b, _ := g.take(1); b[0] != 255 {
			return int(b[0])
		}
	}
	b, _ := g.take(2) // at the end of the file, reading the value fails
	return int(binary.LittleEndian.Uint16(b))
}

func (g *binaryGroups) next() (int, []byte, float64, error) {
	code := g.code()
	for _, t := range binaryTypes {
		if code > t.last {
			continue
		}
		switch t.kind {
		case 's':
			text, rest, ended := bytes.Cut(g.rest, []byte{0})
			if g.rest = rest; !ended {
				return 0, nil, 0, io.EOF
			}
			return code, bytes.TrimSpace(text), math.NaN(), nil
		case 'x':
			size, _ := g.take(1)
			_, err := g.take(int(size[0]))
			return code, nil, 0, err
		case 'd':
			b, err := g.take(8)
			return code, nil, math.Float64frombits(binary.LittleEndian.Uint64(b)), err
		}
		b, err := g.take(int(t.kind - '0'))
		var wide [8]byte
		copy(wide[8-len(b):], b)
		return code, nil, float64(int64(binary.LittleEndian.Uint64(wide[:])) >> (64 - 8*len(b))), err
	}
	return 0, nil, 0, errors.New(g.position().String() + " is not a DXF group code")
}
