package evidence

import (
	"slices"
	"testing"
	"time"

	"ksupervise/tests/harness"
)

// BenchmarkKeep removes 10,000 different files of 2,000 bytes, with --keep and without in turn, and restores them once.
func BenchmarkKeep(b *testing.B) {
	l := harness.NewLab(b)
	l.Sh(`cd $O && python3 -c 'import os
for i in range(10000): os.makedirs("r/%d" % (i // 100), exist_ok=True); open("r/%d/%d" % (i // 100, i), "w").write("%1999d\n" % i)'`).Exit(0)
	timed := func(argv ...string) (wall, cpu float64) {
		cmd, began := l.Command(argv...), time.Now()
		l.Finish(cmd).Exit(0).NoAlarm()
		return time.Since(began).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	var plain, wallRatios, cpuRatios []float64
	for b.Loop() {
		l.Sh("cp -r $O/r .").Exit(0)
		wall, cpu := timed("ksupervise", "rm", "-r", "r")
		l.Sh("cp -r $O/r .").Exit(0)
		keepWall, keepCPU := timed("ksupervise", "--keep", "rm", "-r", "r")
		plain, wallRatios, cpuRatios = append(plain, wall), append(wallRatios, keepWall/wall), append(cpuRatios, keepCPU/cpu)
	}
	restore, _ := timed("ksupervise", "audit", "restore")
	l.Sh("diff -r r $O/r").Exit(0)
	for unit, values := range map[string][]float64{"s-without": plain, "x-time": wallRatios, "x-cpu": cpuRatios, "s-restore": {restore}} {
		b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
	}
	b.ReportMetric(0, "ns/op")
}
