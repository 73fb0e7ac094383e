//go:build bench

// Package bench measures what supervision costs, on real jobs whose output it checks.
package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"ksupervise/syscalls"
	"ksupervise/tests/harness"
	"ksupervise/tests/jobs"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad", "./tests/tracee") }

// A job is timed from the start of its command to the end.
type job struct {
	name         string
	setUp, reset string // shell, not timed: once, and before each run
	command      string
	check        string // shell; it gets the command's output in $OUT
	rounds       int
	flags        string // for ksupervise
	byStrace     bool   // its target is a share of strace's time
	alone        bool   // without the other tools
}

const (
	gitJob   = `git init -q r && git -C r add . && git -C r -c user.name=t -c user.email=t@localhost -c gc.auto=0 commit -qm x`
	flowJob  = `kernelcad cfd run pipe.kcad.ts --fluid-volume solid --inlet bottom --outlet top --velocity 0.002 --mesh-size coarse --no-preview --out flow`
	makeTree = `python3 -c 'import os, sys
for i in range(int(sys.argv[1])): os.makedirs("r/%d" % (i // 100), exist_ok=True); open("r/%d/%d" % (i // 100, i), "w").write("%2000d\n" % i)' `
)

var all = []job{
	{name: "gmsh", command: `gmsh -3 -clmax 1.2 plate.geo -o plate.msh`, reset: `rm -f plate.msh`, check: `grep -q EndElements plate.msh`, rounds: 11},
	{name: "ccx", setUp: `python3 beam.py 9 >beam.inp`, command: `ccx beam`, reset: `rm -f beam.dat`, check: `grep -q -- -1.9 beam.dat`, rounds: 9},
	{name: "ffmpeg", command: `ffmpeg -v error -f lavfi -i testsrc2=d=4:s=1280x720 v.mp4`, reset: `rm -f v.mp4`,
		check: `ffprobe -v error -show_streams v.mp4 | grep -q nb_frames=100`, rounds: 9},
	{name: "openfoam", setUp: `echo 'return cylinder(100, 5);' >pipe.kcad.ts`, command: flowJob, reset: `rm -rf flow`,
		check: `echo "$OUT" | grep -q 'Pressure drop'`, rounds: 9, alone: true},
	{name: "chromium", command: `node screenshot.js`, reset: `rm -rf shot.png profile`, check: `test -s shot.png`, rounds: 15},
	{name: "opens", command: `tracee opens 20000 plate.geo`, check: `[ "$OUT" = "20000 opens" ]`, rounds: 15, byStrace: true},
	{name: "opens-strict", command: `tracee opens 20000 plate.geo`, check: `[ "$OUT" = "20000 opens" ]`, rounds: 11, flags: "--watch strict", byStrace: true},
	{name: "opens-two", command: `tracee opens 20000 plate.geo & tracee opens 20000 plate.geo; wait`, check: `[ $(echo "$OUT" | wc -l) = 2 ]`, rounds: 9, alone: true},
	{name: "opens-x10", command: `tracee opens 200000 plate.geo`, check: `[ "$OUT" = "200000 opens" ]`, rounds: 3, alone: true},
	{name: "opens-parallel", command: `for i in 1 2 3 4; do tracee opens 20000 plate.geo & done; wait`, check: `[ $(echo "$OUT" | wc -l) = 4 ]`, rounds: 3},
	{name: "git", setUp: makeTree + "1000", command: gitJob, reset: `rm -rf r/.git`, check: `[ $(git -C r ls-tree -r HEAD | wc -l) = 1000 ]`, rounds: 15, byStrace: true},
	{name: "git-x10", setUp: makeTree + "10000", command: gitJob, reset: `rm -rf r/.git`, check: `[ $(git -C r ls-tree -r HEAD | wc -l) = 10000 ]`, rounds: 3, alone: true},
	{name: "processes", command: `tracee processes 2000`, check: `[ "$OUT" = "2000 processes" ]`, rounds: 9, alone: true},
	{name: "processes-x10", command: `tracee processes 20000`, check: `[ "$OUT" = "20000 processes" ]`, rounds: 3, alone: true},
	{name: "true", command: `true`, check: `[ -z "$OUT" ]`, rounds: 101},
	{name: "read-tree", setUp: makeTree + "50000", command: `grep -r 7 r | wc -l`, check: `[ "$OUT" = 17195 ]`, rounds: 15, flags: "--watch changes", alone: true},
}

