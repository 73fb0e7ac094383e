//go:build field

// Package print_test slices with PrusaSlicer under the supervisor, and sends the result to a mock printer.
package print_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/printer"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

const block = "return box(30, 20, 10).hole('top', {diameter: 8, depth: 'through'}).translate(900, -40, 7);"

// newLab makes a lab with part.kcad.ts, in a workspace whose path has a space.
func newLab(t *testing.T, script string) *harness.Lab {
	l := harness.NewLab(t)
	l.W = filepath.Dir(l.Write("Zoë's prints/part.kcad.ts", script))
	l.Env = append(l.Env, "W="+l.W)
	return l
}

func export(l *harness.Lab, options string, more ...string) harness.Result {
	l.T.Helper()
	return l.Run(append([]string{"ksupervise", "--fail-on-refusal", "kernelcad", "export", "gcode", "part.kcad.ts", "-o", "out/part.gcode", "--options", options}, more...)...)
}

func sliced(l *harness.Lab, options string, more ...string) printer.Stats {
	l.T.Helper()
	var reply struct{ GcodeStats printer.Stats }
	harness.Must(l.T, json.Unmarshal([]byte(export(l, options, append(more, "--json")...).Exit(0).NoAlarm().Stdout), &reply))
	return reply.GcodeStats
}

func TestASolidPartTakesItsVolumeOfFilament(t *testing.T) {
	t.Parallel()
	l := newLab(t, block)
	l.Env = append(l.Env, "LANG=xx_XX.UTF-8") // which is not installed
	s := sliced(l, `{"infill": 100, "material": "PETG", "printer": "prusa-mini"}`)
	volume, filament := 30*20*10-math.Pi*16*10, s.Meters*1000*math.Pi*1.75*1.75/4
	t.Logf("%.0f mm³ of filament for a part of %.0f: %+.1f %%", filament, volume, 100*(filament/volume-1))
	if math.Abs(filament/volume-1) > 0.05 || math.Abs(s.Grams/(filament*1.27e-3)-1) > 0.01 || s.Layers != 50 || s.MaxZ != 10 || s.Seconds < 300 {
		t.Errorf("got %+v", s)
	}
	gcode := l.Read("out/part.gcode")
	job, err := printer.ReadJob(strings.NewReader(gcode))
	harness.Must(t, err)
	if middle := job.Extent.Center(); math.Hypot(middle[0]-90, middle[1]-90) > 1 {
		t.Errorf("the print is at %v", job.Extent)
	}
	for _, command := range []string{"\nM190 S80", "\nM109 S240", "\nM104 S0\nM140 S0\n"} {
		if !strings.Contains(gcode, command) {
			t.Errorf("the G-code lacks %q", command)
		}
	}
	if sparse := sliced(l, `{"layerHeight": 0.25}`); sparse.Layers != 40 || sparse.Meters > 0.7*s.Meters {
		t.Errorf("with the default infill: %+v", sparse)
	}
}

func TestTheFirstLayerIsAsWideAsTheNozzle(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ nozzle, layer float64 }{{0.4, 0.1}, {0.4, 0.4}, {0.8, 0.2}} {
		l := newLab(t, fmt.Sprintf("dfmSpec({process: 'fdm', nozzleMm: %g}); return box(20, 20, 2);", c.nozzle))
		sliced(l, fmt.Sprintf(`{"layerHeight": %g}`, c.layer))
		widths := regexp.MustCompile(`;WIDTH:(.*)`).FindAllStringSubmatch(strings.Split(l.Read("out/part.gcode"), ";LAYER_CHANGE")[1], -1)
		if len(widths) == 0 {
			t.Fatal("the G-code names no width")
		}
		for _, match := range widths {
			if width, _ := strconv.ParseFloat(match[1], 64); width < c.nozzle || width > 1.3*c.nozzle {
				t.Errorf("%+v: a line of the first layer is %g mm wide", c, width)
			}
		}
	}
}

