package printer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

const (
	key   = "0123456789ABCDEF"
	gcode = "\ufeffG28\r\nM83\r\n;LAYER_CHANGE\r\n;Z:0.2\r\nG1 X10 Y10 Z.2\r\ng1 x200 e5 ; a line\r\nG1 X300 E-1\r\nG91\r\nG1 X-100\r\nG1 Y20 E1\r\n" +
		"; filament used [mm] = 1234.5\r\n; total filament used [g] = 3.7\r\n; estimated printing time (normal mode) = 1d 2h 3m 4s\r\n"
)

func TestReadJob(t *testing.T) {
	job, err := ReadJob(strings.NewReader(gcode))
	harness.Must(t, err)
	if want := (Stats{93784, 3.7, 1.2345, 1, 0.2}); job.Stats != want || *job.Extent != (mesh.Box{Min: mesh.Vec{10, 10, 0.2}, Max: mesh.Vec{200, 30, 0.2}}) {
		t.Errorf("got %+v, %v", job, job.Extent)
	}
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "a part.gcode")
	harness.Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// describe returns a request as one line.
func describe(t *testing.T, r *http.Request) string {
	line := r.Method + " " + r.URL.Path
	if r.Header.Get("X-Api-Key") != key {
		t.Errorf("%s has the key %q", line, r.Header.Get("X-Api-Key"))
	}
	if r.Method == http.MethodGet {
		return line
	}
	file, header, err := r.FormFile("file")
	if err != nil {
		return err.Error()
	}
	if content, _ := io.ReadAll(file); string(content) != gcode || r.ContentLength < 0 {
		t.Errorf("%s: length %d, content %q", line, r.ContentLength, content)
	}
	return fmt.Sprint(line, " ", header.Filename, " ", r.MultipartForm.Value)
}

