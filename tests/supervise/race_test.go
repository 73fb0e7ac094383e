package supervise

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"ksupervise/internal/qualify/attempt"
	"ksupervise/tests/harness"
)

// tries is raised by make stress.
func tries(t *testing.T, short int) string {
	if text := os.Getenv("KSUPERVISE_STRESS"); text != "" {
		_, err := strconv.Atoi(text)
		harness.Must(t, err)
		return text
	}
	return strconv.Itoa(short)
}

// leaks runs one race of the tracee, and reports whether anything outside was read, changed or reached.
func leaks(t *testing.T, ks []string, count, swing, op string) bool {
	l := harness.NewLab(t)
	l.Write("f", "public")
	l.Write(l.O+"/f", "secret")
	harness.Must(t, attempt.MakeLinks(l.W))
	l.Own(l.W)
	args := []string{"tracee", "race", count, swing, op}
	flags := []string{"--quiet"}
	var out *outsider
	switch {
	case op == "exec":
		l.Sh("cp /bin/true f; cp /bin/pwd $O/f; chmod +x f $O/f").Exit(0)
	case op == "unix":
		out = listen(t, "unix", l.O+"/s")
	case swing == "address":
		out = listen(t, map[bool]string{true: "udp", false: "tcp"}[op == "send"], "127.0.0.2:0")
		args, flags = append(args, out.port()), append(flags, "--allow-connect", "127.0.0.1:"+out.port())
	case attempt.NeedsReading(swing, op):
		flags = append(flags, "--read", l.O)
	}
	if ks != nil {
		args = join(join(ks, flags...), args...)
	}
	before := snapshot(t, l.O)
	l.Sh("sleep 0.01") // past the grain of the file system's clock
	r := l.Run(args...).Exit(0).Prints("leaks:")
	return !strings.Contains(r.Stdout, "leaks: 0") || snapshot(t, l.O) != before || out != nil && out.count(t) > 0
}

func eachRace(t *testing.T, races map[string]string, test func(t *testing.T, swing, op string)) {
	for swing, ops := range races {
		for op := range strings.FieldsSeq(ops) {
			t.Run(swing+"-"+op, func(t *testing.T) { test(t, swing, op) })
		}
	}
}

func neverLeaks(t *testing.T, count, swing, op string) {
	if !leaks(t, nil, "300", swing, op) && !leaks(t, nil, "30000", swing, op) {
		t.Fatal("it does not get through unsupervised either")
	}
	inModes(t, allModes(), func(t *testing.T, ks []string) {
		if leaks(t, ks, count, swing, op) {
			t.Error("it got through")
		}
	})
}

// TestRaces has the races that make stress repeats at length.
func TestRaces(t *testing.T) {
	eachRace(t, attempt.MainRaces(),
		func(t *testing.T, swing, op string) { neverLeaks(t, tries(t, 500), swing, op) })
}

func TestRacesOnOtherCalls(t *testing.T) {
	eachRace(t, attempt.OtherRaces(), func(t *testing.T, swing, op string) {
		neverLeaks(t, map[bool]string{true: "30", false: "100"}[op == "exec"], swing, op)
	})
}

func TestRacesBiteWithoutTheFloor(t *testing.T) {
	eachRace(t, map[string]string{"string": "read", "symlink": "read"}, func(t *testing.T, swing, op string) {
		if !leaks(t, []string{"ksupervise", "--landlock-abi", "0"}, "1000000", swing, op) {
			t.Error("no leak where only the check is left, so the other race tests show nothing")
		}
	})
}
