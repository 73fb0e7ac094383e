package agent_test

import (
	"strings"
	"testing"

	"ksupervise/diag"
)

func TestARunInsideARunJoinsIt(t *testing.T) {
	l := newLab(t)
	l.Write(l.O+"/a", "vendor")
	l.Sh("mkdir sub && ksupervise --hide .env sh -c 'cd sub && ksupervise --hide .env --workspace $W sh -c \"echo x > b; exit 7\"'").Exit(7).NoAlarm()
	if starts := records(l, "run.start"); len(starts) != 1 || !l.Exists("sub/b") {
		t.Errorf("%d logs", len(starts))
	}
	l.Sh("ksupervise ksupervise --read $O cat $O/a").Exit(1).Says("--read "+l.O, "has no effect", diag.PathDenied)
	l.Sh("ksupervise ksupervise no-such-program").Exit(127)
}

func TestANarrowerRunDoesNotStart(t *testing.T) {
	l := newLab(t)
	l.Write("sub/.env", "x")
	for _, flag := range []string{"--hide .env", "--protect data", "--workspace " + l.W + "/sub", "--keep", "--watch strict", "--allow-loopback=false", "--audit " + l.W + "/log"} {
		// The person is told although the inner run's own output is lost, as an MCP server's is.
		l.Sh("ksupervise --allow-loopback sh -c 'ksupervise "+flag+" touch started 2>/dev/null'").Exit(125).Says(flag, "did not start")
		if l.Exists("started") {
			t.Fatal(flag)
		}
	}
}

func TestAnInnerServersCallsAreInTheOuterLog(t *testing.T) {
	l := newLab(t)
	secret := l.Write(l.O+"/part.kcad.ts", "return box(1, 2, 3)")
	c := l.MCP(l.W, "ksupervise", "--keep", "ksupervise", "--keep", "kernelcad", "mcp", "--workspace", l.W)
	c.Call("export", map[string]any{"code": "return box(1, 2, 3)", "format": "step", "output_path": "a.step"}).OK()
	if text := c.Call("evaluate_script", map[string]any{"file": secret}).Text(); !strings.Contains(text, diag.PathDenied) {
		t.Error(text)
	}
	c.Close()
	calls := records(l, "mcp.call")
	if len(calls) != 4 || calls[0].Tool != "export" || calls[0].ArgumentsSHA256 == "" || calls[0].PID == 0 || !calls[3].Failed {
		t.Errorf("%+v", calls)
	}
	l.Sh("ksupervise audit origin a.step").Exit(0).Prints("export")
}
