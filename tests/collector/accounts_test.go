package collector_test

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

func TestTheCopyOutlivesTheUsersOwnLog(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	s.Write("released.txt", "revision A\n")
	s.Sh(`ksupervise --collector $S --keep --reason CR-17 sh -c 'echo "revision B" >released.txt' && rm -r $HOME/.local/state`).Exit(0).NoAlarm()
	s.Finish(s.as(bob, "ksupervise --collector $S true")).Exit(0)
	id := string(s.records(s.copies(alice)[0])[0].Run[:8])

	s.audit("verify --complete $D").Exit(0).Prints("complete: no gap in the runs here (2)")
	s.audit("list").Exit(0).Prints("nobody", "daemon", "CR-17", "destroyed")
	s.audit("summary "+id).Exit(0).Prints("released.txt", "CR-17")
	s.audit("diff "+id).Exit(0).Prints("-revision A", "+revision B")
	s.audit("show " + id).Exit(0).Prints("released.txt")
	s.audit("export " + id).Exit(0).Prints("released.txt")
	s.audit("report -o - $D").Exit(0).Prints("Overview of 2 runs", "-revision A", "<b>0</b>missing")
	s.audit("origin " + s.Path("released.txt")).Exit(0).Prints(id)
	s.audit("attest -o - " + s.Path("released.txt")).Exit(0).Prints("payload")

	// Offline, with the one key. Even the newest run is missed, since the counter is there.
	s.stop(syscall.SIGTERM)
	s.Finish(s.as(reviewer, `cp $D/collector.pem . && mkdir archive && tar -C $D --exclude collector.key --exclude lock -c . | tar -C archive -x &&
		ksupervise audit verify --complete --key collector.pem archive && rm archive/*/1/*.jsonl &&
		ksupervise audit verify --complete --key collector.pem archive`)).Exit(1).Prints("complete: no gap", "Run number 2 of")
}

func TestWhoMayReachTheCopies(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	s.Sh("echo secret >a; ksupervise --collector $S --keep rm a").Exit(0)
	log := s.copies(alice)[0]
	store := strings.TrimSuffix(log, "jsonl") + "kept"
	read := []string{"cat " + log, "find " + store + " -type f -exec cat {} +", "ls $D"}
	for _, attempt := range read {
		s.Finish(s.as(reviewer, attempt)).Exit(0)
	}
	change := []string{"cat $D/collector.key", "echo >>" + log, "touch " + store + "/x", "touch $D/x.jsonl", "mv $D/sign-offs $D/x", "rm -f " + log}
	for uid, attempts := range map[uint32][]string{alice: append(read, change...), bob: append(read, change...), reviewer: change} {
		for _, attempt := range attempts {
			if s.Finish(s.as(uid, attempt)).Says("Permission denied").Code == 0 {
				t.Errorf("uid %d could %s", uid, attempt)
			}
		}
	}
	for _, attempt := range change {
		s.Finish(s.as(collector, attempt)).Exit(0)
	}
}

func TestAUserCannotPoseAsAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	// In a user namespace alice is whoever she likes, and her own log says so.
	s.Sh("unshare --map-user=1 --map-group=1 ksupervise --collector $S true").Exit(0)
	if own := s.records(s.own()[0])[0]; own.User != "daemon" {
		t.Fatalf("the control: her own log names %s", own.User)
	}
	if copied := s.records(s.copies(alice)[0])[0]; copied.User != "nobody" || *copied.UID != alice || len(s.copies(bob)) > 0 {
		t.Errorf("the copy names %s", copied.User)
	}
	s.audit("list --user daemon --json").Exit(0)
	s.audit("list --attention --user nobody").Exit(0).Prints("another's name")

	// Without a collector, the name beside her key gives her away.
	s.Sh("ksupervise true && ksupervise audit key >$O/team.pem").Exit(0)
	s.Sh("ksupervise audit verify --key $O/team.pem " + s.own()[1]).Exit(0)
	for _, check := range []string{"verify " + s.own()[0], "verify --complete"} {
		s.Sh("ksupervise audit " + check + " --key $O/team.pem").Exit(1).Prints("untrusted: it names daemon as its user, but is signed with the key of nobody")
	}
}

