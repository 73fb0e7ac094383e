package diff

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/audit/history"
)

// maxCompared is the largest file whose lines are compared.
const maxCompared = 4 << 20

// label returns a name as a diff gives it, quoted as git does if it needs to be.
func label(side string, name audit.Text) string {
	text := path.Join(side, string(name))
	if diag.Printable(text) == text && !strings.ContainsAny(text, `"\ `) {
		return text
	}
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		if b == '"' || b == '\\' {
			quoted = append(quoted, '\\', b)
		} else if b < ' ' || b > '~' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}

// Text returns a pair as git's patch, with the very bytes of the file. What a patch cannot say gets a line, which git passes over.
func Text(k *history.Kept, p Pair) (string, error) {
	from, to := k.Relative(string(cmp.Or(p.From, p.Path))), k.Relative(string(p.Path))
	var text strings.Builder
	line := func(when bool, format string, args ...any) {
		if when {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	line(p.Edited, "%s: was also edited from outside while the run was going", label("", to))
	if p.After == nil {
		line(true, "%s: was %s, and the run was killed while it changed it", label("", to), describe(p.Before))
		return text.String(), nil
	}
	isNew, isGone := p.Before.IsAbsent(), p.After.IsAbsent()
	line(!isNew && !isGone && p.Before.Attributes != p.After.Attributes, "%s: its extended attributes or ACLs changed", label("", to))
	if !hasLines(p.Before) || !hasLines(p.After) {
		line(p.From != "", "%s: was moved to %s", label("", from), label("", to))
		line(p.Before.Mode != p.After.Mode, "%s: was %s, became %s", label("", to), describe(p.Before), describe(p.After))
		return text.String(), nil
	}
	hunks, whyNot, err := Hunks(k, p)
	if err != nil || hunks == "" && whyNot == "" && p.From == "" && p.Before.Mode == p.After.Mode {
		return text.String(), err
	}
	a, b := label("a", from), label("b", to)
	line(true, "diff --git %s %s", a, b)
	line(isNew, "new file mode %06o", mode(p.After))
	line(isGone, "deleted file mode %06o", mode(p.Before))
	line(!isNew && !isGone && p.Before.Mode != p.After.Mode, "old mode %06o\nnew mode %06o", p.Before.Mode, p.After.Mode)
	line(p.From != "" && hunks+whyNot == "", "similarity index 100%%")
	line(p.From != "", "rename from %s\nrename to %s", label("", from), label("", to))
	if isNew {
		a = "/dev/null"
	} else if isGone {
		b = "/dev/null"
	}
	line(whyNot != "", "Files %s and %s differ (%d and %d bytes; %s)", a, b, p.Before.Size, p.After.Size, whyNot)
	line(hunks != "", "--- %s\n+++ %s", a, b)
	return text.String() + hunks, nil
}

// mode gives a link no permissions, as git does.
func mode(s *audit.Snapshot) uint32 {
	if s.State == audit.StateLink {
		return s.Mode &^ 0o7777
	}
	return s.Mode
}

func hasLines(s *audit.Snapshot) bool {
	return s.IsAbsent() || s.IsFile() || s.State == audit.StateLink
}

func describe(s *audit.Snapshot) string {
	if s.IsAbsent() {
		return "absent"
	} else if s.State == audit.StateSpecial {
		return fmt.Sprintf("a special file of mode %04o", s.Mode&0o7777)
	}
	return fmt.Sprintf("a %s of mode %04o", s.State, s.Mode&0o7777)
}

// Hunks returns the lines that differ, or why they cannot be shown.
func Hunks(k *history.Kept, p Pair) (hunks, whyNot string, err error) {
	if p.Before.SameContent(p.After) {
		return "", "", nil
	}
	before, whyNotBefore, err := content(k, p.Before, p.Path)
	after, whyNotAfter, err2 := content(k, p.After, p.Path)
	if err, whyNot = cmp.Or(err, err2), cmp.Or(whyNotBefore, whyNotAfter); err != nil || whyNot != "" {
		return "", whyNot, err
	}
	text, err := udiff.ToUnified("a", "b", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	return strings.TrimPrefix(text, "--- a\n+++ b\n"), "", err
}

// content returns the text of a snapshot, from the store or from the path if that still has it, or why it cannot be shown.
func content(k *history.Kept, s *audit.Snapshot, name audit.Text) (text, whyNot string, err error) {
	var data strings.Builder
	switch {
	case !s.IsFile():
		return string(s.Target), "", nil
	case s.NotKept != "":
		return "", "not kept: " + s.NotKept.String(), nil
	case s.Size > maxCompared:
		return "", "too large to compare", nil
	case s.Stored:
		err = k.Store.Copy(&data, s)
	case !readIfUnchanged(&data, s, name):
		return "", "this version is binary or large, and the path has changed since", nil
	}
	if err == nil && !disk.IsText([]byte(data.String())) {
		return "", "binary", nil
	}
	return data.String(), "", err
}

// readIfUnchanged reads the content at a path, and reports whether it is the snapshot's.
func readIfUnchanged(to *strings.Builder, s *audit.Snapshot, name audit.Text) bool {
	o, err := view.Look(string(name))
	if err != nil {
		return false
	}
	defer o.Close()
	if !o.IsFile() || o.Size != s.Size {
		return false
	}
	data, err := o.Read()
	to.Write(data)
	return err == nil && o.SameContent(s)
}

// ForTerminal escapes what could act on a terminal or mislead its reader, but leaves tabs and line ends.
func ForTerminal(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		body := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		cells := strings.Split(body, "\t")
		for i, cell := range cells {
			cells[i] = diag.Printable(cell)
		}
		b.WriteString(strings.Join(cells, "\t") + line[len(body):])
	}
	return b.String()
}
