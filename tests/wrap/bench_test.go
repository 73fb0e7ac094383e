package wrap_test

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ksupervise/tests/harness"
)

// BenchmarkCall times calls to a server that does nothing, directly and through the wrapper in turn.
func BenchmarkCall(b *testing.B) {
	l := harness.NewLab(b)
	start := func(argv []string) func() time.Duration {
		cmd := l.Command(argv...)
		stdin, err := cmd.StdinPipe()
		harness.Must(b, err)
		stdout, err := cmd.StdoutPipe()
		harness.Must(b, err)
		harness.Must(b, cmd.Start())
		b.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
		lines, call := bufio.NewReader(stdout), request(1, `answer("done")`)
		return func() time.Duration {
			began := time.Now()
			_, _ = io.WriteString(stdin, call) // if it fails, so does the read
			if line, err := lines.ReadString('\n'); !strings.Contains(line, `"done"`) {
				b.Fatal(line, err)
			}
			return time.Since(began)
		}
	}
	callDirectly, callWrapped := start(scripted(l)), start(supervised(l))
	callDirectly()
	callWrapped()
	var direct, relayed []time.Duration
	for b.Loop() {
		direct, relayed = append(direct, callDirectly()), append(relayed, callWrapped())
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(direct), "direct-ms")
	b.ReportMetric(median(relayed)-median(direct), "added-ms")
}

// BenchmarkShutdown reports the longest time from SIGTERM to the wrapper's end with a sealed log. Clients allow 400 ms.
func BenchmarkShutdown(b *testing.B) {
	var longest time.Duration
	for b.Loop() {
		for _, code := range stubborn {
			l := harness.NewLab(b)
			cmd := l.Command(supervised(l)...)
			stdin, err := cmd.StdinPipe()
			harness.Must(b, err)
			harness.Must(b, cmd.Start())
			_, err = io.WriteString(stdin, request(1, code+thenSleep))
			harness.Must(b, err)
			harness.Eventually(b, "the call starts", func() bool { return l.Exists("started") })
			began := time.Now()
			harness.Must(b, cmd.Process.Signal(syscall.SIGTERM))
			_ = cmd.Wait() // any status will do
			longest = max(longest, time.Since(began))
			sealedLog(l)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(longest.Seconds()*1000, "longest-ms")
}
