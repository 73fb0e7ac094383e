package review_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/recorder"
	"ksupervise/internal/audit/review"
	"ksupervise/tests/harness"
)

func load(t *testing.T, l *audittest.Log, status int) *review.Run {
	t.Helper()
	run, err := review.Load(l.Seal(status).Path(), l.Trust)
	harness.Must(t, err)
	return run
}

func TestFlaggedChanges(t *testing.T) {
	flagged := []string{
		".git/hooks/pre-commit", ".git/config", "sub/.git", ".git/modules/a/config", ".git/modules/a/hooks/post-merge", ".git/worktrees/x/commondir",
		".mcp.json", ".vscode/tasks.json", "a/.claude/settings.json", "CLAUDE.md", ".envrc", "p.code-workspace", ".github/workflows/ci.yml",
	}
	plain := []string{
		".git/hooks/pre-commit.sample", ".git/index", ".git/refs/heads/config", ".git/modules/a/refs/heads/config", ".git/modules/a/index",
		"hooks/x", "my.mcp.json", "config", ".kernelcad-sandbox/home/.bashrc",
	}
	// Where the workspace itself lies is no reason to flag all of it.
	workspace := t.TempDir() + "/.claude/worktrees/w"
	l := audittest.Start(t, func(o *recorder.Options) {
		o.Workspace, o.Policy = workspace, &policy.Policy{Settings: policy.Settings{Workspace: workspace}}
	})
	l.Add(audittest.Change("mkdir", workspace+"/.git"))
	for _, name := range slices.Concat(flagged, plain) {
		path := filepath.Join(workspace, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Must(t, os.WriteFile(path, nil, 0o644))
		l.Add(audittest.Change("create", path))
	}
	l.Add(audittest.Change("create", workspace+"/.vscode/gone"))
	run := load(t, l, 0)
	var got []string
	for _, c := range run.SortChanges().Flagged {
		got = append(got, string(run.Relative(c.Path)))
	}
	if slices.Sort(flagged); !slices.Equal(got, flagged) {
		t.Errorf("got  %q\nwant %q", got, flagged)
	}
}

func TestFloodHidesNoFlagAndIsAdmitted(t *testing.T) {
	l := audittest.Start(t)
	for i := range 10100 {
		l.Add(audittest.Change("remove", fmt.Sprint(l.Workspace, "/", i)))
	}
	summary := load(t, l.Add(audittest.Change("remove", l.Workspace+"/.git/hooks/pre-push")), 0).Summary()
	if !strings.Contains(summary, "pre-push: git runs hooks") || !strings.Contains(summary, "over 10001 files") || strings.Count(summary, "\n") > 30 {
		t.Error(summary)
	}
}

func TestFloodOfTemporaryFlaggedFilesIsAdmitted(t *testing.T) {
	l := audittest.Start(t)
	// Long names spend a table's 4 MiB well before its rows.
	for i := range 1500 {
		l.Add(audittest.Change("create", fmt.Sprint(l.Workspace, "/.vscode/", strings.Repeat("d/", 1500), i)))
	}
	run := load(t, l.Add(audittest.Change("remove", l.Workspace+"/.git/hooks/pre-push")), 0)
	if summary := run.Summary(); !strings.Contains(summary, "unsupervised; no room for ") || run.Entry().Flagged == 0 {
		t.Errorf("%d flagged in\n%s", run.Entry().Flagged, summary)
	}
}

func TestCallsOwnTheirEvents(t *testing.T) {
	own := audittest.Call("end", "export", "2")
	own.Failed, own.Code = true, diag.PathDenied
	echo := own
	echo.RequestID = "3"
	run := load(t, audittest.Start(t).Add(
		audittest.Call("start", "mesh", "1"), audittest.Read("/w/a"), audittest.Change("create", "/w/b"), audittest.Call("end", "mesh", "1"),
		audittest.Call("start", "export", "2"), audittest.Read("/w/a"), own,
		audittest.Call("start", "export", "3"), audittest.Refusal("/o/s"), echo,
	), 0)
	for _, want := range []string{"2 attempts", "call 1 mesh: ok; 1 read, 1 change, 0 refused", "call 2 export: refused; 1 read", "/w/a, by gmsh, in call 1, 2", "/o/s, by cat, in call 3"} {
		if !strings.Contains(run.Summary(), want) {
			t.Errorf("want %q in\n%s", want, run.Summary())
		}
	}
}

func TestTreeWithAReusedPID(t *testing.T) {
	start := time.Now()
	process := func(kind diag.Kind, pid, ppid, started, at int) diag.Event {
		return diag.Event{Kind: kind, PID: 1<<30 + pid, PPID: 1<<30 + ppid, Started: start.Add(time.Duration(started) * time.Second), Time: start.Add(time.Duration(at) * time.Second)}
	}
	var got []string
	for _, node := range load(t, audittest.Start(t).Add(
		process(diag.Exec, 1, 0, 0, 1), process(diag.Exec, 3, 2, 0, 4), process(diag.Exit, 2, 1, 2, 5), process(diag.Exit, 2, 3, 6, 7), process(diag.Exit, 3, 2, 3, 8),
	), 0).Tree() {
		got = append(got, fmt.Sprint(node.PID-1<<30, "@", node.Depth))
	}
	if want := []string{"1@0", "2@1", "3@2", "2@3"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFilter(t *testing.T) {
	now := time.Date(2026, 3, 1, 15, 0, 0, 0, time.UTC)
	record := &audit.Record{Event: diag.File, Time: now.Add(-30*time.Minute + time.Second/2), Exe: "/usr/bin/gmsh", Path: "/w/out dir/caf\xe9 [1].msh", Decision: audit.Allow, Calls: []int{2}}
	for want, queries := range map[bool][]review.Query{
		true: {
			{}, {Decisions: []string{"deny", " Allow"}}, {Events: []string{"file"}}, {Program: "gmsh"}, {Program: "/usr/*/gm?h"}, {Call: 2},
			{Path: "*.msh"}, {Path: "/w"}, {Path: "./out dir/"}, {Path: "/w/**/out dir"}, {Path: "caf\xe9 [1].msh"},
			{Since: "1h"}, {Since: "2d"}, {Since: " 0.5D"}, {Since: "2026-03-01", Until: "2026-03-01"}, {Until: "2026-03-01 14:30"}, {Since: "2026-03-01T15:30:00+01:00"},
			{Since: "2026-03-01 14:30:00 UTC", Until: "2026-03-01T14:30:00.500Z"},
		},
		false: {
			{Decisions: []string{"deny"}}, {Events: []string{"net"}}, {Program: "msh"}, {Program: "bin"}, {Call: 1},
			{Path: "*.geo"}, {Path: "/out dir"}, {Path: "out"}, {Since: "10m"}, {Until: "2026-02-28"}, {Until: "2026-03-01 14:29"},
		},
	} {
		for _, q := range queries {
			if matches, err := q.Filter(now); err != nil || matches(record) != want {
				t.Errorf("%+v: want %v, error %v", q, want, err)
			}
		}
	}
	for _, q := range []review.Query{{Decisions: []string{"maybe"}}, {Events: []string{"x"}}, {Since: "01/02/2026"}, {Since: "1h2d"}, {Since: "200000d"}, {Since: "-1d"}, {Since: "1h", Until: "2h"}} {
		if _, err := q.Filter(now); err == nil {
			t.Errorf("%+v is taken", q)
		}
	}
}

func TestFilterFindsAnAddressByItsHostOrPath(t *testing.T) {
	for _, c := range []struct {
		address review.Text
		pattern string
		want    bool
	}{
		{"192.0.2.1:443", "192.0.2.1", true}, {"192.0.2.1:443", "*:443", true}, {"192.0.2.10:443", "192.0.2.1", false},
		{"[2001:db8::1]:443", "2001:db8::1", true}, {"unix:/run/a.sock", "/run", true}, {"unix:/run/a.sock", "/a.sock", false},
	} {
		matches, err := review.Query{Path: c.pattern}.Filter(time.Now())
		if err != nil || matches(&audit.Record{Time: time.Now(), Address: c.address}) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestSuggestionSaysWhatItLeavesOut(t *testing.T) {
	run := load(t, audittest.Start(t, func(o *recorder.Options) {
		o.Policy, o.Layers.Watch = &policy.Policy{Settings: policy.Settings{Workspace: "/w", Read: []string{"/home"}, Write: []string{"/etc"}}}, decide.WatchChanges
	}), 1)
	want := []string{"--read /home, which the run had", "--write /etc, which the run had", "refused reads, which a run with --watch changes does not record"}
	for range 20 { // the order never varies
		suggestion := review.NewSuggestion("/home/reviewer")
		if err := suggestion.Add(run); err != nil || !slices.Equal(suggestion.Withheld, want) {
			t.Fatalf("%v\n%s", err, suggestion.TOML())
		}
	}
}

func TestSuggestionIsNarrowAndSafe(t *testing.T) {
	l := audittest.Start(t)
	for _, grant := range []string{
		"read /data/a", "read /data/lib/x", "read /data/lib", "read /out/log", "write /out", "write /out/deep", "read /odd/\"a\\\n#b", "allow-connect 192.0.2.7:27000",
		// Never, whatever a log says:
		"read /", "read /home", "read /home/user", "write /home/reviewer", "read /home/user/.ssh/id_ed25519", "read /data/../home/user", "write /usr/bin",
		"allow-connect 192.0.2.1:53", "allow-connect 127.0.0.1:9", "landlock-abi 0", "read /caf\xe9", "read " + filepath.Dir(l.Path()),
	} {
		e := audittest.Refusal(grant + "\nwrite = ['/']")
		e.Grant.Setting, e.Grant.Value, _ = strings.Cut(grant, " ")
		l.Add(e)
	}
	probe := audittest.Refusal("/looked/for")
	probe.Decision = diag.Probe
	suggestion := review.NewSuggestion("/home/reviewer")
	harness.Must(t, suggestion.Add(load(t, l.Add(probe), 0)))
	file := t.TempDir() + "/policy.toml"
	harness.Must(t, os.WriteFile(file, []byte(suggestion.TOML()), 0o644))
	got, err := policy.ReadSettings(file)
	want := policy.Settings{Workspace: l.Workspace, Read: []string{"/data/a", "/data/lib", "/odd/\"a\\\n#b"}, Write: []string{"/out"}, AllowConnect: []string{"192.0.2.7:27000"}}
	if err != nil || !reflect.DeepEqual(got, want) || len(suggestion.Withheld) != 12 {
		t.Errorf("%v\n%s", err, suggestion.TOML())
	}
	if err := suggestion.Add(load(t, audittest.Start(t), 0)); err == nil {
		t.Error("runs in two workspaces were merged")
	}
}

func TestListOfANamelessUserAndASignal(t *testing.T) {
	run := load(t, audittest.Start(t), 137)
	run.User, run.UID = "", new(4242)
	var list strings.Builder
	harness.Must(t, queue.WriteList(&list, []*queue.Item{{Entry: run.Entry()}}))
	if !strings.Contains(list.String(), "uid 4242  signal 9") {
		t.Error(list.String())
	}
}