type tool struct {
	name   string
	prefix []string
}

func (t tool) ours() bool {
	return t.name == "native" || t.name == "ksupervise" || t.name == "baseline"
}

func tools(l *harness.Lab, j job) []tool {
	var stopped []string // the calls at which ksupervise always stops; "?" lets strace not know one
	for number := range uint64(512) {
		if c := syscalls.Lookup(number); c.Kind > syscalls.Absent && c.When == nil && c.Kind != syscalls.ControlFile && c.Kind != syscalls.ControlDevice {
			stopped = append(stopped, "?"+c.Name)
		}
	}
	all := []tool{
		{"native", nil},
		{"ksupervise", strings.Fields("ksupervise " + j.flags)},
		{"strace", []string{"strace", "-f", "--seccomp-bpf", "-o", l.O + "/trace", "-e", "trace=" + strings.Join(stopped, ",")}},
		{"proot", []string{"proot"}},
		{"bwrap", []string{"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", l.W, l.W, "--bind", l.H, l.H, "--bind", l.O, l.O, "--unshare-all"}},
	}
	if j.alone {
		all = all[:2]
	}
	// Another build to compare with, such as the last release's. It may lack a job's flags.
	if baseline := os.Getenv("KSUPERVISE_BASELINE"); baseline != "" && j.flags != "--watch strict" {
		all = append(all, tool{"baseline", append([]string{baseline}, strings.Fields(j.flags)...)})
	}
	return all
}

// fewRounds is all that a tool gets if no target is stated in its terms.
const fewRounds = 3

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// compare returns the median over the rounds of a time as set against its base's in the
// same round, which cancels slow swings of the machine. Given enough rounds it adds the
// median's 95 % confidence interval, from the order statistics.
func compare(format string, times, base []float64, against func(a, b float64) float64) string {
	var values []float64
	for round, took := range times {
		values = append(values, against(took, base[round]))
	}
	slices.Sort(values)
	text, n := fmt.Sprintf(format, median(values)), float64(len(values))
	if low := int(math.Round(n/2-0.98*math.Sqrt(n))) - 1; low >= 0 {
		text += fmt.Sprintf(" ("+format+" to "+format+")", values[low], values[len(values)-1-low])
	}
	return text
}

func ratio(a, b float64) float64 { return a / b }
func added(a, b float64) float64 { return a - b }

