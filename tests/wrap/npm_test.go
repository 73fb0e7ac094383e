package wrap_test

import (
	"fmt"
	"image/png"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

type args = harness.Args

// wrapped starts a server as MCP clients do: from the root directory.
func wrapped(l *harness.Lab, server ...string) *harness.Client {
	l.T.Helper()
	return l.MCP("/", append([]string{"ksupervise", "mcp", "--workspace", l.W, "--"}, server...)...)
}

// fileServer would, left to itself, serve the directories beside the workspace too.
func fileServer(l *harness.Lab) []string {
	return []string{harness.Node(l.T, "node_modules/.bin/mcp-server-filesystem"), filepath.Dir(l.W), l.W}
}

func TestFileServer(t *testing.T) {
	l := newLab(t)
	secret, inside := l.Write(l.O+"/secret", "key-7731"), l.Write("notes", "plate")
	l.Run("ln", "-s", secret, "link").Exit(0)
	outside := []struct {
		tool string
		args args
	}{
		{"read_text_file", args{"path": secret}},
		{"read_text_file", args{"path": l.Path("link")}},
		{"get_file_info", args{"path": secret}},
		{"list_directory", args{"path": l.O}},
		{"list_directory", args{"path": filepath.Dir(l.W)}},
		{"write_file", args{"path": l.O + "/new", "content": "x"}},
		{"create_directory", args{"path": l.O + "/dir"}},
		{"move_file", args{"source": inside, "destination": l.O + "/notes"}},
	}

	c := wrapped(l, fileServer(l)...)
	if !strings.HasPrefix(c.Instructions, "SANDBOX MODE is ON") || !strings.Contains(c.Instructions, l.W) {
		t.Errorf("instructions: %s", c.Instructions)
	}
	for name, tool := range c.Tools() {
		if strings.Contains(tool.Description, "\n\nSANDBOX MODE: ") == (name == "list_allowed_directories") {
			t.Errorf("%s: %s", name, tool.Description)
		}
	}
	for _, result := range []harness.ToolResult{
		c.Call("read_text_file", args{"path": inside}).OK("plate"),
		c.Call("write_file", args{"path": l.Path("made"), "content": "x"}).OK(),
		c.Call("read_text_file", args{"path": l.Path("absent")}),
	} {
		if len(result.Content) != 1 || result.Meta != nil {
			t.Errorf("false alarm: %+v", result)
		}
	}
	if strings.Contains(c.Stderr(), "cli.sandbox-") {
		t.Errorf("false alarm: %s", c.Stderr())
	}
	for range 2 { // a repeat is printed only once, but every call is told
		for _, call := range outside {
			if text := c.Call(call.tool, call.args).Refused(diag.PathDenied).Text(); strings.Contains(text, "key-7731") {
				t.Errorf("leaked: %s", text)
			}
		}
	}
	c.Close()
	g := sealedLog(l)
	g.ties("read_text_file", inside, "allow")
	g.ties("write_file", l.Path("made"), "allow")
	g.ties("read_text_file", l.O, "deny")
	g.ties("list_directory", filepath.Dir(l.W), "deny")
	l.Run("ksupervise", "audit", "report", g.file, "-o", "report.html").Exit(0)
	rows := strings.Split(l.Read("report.html"), "<tr")
	for _, cell := range []string{"write_file", "made"} {
		if !slices.ContainsFunc(rows, func(row string) bool { return strings.Contains(row, cell+"<") && strings.Contains(row, "call 2<") }) {
			t.Errorf("the report does not show %s with its call", cell)
		}
	}

	native := l.MCP("/", fileServer(l)...)
	for _, call := range outside {
		native.Call(call.tool, call.args).OK()
	}
	native.Close()
}

func TestFiftyOverlappingCalls(t *testing.T) {
	l := newLab(t)
	c := wrapped(l, fileServer(l)...)
	var files []string
	for i := range 50 {
		files = append(files, l.Write(fmt.Sprintf("%s/%d", []string{l.W, l.O}[i%2], i), fmt.Sprint("content ", i)))
	}
	var results []func() harness.ToolResult
	for _, file := range files {
		results = append(results, c.Start("read_text_file", args{"path": file}))
	}
	for i, result := range results {
		if i%2 == 0 {
			result().OK(fmt.Sprint("content ", i))
		} else {
			result().Refused(diag.PathDenied, l.O)
		}
	}
	c.Close()
	if calls := sealedLog(l).calls("start"); len(calls) != 50 {
		t.Errorf("%d calls in the log", len(calls))
	}
}

func TestServerThatStartsChromium(t *testing.T) {
	l := newLab(t)
	l.Env = append(l.Env, "KERNELCAD_SANDBOX_READ_PATHS="+harness.Node(t, ""))
	c := wrapped(l, "node", harness.Node(t, "player-server.js"))
	if result := c.Call("render", args{"output_path": "view.png"}).OK(); len(result.Content) != 1 || strings.Contains(c.Stderr(), "cli.sandbox-") {
		t.Errorf("false alarm: %s", result.Text())
	}
	picture, err := png.Decode(strings.NewReader(l.Read("view.png")))
	harness.Must(t, err)
	if r, g, b, _ := picture.At(32, 32).RGBA(); r != 0 || g != 0xffff || b != 0 {
		t.Errorf("WebGL did not draw: %v", picture.At(32, 32))
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer listener.Close()
	connect := fmt.Sprintf(`python3 -c 'import socket; socket.create_connection(("127.0.0.1", %d))'`, listener.Addr().(*net.TCPAddr).Port)
	copyOut := "sh -c 'cp view.png " + l.O + "/view.png; exit $?'; exit $?"
	c.Call("helper", args{"script": connect}).Refused(diag.NetworkDenied, listener.Addr().String(), "the helper failed")
	c.Call("helper", args{"script": copyOut}).Refused(diag.PathDenied, "cp (pid", "--write "+l.O, "the helper failed")
	if result := c.Call("helper", args{"script": "mkdir " + l.O + "/cache; true"}).OK("SANDBOX MODE: ", l.O+"/cache"); result.Meta["ksupervise/refusals"] == nil {
		t.Errorf("no _meta: %+v", result)
	}
	c.Close()
	sealedLog(l).ties("render", l.Path("view.png"), "allow")
	l.Sh(connect).Exit(0)
	l.Sh(copyOut).Exit(0)
}

func TestLauncherThatDownloadsFailsAtOnce(t *testing.T) {
	l := newLab(t)
	for _, launcher := range []string{"npx -y", "uvx"} {
		l.Sh("ksupervise mcp -- "+launcher+" absent-server").Exit(125).Says(diag.CommandRefused, "Install the server first")
	}
	l.Sh("ksupervise mcp -- npx absent-server").Exit(1).Says("ENOTCACHED")
}
