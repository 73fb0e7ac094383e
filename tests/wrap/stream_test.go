package wrap_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "embed"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

//go:embed testdata/server.py
var serverSource string

func scripted(l *harness.Lab) []string {
	return []string{"python3", l.Write("server.py", serverSource)}
}

func request(id int, code string) string {
	line, _ := json.Marshal(args{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": args{"name": "run", "arguments": args{"code": code}}})
	return string(line) + "\n"
}

// feed runs a command with the lines as its whole input.
func feed(l *harness.Lab, argv []string, lines ...string) harness.Result {
	l.T.Helper()
	cmd := l.Command(argv...)
	cmd.Stdin = strings.NewReader(strings.Join(lines, ""))
	return l.Finish(cmd)
}

func supervised(l *harness.Lab) []string {
	return append([]string{"ksupervise", "mcp", "--"}, scripted(l)...)
}

func TestEveryLineIsJSONRPC(t *testing.T) {
	l := newLab(t)
	secret := l.Write(l.O+"/secret", "x")
	r := feed(l, supervised(l),
		"not json\n",
		request(1, fmt.Sprintf(`print("starting"); open(%q)`, secret)),
		request(2, `print("no line end", end=""); answer("two")`),
		request(3, `print("x" * (65 << 20)); answer("x" * (65 << 20))`),
		request(4, `time.sleep(0.2); answer("after the end of input")`),
	).Exit(0).Says("ERROR ["+diag.PathDenied+"]", "starting").Prints("-32700", diag.PathDenied, "two", "64 MiB", "after the end of input")
	ids := ""
	for line := range strings.Lines(r.Stdout) {
		var m struct {
			JSONRPC string
			ID      json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &m); err != nil || m.JSONRPC != "2.0" {
			t.Errorf("on stdout: %.200s", line)
		}
		ids += string(m.ID) + " "
	}
	if ids != "null 1 2 3 4 " {
		t.Errorf("answers to: %s", ids)
	}
	sealedLog(l).ties("run", secret, "deny")
}

func TestLargeResultIsIdentical(t *testing.T) {
	l := newLab(t)
	call := request(1, `answer("é\"0123456789<\\ " * 1_500_000)`)
	native, relayed := feed(l, scripted(l), call).Exit(0), feed(l, supervised(l), call).Exit(0).NoAlarm()
	if len(native.Stdout) < 30<<20 || relayed.Stdout != native.Stdout {
		t.Errorf("%d bytes without the wrapper, and %d different ones with it", len(native.Stdout), len(relayed.Stdout))
	}
}

func TestServerDiesInACall(t *testing.T) {
	l := newLab(t)
	// The child keeps the server's stdout open.
	feed(l, supervised(l), request(1, `os.system("sleep 300 &"); os._exit(3)`), request(2, "")).
		Exit(3).Prints(`"id":1,"error"`, "ended before it answered")
	sealedLog(l)
}

func TestServerClosesItsOutput(t *testing.T) {
	l := newLab(t)
	c := wrapped(l, scripted(l)...)
	if result := c.Call("run", args{"code": "os.close(1)"}); !strings.Contains(result.RPCError, "ended before it answered") {
		t.Errorf("%+v", result)
	}
	c.Close()
	sealedLog(l)
}

func TestServerThatCannotStart(t *testing.T) {
	l := newLab(t)
	l.Run("ksupervise", "mcp", "--", "absent-server").Exit(127).Says("absent-server")
	l.Run("ksupervise", "mcp").Exit(125)
	l.Sh("cd / && ksupervise mcp -- cat").Exit(125).Says("--workspace")
}

func TestCancellation(t *testing.T) {
	l := newLab(t)
	c := wrapped(l, scripted(l)...)
	if result := c.Cancel("run", args{"code": `progress(); notice = next(sys.stdin)`}); result.RPCError == "" {
		t.Errorf("not cancelled: %+v", result)
	}
	c.Call("run", args{"code": "answer(notice)"}).OK("notifications/cancelled")
	c.Close()
	if ends := sealedLog(l).calls("end"); len(ends) != 2 || !ends[0].Failed || ends[1].Failed {
		t.Errorf("%+v", ends)
	}
}

// stubborn are starts of a call that then sleeps for an hour. A wrapper that waited for
// the call, or for a terabyte to be hashed, would hang on the fastest machine.
var stubborn = map[string]string{
	"a server that ends":             "",
	"a server that ignores signals":  "signal.signal(2, signal.SIG_IGN); signal.signal(15, signal.SIG_IGN)",
	"with a huge file still to hash": `open("huge", "w").truncate(1 << 40)`,
}

const thenSleep = "\nopen('started', 'w').close(); time.sleep(3600)"

func TestImpatientShutdownLeavesASealedLog(t *testing.T) {
	for name, code := range stubborn {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			c := wrapped(l, scripted(l)...)
			result := c.Start("run", args{"code": code + thenSleep})
			harness.Eventually(t, "the call starts", func() bool { return l.Exists("started") })
			c.Kill()
			if r := result(); r.RPCError == "" {
				t.Errorf("%+v", r)
			}
			if ends := sealedLog(l).calls("end"); len(ends) != 1 || !ends[0].Failed {
				t.Errorf("%+v", ends)
			}
		})
	}
}

func TestClientStopsReading(t *testing.T) {
	type client struct {
		stdin, stdout, stderr *os.File
		process               *os.Process
	}
	for name, then := range map[string]func(client) error{
		"and closes its pipes":  func(c client) error { return errors.Join(c.stdout.Close(), c.stderr.Close()) },
		"and closes stdin":      func(c client) error { return c.stdin.Close() },
		"and sends one SIGTERM": func(c client) error { return c.process.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			pipe := func() (r, w *os.File) {
				r, w, err := os.Pipe()
				harness.Must(t, err)
				t.Cleanup(func() { _, _ = r.Close(), w.Close() })
				return r, w
			}
			var c client
			cmd := l.Command(supervised(l)...)
			cmd.Stdin, c.stdin = pipe()
			c.stdout, cmd.Stdout = pipe()
			c.stderr, cmd.Stderr = pipe()
			harness.Must(t, cmd.Start())
			c.process = cmd.Process
			hung := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
			for id := range 4 {
				_, err := c.stdin.WriteString(request(id, fmt.Sprintf(`answer("x" * (2 << 20)); print("noise"); os.system("mkdir %s/%d")`, l.O, id)))
				harness.Must(t, err)
			}
			_, err := bufio.NewReader(c.stdout).ReadByte()
			harness.Must(t, errors.Join(err, then(c)))
			_ = cmd.Wait() // any status will do
			if !hung.Stop() {
				t.Fatal("hung")
			}
			sealedLog(l)
		})
	}
}

// The server reads one message to a line, as those of the official SDKs do.
func TestBatch(t *testing.T) {
	l := newLab(t)
	secret := l.Write(l.O+"/secret", "x")
	batch := "[" + request(1, `answer("one")`) + "," + request(2, fmt.Sprintf(`open(%q)`, secret)) + "]"
	r := feed(l, supervised(l), strings.ReplaceAll(batch, "\n", "")+"\n").Exit(0).Prints(`"one"`, diag.PathDenied)
	var answers []struct{ ID int }
	if err := json.Unmarshal([]byte(r.Stdout), &answers); err != nil || fmt.Sprint(answers) != "[{1} {2}]" {
		t.Errorf("%v: %s", err, r.Stdout)
	}
	if ends := sealedLog(l).calls("end"); len(ends) != 2 || ends[0].Failed || !ends[1].Failed {
		t.Errorf("%+v", ends)
	}
}
