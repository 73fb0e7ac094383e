package recorder_test

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

func hashOf(content []byte) audit.Text {
	sum := sha256.Sum256(content)
	return audit.Text(hex.EncodeToString(sum[:]))
}

func TestChangesAndRefusalsAreInTheFileAtOnce(t *testing.T) {
	l := audittest.Start(t)
	for i, e := range []diag.Event{audittest.Change("create", "/w/a"), audittest.Change("remove", "/w/a"), audittest.Change("create", "/w/a"), audittest.Refusal("/o/s")} {
		if got := l.Add(e).Records(diag.File); len(got) != i+1 || diag.Op(got[i].Op) != e.Op {
			t.Fatalf("after event %d the file holds %d", i+1, len(got))
		}
	}
}

func TestTimerSignsWhatIsBuffered(t *testing.T) {
	t.Parallel()
	l := audittest.Start(t).Add(audittest.Read("/w/a"), audittest.Read("/w/a"))
	harness.Eventually(t, "a checkpoint", func() bool { return len(l.Records(audit.Checkpoint)) > 0 })
	v, err := audit.ReadFile(l.Path(), l.Trust, nil)
	if err != nil || v.Result != audit.Unsealed || !v.Running || v.Signed != 4 || v.Records != 4 {
		t.Fatalf("%+v, %v", v, err)
	}
}

func TestWholePolicyIsRecordedAndRead(t *testing.T) {
	abi := 3
	whole := &policy.Policy{Settings: policy.Settings{Workspace: "/w/caf\xe9", Read: []string{"/r\xff"}, MaxLandlockABI: &abi}}
	start := audittest.Start(t, func(o *recorder.Options) { o.Policy = whole }).Records(audit.RunStart)[0]
	if p := start.Policy; p.Workspace != "/w/caf\xe9" || p.Read[0] != "/r\xff" || *p.MaxLandlockABI != 3 {
		t.Errorf("%+v", p)
	}
	for written, read := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[policy.Policy](): reflect.TypeFor[audit.Policy](), reflect.TypeFor[diag.Layers](): reflect.TypeFor[audit.Layers](),
	} {
		for field := range written.Fields() {
			if twin, _ := read.FieldByName(field.Name); field.IsExported() && field.Tag.Get("json") != "-" && twin.Tag != field.Tag {
				t.Errorf("%v.%s is logged, but %v in record.go has no such member with the tag %s", written, field.Name, read, field.Tag)
			}
		}
	}
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMillionRepeatsAreCounted(t *testing.T) {
	l, e := audittest.Start(t), audittest.Refusal("/o/secret")
	for i := range 1000000 {
		e.PID = 100 + i%3
		l.Add(e)
	}
	records, total := l.Seal(0).Records(diag.File), 0
	for _, r := range records {
		total += r.Count()
	}
	if total != 1000000 || len(records) > 100 || records[0].PID != 100 || records[1].PID != 0 {
		t.Errorf("%d records stand for %d", len(records), total)
	}
}

// The benchmarks take this to a million.
func TestDistinctEventsAreAllKeptInBoundedMemory(t *testing.T) {
	const n = 20000
	l, before := audittest.Start(t), liveHeap()
	long := l.Workspace + "/" + strings.Repeat("d/", 250)
	for i := range n {
		l.Add(audittest.Refusal(fmt.Sprint(long, i)), audittest.Change("create", fmt.Sprint(long, i%(n/2))))
	}
	if grown := liveHeap() - before; grown > 20<<20 {
		t.Errorf("the writer holds %d bytes", grown)
	}
	refusals, outputs := map[audit.Text]bool{}, l.Seal(0).Records(audit.Output)
	for _, r := range l.Records(diag.File) {
		if r.Decision == audit.Deny {
			refusals[r.Path] = true
		}
	}
	paths := map[audit.Text]bool{}
	for _, r := range outputs {
		paths[r.Path] = true
	}
	if len(refusals) != n || len(paths) != n/2 {
		t.Errorf("%d refusals, %d outputs of %d paths", len(refusals), len(outputs), len(paths))
	}
	if litter, _ := filepath.Glob(filepath.Dir(l.Path()) + "/.*"); len(litter) > 0 {
		t.Errorf("left behind: %v", litter)
	}
}

