package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/review"
	"ksupervise/tests/harness"
)

const million = 1000000

// measure runs the loop. It reports processor time, which a busy machine distorts
// less than the clock's, and the most memory that the process has ever held.
func measure(b *testing.B, work func()) {
	var before, after unix.Rusage
	harness.Must(b, unix.Getrusage(unix.RUSAGE_SELF, &before))
	for b.Loop() {
		work()
	}
	harness.Must(b, unix.Getrusage(unix.RUSAGE_SELF, &after))
	spent := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	b.ReportMetric(float64(spent)/1e6/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(after.Maxrss)/1024, "peak-MB")
}

func millionOf(b *testing.B, event func(path string) diag.Event) *audittest.Log {
	l := audittest.Start(b)
	for i := range million {
		l.Add(event(fmt.Sprintf("%s/results/case-%07d.dat", l.Workspace, i)))
	}
	return l.Seal(0)
}

func BenchmarkWriteMillionRefusals(b *testing.B) {
	measure(b, func() {
		millionOf(b, audittest.Refusal)
	})
}

func BenchmarkWriteMillionChanges(b *testing.B) {
	measure(b, func() {
		l := audittest.Start(b)
		for i := range uint64(million) {
			e := audittest.Change("create", fmt.Sprintf("%s/results/case-%07d.dat", l.Workspace, i))
			e.Change = i + 1
			l.Add(e)
			e.Kind = diag.Outcome
			l.Add(e)
		}
		l.Seal(0)
	})
}

func BenchmarkVerifyMillion(b *testing.B) {
	l := millionOf(b, audittest.Refusal)
	measure(b, func() {
		if v, err := audit.ReadFile(l.Path(), l.Trust, nil); v.Result != audit.Intact || v.Records < million {
			b.Fatal(v, err)
		}
	})
}

func BenchmarkSummariseMillion(b *testing.B) {
	l := millionOf(b, audittest.Refusal)
	measure(b, func() {
		if run, err := review.Load(l.Path(), l.Trust); run.Refused != million {
			b.Fatal(run.Refused, err)
		}
	})
}

func BenchmarkToolCall(b *testing.B) {
	l := audittest.Start(b)
	measure(b, func() {
		l.Add(audittest.Call("start", "mesh", "1"), audittest.Call("end", "mesh", "1"))
	})
}

// BenchmarkInputs is a run that reads 1,000 files of 10 KB. With an output it hashes them.
func BenchmarkInputs(b *testing.B) {
	files := audittest.Start(b)
	reads := make([]diag.Event, 1000)
	for i := range reads {
		reads[i] = audittest.Read(fmt.Sprint(files.Workspace, "/", i))
		files.Put(fmt.Sprint(i), strings.Repeat("x", 10000))
		reads[i].State = audittest.State(reads[i].Path)
	}
	for _, name := range []string{"without output", "with output"} {
		b.Run(name, func(b *testing.B) {
			measure(b, func() {
				l := audittest.Start(b).Add(reads...)
				if name == "with output" {
					l.WriteFile("out", "x")
				}
				l.Seal(0)
			})
		})
	}
}

// BenchmarkOutputs is a run that makes 5,000 small files, and one that appends to a file 5,000 times.
func BenchmarkOutputs(b *testing.B) {
	for _, name := range []string{"create", "write"} {
		b.Run(name, func(b *testing.B) {
			measure(b, func() {
				l := audittest.Start(b).Put("0", "")
				for i := range 5000 {
					e := audittest.Change(name, fmt.Sprint(l.Workspace, "/", map[string]int{"create": i + 1}[name]))
					l.Do(e, func() error {
						fd, err := unix.Open(e.Path, unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND, 0o644)
						_, _ = unix.Write(fd, []byte("line\n")) // the open's error is enough
						unix.Close(fd)
						return err
					})
				}
				l.Seal(0)
			})
		})
	}
}