// cpuTicks returns how long this machine has wanted a CPU, and for how much of that its host ran something else.
func cpuTicks(l *harness.Lab) (busy, stolen float64) {
	var user, nice, system, idle, wait, irq, softIRQ float64
	_, err := fmt.Sscanf(l.Read("/proc/stat"), "cpu %f %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &wait, &irq, &softIRQ, &stolen)
	harness.Must(l.T, err)
	return user + nice + system + irq + softIRQ + stolen, stolen
}

func BenchmarkJobs(b *testing.B) {
	for _, j := range all {
		b.Run(j.name, func(b *testing.B) {
			l := harness.NewLab(b)
			l.Env = append(l.Env, "TMPDIR="+l.O)
			jobs.Install(l)
			l.Sh(j.setUp).Exit(0)
			tools := tools(l, j)
			busy, stolen := cpuTicks(l)
			times, failed := j.measure(l, tools)
			busyNow, stolenNow := cpuTicks(l)
			fmt.Printf("%s: native %.1f ms; the host stole %.0f %% of the CPU time\n", j.name, median(times["native"]), 100*(stolenNow-stolen)/(busyNow-busy))
			for _, t := range tools[1:] {
				if failed[t.name] {
					fmt.Printf("  %-11s fails\n", t.name)
					continue
				}
				fmt.Printf("  %-11s %s x native, %s ms\n", t.name, compare("%.2f", times[t.name], times["native"], ratio), compare("%+.1f", times[t.name], times["native"], added))
			}
			if times["baseline"] != nil {
				fmt.Printf("  ksupervise  %s x baseline\n", compare("%.2f", times["ksupervise"], times["baseline"], ratio))
			}
			if j.byStrace && !failed["strace"] {
				fmt.Printf("  ksupervise  %s x strace\n", compare("%.2f", times["ksupervise"], times["strace"], ratio))
			}
		})
	}
}

// measure returns each tool's milliseconds, by round.
func (j job) measure(l *harness.Lab, tools []tool) (times map[string][]float64, failed map[string]bool) {
	times, failed = map[string][]float64{}, map[string]bool{}
	for round := range j.rounds + 1 {
		if round == fewRounds+1 {
			tools = slices.DeleteFunc(slices.Clone(tools), func(t tool) bool { return !t.ours() && (t.name != "strace" || !j.byStrace) })
		}
		for i := range tools {
			t := tools[(i+round)%len(tools)]
			if failed[t.name] {
				continue
			}
			took, ok := j.run(l, t)
			if failed[t.name] = !ok; round > 0 { // the first round warms the caches
				times[t.name] = append(times[t.name], took.Seconds()*1e3)
			}
		}
	}
	return times, failed
}

// run reports whether the job gave its result. It must, natively and under ksupervise.
func (j job) run(l *harness.Lab, t tool) (time.Duration, bool) {
	l.Sh(j.reset + "\nrm -f $O/trace; sync").Exit(0)
	limit := "30" // another tool may hang; ours pay for timeout's start too
	if t.ours() {
		limit = "400"
	}
	argv := slices.Concat([]string{"timeout", "-s", "KILL", limit}, t.prefix, []string{"sh", "-c", j.command})
	start := time.Now()
	r := l.Run(argv...)
	took := time.Since(start)
	checked := l.Run("OUT="+strings.TrimSpace(r.Stdout[:min(len(r.Stdout), 1000)]), "sh", "-c", j.check)
	if t.ours() {
		r.Exit(0).NoAlarm()
		if checked.Exit(0); j.name == "chromium" {
			jobs.CheckScreenshot(l)
		}
	}
	return took, r.Code == 0 && checked.Code == 0
}

// BenchmarkFootprint reports the supervisor's peak memory after a busy job, and its CPU time while the tree then sleeps.
func BenchmarkFootprint(b *testing.B) {
	for _, files := range []string{"10000", "100000"} {
		l := harness.NewLab(b)
		cmd := l.Command("ksupervise", "sh", "-ec", makeTree+files+"; tracee processes 2000 >/dev/null; echo $PPID; read go")
		goOn, _ := cmd.StdinPipe()
		said, _ := cmd.StdoutPipe()
		harness.Must(b, cmd.Start())
		var supervisor string
		_, err := fmt.Fscan(said, &supervisor)
		harness.Must(b, err)
		procs := []string{fmt.Sprint("/proc/", cmd.Process.Pid), "/proc/" + supervisor}
		cpu := func() (total time.Duration) {
			for _, proc := range procs {
				threads, _ := os.ReadDir(proc + "/task")
				for _, thread := range threads {
					var ran time.Duration
					_, _ = fmt.Sscan(l.Read(proc+"/task/"+thread.Name()+"/schedstat"), &ran)
					total += ran
				}
			}
			return total
		}
		peak := func(proc string) string {
			_, rest, _ := strings.Cut(l.Read(proc+"/status"), "VmHWM:")
			return strings.Fields(rest)[0]
		}
		time.Sleep(7 * time.Second) // past the last checkpoint
		before := cpu()
		time.Sleep(5 * time.Second)
		fmt.Printf("footprint       %s files changed: peak memory %s kB (keeper) and %s kB (supervisor), CPU in 5 idle seconds %v\n", files, peak(procs[0]), peak(procs[1]), cpu()-before)
		fmt.Fprintln(goOn)
		harness.Must(b, cmd.Wait())
	}
}
