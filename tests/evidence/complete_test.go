package evidence

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMissingRunsShowByTheirNumbers(t *testing.T) {
	l := newLab(t)
	l.Sh(`for i in 1 2 3 4 5 6; do ksupervise true & done; wait
		ksupervise --audit $O/other.jsonl true; ksupervise --audit $O/other.jsonl true; ksupervise --audit $O/last.jsonl true; ksupervise audit key >$O/key.pem`).Exit(0)
	l.Sh("ksupervise audit verify --complete $LOGS").Exit(0).Prints("complete: no gap in the runs here (6)")
	l.Sh("ksupervise audit verify --complete $O").Exit(0).Prints("(2)") // a run that did not start takes no number
	without := func(numbers string) string {
		return `rm -rf $HOME/copy; cp -r $LOGS $HOME/copy; rm $(grep -lE '"number":(` + numbers + `),' $HOME/copy/*); `
	}
	const here, elsewhere = "ksupervise audit verify --complete $HOME/copy", "XDG_STATE_HOME=$O/none ksupervise audit verify --key $O/key.pem --complete $HOME/copy"
	l.Sh(without("3") + "ksupervise audit verify $HOME/copy").Exit(0)
	l.Sh(without("3")+elsewhere).Exit(1).Prints("Run number 3 of "+logDir(l), ": after ", " and before ")
	l.Sh(without("1|2")+elsewhere+" --json").Exit(1).Prints(`"complete":false`, `"first":1,"last":2`)
	l.Sh(without("6") + here).Exit(1).Prints("Run number 6")
	l.Sh(without("6")+elsewhere).Exit(0).Prints("A run after number 5", "would not be missed")
	l.Sh(without("3") + `sed 's/"number":2,/"number":3,/' $(grep -l '"number":2,' $LOGS/*) >$HOME/copy/forged.jsonl; ` + here).Exit(1).Prints("Run number 3")
	l.Sh("rm $LOGS/*; ksupervise audit verify --complete").Exit(1).Prints("Runs number 1 to 6")

	// A counter that is lost begins a new series. A log that cannot be numbered says so.
	l.Sh("for f in $LOGS/../serials/*; do echo spoilt >$f; done; ksupervise true; ksupervise audit verify --complete").Exit(0)
	l.Sh("ksupervise --audit $O/plain.log true; ksupervise audit verify --complete $O/plain.log").Exit(1).Prints("cannot be told")
	l.Sh("ksupervise audit verify --complete $O/absent").Exit(125).Says("absent")
}

// rsyslog starts a daemon of the test's own, which listens on $O/log and writes $O/syslog and $O/syslog.json.
func rsyslog(l *harness.Lab) {
	config := l.Write(l.O+"/rsyslog.conf", fmt.Sprintf(`module(load="imuxsock" SysSock.Use="off")
input(type="imuxsock" Socket="%[1]s/log")
template(name="json" type="string" string="%%jsonmesg%%\n")
authpriv.* action(type="omfile" file="%[1]s/syslog")
authpriv.* action(type="omfile" file="%[1]s/syslog.json" template="json")
`, l.O))
	background(l, "/usr/sbin/rsyslogd", "-n", "-f", config, "-i", l.O+"/rsyslog.pid")
	harness.Eventually(l.T, "rsyslog listens", func() bool { return l.Exists(l.O + "/log") })
}

