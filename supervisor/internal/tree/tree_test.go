package tree

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/ptrace"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// start starts a process in a group of its own, or in that of leader. It holds the master of a terminal, whose number is returned.
func start(t *testing.T, leader int) (pid, terminal int) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	harness.Must(t, err)
	defer master.Close()
	terminal, err = unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	harness.Must(t, err)
	cmd := exec.Command("sleep", "300")
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{master}, &syscall.SysProcAttr{Setpgid: true, Pgid: leader}
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd.Process.Pid, terminal
}

func TestOnlyWhatWeTraceIsTheTrees(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tree := New(unix.Gettid())
	own, ownTerminal := start(t, 0)
	outsider, otherTerminal := start(t, 0)
	harness.Must(t, ptrace.Seize(own))
	if tree.Add(outsider) != nil || tree.Add(own) == nil || !strings.HasSuffix(tree.Thread(own).Exe(), "/sleep") {
		t.Fatal("the wrong process was added")
	}
	if !tree.HasProcess(own) || tree.HasProcess(outsider) || tree.HasProcess(os.Getpid()) || !slices.Equal(tree.Members(own), []int{own}) {
		t.Error("the wrong process counts")
	}
	if !tree.HasTerminal(ownTerminal) || tree.HasTerminal(otherTerminal) {
		t.Error("the wrong terminal counts: ours is " + strconv.Itoa(ownTerminal))
	}
	if tree.GroupHasOutsider(own) || !tree.GroupHasOutsider(outsider) {
		t.Error("the wrong group has an outsider")
	}
	if start(t, own); !tree.GroupHasOutsider(own) {
		t.Error("an outsider that joined was not seen")
	}
	if thread := tree.Remove(own); !thread.Gone() || tree.Thread(own) != nil {
		t.Error("it is not gone")
	}
}
