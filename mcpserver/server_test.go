package mcpserver

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// plainArguments hold text or objects without a path or URL, in whichever tool.
var plainArguments = strings.Fields(`a.data b.data baseCode category code content_base64 family feature_id fixed focus hide id
	loads.faces loads.name material model.license model.sha256 model.source name params part pose query standard study tag`)

// open returns the names of the arguments that could hold any text.
func open(s *schema, name string) (names []string) {
	switch {
	case s.Items != nil:
		return open(s.Items, name)
	case s.Properties != nil:
		for key, property := range s.Properties {
			names = append(names, open(property, strings.TrimPrefix(name+"."+key, "."))...)
		}
	case len(s.Enum) == 0 && !slices.Contains([]string{"boolean", "integer", "number"}, s.Type):
		names = []string{name}
	}
	return names
}

func TestEveryArgumentIsClassified(t *testing.T) {
	if len(tools) != len(sandbox.Tools) {
		t.Errorf("there are %d tools, and %d rows in sandbox.Tools", len(tools), len(sandbox.Tools))
	}
	for _, tool := range tools {
		rule, listed := sandbox.Tools[tool.name]
		if _, err := tool.schema.compile(); err != nil || !listed {
			t.Errorf("%s: schema error %v; in sandbox.Tools: %v, %+v", tool.name, err, listed, rule)
		}
		if rule.Refused != "" {
			continue
		}
		names := open(tool.schema, "")
		for _, name := range names {
			if rule.Args[name] == 0 && !slices.Contains(plainArguments, name) {
				t.Errorf("%s: %s is not classified in sandbox.Tools", tool.name, name)
			}
		}
		for name := range rule.Args {
			if !slices.Contains(names, name) {
				t.Errorf("%s has no %s, which sandbox.Tools lists", tool.name, name)
			}
		}
	}
}

func TestExportOffersEveryFormat(t *testing.T) {
	export := tools[slices.IndexFunc(tools, func(t *tool) bool { return t.name == "export" })]
	if got := export.schema.Properties["format"].Enum; !slices.Equal(got, append(slices.Clone(model.Formats), "gcode")) {
		t.Errorf("got %v, want %v", got, model.Formats)
	}
}

func serve(t *testing.T, in io.Reader) []string {
	t.Helper()
	var out bytes.Buffer
	if err := Serve(t.Context(), Config{}, in, &out); err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(out.String()), "\n")
}

func request(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + "}}\n"
}

func TestArgumentsAreValidated(t *testing.T) {
	for _, c := range [][3]string{
		{"inspect", `{"code":"1"}`, "missing property 'of'"},
		{"inspect", `{"of":"colour"}`, "'/of': value must be one of 'shape'"},
		{"inspect", `[]`, "must be an object"},
		{"inspect", `{"of":"Shape"}`, "either file or code"},
		{"inspect", `{"of":"part-stats","code":"1","feature_id":"box_1"}`, "take a feature_id"},
		{"inspect", `{"of":"shape","code":"1","density":7800}`, "only mass"},
		{"inspect", `{"of":"step","file":"a.step","params":{"a":1}}`, "no code or params"},
		{"diff_geometry", `{"baseCode":"1","code":"1","out_dir":"d"}`, "needs render"},
		{"export", `{"code":"1","format":"step","Output_Path":"../a"}`, "'Output_Path' not allowed"},
		{"export", `{"code":"1","format":"step"}`, "needs format and output_path"},
		{"export", `{"code":"return box(1, 1, 1)","format":"step","output_path":"a.kcad.ts"}`, "named like a script"},
		{"evaluate_script", `{"script":"a.kcad.ts"}`, "path as 'file', or its text as 'code'"},
		{"render_preview", `{"code":"1","width":1}`, "'/width': minimum"},
		{"render_preview", `{"code":"1","views":["side"]}`, "'/views/0'"},
		{"run_fea", `{"code":"1","loads":[{"faces":"top","force":[1,2]}]}`, "'/loads/0/force': minItems"},
		{"mesh_boolean", `{"operation":"union","a":{"file":1},"b":{}}`, "'/a/file': got number, want string"},
		{"import_step", `{"content_base64":"!"}`, "illegal base64"},
		{"import_step", `{"content_base64":"AA==","name":"../a"}`, "not a path"},
		{"import_step", `{"content_base64":"AA==","allow_open":true}`, "is for STL"},
	} {
		if got := serve(t, strings.NewReader(request(c[0], c[1])))[0]; !strings.Contains(got, c[2]) || !strings.Contains(got, `"errorCode":"cli.invalid-args"`) {
			t.Errorf("%s %s: want %q in %s", c[0], c[1], c[2], got)
		}
	}
}

func TestImportPastTheLimit(t *testing.T) {
	err := importStep(&call{}, importArgs{Content: strings.Repeat("AAAA", maxImport/3+1)})
	if err == nil || !strings.Contains(err.Error(), "at most 50 MB") {
		t.Error(err)
	}
}

