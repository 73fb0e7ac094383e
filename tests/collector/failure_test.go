package collector_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"ksupervise/tests/harness"
)

func (s *site) awaitFiles(more int) {
	want := len(s.made()) + more
	harness.Eventually(s.T, "the run goes on", func() bool { return s.Exists(fmt.Sprint("f", want)) })
}

func TestARunOutlivesRestartsOfTheCollector(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	_, wait := s.background(makeFiles)
	for i := range 12 {
		s.awaitFiles(10)
		s.stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[i%3])
		s.start()
	}
	s.Write("stop", "")
	if status, stderr := wait(); status != 0 {
		t.Fatal(status, stderr)
	}
	s.wantEveryChangeCollected()
	s.audit("verify --complete $D").Exit(0).Prints("complete: no gap in the runs here (1)")
	own, copied := s.records(s.own()[0]), s.records(s.copies(alice)[0])
	if len(own) != len(copied) {
		t.Fatalf("%d records, and %d in the copy", len(own), len(copied))
	}
	for i := 1; i < len(own); i++ {
		want, got := own[i], copied[i]
		if want.Prev, want.Sig, want.Received, want.Sent = got.Prev, got.Sig, got.Received, got.Sent; !reflect.DeepEqual(want, got) || got.Received.IsZero() {
			t.Fatalf("the copy has\n%+v\nfor\n%+v", got, own[i])
		}
	}
}

func TestNoChangeIsMadeWhileTheCollectorIsAway(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	_, wait := s.background(makeFiles)
	s.awaitFiles(10)
	s.stop(syscall.SIGKILL)
	if status, stderr := wait(); status != 125 || !strings.Contains(stderr, "has gone away") {
		t.Error(status, stderr)
	}
	s.wantEveryChangeCollected()
	s.Sh("ksupervise --collector $S touch never").Exit(125).Says("cannot reach the collector", "does not start")
	if s.Exists("never") || len(s.own()) != 1 {
		t.Error("a run started without its collector")
	}
	s.start().Sh("ksupervise --collector $S true").Exit(0)
	s.audit("verify --complete $D").Exit(3).Prints("unsealed", "complete: no gap in the runs here (2)")
}

func TestARunOutlivesALongSuspension(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	run, wait := s.background(makeFiles)
	s.awaitFiles(10)
	// With the collector stopped first, the run is suspended while it waits for an answer.
	for _, step := range []struct {
		process *os.Process
		signal  syscall.Signal
		pause   time.Duration
	}{{s.service.Process, syscall.SIGSTOP, time.Second}, {run.Process, syscall.SIGSTOP, 31 * time.Second}, {run.Process, syscall.SIGCONT, 0}, {s.service.Process, syscall.SIGCONT, 0}} {
		harness.Must(t, step.process.Signal(step.signal))
		time.Sleep(step.pause)
	}
	s.Write("stop", "")
	if status, stderr := wait(); status != 0 {
		t.Fatal(status, stderr)
	}
	s.wantEveryChangeCollected()
}

func TestTheCollectorSignsWhatAKilledRunSent(t *testing.T) {
	t.Parallel()
	s := newSite(t).start()
	run, wait := s.background(makeFiles)
	s.awaitFiles(50)
	harness.Must(t, run.Process.Kill())
	wait()
	harness.Eventually(t, "the collector ends the log", func() bool { return strings.Contains(s.Read(s.copies(alice)[0]), "went away") })
	s.stop(syscall.SIGTERM)
	s.wantEveryChangeCollected()
	n := len(s.records(s.copies(alice)[0]))
	s.audit("verify").Exit(3).Prints(fmt.Sprintf("%d of %d records are signed", n, n))
}

func TestAFullDiskStopsTheRunBeforeItsChange(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The small file system exists only for a process of the test's own, through whose root everyone else reaches it.
	s.service = exec.Command("unshare", "--mount", "sh", "-ec", fmt.Sprintf(`mount -t tmpfs -o size=512k,uid=%d,gid=%d,mode=2750 small $D
		head -c 300k /dev/zero >$D/ballast
		exec setpriv --reuid %[1]d --regid %[1]d --clear-groups ksupervise collect --socket $S --dir $D`, collector, reviewers))
	s.service.Env = s.Env
	harness.Must(t, s.service.Start())
	harness.Eventually(t, "the collector listens", func() bool { return s.Exists(s.socket) })
	inside := fmt.Sprint("/proc/", s.service.Process.Pid, "/root", s.dir)
	look := func() { harness.Must(t, exec.Command("cp", "-a", inside+"/.", s.dir).Run()) }

	s.Sh(makeFiles).Exit(125).Says("no space left on device")
	harness.Must(t, exec.Command("sh", "-c", `! head -c 1M /dev/zero >>"$0"/ballast`, inside).Run())
	s.Sh("ksupervise --collector $S touch never").Exit(125).Says("no space left on device")
	look()
	if s.wantEveryChangeCollected(); s.Exists("never") {
		t.Error("a run started that the collector could not record")
	}
	harness.Must(t, os.Remove(inside+"/ballast"))
	s.Sh("ksupervise --collector $S true").Exit(0)
	look()
	s.audit("verify --complete $D").Exit(3).Prints("complete: no gap in the runs here (2)")
}

func TestOneUsersQuotaStopsNobodyElse(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--quota 256K").start()
	s.Sh("head -c 1M /dev/urandom >large; ksupervise --collector $S --keep rm large").Says("quota of 256 KiB")
	if !s.Exists("large") {
		t.Error("a file was removed whose content the collector does not have")
	}
	archive := func() {
		place := filepath.Dir(s.copies(alice)[0])
		out, err := exec.Command("find", place, "-type", "f", "-printf", "%s\n").Output()
		used := 0
		for size := range strings.FieldsSeq(string(out)) {
			var n int
			_, _ = fmt.Sscan(size, &n)
			used += n
		}
		if err != nil || used > 256<<10 {
			t.Errorf("%d bytes are used: %v", used, err)
		}
		harness.Must(t, os.RemoveAll(place))
	}
	s.Sh(makeFiles).Exit(125).Says("quota of 256 KiB")
	s.wantEveryChangeCollected()
	s.stop(syscall.SIGKILL)
	s.start().Sh("ksupervise --collector $S touch never").Exit(125).Says("quota")
	s.Finish(s.as(bob, "ksupervise --collector $S touch made")).Exit(0)
	archive()
	harness.Eventually(t, "there is room again", func() bool { return s.Sh("ksupervise --collector $S true").Code == 0 })
}
