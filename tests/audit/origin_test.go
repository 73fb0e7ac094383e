package audit_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/origin"
	"ksupervise/tests/harness"
)

func TestEachExportHasItsOwnOrigin(t *testing.T) {
	const first, second, inline = "return box(10, 10, 10);", "return box(20, 10, 10);", "return box(30, 10, 10); // given inline"
	l := harness.NewLab(t)
	client := l.MCP(l.W, "ksupervise", "mcp", "--", "kernelcad", "mcp")
	var exported []string
	export := func(key, value string) {
		client.Call("export", harness.Args{"target": "model", key: value, "format": "step", "output_path": "p.step"}).OK()
		exported = append(exported, l.Write(fmt.Sprint(l.O, "/sent-", len(exported)), l.Read("p.step")))
	}
	for _, script := range []string{first, second} {
		l.Write("part.kcad.ts", script)
		export("file", "part.kcad.ts")
	}
	export("code", inline)
	l.Write("p.step", l.Read("p.step")+"edited by hand\n")
	client.Close()

	for i, source := range []string{first, second, inline} {
		ks(l, "origin", exported[i]).Exit(0).Prints("Made as p.step by kernelcad", fmt.Sprint("call ", i+1), sumOf(source)[:12], "not proof of use")
	}
	ks(l, "origin", "p.step").Exit(1).Prints("No run made it", "Edited from outside the run")
	ks(l, "summary").Exit(0).Prints("INTACT", sumOf(l.Read(exported[2]))[:12], "from the argument code; edited from outside the run", "p.step is now")
	ks(l, "report", "-o", "-").Exit(0).Prints("Changed from outside", sumOf(l.Read("p.step")), sumOf(l.Read(exported[0])))
	demandKernelLibraries(l, decode[origin.Answer](t, ks(l, "origin", "--json", exported[0]).Stdout)[0].Made[0])
}

// demandKernelLibraries demands that f names OpenCASCADE's libraries, each with its true hash.
func demandKernelLibraries(l *harness.Lab, f *origin.Finding) {
	l.T.Helper()
	for _, program := range f.Programs {
		for _, library := range program.Libraries {
			if strings.Contains(string(library.Path), "libTKBO.") && string(library.SHA256) == sumOf(l.Read(string(library.Path))) {
				return
			}
		}
	}
	l.T.Errorf("no program loaded libTKBO: %+v", f.Programs)
}

func TestOriginFollowsAChainOverMachines(t *testing.T) {
	design, cluster := harness.NewLab(t), harness.NewLab(t)
	design.Write("list", "b\na\n")
	design.Sh("ksupervise --audit $O/run.jsonl sort list -o sorted && ksupervise audit key > key.pem").Exit(0)
	cluster.Write("received", design.Read("sorted"))
	cluster.Write(cluster.O+"/logs/design.jsonl", design.Read(design.O+"/run.jsonl"))
	cluster.Write("keys.pem", design.Read("key.pem"))
	cluster.Sh("ksupervise --audit $O/logs/run.jsonl gzip received && mv received.gz 'final copy' && ksupervise audit key >> keys.pem").Exit(0)

	ks(cluster, "origin", "final copy", cluster.O, "--key", "keys.pem").Exit(0).
		Prints("Made as received.gz by gzip", "Made as sorted by sort", "list (sha256 "+sumOf("b\na\n")[:12]+"…); no log here made it")
	if out := ks(cluster, "origin", "final copy", cluster.O).Exit(0).Prints("design.jsonl: untrusted").Stdout; strings.Contains(out, "by sort") {
		t.Error(out)
	}
	cluster.Write("empty", "")
	ks(cluster, "origin", "empty", cluster.O).Exit(1).Prints("The file is empty")
	ks(cluster, "origin", "keys.pem").Exit(1).Prints("as far as 0 logs can tell")
	ks(cluster, "origin", "missing").Exit(125).Says("cannot read missing: no such file")
	ks(cluster, "origin", ".").Exit(125).Says("is a directory")
	ks(cluster, "origin").Exit(125).Says("name the file")
}

