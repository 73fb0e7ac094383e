// Package mcp tests kernelcad's MCP server with the official TypeScript SDK's client.
package mcp

import (
	"bytes"
	"encoding/base64"
	"image/png"
	"math"
	"os"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

type args = harness.Args

const (
	beam = `return box(param('length', 100), 10, 10);`
	url  = "http://127.0.0.1:1/part.step"
)

// start connects to the supervised server, started from / as clients do.
func start(t *testing.T, env ...string) (*harness.Lab, *harness.Client) {
	t.Parallel()
	l := harness.NewLab(t)
	l.Env = append(l.Env, env...)
	l.Write("beam.kcad.ts", beam)
	return l, l.MCP("/", "ksupervise", "kernelcad", "mcp", "--workspace", l.W)
}

// at returns a member of a result, by keys and indexes.
func at(r harness.ToolResult, path ...any) (value any) {
	value = r.StructuredContent
	for _, step := range path {
		if key, ok := step.(string); ok {
			value = value.(map[string]any)[key]
		} else {
			value = value.([]any)[step.(int)]
		}
	}
	return value
}

func near(t *testing.T, got any, want, share float64) {
	t.Helper()
	if number, _ := got.(float64); math.Abs(number-want) > share*want {
		t.Errorf("got %v, want %g", got, want)
	}
}

// pictures demands that the reply carries each image that it lists, as it is on disk.
func pictures(t *testing.T, l *harness.Lab, r harness.ToolResult) (count int) {
	t.Helper()
	for i, item := range r.Content[1:] {
		data, err := base64.StdEncoding.DecodeString(item.Data)
		harness.Must(t, err)
		_, err = png.Decode(bytes.NewReader(data))
		harness.Must(t, err)
		if count++; item.MimeType != "image/png" || l.Read(at(r, "images", i, "path").(string)) != string(data) {
			t.Errorf("image %d is not the file that the result names", i)
		}
	}
	return count
}

func sealed(l *harness.Lab) {
	l.T.Helper()
	l.Sh("ksupervise audit verify $HOME/.local/state/ksupervise").Exit(0)
}

func quiet(t *testing.T, c *harness.Client) {
	t.Helper()
	if strings.Contains(c.Stderr(), "cli.sandbox-") {
		t.Errorf("false alarm: %s", c.Stderr())
	}
}

func TestModelRenderAnalyseExport(t *testing.T) {
	l, c := start(t)
	near(t, at(c.Call("evaluate_script", args{"code": beam}).OK(), "sceneSummary", "volume"), 10000, 1e-9)

	r := c.Call("render_preview", args{"file": "beam.kcad.ts", "width": 200, "height": 200}).OK(l.W + "/.kernelcad-sandbox/")
	if n := pictures(t, l, r); n != 4 || r.Progress == 0 {
		t.Errorf("%d pictures, %d progress notifications", n, r.Progress)
	}

	r = c.Call("run_fea", args{
		"file": "beam.kcad.ts", "material": "mild-steel", "fixed": "left", "loads": []args{{"faces": args{"atX": 100}, "force": []int{0, 0, -100}}},
		"refine": false, "output_dir": "fea",
	}).OK()
	near(t, at(r, "summary", "maxDisplacementMm"), 100*1e6/(3*200000*1e4/12), 0.02) // F L^3 / 3 E I
	if pictures(t, l, r) == 0 || !l.Exists("fea/fea-summary.json") || r.Progress < 3 {
		t.Errorf("run_fea: %d progress notifications; %s", r.Progress, r.Text())
	}

	r = c.Call("export", args{"target": "model", "file": "beam.kcad.ts", "format": "step", "output_path": "out/beam.step"}).OK()
	near(t, at(r, "byte_count"), float64(len(l.Read("out/beam.step"))), 0)
	near(t, at(c.Call("inspect", args{"of": "step", "file": "out/beam.step"}).OK(), "report", "solids", 0, "volumeMm3"), 10000, 1e-6)
	quiet(t, c)

	c.Call("export", args{"code": beam, "format": "step", "output_path": "../beam.step"}).Refused(diag.PathDenied, "export: output_path", "check-file-path")
	c.Call("import_step", args{"url": url}).Refused(diag.NetworkDenied, "content_base64")
	c.Call("send_to_printer", args{"gcode_path": "a.gcode", "protocol": "octoprint", "host": "127.0.0.1"}).Refused(diag.CommandRefused)
	c.Close()
	sealed(l)
	l.Sh("ksupervise audit show --json --decision deny").Prints(diag.PathDenied, diag.NetworkDenied, diag.CommandRefused)
	l.Sh("ksupervise audit show --json --call 4").Prints(`"tool":"export"`, l.W+"/out/beam.step")
}

func TestTheOtherTools(t *testing.T) {
	l, c := start(t)
	const pair = `const a = assembly('pair'); a.part('left', box(10, 10, 10)); a.part('right', box(10, 10, 10), {at: [5, 0, 0]}); return a.model();`
	c.Call("export", args{"target": "part", "code": pair, "output_dir": "parts"}).OK("parts/left.stl", "parts/right.stl")
	c.Call("export", args{"target": "part", "code": pair, "part": "left", "output_path": "left.STEP"}).OK(`"format":"step"`)
	r := c.Call("mesh_boolean", args{"operation": "union", "a": args{"file": "parts/left.stl"}, "b": args{"file": "file://" + l.W + "/parts/right.stl"}}).OK()
	near(t, at(r, "volumeMm3"), 1500, 1e-6)
	r = c.Call("import_step", args{"content_base64": at(r, "data_base64"), "file_name": "A.STL", "name": `it's "one"`, "output_dir": "."}).OK()
	near(t, at(r, "bbox", "max", 0), 15, 1e-6)
	near(t, at(c.Call("inspect", args{"of": "mass", "file": at(r, "script_path"), "density": 2000}).OK(), "mass", "massKg"), 0.003, 1e-6)

	id := at(c.Call("find_part", args{"query": "608"}).OK(), "results", 0, "id")
	step := l.Read(at(c.Call("fetch_part", args{"id": id}).OK(l.W+"/.kernelcad-sandbox/cache/"), "cachePath").(string))
	r = c.Call("import_step", args{"content_base64": []byte(step)}).OK()
	near(t, at(c.Call("evaluate_script", args{"code": at(r, "code")}).OK(), "sceneSummary", "size", 0), 22, 1e-6)

	r = c.Call("diff_geometry", args{"baseFile": "beam.kcad.ts", "params": args{"length": 110}}).OK(`"resized"`)
	near(t, at(r, "bodies", 0, "addedMm3"), 1000, 1e-6)
	near(t, at(c.Call("inspect", args{"of": "faces", "code": beam, "query": args{"byNormal": "X"}}).OK(), "faces", 0, "area"), 100, 1e-6)
	for of, want := range map[string]string{"shape": "surfaceArea", "features": "box_1", "params": "length", "edges": "LINE", "holes": `"holes":[]`, "mates": `"mates":[]`} {
		c.Call("inspect", args{"of": of, "code": beam}).OK(want)
	}
	near(t, at(c.Call("inspect", args{"of": "assembly", "code": pair}).OK("pair"), "parts", 1, "bbox", "max", 0), 15, 1e-6)

	r = c.Call("capture_animation", args{"file": "beam.kcad.ts", "turntable": true, "duration_ms": 1000, "fps": 4, "width": 128, "height": 128, "output_path": "beam.mp4"}).OK()
	if !strings.Contains(l.Read("beam.mp4"), "ftyp") || r.Progress < 4 {
		t.Errorf("capture_animation: %d progress notifications; %s", r.Progress, r.Text())
	}

	for _, failure := range []struct {
		tool string
		args args
		want string
	}{
		{"evaluate_script", args{"code": "\nreturn box(1, 2"}, `"line":2`},
		{"evaluate_script", args{"file": "missing.kcad.ts"}, "cli.file-read"},
		{"import_step", args{"content_base64": []byte("no STEP"), "output_dir": "junk"}, "STEP"},
		{"import_step", args{"content_base64": []byte(step), "name": "beam", "output_dir": "."}, "cli.output-exists"},
		{"fetch_part", args{"query": "screw"}, "parts.ambiguous"},
		{"mesh_boolean", args{"operation": "union", "a": args{"file": "parts/left.stl"}, "b": args{"file": "parts/right.stl"}, "output_path": "parts"}, "is a directory"},
		{"mesh_boolean", args{"operation": "union", "a": args{"file": "parts/left.stl"}, "b": args{"file": "parts/right.stl"}, "output_path": "beam.kcad.ts"}, "named like a script"},
	} {
		if r := c.Call(failure.tool, failure.args); r.IsError || at(r, "ok") != false || at(r, "output_path") != nil || !strings.Contains(r.Text(), failure.want) {
			t.Errorf("%s: want an ordinary failure with %s, got %+v", failure.tool, failure.want, r)
		}
	}
	if l.Exists("junk") || l.Read("beam.kcad.ts") != beam {
		t.Error("a failed import changed the workspace")
	}
	quiet(t, c)
	c.Close()
}

func TestRefusals(t *testing.T) {
	l, c := start(t)
	harness.Must(t, os.Symlink(l.O, l.Path("door")))
	l.Write(l.H+"/a.kcad.ts", beam)
	native := l.MCP(l.W, "kernelcad", "mcp")
	for _, format := range []string{"step", "stl"} {
		native.Call("export", args{"code": beam, "format": format, "output_path": "door/a." + format}).OK()
	}
	type call struct {
		tool string
		args args
	}
	refused := func(code string, calls ...call) {
		t.Helper()
		for _, call := range calls {
			if r := c.Call(call.tool, call.args).Refused(code, `"workspaceRoot":"`+l.W); len(r.Content) != 1 {
				t.Errorf("%s: want one text item, got %s", call.tool, r.Text())
			}
		}
	}
	const load = "return await lib.fromSTEP('door/a.step')"
	outside := []call{
		{"evaluate_script", args{"file": "~/a.kcad.ts"}},
		{"evaluate_script", args{"code": load}},
		{"diff_geometry", args{"baseCode": load, "code": beam}},
		{"diff_geometry", args{"baseFile": "file://" + l.H + "/a.kcad.ts", "code": beam}},
		{"export", args{"target": "part", "code": beam, "output_dir": "door"}},
		{"mesh_boolean", args{"operation": "union", "a": args{"data": []byte(l.Read("door/a.stl"))}, "b": args{"file": "door/a.stl"}}},
		{"render_preview", args{"code": beam, "out_dir": "door/new", "views": []string{"iso"}, "width": 64, "height": 64}},
		{"capture_animation", args{"code": beam, "frames_dir": "..", "turntable": true, "duration_ms": 1000, "fps": 2, "width": 64, "height": 64}},
		{"run_fea", args{
			"code": beam, "output_dir": l.O + "/fea", "material": "pla", "fixed": "left", "loads": []args{{"faces": "right", "force": []int{1, 0, 0}}},
			"mesh_size": 20, "refine": false, "heatmaps": false,
		}},
	}
	refused(diag.PathDenied, outside...)
	// These work nowhere: outside sandbox mode, too, no tool downloads or prints.
	refused(diag.NetworkDenied,
		call{"evaluate_script", args{"code": "return await lib.fromSTEP('" + url + "')"}},
		call{"render_preview", args{"code": beam, "environment": url}},
		call{"render_preview", args{"code": beam, "base_url": url}},
		call{"import_step", args{"upload": args{"download_url": url}}},
		call{"find_part", args{"partsBaseUrl": url}},
		call{"fetch_part", args{"parts_base_url": url}},
		call{"fetch_part", args{"model": args{"url": url}}},
	)
	refused(diag.CommandRefused, call{"send_to_printer", nil})
	if entries, _ := os.ReadDir(l.O); len(entries) != 2 {
		t.Errorf("written outside: %v", entries)
	}
	c.Close()
	for _, call := range outside {
		native.Call(call.tool, call.args).OK()
	}
	native.Close()
}

func TestWhatAnAgentIsTold(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	for _, command := range []string{
		"ksupervise kernelcad mcp --workspace w", "kernelcad mcp --sandbox --workspace w", "env KERNELCAD_SANDBOX=1 KERNELCAD_WORKSPACE=w kernelcad mcp",
	} {
		c := l.MCP(l.W+"/..", strings.Fields(command)...)
		if c.Name != "kernelcad" || c.Title != "kernelCAD (sandbox mode)" || strings.Count(c.Instructions, "SANDBOX MODE is ON") != 1 ||
			!strings.Contains(c.Instructions, l.W) || !strings.Contains(c.Instructions, "content_base64") {
			t.Errorf("%s: %s, %s, %s", command, c.Name, c.Title, c.Instructions)
		}
		tools := c.Tools()
		for name, want := range map[string]string{"export": "output_path", "mesh_boolean": "a.file", "fetch_part": "model.url", "send_to_printer": "MODE: unavailable"} {
			if _, note, _ := strings.Cut(tools[name].Description, "\n\nSANDBOX"); !strings.Contains(note, want) || strings.Contains(note, "\n") {
				t.Errorf("%s: want a last line with %s in %q", command, want, tools[name].Description)
			}
		}
		c.Call("find_part", args{"query": "M3 nut"}).OK()
		c.Close()
		l.Sh("ksupervise audit show --json").Prints(`"tool":"find_part"`)
	}
	sealed(l)

	c := l.MCP(l.W, "kernelcad", "mcp")
	tools := c.Tools()
	if c.Title != "" || c.Instructions != "" || len(tools) < 17 || strings.Contains(tools["export"].Description, "SANDBOX") {
		t.Errorf("outside sandbox mode: %q, %q, %v", c.Title, c.Instructions, tools)
	}
	c.Call("export", args{"code": beam, "format": "stl", "output_path": "~/beam.stl"}).OK(l.H + "/beam.stl")
	if r := c.Call("import_step", args{"url": url}); r.IsError || at(r, "errorCode") != "cli.not-in-this-build" {
		t.Errorf("outside sandbox mode: %s", r.Text())
	}
	c.Close()
}

func TestAVetoInAHelperReachesTheAgent(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	l.Write("kernel", "#!/bin/sh\ntouch $O/licence.lock && exec occt-draw \"$@\"\n")
	l.Sh("chmod +x kernel").Exit(0)
	l.Env = append(l.Env, "KERNELCAD_OCCT_DRAW="+l.W+"/kernel")
	// The second has no wrapper.
	for _, command := range []string{"ksupervise kernelcad mcp", "ksupervise env kernelcad mcp"} {
		c := l.MCP(l.W, strings.Fields(command)...)
		for range 2 {
			c.Call("evaluate_script", args{"code": beam}).Refused(diag.PathDenied, "touch (pid ", l.O+"/licence.lock", "--write ")
		}
		if r := c.Call("evaluate_script", args{"code": "throw 1"}); r.IsError {
			t.Errorf("an earlier refusal was blamed: %s", r.Text())
		}
		c.Close()
	}
	l.MCP(l.W, "kernelcad", "mcp").Call("evaluate_script", args{"code": beam}).OK()
}

func TestCancelAndKill(t *testing.T) {
	l, c := start(t)
	if r := c.Cancel("evaluate_script", args{"code": "for (;;);"}); r.RPCError == "" || r.Progress == 0 {
		t.Fatalf("not cancelled: %+v", r)
	}
	c.Call("evaluate_script", args{"code": beam}).OK()

	film := c.Start("capture_animation", args{"file": "beam.kcad.ts", "turntable": true, "duration_ms": 60000, "output_path": "beam.mp4"})
	harness.Eventually(t, "the browser starts", func() bool {
		return strings.Contains(l.Sh("cat $HOME/.local/state/ksupervise/*.jsonl $HOME/.local/state/ksupervise/*/*.jsonl").Stdout, "--type=")
	})
	c.Kill()
	if r := film(); r.RPCError == "" || l.Exists("beam.mp4") {
		t.Errorf("the film outlived the server: %+v", r)
	}
	sealed(l)
}

// TestAPipedSession ends stdin at once, so every call that is not cancelled runs to its end.
func TestAPipedSession(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	call := func(id, tool, arguments string) string {
		return `{"jsonrpc":"2.0","id":"` + id + `","method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + "}}\n"
	}
	l.Write("session", call("slow", "export", `{"code":"for (const t = Date.now(); Date.now() < t + 20000;); return box(1, 1, 1)","format":"stl","output_path":"slow.stl"}`)+
		call("in", "evaluate_script", `{"file":"/dev/stdin"}`)+
		call("out", "export", `{"code":"return box(1, 1, 1)","format":"step","output_path":"/dev/stdout"}`)+
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"slow"}}`+"\n"+
		`{"jsonrpc":"2.0","id":"new","method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
		`"io.modelcontextprotocol/clientInfo":{"name":"tests","version":"1"},"io.modelcontextprotocol/clientCapabilities":{}}}}`+"\n")
	r := l.Sh("cat session | ksupervise env kernelcad mcp 2>errors | cat").Prints(`"id":"in"`, `"id":"out"`, "byte_count", "SANDBOX MODE is ON")
	if strings.Count(r.Stdout, "\n") != 3 || l.Exists("slow.stl") || !strings.Contains(l.Read("errors"), "ISO-10303") {
		t.Errorf("want three responses, no slow.stl, and the STEP text on stderr; got %s", r.Stdout)
	}
}
