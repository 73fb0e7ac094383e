package collector

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

// A rig is a collector in this process.
type rig struct {
	*Server
	t      *testing.T
	socket string
	stop   func()
}

func newRig(t *testing.T, quota int64) *rig {
	dir := t.TempDir()
	r := &rig{t: t, socket: dir + "/s", Server: &Server{Config: Config{Dir: dir + "/copies", Quota: quota, Warn: func(string) {}}}}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) start() {
	server, err := New(r.Config)
	harness.Must(r.t, err)
	listener, err := Listen(r.socket)
	harness.Must(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(ctx, listener) })
	r.Server, r.stop = server, func() { cancel(); serving.Wait(); _ = server.lock.Close() }
}

// A run makes the lines of a log.
type run struct {
	name  string
	start []byte
	chain audit.Chain
	key   ed25519.PrivateKey
}

func newRun(at time.Time, members string) *run {
	id := fmt.Sprintf("%08x-0000-4000-8000-000000000000", rand.Uint32())
	r := &run{name: audit.FileName(at, id), key: ed25519.NewKeyFromSeed(make([]byte, 32))}
	members = fmt.Sprintf(`,"format":1,"run":%q%s,"key":%q`, id, members, base64.StdEncoding.EncodeToString(audit.PublicKey(r.key)))
	r.start, _, _ = r.chain.AppendSigned(nil, audit.RunStart, at, []byte(members), r.key)
	return r
}

func (r *run) notice(text string) []byte {
	line, _ := r.chain.Append(nil, diag.Notice, time.Now(), audit.AppendText([]byte(`,"reason":`), text))
	return line
}

func (r *run) end() []byte {
	line, _, _ := r.chain.AppendSigned(nil, audit.RunEnd, time.Now(), []byte(`,"status":0`), r.key)
	return line
}

func records(lines ...[]byte) string {
	all := bytes.Join(lines, nil)
	return fmt.Sprintf("records %d\n%s", len(all), all)
}

// talk sends text without ending it, and returns the answers until the collector closes the connection.
func (r *rig) talk(text string) string {
	conn, err := net.Dial("unix", r.socket)
	harness.Must(r.t, err)
	defer conn.Close()
	go func() { _, _ = io.WriteString(conn, text) }()
	_ = conn.SetDeadline(time.Now().Add(patience / 2))
	answers, _ := io.ReadAll(conn)
	return string(answers)
}

func (r *rig) path(of *run) string {
	return filepath.Join(r.hostDir(), fmt.Sprint(os.Getuid()), of.name)
}

func (r *rig) read(of *run) (all []*audit.Record, v audit.Verdict) {
	v, err := audit.ReadFile(r.path(of), audit.Trust{Keys: []ed25519.PublicKey{r.Key()}}, func(record *audit.Record) error {
		all = append(all, record)
		return nil
	})
	harness.Must(r.t, err)
	return all, v
}

func TestBadInputIsRefusedAtOnce(t *testing.T) {
	r := newRig(t, 1<<30)
	started := func(more func(*run) string) string {
		run := newRun(time.Now(), "")
		return greeting + run.name + "\n" + records(run.start) + more(run)
	}
	then := func(text string) string { return started(func(*run) string { return text }) }
	edited := func(old, replacement string) string {
		return started(func(run *run) string {
			return records(bytes.Replace(run.notice("x"), []byte(old), []byte(replacement), 1))
		})
	}
	fresh, backdated := newRun(time.Now(), ""), newRun(time.Now().Add(-time.Hour), "")
	for name, c := range map[string]struct{ sent, reason string }{
		"another protocol":       {"GET / HTTP/1.1\r\n", "not a message"},
		"an endless line":        {strings.Repeat("x", 1<<20), "not a message"},
		"a path for a name":      {greeting + "../0/" + fresh.name + "\n", "not the name"},
		"another run's name":     {greeting + backdated.name + "\n" + records(fresh.start), "not named after"},
		"a start in the past":    {greeting + backdated.name + "\n" + records(backdated.start), "not now"},
		"no start":               {greeting + newRun(time.Now(), "").name + "\n" + records(fresh.notice("x")), "where 1 was due"},
		"too many records":       {then("records 99999999999\n"), "over the limit"},
		"too much content":       {then("kept 99999999999 0 pack\n"), "over the limit"},
		"a negative size":        {then("records -1\n"), "not a message"},
		"a path for content":     {then("kept 1 0 ../x\nx"), "not the name"},
		"content named as a log": {then("kept 1 0 a.JSONL\nx"), "not the name"},
		"content past its end":   {then("kept 1 99999999999 pack\nx"), "continued at"},
		"half a record":          {edited("}\n", ""), "not a record"},
		"not JSON":               {edited(`"x"`, "x"), "not a record"},
		"not UTF-8":              {edited(`"x"`, "\"\xff\""), "not a record"},
		"deep nesting":           {edited(`"x"`, `"x","a":`+strings.Repeat("[", 1<<20)), "not a record"},
		"a second kind":          {edited(`"x"`, `"x","EVENT":"run.end"`), "not a record"},
		"a record left out":      {edited(`"seq":2`, `"seq":3`), "where 2 was due"},
		"a record after the end": {started(func(run *run) string { return records(run.end(), run.notice("x")) }), "follows the end"},
		"an oversized record":    {edited(`"x"`, `"`+strings.Repeat("x", 4<<20)+`"`), "longer than 4 MiB"},
	} {
		if got := strings.TrimPrefix(r.talk(c.sent), accepted); !strings.HasPrefix(got, refused) || !strings.Contains(got, c.reason) {
			t.Errorf("%s: got %q, want a refusal with %q", name, got, c.reason)
		}
	}
	r.stop()
	logs, err := audit.Find([]string{r.Dir}, "")
	harness.Must(t, err)
	for _, log := range logs {
		if v, _ := audit.ReadFile(log, audit.Trust{Keys: []ed25519.PublicKey{r.Key()}}, nil); v.Result != audit.Unsealed || v.Signed != 3 {
			t.Errorf("want the start, why it ended, and a signature: %s", v)
		}
	}
}

