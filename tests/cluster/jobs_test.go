//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

func TestOnSlurm(t *testing.T) {
	c := startCluster(t)
	for _, name := range []string{"slurm/export.sbatch", "slurm/mpi-rank", "plate.kcad.ts", "flange.kcad.ts"} {
		content, err := os.ReadFile(harness.Repo("examples/" + name))
		harness.Must(t, err)
		harness.Must(t, os.Chmod(c.Write(filepath.Base(name), string(content)), 0o755))
	}
	c.Write("wait.sh", "echo started >$1; exec sleep 1000")

	t.Run("the site policy binds each node", func(t *testing.T) { sitePolicyBinds(c.in(t)) })
	t.Run("MPI", func(t *testing.T) { ranksTalk(c.in(t)) })
	t.Run("an array of exports", func(t *testing.T) { arrayExports(c.in(t)) })
	t.Run("scancel", func(t *testing.T) {
		c := c.in(t)
		step := c.submit("--nodelist=node2 --wrap 'srun ksupervise sh wait.sh step'")
		batch := c.submit("--nodelist=node1 --wrap 'ksupervise sh wait.sh batch'")
		c.await("cat step batch | wc -l", "2")
		c.Run("scancel", step, batch).Exit(0)
		c.endsSealed(step, "CANCELLED")
		c.endsSealed(batch, "CANCELLED")
	})
	t.Run("a time limit", func(t *testing.T) {
		c := c.in(t)
		c.endsSealed(c.submit("--time=1 --wrap 'srun ksupervise sh wait.sh limited'"), "TIMEOUT") // a minute is the least
	})
	t.Run("verify --complete", func(t *testing.T) {
		c := c.in(t)
		c.Run("ksupervise", "audit", "verify", "--complete", c.logs).Exit(0)
		logs, err := filepath.Glob(c.logs + "/*.jsonl")
		harness.Must(t, err)
		harness.Must(t, os.Remove(logs[0]))
		c.Run("ksupervise", "audit", "verify", "--complete", c.logs).Exit(1).Prints("missing")
		collectorsHaveAll(c, len(logs))
	})
}

// collectorsHaveAll demands that a reviewer finds every run of both nodes under one key, whatever became of the user's logs.
func collectorsHaveAll(c cluster, runs int) {
	c.Run("ls", c.copies).Exit(2).Says("Permission denied")
	review := func(arguments ...string) harness.Result {
		cmd := c.Command(append(append([]string{"HOME=/nonexistent", "ksupervise", "audit"}, arguments...), "--key", c.copies+"/collector.pem", c.copies)...)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 61002, Gid: 61000}
		return c.Finish(cmd).Exit(0)
	}
	review("verify", "--complete").Prints(fmt.Sprintf("complete: no gap in the runs here (%d)", runs), "/node1/65534/", "/node2/65534/")
	review("list", "--attention", "--user", "nobody").Prints("refused", "signal 15")
}

// starts returns the given members of the first record of each run of a job, sorted.
func (c cluster) starts(job string, members ...string) (runs []string) {
	c.T.Helper()
	for line := range strings.Lines(c.Run("ksupervise", "audit", "show", "--json", "--job", job, "--event", "run.start", c.logs).Exit(0).Stdout) {
		var record map[string]any
		harness.Must(c.T, json.Unmarshal([]byte(line), &record))
		var values []string
		for _, member := range members {
			values = append(values, fmt.Sprint(record[member]))
		}
		runs = append(runs, strings.Join(values, " "))
	}
	slices.Sort(runs)
	return runs
}

func (c cluster) wantStarts(job string, members []string, want ...string) {
	c.T.Helper()
	if got := c.starts(job, members...); !slices.Equal(got, want) {
		c.T.Errorf("%v of job %s: got %q, want %q", members, job, got, want)
	}
}

// endsSealed demands that Slurm's SIGTERM ended the job's command, and that the log says so in its last record.
func (c cluster) endsSealed(job, state string) {
	c.T.Helper()
	c.awaitEnd(job, state)
	c.Run("ksupervise", "audit", "show", "--json", "--job", job, "--event", "run.end", c.logs).Exit(0).Prints(":143")
	c.Run("ksupervise", "audit", "verify", c.logs).Exit(0)
}

func sitePolicyBinds(c cluster) {
	c.Write(c.O+"/secret", "classified\n")
	c.Sh("srun --nodes=2 cat $O/secret").Exit(0).Prints("classified\nclassified\n")
	for _, node := range []string{"node1", "node2"} {
		c.Sh("srun --nodelist=" + node + " ksupervise cat $O/secret").Exit(1).Says("cli.sandbox-path-denied")
		c.Sh("srun --nodelist=" + node + " ksupervise --read $O cat $O/secret").Exit(125).Says("goes beyond the site policy")
	}
}

func arrayExports(c cluster) {
	// Each task takes a whole node, so both nodes get one.
	job := c.submit("--array=1-2 --exclusive export.sbatch plate.kcad.ts flange.kcad.ts")
	c.awaitEnd(job, "COMPLETED")
	c.Sh("cat out/plate.step out/flange.step | grep -c MANIFOLD_SOLID_BREP").Prints("2\n")
	c.wantStarts(job, []string{"arrayJob", "arrayTask"}, job+" 1", job+" 2")
	c.wantStarts(job, []string{"host"}, "node1", "node2")
	c.wantStarts(job+"_2", []string{"arrayTask"}, "2")
	if list := c.Run("ksupervise", "audit", "list", "--json", "--job", job).Exit(0).Stdout; strings.Count(list, "\n") != 2 {
		c.T.Errorf("want the job's two runs:\n%s", list)
	}
	c.Run("ksupervise", "audit", "report", "--job", job, "-o", "-").Exit(0).
		Prints("Overview of 2 runs", "batch job "+job+"_1", "batch job "+job+"_2", "plate.step", "flange.step")
}

func ranksTalk(c cluster) {
	c.Write("sum.py", `import socket
from mpi4py import MPI
world = MPI.COMM_WORLD
print(socket.gethostname(), "has the sum", world.allreduce(20 + world.rank), "of", world.size)`)
	const launch = "srun --nodes=2 --time=3 --mpi=pmix "
	want := []string{"node1 has the sum 41 of 2", "node2 has the sum 41 of 2"}
	c.Sh(launch + "python3 sum.py").Exit(0).Prints(want...)

	job := c.submit("--nodes=2 --output=mpi.out --wrap '" + launch + "./mpi-rank 192.0.2.0/24 python3 sum.py'")
	c.awaitEnd(job, "COMPLETED")
	if out := c.Sh("cat mpi.out").Prints(want...).Prints("listens on 0.0.0.0:20000").Stdout; strings.Contains(out, "cli.sandbox-") {
		c.T.Errorf("something was refused:\n%s", out)
	}
	c.wantStarts(job, []string{"host", "rank"}, "node1 0", "node2 1")
	c.Run("ksupervise", "audit", "show", "--job", job).Exit(0).Prints(":20000")

	if c.Sh(launch+"ksupervise python3 sum.py").Says("cli.sandbox-network-denied").Code == 0 {
		c.T.Error("MPI ran without the addresses that it needs")
	}
}