func TestOneOfTwoImportsWithOneNameWins(t *testing.T) {
	dir := t.TempDir()
	got := serve(t, strings.NewReader(request("export", `{"code":"return box(1, 1, 1)","format":"step","output_path":"`+dir+`/a.stl"}`)))[0]
	if !strings.Contains(got, `"ok":true`) || !strings.Contains(got, "export.extension-mismatch") {
		t.Fatal(got)
	}
	step, err := os.ReadFile(dir + "/a.stl")
	harness.Must(t, err)
	first := request("import_step", `{"content_base64":"`+base64.StdEncoding.EncodeToString(step)+`","output_dir":"`+dir+`/new"}`)
	both := serve(t, strings.NewReader(first+strings.Replace(first, `"id":1`, `"id":2`, 1)))
	if got = strings.Join(both, "\n"); strings.Count(got, `"ok":true`) != 1 || strings.Count(got, `"errorCode":"cli.output-exists"`) != 1 {
		t.Error(got)
	}
}

func TestEmptyArgumentsCountAsLeftOut(t *testing.T) {
	for _, c := range [][3]string{
		{"inspect", `{"of":"params","code":"param('label', 'x'); return box(1, 1, 1)","file":null,"query":{},"params":{"label":""}}`, `"value":""`},
		{"fetch_part", `{"id":"none","model":{"url":""}}`, "parts.not-found"},
		{"mesh_boolean", `{"operation":"union","a":{"file":"/absent.stl","data":null,"format":""},"b":{"data":"AA=="}}`, "cli.file-read"},
		{"run_fea", `{"code":"throw 1","material":"pla","fixed":{},"loads":[{"faces":"top","force":[0,0,1],"name":null}]}`, "cli.script-exception"},
	} {
		if got := serve(t, strings.NewReader(request(c[0], c[1])))[0]; !strings.Contains(got, c[2]) {
			t.Errorf("%s %s: want %q in %s", c[0], c[1], c[2], got)
		}
	}
}

func TestALongConsoleIsCutAndSaysSo(t *testing.T) {
	got := serve(t, strings.NewReader(request("evaluate_script", `{"dryRun":true,"code":"console.log('€'.repeat(9000)); return box(1, 1, 1)"}`)))[0]
	if !strings.Contains(got, `"console":"`+strings.Repeat("€", maxConsole/3)+`\n… (cut at 16 KiB)"`) {
		t.Errorf("it ends in %s", got[max(0, len(got)-400):])
	}
}

// The calls at work never end by themselves, so the others have to wait.
func TestCallsPastTheLimitGetAnError(t *testing.T) {
	var calls, cancels string
	for i := range maxPending + 1 {
		calls += strings.Replace(request("evaluate_script", `{"code":"for (;;);"}`), `"id":1`, fmt.Sprint(`"id":`, i), 1)
		cancels = fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", i) + cancels
	}
	if got := serve(t, strings.NewReader(calls+cancels)); len(got) != 1 || !strings.Contains(got[0], `"id":256`) || !strings.Contains(got[0], "256 calls are waiting") {
		t.Errorf("got %q", got)
	}
}

func TestAFifthCallWaitsAndSendsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, release := &service{running: make(chan struct{}, maxRunning)}, make(chan struct{})
		for range maxRunning {
			go func() { _ = s.work(&call{ctx: t.Context()}, func() error { <-release; return nil }) }()
		}
		synctest.Wait()
		var beats atomic.Int32
		var request mcp.CallToolRequest
		request.Params.Meta = &mcp.Meta{ProgressToken: 1}
		fifth := &call{ctx: t.Context(), progress: newProgress(request, func(any) { beats.Add(1) })}
		defer fifth.progress.stop()
		time.AfterFunc(3*heartbeat+time.Second, func() { close(release) })
		if err := s.work(fifth, func() error { return nil }); err != nil || beats.Load() != 3 {
			t.Errorf("it ran after %d notifications: %v", beats.Load(), err)
		}
	})
}

func TestTheStreamOutlivesBadLines(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}`
	got := serve(t, strings.NewReader("\ufeff"+ping+"\r\n\nnoise\n"+strings.Repeat("x", maxMessage+1)+"\n"+
		request("absent", "{}")+request("find_part", `{"query":"608","family":null,"partsBaseUrl":""}`)))
	for i, want := range []string{`"id":9007199254740993,"result"`, "-32700", "larger than 64 MiB", "not found. The tools are capture_animation, ", "bearing-608"} {
		if i >= len(got) || !strings.Contains(got[i], want) {
			t.Fatalf("want %q on line %d of %q", want, i+1, got)
		}
	}
}

func TestCallsAreAnsweredAfterTheEndOfInput(t *testing.T) {
	const calls = 3 * maxRunning
	var in string
	for i := range calls {
		in += strings.Replace(request("evaluate_script", `{"dryRun":true,"code":"console.log('seen'); return box(1, 2, 3)"}`), `"id":1`, `"id":"`+string(rune('a'+i))+`"`, 1)
	}
	got := serve(t, strings.NewReader(in))
	if len(got) != calls || slices.ContainsFunc(got, func(line string) bool {
		return !strings.Contains(line, `"console":"seen\n"`) || !strings.Contains(line, `"ok":true`)
	}) {
		t.Errorf("want %d successes, got %q", calls, got)
	}
}

func TestACancelledCallStopsAndGetsNoResponse(t *testing.T) {
	got := serve(t, strings.NewReader(request("evaluate_script", `{"code":"for (;;);"}`)+
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`+"\n"+`{"jsonrpc":"2.0","id":2,"method":"ping"}`))
	if len(got) != 1 || !strings.Contains(got[0], `"id":2`) {
		t.Errorf("got %q", got)
	}
}