func TestTheSupervisedCommandCannotReachTheCollector(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	s.Write("connect.py", "import socket, sys\nsocket.socket(socket.AF_UNIX).connect(sys.argv[1])\nprint('connected')")
	s.Sh("ln -s $S $O/link; python3 connect.py $O/link").Exit(0).Prints("connected")
	for _, socket := range []string{"$S", "$O/link"} {
		for _, flag := range []string{"", "--allow-connect unix:$S", "--allow-connect unix:$O/link"} {
			if r := s.Sh("ksupervise --collector $S " + flag + " python3 connect.py " + socket); r.Code == 0 || strings.Contains(r.Stdout, "connected") {
				t.Errorf("with %q it reached %s", flag, socket)
			}
		}
	}
}

func TestTheSiteRequiresACollectorAndAReason(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	etc := t.TempDir()
	harness.Must(t, os.Mkdir(etc+"/ksupervise", 0o755))
	harness.Must(t, os.WriteFile(etc+"/ksupervise/policy.toml", []byte("collector = \""+s.socket+"\"\nrequire-reason = true\n"), 0o644))
	harness.Must(t, os.WriteFile(etc+"/ksupervise/collector.pem", []byte(s.Read(s.dir+"/collector.pem")), 0o644))
	harness.Must(t, os.Chmod(etc, 0o755))
	under := func(account, command string) harness.Result {
		t.Helper()
		cmd := s.Command("unshare", "--mount", "sh", "-ec", "mount -t overlay -o lowerdir="+etc+":/etc etc /etc; exec setpriv --clear-groups "+account+" "+command)
		cmd.SysProcAttr = nil
		return s.Finish(cmd)
	}
	const asAlice = "--reuid 65534 --regid 65534"
	under(asAlice, "ksupervise touch a").Exit(125).Says("--reason")
	under(asAlice, "ksupervise --reason ' ' touch a").Exit(125).Says("reason")
	under(asAlice, "ksupervise --reason CR-1 --collector $O/mine touch a").Exit(125).Says("site policy")
	if s.Exists("a") {
		t.Error("a run started against the site policy")
	}
	under(asAlice, "ksupervise --reason CR-1 touch a").Exit(0)
	// The refused starts are on record too, and the site's key needs no --key.
	under("--reuid 61002 --regid 61000", "env HOME=/nonexistent ksupervise audit list $D").Exit(0).Prints("exit 125", "CR-1", "intact")
}

func TestSyslogWitnessesTheCopyToo(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	syslog, err := net.ListenPacket("unixgram", s.O+"/log")
	harness.Must(t, err)
	defer syslog.Close()
	harness.Must(t, os.Chmod(s.O+"/log", 0o666))
	s.Sh("ksupervise --collector $S --audit-syslog $O/log true").Exit(0)
	heard, message := "", make([]byte, 1<<16)
	for !strings.Contains(heard, "run.end") {
		n, _, err := syslog.ReadFrom(message)
		harness.Must(t, err)
		heard += string(message[:n]) + "\n"
	}
	s.audit("verify $D --witness "+s.Write("heard", heard)).Exit(0).Prints("intact", "complete")
	s.audit("report -o - $D --witness " + s.Path("heard")).Exit(0).Prints("verdict intact")
	last := string(s.records(s.copies(alice)[0])[0].Sent)
	s.Write("heard", strings.Replace(heard, last, strings.Repeat("0", 64), 1))
	s.audit("verify $D --witness " + s.Path("heard")).Exit(1).Prints("rewritten")
	s.audit("report -o - $D --witness "+s.Path("heard")).Prints("rewritten", "Do not rely")
}

func TestSystemdCanHoldTheSocket(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.service = s.as(collector, "exec systemd-socket-activate -l $S ksupervise collect --socket $S --dir $D")
	harness.Must(t, s.service.Start())
	harness.Eventually(t, "there is a socket", func() bool { return os.Chmod(s.socket, 0o666) == nil })
	harness.Eventually(t, "a run starts the collector", func() bool { return s.Sh("ksupervise --collector $S true").Code == 0 })
	s.audit("verify").Exit(0)
}

func TestTheCollectorDoesNotStartWhereUsersCouldReachIt(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	collect := func(flags string) harness.Result {
		return s.Finish(s.as(collector, "ksupervise collect "+flags)).Exit(125)
	}
	collect("--socket other --dir $D").Says("another collector")
	collect("--socket $S --dir fresh").Says("already in use")
	collect("--socket other --dir $O").Says("belongs to another account")
	collect("--socket other --dir .").Says("other accounts could read")
	collect("--socket other --dir fresh --quota lots").Says("not a size")
	s.Sh("ksupervise --collector $S true").Exit(0)
}
