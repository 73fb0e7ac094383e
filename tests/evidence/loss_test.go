package evidence

import (
	"strings"
	"testing"

	"github.com/creack/pty"

	"ksupervise/tests/harness"
)

func TestNoWayRoundTheStore(t *testing.T) {
	const acl = `python3 -c 'import os, struct; os.setxattr("a", "system.posix_acl_access", struct.pack("<I" + "HHI" * 3, 2, 1, 7, 0, 4, 7, 0, 32, 7, 0))'`
	for name, damage := range map[string]string{
		"a link that is removed while open":  `ln a $TMPDIR/g; exec 3>>$TMPDIR/g; rm $TMPDIR/g; sleep 0.1; echo lost >&3`,
		"a link from an earlier run":         `g=.kernelcad-sandbox/g; exec 3>>$g; rm $g; echo lost >&3`,
		"a removed file that is still open":  `exec 3<d/big; rm d/big; mv d $TMPDIR; echo lost >/proc/self/fd/3; true`,
		"a name like the staging directory":  `mv d .ksupervise-restore-x; ln .ksupervise-restore-x/big $TMPDIR/g; echo lost >$TMPDIR/g; mv .ksupervise-restore-x d`,
		"a mode that is set through an ACL":  acl,
		"attributes":                         `python3 -c 'import os; os.removexattr("a", "user.owner"); os.setxattr("d", "user.new", b"x")'`,
		"a removed file that has attributes": `rm a`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.Sh(`echo precious >a; chmod 600 a; mkdir d; seq 100000 >d/big; python3 -c 'import os; os.setxattr("a", "user.owner", b"lab")'`).Exit(0)
			if strings.Contains(name, "earlier") {
				l.Sh("ksupervise true; ln a .kernelcad-sandbox/g").Exit(0)
			}
			const describe = `python3 -c 'import os; print([(f, os.stat(f).st_mode, {n: os.getxattr(f, n) for n in os.listxattr(f)}) for f in ("a", "d")])'; cat a d/big | sha256sum`
			before := l.Sh(describe).Exit(0).Stdout
			if l.Run("ksupervise", "--keep", "sh", "-c", damage).Exit(0); l.Sh(describe).Stdout == before && !strings.Contains(name, "still open") {
				t.Fatal("nothing changed")
			}
			if !strings.Contains(damage, "big") {
				l.Sh("ksupervise audit summary").Exit(0).Prints("ed a")
			}
			l.Sh("ksupervise audit restore").Exit(0)
			l.Sh(describe).Exit(0).Prints(before)
		})
	}
}

func TestChangePastTheLimitIsRefusedWithAHint(t *testing.T) {
	l := newLab(t)
	l.Sh("head -c 3000000 /dev/urandom >big; cp big $O; ksupervise --keep --keep-limit 1M rm big").Exit(1).Says("cli.sandbox-path-denied", "--keep-limit 4M")
	l.Sh("ksupervise --keep --keep-limit 4M rm big && ksupervise audit restore && cmp big $O/big").Exit(0)
	l.Sh("ksupervise --keep-limit 4 true").Exit(125).Says("such as 100G")
}

func TestBareRestoreStaysInItsWorkspace(t *testing.T) {
	l := newLab(t)
	l.Sh(`mkdir one two one/sub; echo old | tee one/a one/b two/a
		cd one; ksupervise --keep rm a; ksupervise --keep rm b; cd ../two; ksupervise --keep rm a`).Exit(0)
	// The clock has been set back: the later run's log sorts first.
	l.Run("sh", "-c", "mv $0.kept $LOGS/1999.kept; mv $0.jsonl $LOGS/1999.jsonl", strings.TrimSuffix(logs(l)[1], ".jsonl")).Exit(0)
	l.Sh("cd one/sub; ksupervise audit restore --dry-run").Exit(0).Prints("in "+l.Path("one")+": rm b\n", "create   b")
	l.Sh("ksupervise audit restore").Exit(125).Says("none of your runs worked in this directory")
	l.Sh("mv two renamed; mkdir two; cd two; ksupervise audit restore").Exit(1).Says("is not the directory that the run worked in")
	l.Sh("cd renamed; ksupervise audit restore a && cat a && ls -A ../two && ksupervise audit restore && ! test -e a").Exit(0).Prints("\nold\nRun")
	l.Sh("rm -r one; mkdir one; cd one; ksupervise audit restore").Exit(1).Says("--force")
	l.Sh("cd one; ksupervise audit restore --force && cat b").Exit(0).Prints("\nold\n")
}

