package recorder_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

// startWithSyslog uses a relative name, because that of a socket must be short.
func startWithSyslog(t *testing.T) *audittest.Log {
	return audittest.Start(t, func(o *recorder.Options) { o.Syslog = "log" })
}

func listenForDatagrams(t *testing.T) net.PacketConn {
	daemon, err := net.ListenPacket("unixgram", "log")
	harness.Must(t, err)
	t.Cleanup(func() { _ = daemon.Close() })
	harness.Must(t, daemon.SetDeadline(time.Now().Add(time.Minute)))
	return daemon
}

func TestSyslogOverAStream(t *testing.T) {
	t.Chdir(t.TempDir())
	daemon, err := net.Listen("unix", "log")
	harness.Must(t, err)
	defer daemon.Close()
	startWithSyslog(t).Add(audittest.Refusal("/o/a\n<0>forged")).Seal(0)
	conn, err := daemon.Accept()
	harness.Must(t, err)
	defer conn.Close()
	var lines []string
	for in := bufio.NewScanner(conn); in.Scan(); {
		lines = append(lines, in.Text())
	}
	if len(lines) != 3 || !strings.HasPrefix(lines[1], "<84>") || !strings.Contains(lines[2], `"event":"run.end"`) {
		t.Errorf("%q", lines)
	}
}

func TestSyslogSurvivesARestart(t *testing.T) {
	t.Chdir(t.TempDir())
	daemon, message := listenForDatagrams(t), make([]byte, 8192)
	l := startWithSyslog(t)
	_, _, err := daemon.ReadFrom(message)
	harness.Must(t, err)
	harness.Must(t, daemon.Close())
	harness.Must(t, os.Remove("log"))
	daemon = listenForDatagrams(t)
	l.Add(audittest.Refusal("/o/later"))
	if n, _, err := daemon.ReadFrom(message); !strings.Contains(string(message[:n]), "/o/later") {
		t.Errorf("%q, %v", message[:n], err)
	}
}

func TestStalledSyslogHoldsNothingUpAndIsNoted(t *testing.T) {
	t.Chdir(t.TempDir())
	listenForDatagrams(t)
	l := startWithSyslog(t)
	for i := range 6000 {
		l.Add(audittest.Refusal(fmt.Sprint("/o/", i)))
	}
	l.Hurry()
	if notices := l.Seal(0).Records(diag.Notice); len(notices) != 1 || !strings.Contains(string(notices[0].Reason), "syslog did not take") {
		t.Errorf("%+v", notices)
	}
	if n := len(l.Records(diag.File)); n != 6000 {
		t.Errorf("the log holds %d refusals", n)
	}
}

func TestReportedAddressIsMasked(t *testing.T) {
	t.Chdir(t.TempDir())
	// Not "log": the sender of a stalled daemon's test may still be trying that name.
	daemon, err := net.ListenPacket("unixgram", "masked")
	harness.Must(t, err)
	defer daemon.Close()
	harness.Must(t, daemon.SetDeadline(time.Now().Add(time.Minute)))
	message, l := make([]byte, 8192), audittest.Start(t, func(o *recorder.Options) { o.Syslog = "masked" })
	l.Add(diag.Event{Kind: diag.Net, Op: "fetch", Address: "https://al:hunter2@h/", Decision: diag.Deny, Reported: true})
	const want = "https://al:***@h/"
	if got := l.Records(diag.Net)[0].Address; got != want {
		t.Errorf("the log has %s", got)
	}
	_, _, err = daemon.ReadFrom(message) // run.start
	harness.Must(t, err)
	if n, _, err := daemon.ReadFrom(message); !strings.Contains(string(message[:n]), want) {
		t.Errorf("%q, %v", message[:n], err)
	}
}

func TestLongestSyslogMessageIsJSONWithinTheLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	daemon, err := net.ListenPacket("unixgram", "long")
	harness.Must(t, err)
	defer daemon.Close()
	harness.Must(t, daemon.SetDeadline(time.Now().Add(time.Minute)))
	message, l := make([]byte, 64<<10), audittest.Start(t, func(o *recorder.Options) { o.Syslog = "long" })
	_, _, err = daemon.ReadFrom(message) // run.start
	harness.Must(t, err)
	for _, unit := range []string{"\xff", "\x01", "é", "\U000e0001", `"`} {
		long := strings.Repeat(unit, 4000)
		l.Add(diag.Event{Kind: diag.File, Decision: diag.Deny, Reported: true, Op: diag.Op(long), Code: long, Exe: long, Path: long, Address: long, Reason: long})
		var sent struct{ Path string }
		for sent.Path == "" { // a checkpoint may come between
			n, _, err := daemon.ReadFrom(message)
			harness.Must(t, err)
			_, text, _ := strings.Cut(string(message[:n]), "]: ")
			if err := json.Unmarshal([]byte(text), &sent); err != nil || n > 8000 {
				t.Fatalf("%q: %d bytes, %v", unit, n, err)
			}
		}
		if !strings.HasSuffix(sent.Path, "…") || len(sent.Path) < 100 {
			t.Errorf("%q: %q", unit, sent.Path)
		}
	}
}