func TestWitness(t *testing.T) {
	l := newLab(t)
	rsyslog(l)
	l.Sh(`long=$O; for i in 1 2 3 4 5 6; do long=$long/$(printf '\377%.0s' $(seq 250)); done; mkdir -p $long; touch $long/secret
		for i in 1 2 3 4; do ksupervise --audit-syslog $O/log cat $long/secret 2>/dev/null & done; wait
		ksupervise --audit-syslog $O/log --audit $O/other.jsonl true
		ksupervise audit key >$O/key.pem; cp -r $LOGS $HOME/copy`).Exit(0)
	harness.Eventually(t, "rsyslog has written it all", func() bool {
		return l.Exists(l.O+"/syslog.json") && strings.Count(l.Read(l.O+"/syslog")+l.Read(l.O+"/syslog.json"), "run.end") == 5+10
	})
	refusals := 0
	for line := range strings.Lines(l.Read(l.O + "/syslog")) {
		var m struct{ Decision string }
		if _, text, _ := strings.Cut(line, "]: "); json.Unmarshal([]byte(text), &m) != nil {
			t.Errorf("not JSON: %s", line)
		} else if m.Decision == "deny" {
			refusals++
		}
	}
	if refusals < 4 {
		t.Errorf("%d refusals", refusals)
	}

	const verify = "XDG_STATE_HOME=$O/none ksupervise audit verify --key $O/key.pem --complete $HOME/copy --witness "
	l.Sh(`sed 's/.*\]: /MESSAGE=/; s/$/\r/' $O/syslog >$O/export
		sed 's/.*\]: //; s/["\\]/\\&/g; s/.*/{"PRIORITY":"6","MESSAGE":"&"}/' $O/syslog >$O/journal.json`).Exit(0) // the journal's forms
	for _, witness := range []string{"$O/syslog", "$O/syslog.json", "$O/export", "$O/journal.json"} {
		l.Sh(verify+witness).Exit(0).Prints("no gap in the runs here (4)", "other places (1)")
	}
	l.Sh("gzip -k $O/syslog; " + verify + "$O/syslog.gz").Exit(0).Prints("no gap in the runs here (4)")
	l.Sh("head -c 200 $O/syslog.gz >$O/cut.gz; " + verify + "$O/syslog --witness $O/cut.gz").Exit(125).Says("cut.gz")
	l.Sh("xz -k $O/syslog; "+verify+"$O/syslog --witness $O/syslog.xz").Exit(125).Says("syslog.xz", "unpack it")
	l.Sh(verify + "$O/rsyslog.conf").Exit(1).Prints("no message from any")
	l.Sh(verify + "$O/absent").Exit(125).Says("absent")

	const last = `last=$(grep -l '"number":4,' $HOME/copy/*); `
	l.Sh(last + `sed -i '$d' $last; ksupervise audit verify $last`).Exit(3)
	if out := l.Sh(verify+"$O/syslog --json").Exit(1).Prints("altered", "the log was cut", `"complete":false`).Stdout; strings.Contains(out, "missing") {
		t.Errorf("an altered log is not missing: %s", out)
	}
	l.Sh(last + "rm $last; " + verify + "$O/syslog").Exit(1).Prints("is missing: the witness saw it write " + logDir(l))
	// What the key's holder rewrites and signs again has other hashes than the witness saw.
	l.Sh(`sed '/run.end/s/"head":"....../"head":"000000/' $O/syslog >$O/earlier; ksupervise audit verify --witness $O/earlier`).Exit(1).Prints("rewritten")
}

func TestOneSeriesWhateverTheHostOrItsLocks(t *testing.T) {
	l := newLab(t)
	l.Sh(`for host in a b c; do unshare -cu --keep-caps sh -c "python3 -c 'import socket; socket.sethostname(\"$host\")' && setpriv --ambient-caps -all ksupervise true"; done
		ksupervise audit key >$O/key.pem`).Exit(0)
	l.Sh("ksupervise audit show --json").Exit(0).Prints(`"host":"c"`)
	harness.Must(t, os.Remove(logs(l)[1]))
	l.Sh("XDG_STATE_HOME=$O/none ksupervise audit verify --key $O/key.pem --complete $LOGS").Exit(1).Prints("Run number 2 ")
	// A run that was killed with the counter's lock holds up the next only for a while.
	l.Sh(`for counter in $LOGS/../serials/*; do touch $counter.lock; done; ksupervise true; ksupervise audit show --json`).Exit(0).Prints(`"number":4`)
	l.Sh("chmod 500 $LOGS/../serials; ksupervise true; chmod 700 $LOGS/../serials").Exit(0).Says("this run has no serial number", "permission denied")
}

func TestReadOnlyStateNamesCauseAndCure(t *testing.T) {
	newLab(t).Sh(`unshare -Urm sh -c 'mount -t tmpfs -o ro none $HOME; ksupervise true'`).Exit(125).Says("read-only file system", "set XDG_STATE_HOME")
}