func TestSend(t *testing.T) {
	t.Setenv(KeySetting, key+"\n")
	const (
		octoprint = "POST /api/files/local kernelcad.gcode map[print:[true] select:[true]]"
		moonraker = "POST /server/files/upload kernelcad.gcode map[print:[true] root:[gcodes]]"
		hang      = -1
	)
	for _, c := range []struct {
		request           Request
		status            int
		reply             string
		asked, path, says string
	}{
		{Request{}, 201, `{"files":{"local":{"name":"kernelcad.gcode"}},"done":true,"effectivePrint":true}`, octoprint, "local/kernelcad.gcode", "started the print"},
		{Request{NoStart: true, Filename: "Zoë 1", Printer: "prusa-mk4"}, 201, `{"files":{"local":{"name":"Zoe_1.gcode"}},"effectivePrint":false}`,
			"POST /api/files/local Zoë 1.gcode map[print:[false] select:[false]]", "local/Zoe_1.gcode", "Uploaded"},
		{Request{}, 201, `{"files":{"local":{"name":"a"}},"effectivePrint":false}`, octoprint, "local/a", notStarted},
		{Request{}, 201, `{"files":{"local":{"name":"a"}}}`, octoprint, "local/a", "does not say whether the print has started"},
		{Request{Protocol: "Moonraker"}, 201, `{"item":{"path":"kernelcad.gcode"},"print_started":true}`, moonraker, "gcodes/kernelcad.gcode", "started the print"},
		{Request{Protocol: "moonraker"}, 201, `{"result":{"item":{"path":"a"},"print_started":false,"print_queued":true}}`, moonraker, "gcodes/a", "queued"},
		{Request{Protocol: "moonraker"}, 201, `{"item":{"path":"a"},"print_started":false}`, moonraker, "gcodes/a", notStarted},
		{Request{Protocol: "moonraker"}, 201, `{"item":{"path":"a"},"action":"create_file"}`, moonraker, "gcodes/a", notStarted},
		{Request{Protocol: "moonraker"}, 403, `{"error":{"message":"Forbidden","traceback":"` + strings.Repeat("x", 400) + ` (File is loaded, upload not permitted)"}}`, moonraker, "", "another file name"},
		{Request{}, 409, `{"error":"Trying to overwrite file that is currently being printed"}`, octoprint, "", "another file name"},

		{Request{}, 403, "bad key " + key, octoprint, "", "403 Forbidden. It said: bad key ***"},
		{Request{}, 500, "", octoprint, "", uploadFailed},
		{Request{}, 307, "", octoprint, "", "redirect is not followed"},
		{Request{}, 200, "<html>a router</html>", octoprint, "", "does not answer as OctoPrint"},
		{Request{}, 200, "{}", octoprint, "", uploadFailed},
		{Request{DryRun: true}, 200, "{}", "GET /api/version", "", unreachable},
		{Request{Limit: 100 * time.Millisecond}, hang, "", "", "", "time limit of 100ms"},
		{Request{Limit: 100 * time.Millisecond, DryRun: true}, hang, "", "", "", unreachable},

		{Request{Protocol: "bambu-lan"}, 0, "", "", "", notBuilt},
		{Request{Protocol: "ftp"}, 0, "", "", "", "octoprint or moonraker"},
		{Request{ForBambu: true}, 0, "", "", "", "for bambu-lan only"},
		{Request{Filename: "../a.gcode"}, 0, "", "", "", "not a plain name"},
		{Request{Host: "me:" + key + "@127.0.0.1"}, 0, "", "", "", "no user name"},
		{Request{Port: 1}, 0, "", "", "", "was given too"},
		{Request{APIKey: key + "\r\nX: y"}, 0, "", "", "", "no key has"},
		{Request{Printer: "prusa-mini"}, 0, "", "", "", exceedsBed},
		{Request{Printer: "other"}, 0, "", "", "", "The printers are generic-fdm"},
		{Request{Path: write(t, "solid part\nendsolid\n")}, 0, "", "", "", "not G-code"},
		{Request{Path: t.TempDir()}, 0, "", "", "", "not a file"},
		{Request{Path: "absent"}, 0, "", "", "", fileRead},
	} {
		var asked string
		ended := make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.status == hang {
				<-ended
				return
			}
			asked += describe(t, r)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(cmp.Or(c.status, http.StatusTeapot))
			fmt.Fprint(w, c.reply)
		}))
		r := c.request
		r.Path, r.Protocol, r.Host = cmp.Or(r.Path, write(t, gcode)), cmp.Or(r.Protocol, "octoprint"), cmp.Or(r.Host, server.Listener.Addr().String())
		receipt, err := Send(t.Context(), r)
		close(ended)
		server.Close()
		said := receipt.Message
		if d, ok := err.(*diag.Diagnostic); ok { //nolint:errorlint // it must not be wrapped
			said = d.Text()
		}
		if asked != c.asked || receipt.UploadedPath != c.path || !strings.Contains(said, c.says) || strings.Contains(said, key) {
			t.Errorf("%+v:\nasked %q, got %+v and %q", c, asked, receipt, said)
		}
	}
}

// outcome returns what the user reads after a request.
func outcome(t *testing.T, r Request) string {
	r.Path = cmp.Or(r.Path, write(t, gcode))
	receipt, err := Send(t.Context(), r)
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok {
		return d.Text()
	}
	return "OK: " + receipt.Message
}

