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
		l := harness.NewLab(t)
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
	l := harness.NewLab(t)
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