func TestTheUserIsTheSocketsWord(t *testing.T) {
	r := newRig(t, 1<<30)
	run := newRun(time.Now(), `,"user":"colleague","uid":4242,"USER":"colleague","uſer":"colleague","host":"elsewhere","serial":{"number":7},"collected":{"uid":1}`)
	if got := r.talk(greeting + run.name + "\n" + records(run.start, run.end())); got != accepted {
		t.Fatal(got)
	}
	all, v := r.read(run)
	start := all[0]
	if v.Result != audit.Intact || *start.UID != os.Getuid() || string(start.User) != nameOf(uint32(os.Getuid())) || string(start.Host) != r.host ||
		start.Serial.Number != 1 || start.Received.IsZero() || start.Collected.User != "colleague" || !start.Posed() {
		t.Errorf("%s\n%+v", v, start)
	}
}

// A killed collector leaves any prefix of its last write, and its run does not know how much.
func TestRepeatingAfterAKillLosesAndDoublesNothing(t *testing.T) {
	r, random := newRig(t, 1<<30), rand.New(rand.NewPCG(28, 1))
	for trial := range 20 {
		run := newRun(time.Now(), "")
		batch := "kept 4 0 pack\nkept" + records(run.notice("one"), run.notice("two"), run.notice("three"))
		conn, err := net.Dial("unix", r.socket)
		harness.Must(t, err)
		_, _ = io.WriteString(conn, greeting+run.name+"\n"+records(run.start)+batch)
		_, err = io.ReadFull(bufio.NewReader(conn), make([]byte, 2*len(accepted)))
		harness.Must(t, err)
		r.stop()
		_ = conn.Close()
		pack := strings.TrimSuffix(r.path(run), ".jsonl") + ".kept/pack"
		text, _ := os.ReadFile(r.path(run))
		first := bytes.IndexByte(text, '\n') + 1
		harness.Must(t, os.Truncate(r.path(run), int64(first+random.IntN(len(text)-first+1))))
		harness.Must(t, os.Truncate(pack, random.Int64N(5)))
		if trial%4 == 0 { // between raising the counter and naming the log
			harness.Must(t, os.Truncate(r.path(run), int64(first)))
			harness.Must(t, os.Rename(r.path(run), r.numbers.starting))
		}
		r.start()
		if got := r.talk(greeting + run.name + "\n" + batch + "kept 4 0 pack\nLIES" + records(run.end())); got != accepted+accepted {
			t.Fatal(got)
		}
		all, v := r.read(run)
		kept, _ := os.ReadFile(pack)
		if v.Result != audit.Intact || len(all) != 5 || all[1].Reason+all[2].Reason+all[3].Reason != "onetwothree" || string(kept) != "kept" || all[0].Serial.Number != int64(trial+1) {
			t.Fatalf("trial %d: %s; number %d; kept %q", trial, v, all[0].Serial.Number, kept)
		}
	}
}

func TestNothingIsAddedToARunThatWentAway(t *testing.T) {
	r, run := newRig(t, 1<<30), newRun(time.Now(), "")
	client, err := Dial(r.socket, run.name, "", nil)
	harness.Must(t, err)
	harness.Must(t, client.Send(append(run.start, run.notice("the last")...)))
	if got := r.talk(greeting + run.name + "\n"); !strings.Contains(got, "another connection") {
		t.Error(got)
	}
	client.Close()
	harness.Eventually(t, "the collector ends the log", func() bool {
		return strings.Contains(r.talk(greeting+run.name+"\n"+records(run.end())), "has ended that log")
	})
	if all, v := r.read(run); v.Result != audit.Unsealed || v.Signed != 4 || !strings.Contains(string(all[2].Reason), "went away") {
		t.Error(v)
	}
}

func TestEmptyFilesCountTowardsTheQuota(t *testing.T) {
	r, run := newRig(t, 64<<10), newRun(time.Now(), "")
	text := greeting + run.name + "\n" + records(run.start)
	for i := range 100 {
		text += fmt.Sprintf("kept 0 0 d%d/f\n", i)
	}
	if got := r.talk(text); !strings.Contains(got, "quota of 64 KiB") || spaceUsed(filepath.Dir(r.path(run))) > 64<<10 {
		t.Errorf("%q, with %d bytes used", got, spaceUsed(filepath.Dir(r.path(run))))
	}
}

func TestAContainersUIDsAreTheirHolders(t *testing.T) {
	file := t.TempDir() + "/subuid"
	harness.Must(t, os.WriteFile(file, []byte("daemon:700000:1000\n4242:800000:10\nnonsense\n4242:0:10\n"), 0o644))
	for uid, want := range map[uint32]uint32{700000: 1, 700999: 1, 701000: 701000, 699999: 699999, 800003: 4242, 0: 0} {
		if got := holderOf(uid, file); got != want {
			t.Errorf("uid %d counts as %d, want %d", uid, got, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"500M": 500 << 20, " 20 GiB": 20 << 30, "1tb": 1 << 40, "4096": 4096, "": 0, "0": 0, "-1G": 0, "G": 0, "1.5G": 0, "99999999T": 0} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
}