func TestRunsAreChosenByBatchJob(t *testing.T) {
	l := harness.NewLab(t)
	l.Sh(`for task in 1 2; do SLURM_JOB_ID=470$task SLURM_ARRAY_JOB_ID=4700 SLURM_ARRAY_TASK_ID=$task ksupervise touch task$task; done
		PBS_JOBID=47.head ksupervise true; ksupervise true`).Exit(0)
	for job, want := range map[string]int{"4700": 2, "4700_2": 1, "4701": 1, "47": 1} {
		if out := ks(l, "list", "--json", "--job", job).Exit(0).Stdout; strings.Count(out, "\n") != want {
			t.Errorf("--job %s:\n%s", job, out)
		}
	}
	ks(l, "list").Exit(0).Prints("JOB", "4700_1")
	ks(l, "report", "--job", "4700", "-o", "-").Exit(0).Prints("Overview of 2 runs", "batch job 4700_2")
	ks(l, "list", "--job", "470").Exit(1).Says(`no run of the batch job "470"`)

	start := show(l, "--event", "run.start")[0]
	if string(start.Kernel)+"\n" != l.Run("uname", "-srvm").Stdout || string(start.SupervisorSHA256) != sumOf(l.Read(harness.Bin("ksupervise"))) {
		t.Errorf("kernel %s, supervisor %s", start.Kernel, start.SupervisorSHA256)
	}
}

func TestSealingShowsProgressOnATerminal(t *testing.T) {
	l := harness.NewLab(t)
	log := l.O + "/run.jsonl"
	cmd := l.Command("ksupervise", "--audit", log, "truncate", "-s", "15G", "large")
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Setpgid = true, true, false
	terminal, err := pty.StartWithAttrs(cmd, nil, cmd.SysProcAttr)
	harness.Must(t, err)
	defer terminal.Close()
	var shown []byte
	for buffer := make([]byte, 256); !strings.Contains(string(shown), " MB"); {
		n, err := terminal.Read(buffer)
		harness.Must(t, err)
		shown = append(shown, buffer[:n]...)
	}
	harness.Must(t, cmd.Process.Signal(os.Interrupt))
	_, _ = io.Copy(io.Discard, terminal) // it ends with EIO
	harness.Must(t, cmd.Wait())
	if outputs := show(l, "--event", "output", log); !strings.Contains(string(shown), "hashing for the audit log: ") ||
		len(outputs) > 0 && outputs[0].State == audit.StateFile && outputs[0].Unhashed == "" {
		t.Errorf("%q, %+v", shown, outputs)
	}
}

func TestOverlappingExportsAreToldApart(t *testing.T) {
	l := harness.NewLab(t)
	client := l.MCP(l.W, "ksupervise", "mcp", "--keep", "--", "kernelcad", "mcp")
	var answers []func() harness.ToolResult
	code := func(i int) string { return fmt.Sprintf("return box(1%d, 10, 10); // long enough for a hash", i) }
	for i, format := range []string{"step", "stl", "step", "3mf"} {
		answers = append(answers, client.Start("export", harness.Args{"target": "model", "code": code(i), "format": format, "output_path": fmt.Sprint("part", i, ".", format)}))
	}
	for _, answer := range answers {
		answer().OK()
	}
	client.Close()
	for i, name := range []string{"part0.step", "part1.stl", "part2.step", "part3.3mf"} {
		made := decode[origin.Answer](t, ks(l, "origin", "--json", name).Exit(0).Stdout)[0].Made[0]
		if len(made.ToolCalls) != 1 || string(made.ToolCalls[0].Arguments[0].SHA256) != sumOf(code(i)) {
			t.Fatalf("%s: %+v\n%s", name, made, ks(l, "show").Stdout)
		}
		if out := ks(l, "restore", "--dry-run", "--call", fmt.Sprint(made.Calls[0])).Exit(0).Stdout; strings.Count(out, "remove ") != 1 {
			t.Error(out)
		}
	}
}
