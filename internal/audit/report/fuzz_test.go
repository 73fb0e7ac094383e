package report_test

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/export"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/review"
	"ksupervise/tests/harness"
)

// FuzzReader takes any file through every view. None may panic or let the file's
// text act, and only the signed records may verify.
func FuzzReader(f *testing.F) {
	l := audittest.Start(f).Add(
		diag.Event{Kind: diag.Exec, PID: 1 << 30, Exe: "/bin/<x->", Argv: []string{"a", "<x->"}}, audittest.Call("start", "<x->\x1b", "1"),
		audittest.Refusal("/o/<x->\x1b"), audittest.Rename("/w/\xff", "/w/.git/config"), audittest.Read("/w/a"), audittest.Call("end", "t", "1"),
		diag.Event{Kind: diag.Exit, PID: 1 << 30, PPID: 1 << 30},
	).Seal(0)
	signed, err := os.ReadFile(l.Path())
	harness.Must(f, err)
	f.Add(string(signed))
	f.Add(string(signed[:len(signed)/2]))
	f.Add(strings.ReplaceAll(string(signed), `"time":"20`, `"time":"00`))
	f.Add(strings.Replace(string(signed), `"time":"20`, `"time":"99`, 1))
	path := filepath.Join(f.TempDir(), "log")
	f.Fuzz(func(t *testing.T, text string) {
		harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
		run, err := review.Load(path, l.Trust)
		harness.Must(t, err)
		if records := strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"); run.Verdict.Result == audit.Intact && records != string(signed) {
			t.Fatal("a changed log verifies")
		}
		var page report.Report
		var html strings.Builder
		harness.Must(t, page.Add(run))
		harness.Must(t, page.Write(&html, time.Now()))
		suggestion := review.NewSuggestion("/home/user")
		_ = suggestion.Add(run) // it may decline
		printed := html.String() + run.Summary() + suggestion.TOML()
		for _, format := range []string{"csv", "ocsf"} {
			encode, _ := export.New(format, bufio.NewWriter(io.Discard))
			_, err = audit.ReadFile(path, l.Trust, func(r *audit.Record) error {
				printed += review.Line(r)
				return encode(&run.Start, r)
			})
			harness.Must(t, err)
		}
		if strings.Contains(html.String(), "<x-") || strings.ContainsFunc(printed, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' }) {
			t.Fatalf("the log's text can act: %q", printed)
		}
	})
}
