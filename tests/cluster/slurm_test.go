//go:build cluster

// Package cluster runs the product on a real Slurm of two nodes, which the test sets up. It needs
// root, for its namespaces and for Slurm's daemons; the jobs run as nobody. `make cluster` runs it.
package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

const insideVariable = "KSUPERVISE_TEST_CLUSTER"

// TestMain adds namespaces for mounts, the host name and processes to the harness's empty
// network. So the machine is left as it was, and no daemon outlives the test.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad")
	}
	if os.Getuid() != 0 {
		fmt.Fprintln(os.Stderr, "the cluster test needs root")
		os.Exit(1)
	}
	// The shell stays as process 1, to collect the orphans.
	argv := append([]string{"env", insideVariable + "=1", "unshare", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `"$@"; exit $?`, "sh"}, os.Args...)
	fmt.Fprintln(os.Stderr, syscall.Exec("/usr/bin/env", argv, os.Environ()))
	os.Exit(1)
}

const slurmConf = `ClusterName=test
SlurmctldHost=node1
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
TmpFS=/run/tmp/%n
SlurmdPidFile=/run/slurm/%n.pid
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmctldLogFile=/run/slurm/slurmctld.log
SlurmdLogFile=/run/slurm/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MessageTimeout=60
MailProg=/bin/true
NodeName=node[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
`

// layOut lays the unpacked packages and the programs in $2 over /usr, and the files of $1 over /etc.
// An empty /run hides the machine's own daemons.
// node1 is the test's network namespace, and node2 another at the end of a cable.
const layOut = `
	mkdir -p $1/usr/sbin $1/usr/local/bin
	cp "$2"/* $1/usr/local/bin
	for daemon in slurmctld slurmd slurmstepd; do ln -s $daemon-wlm $1/usr/sbin/$daemon; done
	mount -t tmpfs -o mode=755 run /run
	mkdir -p /run/munge /run/slurm/state /run/slurm/node1 /run/slurm/node2
	mkdir -p -m 1777 /run/tmp/node1 /run/tmp/node2
	mount -t overlay -o "lowerdir=$1/usr:$PWD/.debian/usr:/usr" usr /usr
	mount -t overlay -o "lowerdir=$1/etc:/etc" etc /etc
	hostname node1
	ip netns add node2
	ip link add cable type veth peer name cable netns node2
	ip address add 192.0.2.1/24 dev cable
	ip link set cable up
	ip -n node2 address add 192.0.2.2/24 dev cable
	ip -n node2 link set cable up
	ip -n node2 link set lo up`

// startCollector gives a node its own /run/ksupervise, and a collector there. All write to $COPIES.
const startCollector = `mkdir -p /run/ksupervise; mount -t tmpfs -o uid=61001,mode=755 node /run/ksupervise
	setpriv --reuid 61001 --regid 61000 --clear-groups /usr/local/bin/ksupervise collect --socket /run/ksupervise/collector.socket --dir $COPIES >/dev/null 2>&1 &
	until [ -S /run/ksupervise/collector.socket ]; do kill -0 $!; sleep 0.1; done`

const startDaemons = `
	install -d -m 2750 -o 61001 -g 61000 $COPIES
	` + startCollector + `
	mungekey --create --keyfile /run/munge/key
	munged --force --key-file /run/munge/key --seed-file /run/munge/seed --log-file /run/munge/log
	slurmctld
	slurmd -N node1
	nsenter --net=/run/netns/node2 unshare --uts --ipc --mount sh -ec 'hostname node2; mount -t tmpfs shm /dev/shm; ` + startCollector + `; slurmd -N node2'`

// A cluster is a user's login on node1. The workspace, the home and the logs are shared with node2.
type cluster struct {
	*harness.Lab
	logs   string
	copies string // the collectors'
}

func startCluster(t *testing.T) cluster {
	l := harness.NewLab(t)
	c := cluster{l, filepath.Dir(l.Write(filepath.Dir(l.W)+"/logs/.keep", "")), filepath.Dir(l.W) + "/copies"}
	l.Env = append(l.Env, "PATH=/usr/local/bin:/usr/bin:/bin")
	layers := t.TempDir()
	for name, content := range map[string]string{
		"slurm/slurm.conf": slurmConf,
		"hosts":            "127.0.0.1 localhost\n192.0.2.1 node1\n192.0.2.2 node2\n",
		"nsswitch.conf":    "passwd: files\ngroup: files\nhosts: files\n",
		"resolv.conf":      "",
		"ksupervise/policy.toml": fmt.Sprintf("write = [%q]\naudit-dir = %q\ncollector = \"/run/ksupervise/collector.socket\"\nallow-connect = [\"127.0.0.1:1024-65535\", \"192.0.2.0/24:20000-20063\"]\nallow-listen = [\"20000-20063\"]\n",
			l.W, c.logs),
	} {
		path := filepath.Join(layers, "etc", name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := exec.Command("sh", "-c", `grep error /run/slurm/node*.log; tail -n 60 "$0"/*.out`, l.W).CombinedOutput()
			t.Logf("%s", out)
		}
	})
	start := exec.Command("sh", "-ec", layOut+startDaemons, "sh", layers, harness.Bin(""))
	start.Env, start.Stderr = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "COPIES=" + c.copies}, os.Stderr
	harness.Must(t, start.Run())
	c.await(`sinfo --noheader --states=idle --format=%D`, "2")
	return c
}

// in returns the same cluster, for use in a subtest.
func (c cluster) in(t *testing.T) cluster {
	l := *c.Lab
	l.T = t
	return cluster{&l, c.logs, c.copies}
}

// submit returns the id of a new job.
func (c cluster) submit(arguments string) string {
	c.T.Helper()
	return strings.TrimSpace(c.Sh("sbatch --parsable " + arguments).Exit(0).Stdout)
}

// await repeats a command until it prints what is wanted. The limit only ends a test that hangs.
func (c cluster) await(command, want string) {
	c.T.Helper()
	c.Sh(fmt.Sprintf(`for try in $(seq 300); do got=$(%s); [ "$got" = %q ] && exit; sleep 1; done; echo "$got"; exit 1`, command, want)).Exit(0)
}

// awaitEnd waits for all of a job, and demands the state in which it ended.
func (c cluster) awaitEnd(job, state string) {
	c.T.Helper()
	c.await("squeue --noheader --jobs "+job, "")
	if got := c.Sh("squeue --noheader --states=all --format=%T --jobs " + job + " | sort -u").Stdout; got != state+"\n" {
		c.T.Fatalf("job %s ended as %q, want %s", job, got, state)
	}
}
