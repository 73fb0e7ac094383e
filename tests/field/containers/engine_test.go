//go:build field

package containers

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

// A podman runs containers without root, with runc and podman's default seccomp profile. Their
// image is empty but for the machine's /usr and our programs, and the workspace is mounted at /work.
type podman struct {
	*harness.Lab
	run []string
}

func newPodman(t *testing.T) podman {
	l := harness.NewLab(t)
	engine := l.O + "/engine"
	if output, err := exec.Command("cp", "-r", ".debian", engine).CombinedOutput(); err != nil { // the user may be unable to reach the checkout
		t.Fatalf("run scripts/setup field: %s", output)
	}
	l.Own(engine)
	l.Sh(`mkdir -p $O/run $O/state $O/image && cd $O/image && mkdir etc usr ours work state tmp && for d in bin lib lib64; do ln -s usr/$d $d; done && echo classified >secret`).Exit(0)
	l.Env = append(l.Env, "XDG_RUNTIME_DIR="+l.O+"/run")
	t.Cleanup(func() { // podman leaves a process that holds its user namespace
		text, _ := os.ReadFile(l.O + "/run/libpod/tmp/pause.pid")
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return podman{l, []string{
		engine + "/usr/bin/podman", "--log-level=fatal", "--conmon", engine + "/usr/bin/conmon", "--runtime", engine + "/usr/sbin/runc",
		"--storage-driver=vfs", "--cgroup-manager=cgroupfs", "--events-backend=none",
		"run", "--rm", "--network=none", "--security-opt", "seccomp=" + engine + "/usr/share/containers/seccomp.json",
		"-v", "/usr:/usr:ro", "-v", harness.Bin("") + ":/ours:ro", "-v", l.W + ":/work", "-v", l.O + "/state:/state", "-w", "/work", "-e", "PATH=/ours:/usr/bin",
	}}
}

// Everything happens in one container, since podman can take 20 s to notice that one has ended.
func TestInRootlessPodman(t *testing.T) {
	p := newPodman(t)
	// For a user whom the image does not know, podman makes the working directory home.
	const script = `ksupervise true 2>home-is-workspace || echo "exit $?"; export HOME=/state
		ksupervise status
		ksupervise --fail-on-refusal sh -ec 'echo made >~/a; t=$(mktemp -p /tmp); cp ~/a $t; mv $t a'; cat a
		cat /secret; ksupervise cat /secret >stolen 2>refusal || echo "exit $?"
		ksupervise audit verify --complete`
	argv := append(p.run, "--user=0", "--read-only", "--rootfs", p.O+"/image", "sh", "-ec", script)
	p.Run(argv...).Exit(0).NoAlarm().Prints("exit 125\n", "made\nclassified\nexit 1\n", "intact")
	p.Sh("cat home-is-workspace refusal").Prints("podman", "-e HOME=", "cli.sandbox-path-denied")
	if p.Read("stolen") != "" {
		t.Error("it read a file outside")
	}
}
