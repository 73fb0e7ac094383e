package audit

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzTextSurvivesAndIsHarmless(f *testing.F) {
	for _, seed := range []string{"plain", "caf\xe9", "\ufffd", "\ufffde9", "\xff41", "a\x1b[2J\n\"\\", "\u202egpj.exe", "\U000e0001", "日本語", "\xed\xa0\x80", "\x00\x7f\u009b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		line := AppendText(nil, name)
		var back Text
		if err := json.Unmarshal(line, &back); err != nil || string(back) != name {
			t.Fatalf("%q is written %s and read %q: %v", name, line, string(back), err)
		}
		if !utf8.Valid(line) || strings.ContainsFunc(string(line), func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Fatalf("%q is not safe to print", line)
		}
	})
}
