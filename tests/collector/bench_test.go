package collector_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"ksupervise/tests/harness"
)

// memory returns a figure of the collector's /proc/PID/status, in MB.
func (s *site) memory(name string) float64 {
	text := regexp.MustCompile(name + `:\s*(\d+)`).FindStringSubmatch(s.Read(fmt.Sprint("/proc/", s.service.Process.Pid, "/status")))
	kB, err := strconv.ParseFloat(text[1], 64)
	harness.Must(s.T, err)
	return kB / 1000
}

// BenchmarkAdded runs a job with the collector and without, in turn, and reports the medians.
func BenchmarkAdded(b *testing.B) {
	for _, job := range []struct{ name, command string }{
		{"true", "true"},
		{"compile", `sh -c 'echo "int main(){}" >a.c; for i in 1 2 3 4 5; do cc -O2 a.c; done'`},
		{"only changes", `sh -c 'for i in $(seq 2000); do echo >f$i; done; rm f*'`},
	} {
		b.Run(job.name, func(b *testing.B) {
			s := newSite(b).start()
			var took [2][]time.Duration
			for b.Loop() {
				for i, flag := range []string{"", "--collector $S "} {
					began := time.Now()
					s.Sh("exec ksupervise " + flag + job.command).Exit(0)
					took[i] = append(took[i], time.Since(began))
				}
			}
			median := func(all []time.Duration) float64 { slices.Sort(all); return all[len(all)/2].Seconds() * 1000 }
			b.ReportMetric(median(took[0]), "ms-without")
			b.ReportMetric(median(took[1]), "ms-with")
			b.ReportMetric(100*(median(took[1])/median(took[0])-1), "%-added")
			b.ReportMetric(s.memory("VmHWM"), "MB-peak")
		})
	}
}

// BenchmarkAtOnce has 200 runs connected at the same moment, each of which then makes 50 files. Memory must not grow with the rounds.
func BenchmarkAtOnce(b *testing.B) {
	s, rounds := newSite(b).start(), 0
	for b.Loop() {
		s.Sh(`rm -rf w*; for n in $(seq 200); do mkdir w$n; mkfifo w$n/go
			(cd w$n; ksupervise --collector $S sh -c ': >ready; read x <go; for i in $(seq 50); do echo >f$i; done' || touch ready ../failed) & done
			for n in $(seq 200); do until [ -e w$n/ready ]; do sleep 0.1; done; done
			[ ! -e failed ] || exit; for n in $(seq 200); do echo >w$n/go; done; wait; [ ! -e failed ]`).Exit(0)
		if rounds++; rounds == 1 {
			b.ReportMetric(s.memory("VmHWM"), "MB-peak-first-round")
		}
	}
	b.ReportMetric(s.memory("VmHWM"), "MB-peak")
	s.audit("verify --complete $D").Exit(0).Prints(fmt.Sprintf("no gap in the runs here (%d)", 200*rounds))
}