func TestEventsAreTiedToCallsInFlight(t *testing.T) {
	read := audittest.Read("/w/part")
	l := audittest.Start(t).Add(read, audittest.Call("start", "a", "1"), read, audittest.Call("start", "b", `"1"`), read, audittest.Call("end", "a", "1"))
	if len(l.Records(audit.Checkpoint)) == 0 {
		t.Error("no checkpoint after a call")
	}
	var got []string
	for _, r := range l.Add(read, audittest.Call("end", "b", `"1"`), audittest.Call("start", "c", "1"), read).Seal(0).Records(diag.File) {
		got = append(got, fmt.Sprint(r.Calls))
	}
	if want := []string{"[]", "[1]", "[1 2]", "[2]", "[3]"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachProgramIsHashedOnce(t *testing.T) {
	exec := diag.Event{Kind: diag.Exec, PID: os.Getpid(), Exe: "/self", Argv: []string{"self"}}
	l := audittest.Start(t).Add(exec, exec, diag.Event{Kind: diag.Exec, PID: 1 << 30, Exe: "/gone"}).Seal(0)
	self, err := os.ReadFile("/proc/self/exe")
	harness.Must(t, err)
	programs := l.Records(audit.Program)
	slices.SortFunc(programs, func(a, b *audit.Record) int { return a.Program - b.Program })
	if len(programs) != 2 || programs[0].SHA256 != hashOf(self) || programs[1].Unhashed == "" || l.Records(diag.Exec)[1].Program != 1 {
		t.Errorf("%+v", programs)
	}
}

func TestOutputs(t *testing.T) {
	l, outside := audittest.Start(t), t.TempDir()
	t.Chdir(l.Workspace)
	w := l.Workspace + "/"
	for _, name := range []string{"plain", "caf\xe9", "old/sub/inner", "big/other", "loose", outside + "/secret"} {
		harness.Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		harness.Must(t, os.WriteFile(name, []byte(name), 0o644))
	}
	// As mv does, "loose" first tries the name of the directory.
	l.Add(audittest.Change("create", w+"old/sub/inner"))
	l.Move("old", "new").Move("loose", "big")
	harness.Must(t, os.Symlink(outside+"/secret", "link"))
	harness.Must(t, os.Symlink(outside, "via"))
	harness.Must(t, unix.Mkfifo("fifo", 0o600))
	harness.Must(t, os.WriteFile("sparse", nil, 0o600))
	harness.Must(t, os.Truncate("sparse", 1<<40))
	for _, name := range []string{"plain", "caf\xe9", "link", "via/secret", "fifo", "gone", "sparse"} {
		l.Add(audittest.Change("create", w+name))
	}

	got := map[string]audit.Text{}
	for _, r := range l.Seal(0).Records(audit.Output) {
		got[strings.TrimPrefix(string(r.Path), w)] = r.State + r.SHA256 + r.Unhashed
	}
	want := map[string]audit.Text{
		"plain": "file" + hashOf([]byte("plain")), "caf\xe9": "file" + hashOf([]byte("caf\xe9")),
		"old": "absent", "old/sub/inner": "absent", "new": "directory", "new/sub/inner": "file" + hashOf([]byte("old/sub/inner")),
		"link": "link", "via/secret": "absent", "fifo": "special", "gone": "absent", "sparse": "filelarger than 64 GiB",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestHurryMarksWhatItCannotHash(t *testing.T) {
	l := audittest.Start(t)
	huge := l.Workspace + "/huge"
	harness.Must(t, os.WriteFile(huge, nil, 0o600))
	harness.Must(t, os.Truncate(huge, 15<<30))
	go l.Add(audittest.Change("write", huge)).Hurry()
	outputs, end := l.Seal(143).Records(audit.Output), l.Records(audit.RunEnd)[0]
	if marked := len(outputs) == 1 && outputs[0].Unhashed != "" && outputs[0].SHA256 == ""; *end.Status != 143 || !marked && !end.Incomplete {
		t.Errorf("%+v, %+v", outputs, end)
	}
	if l.Record(audittest.Read("/w/late")) == nil {
		t.Error("a closed log took an event")
	}
}

func TestConcurrentFirstRunsShareOneKey(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	paths := make([]string, 8)
	var group sync.WaitGroup
	for i := range paths {
		group.Go(func() {
			w, err := recorder.Create(recorder.Options{})
			if err != nil {
				t.Error(err)
				return
			}
			var recorders sync.WaitGroup
			for j := range 4 {
				recorders.Go(func() { _ = w.Record(audittest.Refusal(fmt.Sprint("/o/", j))) })
			}
			recorders.Wait()
			paths[i], _ = w.Path(), w.Close(0)
		})
	}
	group.Wait()
	keys, err := audit.TrustedKeys(nil)
	harness.Must(t, err)
	for _, path := range paths {
		if v, err := audit.ReadFile(path, audit.Trust{Keys: keys}, nil); v.Result != audit.Intact || v.Records != 6 {
			t.Errorf("%+v, %v", v, err)
		}
	}
}

func TestCreateRefusesAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_STATE_HOME", dir)
	t.Chdir(dir)
	_, _, err := audit.MakeKey("open.key")
	harness.Must(t, err)
	harness.Must(t, os.Chmod("open.key", 0o644))
	harness.Must(t, os.WriteFile("old", []byte("kept"), 0o600))
	harness.Must(t, os.Symlink("new", "dangling"))
	for want, o := range map[string]recorder.Options{
		"old already exists":      {File: "old"},
		"dangling already exists": {File: "dangling"},
		"no such file":            {File: "missing/new"},
		"audit key typo`":         {File: "new", KeyFile: "typo"},
		"not an unencrypted":      {File: "new", KeyFile: "old"},
		"chmod 600":               {File: "new", KeyFile: "open.key"},
		"syslog socket":           {File: "new", Syslog: dir + "/nobody"},
	} {
		if _, err := recorder.Create(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if old, _ := os.ReadFile("old"); string(old) != "kept" {
		t.Error("a file was overwritten")
	}
	if _, err := os.Lstat("new"); err == nil {
		t.Error("a log was left behind")
	}
}

func TestLongestRecordIsReadable(t *testing.T) {
	long := strings.Repeat("\xff", 1<<20)
	e := audittest.Refusal(long)
	e.Given, e.Exe, e.Reason, e.Hint = long[1:], long, long, long
	l := audittest.Start(t).Add(e, diag.Event{Kind: diag.Exec, Argv: []string{long}}).Seal(0)
	if _, err := json.Marshal(l.Records(diag.File)[0]); err != nil {
		t.Error(err)
	}
}
