package keep

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// maxDiffed is the largest file whose lines are compared.
const maxDiffed = 4 << 20

// WriteDiff writes changes as git does: a unified diff for text, and a line for anything else.
// Control characters in names and text are escaped, so the result is safe to print.
func (h *History) WriteDiff(to io.Writer, changes []Change) error {
	movedTo, moved := findMoves(changes)
	for _, c := range changes {
		var text string
		var err error
		if target, ok := movedTo[c.Path]; ok {
			from, to := h.Relative(c.Path), h.Relative(target)
			text = fmt.Sprintf("diff --git %s %s\nsimilarity index 100%%\nrename from %s\nrename to %s\n", label("a", from), label("b", to), label("", from), label("", to))
		} else if !moved[c.Path] {
			text, err = h.Diff(c)
		}
		if err == nil {
			_, err = io.WriteString(to, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findMoves pairs the files that went with those that came, if they are the same.
func findMoves(changes []Change) (movedTo map[audit.Text]audit.Text, arrived map[audit.Text]bool) {
	movedTo, arrived = map[audit.Text]audit.Text{}, map[audit.Text]bool{}
	gone := map[inode]Change{}
	for _, c := range changes {
		if isFile(c.Before) && c.After != nil && isAbsent(c.After) {
			gone[inodeOf(c.Before)] = c
		}
	}
	for _, c := range changes {
		if c.After == nil || !isAbsent(c.Before) {
			continue
		}
		if from, ok := gone[inodeOf(c.After)]; ok && same(from.Before, c.After) {
			movedTo[from.Path], arrived[c.Path] = c.Path, true
			delete(gone, inodeOf(c.After))
		}
	}
	return movedTo, arrived
}

// label returns a name as a diff gives it, quoted if it needs to be.
func label(side string, name audit.Text) string {
	text := path.Join(side, string(name))
	if diag.Printable(text) != text || strings.ContainsAny(text, `"\ `) {
		return strconv.Quote(text)
	}
	return text
}

// Diff returns one change as WriteDiff does, but shows a move as a removal and a new file.
// If the run was killed, it compares with the path as it is now.
func (h *History) Diff(c Change) (string, error) {
	before, after, name := c.Before, c.After, h.Relative(c.Path)
	if after == nil {
		now, err := lookAndHash(string(c.Path), before)
		if err != nil {
			return "", err
		}
		after = &now.snapshot
	}
	if same(before, after) {
		return "", nil
	}
	a, b := label("a", name), label("b", name)
	if !hasLines(before) || !hasLines(after) {
		return fmt.Sprintf("%s: was %s, became %s\n", label("", name), describe(before), describe(after)), nil
	}
	text := fmt.Sprintf("diff --git %s %s\n", a, b)
	switch {
	case isAbsent(before):
		text, a = text+fmt.Sprintf("new file mode %06o\n", after.Mode), "/dev/null"
	case isAbsent(after):
		text, b = text+fmt.Sprintf("deleted file mode %06o\n", before.Mode), "/dev/null"
	case before.Mode != after.Mode:
		if text += fmt.Sprintf("old mode %06o\nnew mode %06o\n", before.Mode, after.Mode); sameContent(before, after) {
			return text, nil
		}
	}
	oldText, whyNotOld, err := h.text(before, c.Path)
	newText, whyNotNew, err2 := h.text(after, c.Path)
	if err = cmp.Or(err, err2); err != nil {
		return "", err
	} else if why := cmp.Or(whyNotOld, whyNotNew); why != "" {
		return text + fmt.Sprintf("Files %s and %s differ (%d and %d bytes; %s)\n", a, b, before.Size, after.Size, why), nil
	}
	return text + printableLines(udiff.Unified(a, b, oldText, newText)), nil
}

func hasLines(s *snapshot) bool { return isAbsent(s) || isFile(s) || s.State == audit.StateLink }

func describe(s *snapshot) string {
	if isAbsent(s) {
		return "absent"
	} else if s.State == audit.StateSpecial {
		return fmt.Sprintf("a special file of mode %04o", s.Mode&0o7777)
	}
	return fmt.Sprintf("a %s of mode %04o", s.State, s.Mode&0o7777)
}

// text returns the content of a snapshot, from the store or from the path if that still has it, or why it cannot be shown.
func (h *History) text(s *snapshot, name audit.Text) (text, whyNot string, err error) {
	var data []byte
	switch {
	case !isFile(s):
		return string(s.Target), "", nil
	case s.NotKept != "":
		return "", "not kept: " + s.NotKept.String(), nil
	case s.Size > maxDiffed:
		return "", "too large to compare", nil
	case s.Stored:
		data, err = h.store.read(s, name)
	default:
		if data = readIfUnchanged(s, name); data == nil {
			return "", "this version is binary or large, and the path has changed since", nil
		}
	}
	if err == nil && !isText(data) {
		return "", "binary", nil
	}
	return string(data), "", err
}

// readIfUnchanged returns the content at a path if it is the snapshot's, or else nil.
func readIfUnchanged(s *snapshot, name audit.Text) []byte {
	o, err := look(string(name))
	if err != nil {
		return nil
	}
	defer o.close()
	if !isFile(&o.snapshot) || o.Size != s.Size {
		return nil
	}
	data, err := o.read()
	if o.SHA256 = hashOfBytes(data); err != nil || !sameContent(&o.snapshot, s) {
		return nil
	}
	return data
}

// printableLines escapes what could act on a terminal, but leaves tabs and line ends.
func printableLines(text string) string {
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