func TestTheHintForASelfSignedCertificateWorks(t *testing.T) {
	t.Parallel()
	mock := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"api": "0.1"}`) }))
	defer mock.Close()
	l := harness.NewLab(t)
	l.Write("part.gcode", "G1 X10 E1\n")
	l.Write("printer.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mock.Certificate().Raw})))
	command := "kernelcad print send part.gcode --dry-run --protocol octoprint --host " + mock.URL
	l.Sh(command).Exit(1).Says("SSL_CERT_FILE")
	l.Sh("SSL_CERT_FILE=printer.pem " + command).Exit(0)
}

// The namespace has no multicast DNS, so a getent that knows the name stands in for the C library.
func TestALocalNameIsFoundAsOtherProgramsFindIt(t *testing.T) {
	t.Parallel()
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"api": "0.1"}`) }))
	defer mock.Close()
	l := harness.NewLab(t)
	l.Write("part.gcode", "G1 X10 E1\n")
	harness.Must(t, os.Chmod(l.Write("getent", "#!/bin/sh\n[ \"$3\" = octopi.local ] && echo '127.0.0.1 STREAM octopi.local'\n"), 0o755))
	command := "kernelcad print send part.gcode --dry-run --protocol octoprint --host " + strings.Replace(mock.URL, "127.0.0.1", "octopi.local", 1)
	l.Run("unshare", "-rm", "sh", "-c", `mount --bind getent "$(command -v getent)" && `+command).Exit(0).Prints("OctoPrint at octopi.local")
}

func TestSupportsAndFloatingPieces(t *testing.T) {
	t.Parallel()
	l := newLab(t, `const a = assembly('pair');
a.part('table', box(5, 5, 8).union(box(20, 10, 2).translate(0, 0, 8)));
a.part('cloud', box(5, 5, 2).translate(0, 0, 20));
return a.model();`)
	if plain, held := sliced(l, "{}", "--part", "table"), sliced(l, `{"supports": true}`, "--part", "table"); plain.MaxZ != 10 || held.Meters < 1.1*plain.Meters {
		t.Errorf("without supports %+v, with them %+v", plain, held)
	}
	export(l, "{}").Exit(0).Says("WARN [export.gcode.slicer-warning]", "Empty layer")
}

func TestTheScriptSaysHowToPrint(t *testing.T) {
	t.Parallel()
	const spec = "dfmSpec({process: 'fdm', printer: 'prusa-mini', nozzleMm: 0.6, buildDirection: '-x'});\n"
	l := newLab(t, spec+"return box(3, 20, 10).union(box(1, 30, 10).translate(3, -5, 0));")
	if s := sliced(l, `{"layerHeight": 0.5}`); s.MaxZ != 4 {
		t.Errorf("got %+v", s)
	}
	// The wide end, at the larger x, lies on the bed.
	layers := strings.Split(l.Read("out/part.gcode"), ";LAYER_CHANGE")
	width := func(layer string) float64 {
		job, err := printer.ReadJob(strings.NewReader(layer[strings.Index(layer, ";TYPE:External"):]))
		harness.Must(t, err)
		return job.Extent.Max[1] - 90
	}
	if low, high := width(layers[2]), width(layers[len(layers)-1]); math.Abs(low-15) > 1 || math.Abs(high-10) > 1 {
		t.Errorf("the print reaches %g from the middle at its foot, and %g at its top", low, high)
	}
	l.Write("part.kcad.ts", spec+"return box(200, 5, 5);")
	export(l, "{}").Exit(1).Says("5 × 5 × 200 mm", "prusa-mini")
}

func TestAPartAsLargeAsTheBed(t *testing.T) {
	t.Parallel()
	if s := sliced(newLab(t, "return box(220, 3, 0.4);"), "{}"); s.Layers != 2 {
		t.Errorf("got %+v", s)
	}
}

