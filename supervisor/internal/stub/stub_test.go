package stub

import (
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestItDoesNotWaitForOS(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if deps := strings.Fields(string(out)); err != nil || !slices.Contains(deps, "syscall") || slices.Contains(deps, "os") {
		t.Errorf("%v: it imports %s", err, deps)
	}
}

func TestOnlyAWholePlanIsRead(t *testing.T) {
	want := Plan{Floor: true, Filter: []unix.SockFilter{{Code: 6, Jt: 1, Jf: 2, K: 3}}, Name: "a", Path: "/a", Argv: []string{"a", ""}, Env: []string{"B=\xff"}}
	encoded, err := want.Encode()
	if err != nil {
		t.Fatal(err)
	}
	for length := range len(encoded) + 1 {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write(encoded[:length])
		w.Close()
		got, ok := readPlan(int(r.Fd()))
		r.Close()
		if ok != (length == len(encoded)) || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("from %d of %d bytes: %+v, %v", length, len(encoded), got, ok)
		}
	}
	want.Argv[1] = "x\x00PATH=/"
	if _, err := want.Encode(); err == nil {
		t.Error("a NUL was taken")
	}
}
