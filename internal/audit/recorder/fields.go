package recorder

import (
	"strconv"

	"ksupervise/internal/audit"
	"ksupervise/internal/mask"
)

// fields is the text of a record's members, each with a comma in front. It is
// built by hand because a process waits meanwhile. Zero values are left out.
type fields []byte

func (f fields) name(name string) fields {
	return append(append(append(f, ',', '"'), name...), '"', ':')
}

func (f fields) text(name, value string) fields {
	if value == "" {
		return f
	}
	if len(value) > audit.MaxText {
		value = value[:audit.MaxText] + "…"
	}
	return audit.AppendText(f.name(name), value)
}

func (f fields) list(name string, values []string) fields { return appendList(f.name(name), values) }

func appendList(b []byte, values []string) []byte {
	b = append(b, '[')
	for i, value := range values {
		if i > 0 {
			b = append(b, ',')
		}
		b = audit.AppendText(b, value)
	}
	return append(b, ']')
}

// integer writes a zero too.
func (f fields) integer(name string, value int64) fields {
	return strconv.AppendInt(f.name(name), value, 10)
}

func (f fields) count(name string, value int) fields {
	if value == 0 {
		return f
	}
	return f.integer(name, int64(value))
}

func (f fields) flag(name string, value bool) fields {
	if !value {
		return f
	}
	return append(f.name(name), "true"...)
}

// argv appends a command line, without its secrets.
func (f fields) argv(argv []string) fields {
	kept, cut := mask.Argv(argv)
	return f.list("argv", kept).flag("argvCut", cut)
}

// content appends what was found at a path.
func (f fields) content(c audit.Content) fields {
	if f = f.text("state", string(c.State)); c.Size != nil {
		f = f.integer("size", *c.Size)
	}
	return f.text("sha256", string(c.SHA256)).text("laterSha256", string(c.LaterSHA256)).text("unhashed", string(c.Unhashed))
}

func (f fields) numbers(name string, values []int) fields {
	if len(values) == 0 {
		return f
	}
	f = append(f.name(name), '[')
	for _, value := range values {
		f = append(strconv.AppendInt(f, int64(value), 10), ',')
	}
	return append(f[:len(f)-1], ']')
}