func TestRestoreBelowAMount(t *testing.T) {
	newLab(t).Sh(`unshare -Urm sh -ec 'mkdir disk; mount -t tmpfs none disk; mkdir disk/d; echo old | tee top disk/a disk/b disk/d/x $O/single >bound
		mount --bind $O/single bound
		ksupervise --keep sh -ec "echo new | tee top disk/a >bound; rm disk/b; mv disk/d disk/e"
		ksupervise audit restore >/dev/null; cat top disk/a disk/b disk/d/x bound; ls -A disk'`).Exit(0).Prints("old\nold\nold\nold\nold\na\nb\nd\n")
}

func TestKilledRunIsRestoredInParts(t *testing.T) {
	l := newLab(t)
	l.Sh("echo old >c").Exit(0)
	cmd := background(l, "ksupervise", "--keep", "sh", "-c", "exec 3>>c; echo run >&3; ln c d; touch started; exec sleep 1000")
	harness.Eventually(t, "the damage", func() bool { return l.Exists("started") })
	harness.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	l.Env = append(l.Env, "LOG="+logs(l)[0])
	l.Sh("sleep 0.4; ksupervise audit restore $LOG d && ksupervise audit restore $LOG && ls && cat c").Exit(0).Prints("\nc\nold\n")
}

func TestDiffHasTheVeryBytesExceptOnATerminal(t *testing.T) {
	l := newLab(t)
	for name, text := range map[string]string{
		"crlf": "c\r\n", "latin1": "Geh\xe4use\n", "歯車": "Gehäuse\t歯車\n", "caf\xe9": "\ufeffb\n", "nbsp": "5\u00a0mm\n", "escape": "\f\x1b[1m\n", "z\u200cj": "x\u200cy \u3000z\n", "cr": "b\r",
	} {
		l.Write(name, "a\xff\n")
		l.Write(l.O+"/"+name, "a\xff\n")
		l.Write(l.H+"/more/"+name, text)
	}
	l.Sh(`ksupervise --keep --read ~/more sh -c 'for f in *; do cat "$0/$f" >>"$f"; done' ~/more
		ksupervise audit diff | git -C $O apply --whitespace=nowarn && diff -r -x .kernelcad-sandbox $W $O`).Exit(0)
	cmd := l.Command("ksupervise", "audit", "diff")
	terminal, err := pty.Start(cmd)
	harness.Must(t, err)
	defer terminal.Close()
	var shown strings.Builder
	_, _ = terminal.WriteTo(&shown) // it ends with EIO
	if harness.Must(t, cmd.Wait()); strings.Contains(shown.String(), "\x1b") || !strings.Contains(shown.String(), `\x1b[1m`) {
		t.Errorf("%q", shown.String())
	}
}

func TestStoreLetsInThoseWhoMayReadTheLog(t *testing.T) {
	l := newLab(t)
	l.Sh(`umask 022; mkdir -m 2770 $O/shared; touch a b; ksupervise --keep --audit $O/shared/run.jsonl rm a; ksupervise --keep --audit $O/own.jsonl rm b
		cd $O; stat -c %a shared/run.jsonl shared/run.kept shared/run.kept/pack own.kept own.kept/pack`).Exit(0).Prints("640\n2750\n640\n700\n600\n")
}

func TestPruneObeysTheSitesRetention(t *testing.T) {
	l := newLab(t)
	l.Sh(`touch a; ksupervise --keep rm a; touch -d '9 days ago' $LOGS/*.jsonl; mkdir -p $O/etc/ksupervise`).Exit(0)
	prune := func(retention string) harness.Result {
		return l.Sh(`echo 'retention = "` + retention + `"' >$O/etc/ksupervise/policy.toml; chmod -R go-w $O/etc
			unshare -Urm sh -ec 'mount --bind $O/etc /etc; ksupervise audit prune --older-than 1d'; s=$?; ls $LOGS; exit $s`)
	}
	prune("7d").Exit(0).Says("retention of 7d").Prints("0 runs", ".kept")
	prune("a year").Exit(125).Says("retention must be an age").Prints(".kept")
	prune("0s").Exit(0).Prints("1 run")
	l.Sh("ksupervise audit show && ksupervise audit verify --complete && ! ls $LOGS/*.kept").Exit(0).Prints("kept prune", logs(l)[0])
}
