package audit_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

// newOffice returns a lab with the logs in $LOGS, and SSH keys in $O for carol, dave and mallory. $SIGNERS lists the first two.
// Carol's key has a passphrase, and an open copy.
func newOffice(t testing.TB) *harness.Lab {
	l := harness.NewLab(t)
	l.Env = append(l.Env, "LOGS="+l.H+"/.local/state/ksupervise/audit", "SIGNERS=--signers="+l.O+"/signers")
	l.Sh(`cd $O; for name in carol dave mallory; do ssh-keygen -q -t ed25519 -N '' -f $name; done
		cp carol carol-locked; ssh-keygen -q -p -P '' -N 'open sesame' -a 1 -f carol-locked
		printf '\357\273\277# saved on Windows\r\ncarol@lab.example %s\r\n"Dave Smith" namespaces="ksupervise-sign-off" %s\r\n' "$(cat carol.pub)" "$(cat dave.pub)" >signers`).Exit(0)
	return l
}

func list(l *harness.Lab, flags string) []queue.Item {
	l.T.Helper()
	return decode[queue.Item](l.T, l.Sh("ksupervise audit list --json "+flags).Exit(0).Stdout)
}

// wantList demands each listed run's reason, with what needs attention in it.
func wantList(l *harness.Lab, flags string, want ...string) {
	l.T.Helper()
	var got []string
	for _, item := range list(l, flags) {
		text := string(item.Reason)
		for _, c := range item.Attention {
			text += "/" + string(c.Kind)
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		l.T.Errorf("list %s:\n got %q\nwant %q", flags, got, want)
	}
}

func TestWhatNeedsAttention(t *testing.T) {
	t.Parallel()
	l := newOffice(t)
	l.Write(l.O+"/secret", "s")
	l.Write("bin/kernelcad", "#!/bin/sh\ncat >$3\n")
	l.Sh(`chmod +x bin/kernelcad; cp /bin/cp bin/copy; echo a >released; git init -q repo
		run() { reason=$1; shift; ksupervise --reason $reason "$@"; }
		run routine sh -c 'echo a >new; echo b >>new; touch t; rm t'
		run commit sh -c 'cd repo; for n in 1 2; do echo $n >>f; git add f; git -c user.name=n -c user.email=e commit -qm $n; done'
		run idle bin/copy --version
		run false false
		run peek sh -c 'cat $O/secret; true'
		run remove --keep rm released
		ksupervise audit restore --reason undo
		ksupervise audit prune --older-than 0s --reason space
		run notes sh -c 'echo text >AGENTS.md'
		echo made elsewhere | run piped bin/kernelcad export -o part.step
		run weaker --landlock-abi 0 true
		run temporary sh -c 'cp bin/kernelcad /tmp/k; date | /tmp/k - - date'
		run binary bin/copy new copy
		run deleted true; rm $(grep -l '"reason":"deleted"' $LOGS/*.jsonl)
		run cut true; sed -i '$d' $(grep -l '"reason":"cut"' $LOGS/*.jsonl)`).Exit(0)
	wantList(l, "--attention", "/missing", "cut/not intact", "binary/unknown program", "temporary/unknown program", "piped/unknown program", "space/pruned", "notes/flagged", "remove/destroyed", "weaker/best effort", "undo/restored", "peek/refused", "false/failed")
	l.Sh("ksupervise audit list").Exit(0).Prints("ATTENTION", "REASON", "destroyed")
	l.Sh("sha256sum bin/kernelcad | tr a-f A-F | sed 's/$/\r/' >$O/known").Exit(0)
	wantList(l, "--known-programs $O/known --reason PIPE", "piped")
	l.Sh("ksupervise audit list --known-programs bin/kernelcad").Exit(125).Says("line 2 of")

	wantList(l, "--reason t --user nobody --since 1h", "routine", "commit", "notes/flagged", "temporary/unknown program", "cut/not intact")
	wantList(l, "--user somebody")
	wantList(l, "--until 2001-01-01")
	wantList(l, "--attention --user somebody", "/missing") // it may be anybody's
	l.Sh("ksupervise audit list --since yesteryear").Exit(125).Says("not a time")

	limits := statementOf(l, "ksupervise audit attest part.step -o -")
	for _, want := range []string{"standard input was a pipe", "the program bin/kernelcad (sha256 " + sumOf(l.Read("bin/kernelcad"))} {
		if !strings.Contains(limits, want) {
			t.Errorf("want %q in %s", want, limits)
		}
	}
	if statement := statementOf(l, "ksupervise audit attest AGENTS.md -o -"); strings.Contains(statement, "standard input") || strings.Contains(statement, "root installed") {
		t.Error(statement)
	}
}

func TestTheRarerReasonsForAttention(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	start := func(reason string, layers diag.Layers) *audittest.Log {
		return audittest.Start(t, func(o *recorder.Options) {
			o.Dir, o.KeyFile, o.Reason, o.Layers = l.O+"/logs", l.O+"/key", reason, layers
		})
	}
	start("wider", diag.Layers{}).Add(diag.Event{Kind: diag.Granted, Grant: diag.Grant{Setting: "read", Value: "/data"}, Reason: "needed"}).Seal(0)
	edited := start("edited", diag.Layers{})
	edited.InCall("export", "{}", func() { edited.WriteFile("part", "the run's") }).Put("part", "by hand").Seal(0)
	l.Own(l.O)
	wantList(l, "--key $O/key $O/logs --attention", "edited/edited from outside", "wider/granted")
}

func statementOf(l *harness.Lab, script string) string {
	l.T.Helper()
	var envelope struct{ Payload []byte }
	harness.Must(l.T, json.Unmarshal([]byte(l.Sh(script).Exit(0).Stdout), &envelope))
	return string(envelope.Payload)
}

func TestSignOffs(t *testing.T) {
	t.Parallel()
	l := newOffice(t)
	l.Sh(`for n in 1 2 3; do ksupervise --reason CR-$n false; done; true`).Exit(0)
	runs := list(l, "")
	first, second := string(runs[0].Run[:8]), string(runs[1].Run[:8])
	sign := func(arguments string) harness.Result { return l.Sh("ksupervise audit sign $SIGNERS " + arguments) }

	sign(first+" --meaning Approved --comment 'seen <b>' --ssh-key $O/dave").Exit(0).Prints("1 run as approved", "Dave Smith").Says("your own")
	wantList(l, "$SIGNERS --unreviewed", "CR-2/failed", "CR-3/failed")
	if s := list(l, "$SIGNERS")[0].SignOffs; len(s) != 1 || s[0].Name != "Dave Smith" || s[0].Comment != "seen <b>" || !s[0].OwnRun || s[0].Time.IsZero() {
		t.Errorf("%+v", s)
	}
	l.Sh("ksupervise audit report $SIGNERS -o - "+first).Exit(0).Prints("Dave Smith", "(own run)", "seen &lt;b&gt;")
	l.Sh(`f=$(ls $LOGS/sign-offs/*.json); sed '1d; s/\r//' $O/signers >$O/plain
		ssh-keygen -Y verify -n ksupervise-sign-off -f $O/plain -I 'Dave Smith' -s $f.sig <$f`).Exit(0).Prints("Good")

	for arguments, cause := range map[string]string{
		" --meaning reviewed --ssh-key $O/mallory":                          "does not list the key",
		" --meaning reviewed --ssh-key $O/mallory --name carol@lab.example": "does not let carol@lab.example sign",
		" --meaning reviewed --ssh-key $O/nothing":                          "cannot read the SSH key",
		" --meaning fine --ssh-key $O/dave":                                 "none of reviewed",
		" --meaning rejected --ssh-key $O/dave":                             "needs a comment",
		" --meaning reviewed --ssh-key $O/dave --user somebody":             "no run is chosen",
		" --meaning reviewed --ssh-key $O/dave --sign-offs /usr/x":          "cannot put the sign-off",
	} {
		sign(second + arguments).Exit(125).Says(cause)
	}
	l.Sh("ls -A $LOGS/sign-offs | wc -l").Prints("2\n")

	// Anybody can make a sign-off under any name. It counts only for a reader whose signers say so.
	l.Sh("ksupervise audit sign " + second + " --meaning approved --ssh-key $O/mallory --name carol@lab.example").Exit(0)
	wantList(l, "--unreviewed", "CR-1/failed", "CR-3/failed")
	wantList(l, "$SIGNERS --unreviewed", "CR-2/failed", "CR-3/failed")
	l.Sh("ksupervise audit list $SIGNERS").Exit(0).Says("does not let carol@lab.example sign with the key")

	// A changed sign-off does not count, and a changed log is unsigned again.
	l.Sh(`cp -r $LOGS $O/copy; sed -i s/approved/reviewed/ $O/copy/sign-offs/*.json`).Exit(0)
	wantList(l, "$SIGNERS --unreviewed $O/copy", "CR-1/failed", "CR-2/failed", "CR-3/failed")
	l.Sh("sed -i 2s/false/other/ " + string(runs[0].File)).Exit(0)
	wantList(l, "$SIGNERS --unreviewed --reason CR-1", "CR-1/not intact/failed")
	sign(first + " --meaning approved --ssh-key $O/dave").Exit(125).Says("cannot be approved")
	sign("$LOGS --meaning reviewed --ssh-key $O/carol").Exit(0).Prints("3 runs")
	wantList(l, "$SIGNERS --unreviewed")
	l.Sh("rm " + string(runs[1].File)).Exit(0)
	wantList(l, "$SIGNERS --unreviewed", "/missing")
	sign("$LOGS --missing --meaning reviewed --comment 'deviation 12' --ssh-key $O/carol").Exit(0).Prints("1 gap")
	wantList(l, "$SIGNERS --unreviewed")
	l.Sh("sed -i 3s/false/other/ " + string(runs[0].File)).Exit(0)
	wantList(l, "$SIGNERS --unreviewed", "CR-1/not intact/failed")
}

func TestAKeyInAnAgentSigns(t *testing.T) {
	t.Parallel()
	l := newOffice(t)
	l.Sh(`ksupervise true; ssh-agent -a $O/agent sh -c 'ssh-add -q $O/carol && rm $O/carol &&
		ksupervise audit sign $SIGNERS $LOGS --meaning reviewed --ssh-key $O/carol.pub'`).Exit(0).Prints("carol@lab.example")
}

// The sample is a sign-off as the first release with them wrote it.
func TestAStoredSignOffStillCounts(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	for _, name := range []string{"run.jsonl", "collector.pem", "allowed_signers", "sign-offs/sample.json", "sign-offs/sample.json.sig"} {
		copyIn(l, "tests/audit/testdata/collected/"+name, name)
	}
	ks(l, "list", "--key", "collector.pem", "--signers", "allowed_signers", "run.jsonl").Exit(0).Prints("intact", "approved by carol@lab.example", "CR-17")
}

func TestWhatACustomerGets(t *testing.T) {
	t.Parallel()
	l := newOffice(t)
	l.Sh(`ksupervise --reason 'CR-17 ???>>>' sh -c 'echo solid >part'`).Exit(0)
	const attest, sign = "ksupervise audit attest $SIGNERS part -o part.json ", "ksupervise audit sign $SIGNERS $LOGS --comment internal "
	refused := func(flags, why string) {
		t.Helper()
		if l.Sh(attest + flags).Exit(1).Says(why); l.Exists("part.json") {
			t.Fatal("an attestation was written")
		}
	}
	refused("--require approved", "nobody has approved")
	l.Sh(sign + "--meaning reviewed --ssh-key $O/carol").Exit(0)
	refused("--require approved", "nobody has approved")
	l.Sh(sign + "--meaning rejected --ssh-key $O/carol && " + sign + "--meaning approved --ssh-key $O/dave").Exit(0)
	refused("--require approved", "carol@lab.example has rejected")
	l.Sh(sign + "--meaning approved --ssh-key $O/carol").Exit(0)
	refused("--require approved-by-another", "who made it")
	l.Sh(attest + "--require reviewed").Exit(125)

	l.Sh(attest+"--require approved --bundle && ksupervise audit verify part.json").Exit(0).
		Prints("verified", "Reason: CR-17", "Signed off as rejected by carol@lab.example", "Signed off as approved by Dave Smith", "(own run)")
	l.Sh(attest).Exit(0)
	var envelope struct {
		Payload    []byte
		Signatures []struct{ Sig []byte }
	}
	harness.Must(t, json.Unmarshal([]byte(l.Read("part.json")), &envelope))
	if strings.Contains(string(envelope.Payload), "internal\"") {
		t.Errorf("a comment has left the lab: %s", envelope.Payload)
	}
	for _, alphabet := range []*base64.Encoding{base64.URLEncoding, base64.RawURLEncoding, base64.RawStdEncoding} {
		payload := alphabet.EncodeToString(envelope.Payload)
		if !strings.ContainsAny(payload, "-_/+") {
			t.Fatal("the payload does not tell the alphabets apart")
		}
		l.Write("part.json", fmt.Sprintf(`{"payloadType":"application/vnd.in-toto+json","payload":%q,"signatures":[{"sig":%q}]}`, payload, alphabet.EncodeToString(envelope.Signatures[0].Sig)))
		ks(l, "verify", "part.json").Exit(0).Prints("verified")
	}
}

func TestRootsProgramsAreKnownInAUserNamespaceToo(t *testing.T) {
	t.Parallel()
	harness.NewLab(t).Sh(`cp /bin/true own; unshare --map-user=1000 --map-group=1000 ksupervise --audit $O/log sh -c '/bin/true; ./own; :'
		echo $(grep -c '"userProgram":true' $O/log) unknown; grep '"userProgram":true' $O/log`).Prints("1 unknown", "/own")
}
