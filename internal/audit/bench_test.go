package audit_test

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/review"
	"ksupervise/tests/harness"
)

const million = 1000000

// reportPeak reports the most memory that the process has ever held.
func reportPeak(b *testing.B) {
	var usage unix.Rusage
	harness.Must(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MB")
}

func millionOf(b *testing.B, event func(path string) diag.Event) *audittest.Log {
	l := audittest.Start(b)
	for i := range million {
		l.Add(event(fmt.Sprintf("%s/results/case-%07d.dat", l.Workspace, i)))
	}
	return l.Seal(0)
}

func BenchmarkWriteMillionRefusals(b *testing.B) {
	for b.Loop() {
		millionOf(b, audittest.Refusal)
	}
	reportPeak(b)
}

func BenchmarkWriteMillionChanges(b *testing.B) {
	for b.Loop() {
		millionOf(b, func(path string) diag.Event { return audittest.Change("create", path) })
	}
	reportPeak(b)
}

func BenchmarkVerifyMillion(b *testing.B) {
	l := millionOf(b, audittest.Refusal)
	for b.Loop() {
		if v, err := audit.ReadFile(l.Path(), l.Trust, nil); v.Result != audit.Intact || v.Records < million {
			b.Fatal(v, err)
		}
	}
	reportPeak(b)
}

func BenchmarkSummariseMillion(b *testing.B) {
	l := millionOf(b, audittest.Refusal)
	for b.Loop() {
		if run, err := review.Load(l.Path(), l.Trust); run.Refused != million {
			b.Fatal(run.Refused, err)
		}
	}
	reportPeak(b)
}

func BenchmarkToolCall(b *testing.B) {
	l := audittest.Start(b)
	for b.Loop() {
		l.Add(audittest.Call("start", "mesh", "1"), audittest.Call("end", "mesh", "1"))
	}
}