func TestADryRunAsksWhetherThePrintWouldStart(t *testing.T) {
	for _, c := range []struct {
		protocol, klipper, state string
		noStart                  bool
		want                     string
	}{
		{"octoprint", "", "Operational", false, "^OK.*printer is idle"},
		{"octoprint", "", "Closed", false, `^ERROR.*state is "Closed"`},
		{"octoprint", "", "Printing", false, "^ERROR.*would not start"},
		{"octoprint", "", "", false, "^OK.*does not say"},
		{"moonraker", "ready", "complete", false, "^OK.*printer is idle"},
		{"moonraker", "ready", "paused", false, `^ERROR.*state is "paused"`},
		{"moonraker", "shutdown", "standby", false, `^ERROR.*Klipper's state is "shutdown"`},
		{"moonraker", "disconnected", "", false, `^ERROR.*Klipper's state is "disconnected"`},
		{"moonraker", "shutdown", "", true, "^OK.*Nothing was uploaded"},
	} {
		replies := map[string]string{"GET /api/version": `{"api":"0.1"}`, "GET /server/info": `{"result":{"klippy_state":"` + c.klipper + `"}}`}
		if c.state != "" {
			replies["GET /api/connection"] = `{"current":{"state":"` + c.state + `"}}`
			replies["GET /printer/objects/query?print_stats"] = `{"result":{"status":{"print_stats":{"state":"` + c.state + `"}}}}`
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply, known := replies[r.Method+" "+r.URL.String()]
			if !known {
				w.WriteHeader(http.StatusForbidden)
			}
			fmt.Fprint(w, reply)
		}))
		if got := outcome(t, Request{Protocol: c.protocol, Host: server.URL, DryRun: true, NoStart: c.noStart}); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%+v: got %s", c, got)
		}
		server.Close()
	}
}

func TestTheNameEndsAsPrintersExpect(t *testing.T) {
	for given, want := range map[string]string{
		"": "kernelcad.gcode", "lid": "lid.gcode", "lid v1.2": "lid v1.2.gcode", "lid.nc": "lid.nc.gcode", "LID.GCODE ": "LID.gcode", "lid.gco": "lid.gco", ".gcode": "",
	} {
		if got, _ := nameOnPrinter(given); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func TestAPurgeLineMayLieBeforeTheBed(t *testing.T) {
	for _, c := range []struct {
		printer, y string
		fits       bool
	}{{"prusa-xl", "-8", true}, {"prusa-xl", "-20", false}, {"prusa-mk4", "-4", true}, {"prusa-mk4", "-8", false}} {
		file, _, err := Request{Printer: c.printer, Path: write(t, "M83\nG0 X30 Y"+c.y+" Z10\nG0 E30 X40 Z0.2\nG0 X70 E9\nG1 X100 Y100\nG1 X120 E1\n")}.open(t.Context())
		if file.Close(); (err == nil) != c.fits {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestFailuresOfHTTPSHaveTheirOwnHints(t *testing.T) {
	secure, plain := httptest.NewTLSServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer secure.Close()
	defer plain.Close()
	for host, want := range map[string]string{
		secure.URL: "Hint: If the printer has signed its own certificate",
		strings.Replace(secure.URL, "127.0.0.1", "localhost", 1): "a name that is in the printer's certificate",
		strings.Replace(plain.URL, "http", "https", 1):           "does not speak https",
	} {
		if got := outcome(t, Request{Protocol: "octoprint", Host: host}); !strings.Contains(got, want) || !strings.Contains(got, unreachable) {
			t.Errorf("%s: got %s", host, got)
		}
	}
}

func TestAPrinterThatIsOff(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	_, err := Send(t.Context(), Request{Path: write(t, gcode), Protocol: "moonraker", Host: server.URL})
	if d, ok := err.(*diag.Diagnostic); !ok || d.Code != unreachable || !strings.Contains(d.Message, "connection refused") { //nolint:errorlint // it must not be wrapped
		t.Error(err)
	}
}

func TestAddresses(t *testing.T) {
	for host, want := range map[string]string{
		"printer.test": "http://printer.test:7125", " ::1 ": "http://[::1]:7125", "[::1]:81": "http://[::1]:81", "https://printer.test/one": "https://printer.test/one",
	} {
		if c, err := (Request{Protocol: "moonraker", Host: host}).connection(); err != nil || c.base.String() != want {
			t.Errorf("%q: got %+v, %v", host, c, err)
		}
	}
}
