package audit_test

import (
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestHookInAnUnreadableDirectoryIsFlagged(t *testing.T) {
	for _, script := range []string{
		"echo x > h/pre-commit; chmod 311 h; mv h .git/hooks",
		"echo x > h/pre-commit; mv h .git/hooks; chmod 0 .git/hooks",
	} {
		l := unguardedLab(t)
		l.Write(".git/HEAD", "")
		l.Write("h/pre-push", "from before the run")
		l.Run("ksupervise", "sh", "-c", script).Exit(0)
		ks(l, "summary").Exit(0).Prints(".git/hooks/pre-commit: git runs hooks", ".git/hooks/pre-push: git runs hooks")
		if mode := l.Run("stat", "-c", "chmod %a ", ".git/hooks").Stdout; !strings.Contains(script, strings.TrimSuffix(mode, "\n")) {
			t.Errorf("after %q the mode is that of %q", script, mode)
		}
	}
}

func TestWriteThroughAnOldHardLinkFlagsTheHook(t *testing.T) {
	l := unguardedLab(t)
	l.Write(".git/hooks/pre-commit", "")
	l.Sh("ln .git/hooks/pre-commit notes && ksupervise sh -c 'echo changed >> notes'").Exit(0)
	ks(l, "summary").Exit(0).Prints("modified .git/hooks/pre-commit (8 bytes, sha256 "+sumOf("changed\n")[:12], ".git/hooks/pre-commit: git runs hooks")
}

func TestDeletedLogIsSaid(t *testing.T) {
	l := harness.NewLab(t)
	l.Sh(`mkfifo started go; ksupervise --quiet --audit $O/run.jsonl sh -c ': > started; : < go' &
		: < started; rm $O/run.jsonl; : > go; wait $!`).Exit(0).Says("run.jsonl was deleted during the run")
}

// The opener has ended when the file is written, and its hash is due.
func TestWriteThroughAnInheritedDescriptorIsTheRunsOwn(t *testing.T) {
	l := harness.NewLab(t)
	l.Sh(`mkfifo go written; ksupervise --audit $O/run.jsonl sh -c '
			sh -c "exec 3> out; echo hashed > other; (: < go; echo late >&3; : > written) &"; : < written' &
		until grep -qs '"event":"output".*/other"' $O/run.jsonl; do sleep 0.1; done; : > go; wait $!`).Exit(0)
	if out := ks(l, "origin", "out", l.O+"/run.jsonl").Exit(0).Stdout; len(show(l, "--event", "outside", l.O+"/run.jsonl")) > 0 {
		t.Error(out)
	}
}

func TestFailedCallsAreNoChangeAndNoRead(t *testing.T) {
	l := harness.NewLab(t)
	for _, name := range []string{"loose", "crowded/x", "sealed"} {
		l.Write(name, "content")
	}
	l.Sh("chmod 0 sealed; ksupervise sh -c '! mv -T $0 $1 && ! rmdir $1 && ! cat $2' loose crowded sealed").Exit(0)
	for _, command := range []string{"summary", "summary --json", "show", "show --json", "export", "export --format ocsf", "report -o -"} {
		out := ks(l, strings.Fields(command)...).Exit(0).Stdout
		for _, name := range []string{"loose", "crowded", "sealed"} {
			if strings.Contains(out, l.Path(name)) {
				t.Errorf("%s names %s:\n%s", command, name, out)
			}
		}
	}
	ks(l, "summary").Exit(0).Prints("Changed    0 files\n", "Read       0 files\n")
	ks(l, "show", "--event", "outcome").Exit(0).Prints("rename  "+l.Path("loose"), "failed with ENOTEMPTY, and changed nothing")
}

func TestRedirectedOutputIsAChange(t *testing.T) {
	l := harness.NewLab(t)
	l.Write("in", "x\n")
	l.Sh("ksupervise cat in > .envrc 2> $O/errors").Exit(0)
	ks(l, "summary").Exit(0).Prints("modified .envrc (2 bytes, sha256 "+sumOf("x\n")[:12], ".envrc: shells run it", "Changed    1 file, and 1 more")
	l.Sh("ksupervise true >> in").Exit(0)
	ks(l, "origin", "in", show(l)[0].Run.String()).Exit(1).Prints("Handled as in")
	ks(l, "origin", ".envrc").Exit(0).Prints("Made as .envrc by cat", "in (sha256 "+sumOf("x\n")[:12])
}

func TestChangesInARenamedWorkspaceAreLogged(t *testing.T) {
	l := unguardedLab(t)
	l.Write("job/.git/hooks/.keep", "")
	l.Sh(`cd job; mkfifo started go; ksupervise sh -c ': > started; : < go; echo x > .git/hooks/pre-commit' &
		: < started; mv $W/job $W/renamed; : > go; wait $!`).Exit(0)
	ks(l, "summary").Exit(0).Prints("created .git/hooks/pre-commit (2 bytes, sha256 "+sumOf("x\n")[:12], "git runs hooks", "was renamed to "+l.Path("renamed"))
}

func TestSuggestionIsDerivedFromWhatKernelcadRefused(t *testing.T) {
	l := harness.NewLab(t)
	l.Write(l.O+"/parts/p.kcad.ts", "return box(1, 2, 3);")
	l.Write(l.O+"/results/.keep", "")
	const export = " kernelcad export step $O/parts/p.kcad.ts -o $O/results/new/p.step"
	l.Sh("ksupervise" + export + "; ksupervise audit suggest > $O/1.toml").Exit(0)
	l.Sh("ksupervise --policy $O/1.toml" + export + "; ksupervise audit suggest > $O/2.toml").Exit(0)
	l.Sh("ksupervise --policy $O/2.toml --fail-on-refusal" + export).Exit(0).NoAlarm()
}
