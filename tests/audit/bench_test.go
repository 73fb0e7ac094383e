package audit_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

// BenchmarkManyLogs times the built command over 20,000 logs of about 50 records, once they are in the index.
// Each run reads what an earlier one made, so that origin has a chain of 20 runs to follow.
func BenchmarkManyLogs(b *testing.B) {
	const runs = 20000
	l := harness.NewLab(b)
	logs, key := l.O+"/logs", l.O+"/key"
	for i := range runs {
		log := audittest.Start(b, func(o *recorder.Options) { o.Dir, o.KeyFile = logs, key })
		log.Put("in", fmt.Sprint("result ", i-1000)).ReadFile("in").WriteFile("out", fmt.Sprint("result ", i))
		for j := range 40 {
			log.Add(audittest.Read(fmt.Sprint("/data/library/part-", j)))
		}
		harness.Must(b, os.RemoveAll(log.Seal(0).Workspace))
	}
	l.Own(l.O)
	l.Write("last", fmt.Sprint("result ", runs-1))
	time.Sleep(2 * time.Second) // newer logs are not put into the index
	ks(l, "list", "--key", key, logs).Exit(0)
	for _, c := range []struct {
		command, word string
		times         int
	}{{"list", " intact ", runs}, {"origin last", "Made as out", 20}} {
		b.Run(c.command, func(b *testing.B) {
			var spent time.Duration
			for b.Loop() {
				cmd := l.Command(append(strings.Fields("ksupervise audit "+c.command), "--key", key, logs)...)
				if n := strings.Count(l.Finish(cmd).Exit(0).Stdout, c.word); n != c.times {
					b.Fatalf("%q is there %d times", c.word, n)
				}
				spent += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

// BenchmarkReview times the first page of a review of 10,000 runs, from the start of the command: once with no index, and then with it.
func BenchmarkReview(b *testing.B) {
	b.Setenv("XDG_STATE_HOME", b.TempDir())
	l := harness.NewLab(b)
	aWeek(l, 10000)
	// With those of aWeek, these make ten problems.
	l.Sh(`set -- $O/logs/*.jsonl; sed -i 2s/plate/other/ ${100}; sed -i '$d' ${2000}; rm ${5000}; echo >>${9000}`).Exit(0)
	time.Sleep(2 * time.Second) // newer logs are not put into the index
	get := func(address, want string) {
		for !strings.Contains(l.Run("curl", "-sS", "--noproxy", "*", address).Exit(0).Stdout, want) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	firstPage := func() string {
		address := startReview(l, "--key $O/key $O/logs")
		get(address, "1 to 10 of 10")
		return address
	}
	began := time.Now()
	address := firstPage()
	cold := time.Since(began)
	began = time.Now()
	get(address+"search?q=plate-7777.step", "Made")
	search := time.Since(began)
	for b.Loop() {
		firstPage()
	}
	b.ReportMetric(cold.Seconds(), "s-without-index")
	b.ReportMetric(search.Seconds(), "s-search")
}
