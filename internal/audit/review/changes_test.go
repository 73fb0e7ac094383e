package review_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/review"
	"ksupervise/tests/harness"
)

func lasting(run *review.Run) (lines []string) {
	for _, c := range run.SortChanges().Lasting {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(run.Relative(c.Path), " ", c.Outcome, " ", c.Lost, " ", c.Flag)), " "))
	}
	return lines
}

func TestWhatBecameOfEachPath(t *testing.T) {
	l := audittest.Start(t)
	for _, name := range []string{"failed", "full/x", "removed", "overwritten", "replaced", "renamed", "opened", "killed", ".git/hooks/pre-commit", ".kernelcad-sandbox/out/fea/.keep"} {
		l.Put(name, name)
	}
	harness.Must(t, os.Link(l.Workspace+"/.git/hooks/pre-commit", l.Workspace+"/alias"))
	l.Move("failed", "full").Remove("full").Remove("removed").WriteFile("overwritten", "new").Move("renamed", "replaced").WriteFile("alias", "new")
	l.InCall("fea", "", func() { l.WriteFile("temporary", "t").WriteFile(".kernelcad-sandbox/out/fea/result.vtu", "r") }).Remove("temporary")
	l.Do(audittest.Change("write", l.Workspace+"/opened"), func() error { return nil })
	l.Announce(audittest.Change("remove", l.Workspace+"/killed"))
	want := []string{
		".git/hooks/pre-commit modified overwritten git runs hooks", ".kernelcad-sandbox/out/fea/result.vtu created", "alias modified overwritten", "killed unknown",
		"overwritten modified overwritten", "removed removed removed", "renamed removed", "replaced modified replaced",
	}
	if got := lasting(load(t, l, 0)); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestUnsealedLogTellsWhatIsKnown(t *testing.T) {
	l := audittest.Start(t).Put("old", "o").WriteFile("new", "n").Remove("old")
	l.Announce(audittest.Change("create", l.Workspace+"/last"))
	run, err := review.Load(l.Path(), l.Trust)
	harness.Must(t, err)
	if got, want := lasting(run), []string{"last unknown", "new created", "old removed removed"}; !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestSuggestionIgnoresAReportedGrant(t *testing.T) {
	l := audittest.Start(t)
	report := func(path string, write, checked bool) {
		if checked {
			l.Add(diag.Event{Kind: diag.File, Op: "stat", Path: path, Decision: diag.Probe, Code: diag.PathDenied})
		}
		e := audittest.Refusal(path)
		e.Reported, e.Write, e.Grant = true, write, diag.Grant{Setting: "write", Value: "/invented"}
		l.Add(e)
	}
	report("/data/in.step", false, true)
	report("/results/out.step", true, true)
	report("/never/asked", true, false)
	l.Add(diag.Event{Kind: diag.Net, Address: "192.0.2.1:22", Decision: diag.Deny, Reported: true, Grant: diag.Grant{Setting: "allow-connect", Value: "192.0.2.1:22"}})
	suggestion := review.NewSuggestion("/home/reviewer")
	harness.Must(t, suggestion.Add(load(t, l, 1)))
	var got []string
	for _, c := range suggestion.Settings {
		got = append(got, c.Setting+" "+string(c.Value))
	}
	if !slices.Equal(got, []string{"read /data/in.step", "write /results"}) || len(suggestion.Withheld) != 2 {
		t.Error(suggestion.TOML())
	}
}

func TestRenameIsShownAsOne(t *testing.T) {
	workspace := audittest.Start(t).Put("a", "one\n").Put("b", "two\n").Workspace
	l := audittest.Start(t, audittest.Keeping(workspace))
	l.Workspace = workspace
	diffs, _ := load(t, l.Move("a", "c").Move("b", "d").WriteFile("d", "new\n"), 0).Diffs()
	if len(diffs) != 2 || !slices.Equal(diffs[0].Lines, []string{"@@ renamed from a"}) || fmt.Sprint(diffs[1].Lines) != "[@@ renamed from b @@ -1 +1 @@ -two +new]" {
		t.Errorf("%+v", diffs)
	}
}
