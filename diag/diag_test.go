package diag

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"testing"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plate ø 3.step": "plate ø 3.step", "a\nERROR": `a\nERROR`, "\x1b[2J": `\x1b[2J`, "\xff": `\xff`, "\u202egnp": `\u202egnp`, "\u009b": `\u009b`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestShellWordStaysOneWord(t *testing.T) {
	for _, word := range []string{"/plain/path", "", "two words", "it's", "$(echo x)", "~", "a;b", "*"} {
		got, err := exec.Command("sh", "-c", `printf '[%s]' `+ShellWord(word)).Output()
		if err != nil || string(got) != "["+word+"]" {
			t.Errorf("%q: got %s, %v", word, got, err)
		}
	}
}

func TestARefusalNamesProgramOperationAndPaths(t *testing.T) {
	e := Event{Kind: File, PID: 7, Exe: "/usr/bin/gmsh", Op: "create", Given: "../p.step", Path: "/srv/p.step",
		Decision: Deny, Code: PathDenied, Reason: "it is outside", Hint: "Stay inside."}
	want := "ERROR [cli.sandbox-path-denied] gmsh (pid 7) may not create \"../p.step\" (it resolves to /srv/p.step): it is outside.\n  Hint: Stay inside.\n"
	if got := e.Diagnostic().Text(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestJSONCannotActOnATerminal(t *testing.T) {
	const text = "ø\u009b2J\x7f\u202e\U000e0041\n"
	var out bytes.Buffer
	var back string
	if err := errors.Join(NewEncoder(&out).Encode(text), json.Unmarshal(out.Bytes(), &back)); err != nil || back != text {
		t.Errorf("read back %q, %v", back, err)
	}
	if want := `"ø\u009b2J\u007f\u202e\udb40\udc41\n"` + "\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}