func TestFailuresLeaveTheEarlierFile(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		script, slicer, options string
		exit                    int
		says                    string
	}{
		{"return box(221, 10, 10)", `touch "$W/started"`, "{}", 1, "[export.gcode.exceeds-bed] The part is 221 × 10 × 10 mm"},
		{"return box(10, 10, 190)", `touch "$W/started"`, `{"printer": "prusa-mini"}`, 1, "prusa-mini takes 180 × 180 × 180"},
		{block, `touch "$W/started"`, `{"printer": "other"}`, 2, "The printers are"},
		{block, `touch "$W/started"`, `{"infil": 3}`, 2, `unknown field "infil"`},
		{block, `touch "$W/started"`, `{"layerHeight": 0}`, 2, "layerHeight must be"},
		{block, "", "{}", 1, "apt install prusa-slicer"},
		{block, "sleep 600 & wait", `{"timeoutSeconds": 0.5}`, 1, "did not finish within 500ms"},
		{block, "kill -ABRT $$", "{}", 1, "prusa-slicer crashed"},
		{block, `prusa-slicer "$@" && truncate -s 20000 model.gcode`, "{}", 1, "no complete G-code"},
	} {
		l := newLab(t, c.script)
		l.Write("out/part.gcode", "earlier")
		if l.Env = append(l.Env, "KERNELCAD_SLICER="+l.Path("slicer")); c.slicer != "" {
			harness.Must(t, os.Chmod(l.Write("slicer", "#!/bin/sh\n"+c.slicer+"\n"), 0o755))
		}
		export(l, c.options).Exit(c.exit).NoAlarm().Says(c.says)
		if left := l.Sh("find . -name 'kernelcad-slice*' -o -name started; ls -A out").Stdout; left != "part.gcode\n" || l.Read("out/part.gcode") != "earlier" {
			t.Errorf("%s: left %s", c.says, left)
		}
	}
}

// The supervisor shows the probes of a process that fails, but they do not count as a refusal.
func TestAPartThinnerThanALayer(t *testing.T) {
	t.Parallel()
	export(newLab(t, "return box(10, 10, 0.01);"), "{}").Exit(1).Says("ERROR [cli.helper-failed]", "No layers were detected")
}

func TestFromScriptToPrinter(t *testing.T) {
	t.Parallel()
	const key = "5F0E2C7A9B314D68"
	uploads := make(chan string, 10)
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, header, err := r.FormFile("file")
		if err != nil || r.Header.Get("X-Api-Key") != key {
			uploads <- "a bad request"
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		content, _ := io.ReadAll(file)
		uploads <- string(content)
		fmt.Fprintf(w, `{"files": {"local": {"name": %q}}, "item": {"path": %[1]q}, "print_started": true}`, header.Filename)
	}))
	defer mock.Close()
	l := newLab(t, block)
	send := harness.Args{"gcode_path": "part.gcode", "protocol": "moonraker", "host": mock.URL, "api_key": key}
	command := "kernelcad print send part.gcode --protocol octoprint --host " + mock.URL + " --api-key " + key

	c := l.MCP(l.W, "ksupervise", "--allow-loopback", "--audit", l.O+"/mcp.log", "mcp", "kernelcad", "mcp")
	c.Call("export", harness.Args{"file": "part.kcad.ts", "format": "gcode", "output_path": "part.gcode", "options": harness.Args{"layerHeight": 0.4}}).OK(`"layerCount":25`)
	c.Call("send_to_printer", send).Refused(diag.CommandRefused)
	c.Close()
	l.Sh(`ksupervise --allow-loopback --audit "$O/cli.log" ` + command).Exit(2).Says(diag.CommandRefused)
	for _, log := range []string{"/mcp.log", "/cli.log"} {
		if text := l.Read(l.O + log); strings.Contains(text, key) || !strings.Contains(text, diag.CommandRefused) {
			t.Errorf("%s has the key, or lacks the refusal", log)
		}
	}
	if len(uploads) > 0 {
		t.Fatal("sandbox mode reached the printer")
	}

	l.Sh(command+" --json").Exit(0).Prints(`"uploadedPath": "local/kernelcad.gcode"`, `"exitCode": 0`)
	c = l.MCP(l.W, "kernelcad", "mcp")
	c.Call("send_to_printer", send).OK(`"uploaded_path":"gcodes/kernelcad.gcode"`)
	c.Close()
	for _, sender := range []string{"command", "tool"} {
		if <-uploads != l.Read("part.gcode") {
			t.Errorf("the printer did not get the file from the %s", sender)
		}
	}
	l.Sh(command+"0 --json").Exit(1).Prints(`"exitCode": 1`, "tool.send-to-printer.upload-failed", "Check the API key")
	l.Sh("kernelcad --sandbox print printers").Exit(0).NoAlarm().Prints("generic-fdm       220 × 220 × 250 mm")
}
