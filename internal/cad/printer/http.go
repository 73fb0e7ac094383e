package printer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/system"
)

// A protocol is the HTTP interface of a print server.
type protocol struct {
	name, port string
	// infoPath tells which server this is, and statePath what the printer is doing.
	infoPath, statePath, uploadPath string
	folder                          string                         // where uploads go
	form                            func(start string) [][2]string // the fields of an upload, besides the file
	confirmsStart                   bool                           // every version says so when it starts a print
}

var protocols = map[string]*protocol{
	"octoprint": {
		name: "OctoPrint", port: "80", infoPath: "api/version", statePath: "api/connection", uploadPath: "api/files/local", folder: "local",
		form: func(start string) [][2]string { return [][2]string{{"select", start}, {"print", start}} },
	},
	"moonraker": {
		name: "Moonraker", port: "7125", infoPath: "server/info", statePath: "printer/objects/query?print_stats", uploadPath: "server/files/upload", folder: "gcodes",
		form:          func(start string) [][2]string { return [][2]string{{"root", "gcodes"}, {"print", start}} },
		confirmsStart: true,
	},
}

// An answer has the members that we read of either server's JSON.
type answer struct {
	// OctoPrint's
	API            string
	Files          struct{ Local struct{ Name string } }
	EffectivePrint *bool
	Current        struct{ State string }
	// Moonraker's, some of whose versions put them under Result
	KlippyState  string `json:"klippy_state"`
	Item         struct{ Path string }
	PrintStarted *bool `json:"print_started"`
	PrintQueued  bool  `json:"print_queued"`
	Status       struct {
		PrintStats struct{ State string } `json:"print_stats"`
	}
	Result *answer
}

// A connection is the way to one printer.
type connection struct {
	*protocol
	base *url.URL
	key  string
}

// dryRun sees that the server accepts the key and, if the print is to start, that the printer could start it now.
func (c *connection) dryRun(ctx context.Context, limit time.Duration, start bool) (Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	info, err := c.exchange(ctx, limit, c.infoPath, nil)
	if err != nil {
		return Receipt{}, err
	}
	if info.API == "" && info.KlippyState == "" {
		return Receipt{}, c.stranger(unreachable)
	}
	answers := fmt.Sprintf("%s at %s answers", c.name, c.base.Host)
	if !start {
		return Receipt{Message: answers + ". Nothing was uploaded."}, nil
	}
	if info.KlippyState != "" && info.KlippyState != "ready" {
		return Receipt{}, diag.New(unreachable, fmt.Sprintf("%s, but a print would not start: Klipper's state is %q.", answers, c.quote(info.KlippyState)),
			"The printer's own page says why. After a shutdown, Klipper needs FIRMWARE_RESTART.")
	}
	// A key may be good for uploads and not for this question, so a refusal is no failure.
	now, err := c.exchange(ctx, limit, c.statePath, nil)
	switch state := cmp.Or(now.Current.State, now.Status.PrintStats.State); {
	case err != nil && ctx.Err() != nil:
		return Receipt{}, err
	case state == "":
		return Receipt{Message: answers + ", but does not say whether the printer is idle. Nothing was uploaded."}, nil
	case !slices.Contains(idleStates, state):
		return Receipt{}, diag.New(unreachable, fmt.Sprintf("%s, but a print would not start now: the printer's state is %q.", answers, c.quote(state)),
			"See that the printer is connected and idle.")
	}
	return Receipt{Message: answers + ", and the printer is idle. Nothing was uploaded."}, nil
}

// idleStates are those in which a print can start. The first is OctoPrint's; the others are Klipper's, and tell how the last print ended.
var idleStates = []string{"Operational", "standby", "complete", "cancelled", "error"}

// A form is the body of an upload. Its size is known, since OctoPrint takes no chunks.
type form struct {
	io.Reader
	size        int64
	contentType string
}

func (c *connection) upload(ctx context.Context, limit time.Duration, name string, gcode *io.SectionReader, start bool) (Receipt, error) {
	var frame bytes.Buffer // writing to it cannot fail
	writer := multipart.NewWriter(&frame)
	for _, field := range c.form(strconv.FormatBool(start)) {
		_ = writer.WriteField(field[0], field[1])
	}
	_, _ = writer.CreateFormFile("file", name)
	before := int64(frame.Len())
	_ = writer.Close()
	size := int64(frame.Len()) + gcode.Size()
	a, err := c.exchange(ctx, limit, c.uploadPath, &form{io.MultiReader(io.LimitReader(&frame, before), gcode, &frame), size, writer.FormDataContentType()})
	if err != nil {
		return Receipt{}, err
	}
	stored := cmp.Or(a.Files.Local.Name, a.Item.Path) // a server may change the name
	if stored == "" {
		return Receipt{}, c.stranger(uploadFailed)
	}
	path := c.folder + "/" + c.quote(stored)
	done := fmt.Sprintf("Uploaded %s to %s at %s", path, c.name, c.base.Host)
	switch started := cmp.Or(a.EffectivePrint, a.PrintStarted); {
	case !start:
		return Receipt{path, done + "."}, nil
	case a.PrintQueued:
		return Receipt{path, done + ", where the print is queued."}, nil
	case started == nil && !c.confirmsStart:
		return Receipt{path, done + ", and asked it to print. It does not say whether the print has started."}, nil
	case started != nil && *started:
		return Receipt{path, done + ", and started the print."}, nil
	}
	return Receipt{UploadedPath: path}, diag.New(notStarted, done+", but the print did not start.", "See that the printer is connected and idle, and start the file there.")
}

// exchange makes one request: a POST of body, or without one a GET.
func (c *connection) exchange(ctx context.Context, limit time.Duration, path string, body *form) (answer, error) {
	var connected atomic.Bool
	ctx, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}), limit)
	defer cancel()
	path, query, _ := strings.Cut(path, "?")
	address := c.base.JoinPath(path)
	address.RawQuery = query
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return answer{}, invalid("The host is not valid.")
	}
	code := unreachable
	if body != nil {
		code, request.Method, request.Body, request.ContentLength = uploadFailed, http.MethodPost, io.NopCloser(body), body.size
		request.Header.Set("Content-Type", body.contentType)
	}
	if c.key != "" {
		request.Header.Set("X-Api-Key", c.key)
	}
	// A bare transport uses no proxy and follows no redirect, so the key goes to the named host alone.
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: system.Dial}).RoundTrip(request)
	var text []byte
	if err == nil {
		defer response.Body.Close()
		text, err = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	}
	if err != nil {
		return answer{}, c.broken(ctx, err, limit, body != nil && connected.Load())
	}
	if response.StatusCode/100 != 2 {
		return answer{}, c.declined(code, response.StatusCode, string(text))
	}
	var a answer
	if json.Unmarshal(text, &a) != nil {
		return a, c.stranger(code)
	}
	return *cmp.Or(a.Result, &a), nil
}
