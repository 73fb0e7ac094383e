package printer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"ksupervise/diag"
)

// A protocol is the HTTP interface of a print server.
type protocol struct {
	name, port            string
	probePath, uploadPath string
	folder                string                         // where uploads go
	form                  func(start string) [][2]string // the fields of an upload, besides the file
}

var protocols = map[string]*protocol{
	"octoprint": {"OctoPrint", "80", "api/version", "api/files/local", "local",
		func(start string) [][2]string { return [][2]string{{"select", start}, {"print", start}} }},
	"moonraker": {"Moonraker", "7125", "server/info", "server/files/upload", "gcodes",
		func(start string) [][2]string { return [][2]string{{"root", "gcodes"}, {"print", start}} }},
}

// An answer has the members that we read of either server's JSON.
type answer struct {
	// OctoPrint's
	API            string
	Files          struct{ Local struct{ Name string } }
	EffectivePrint *bool
	// Moonraker's, some of whose versions put them under Result
	KlippyState  string `json:"klippy_state"`
	Item         struct{ Path string }
	PrintStarted *bool `json:"print_started"`
	PrintQueued  bool  `json:"print_queued"`
	Result       *answer
}

// A connection is the way to one printer.
type connection struct {
	*protocol
	base *url.URL
	key  string
}

func (c *connection) probe(ctx context.Context, limit time.Duration) (Receipt, error) {
	a, err := c.exchange(ctx, limit, c.probePath, nil)
	if err != nil {
		return Receipt{}, err
	}
	if a.API == "" && a.KlippyState == "" {
		return Receipt{}, c.stranger(unreachable)
	}
	return Receipt{Message: fmt.Sprintf("%s at %s answers. Nothing was uploaded.", c.name, c.base.Host)}, nil
}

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
	case started == nil:
		return Receipt{path, done + ", and asked it to print."}, nil
	case *started:
		return Receipt{path, done + ", and started the print."}, nil
	}
	return Receipt{UploadedPath: path}, diag.New(notStarted, done+", but the print did not start.", "See that the printer is connected and idle, and start the file there.")
}

// exchange makes one request: a POST of body, or without one a GET.
func (c *connection) exchange(ctx context.Context, limit time.Duration, path string, body *form) (answer, error) {
	var connected atomic.Bool
	ctx, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}), limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base.JoinPath(path).String(), nil)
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
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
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

// broken explains a request that got no answer.
func (c *connection) broken(ctx context.Context, err error, limit time.Duration, uploading bool) error {
	code, hint := unreachable, "Check the host and the port, and that the printer is on."
	if uploading {
		code, hint = uploadFailed, "The printer may have the file, and may be printing: look before you send it again."
	}
	cause := c.quote(err.Error())
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "the time limit of " + limit.String() + " has passed"
	} else if ctx.Err() != nil {
		code, cause = "cli.interrupted", "the request was interrupted"
	}
	return diag.New(code, fmt.Sprintf("No answer from %s at %s: %s.", c.name, c.base.Host, cause), hint)
}

func (c *connection) declined(code string, status int, said string) error {
	hint := "Check the protocol and the port, and the printer's state."
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		hint = "Check the API key. It can be given in " + KeySetting + "."
	} else if status/100 == 3 {
		hint = "A redirect is not followed: give the printer's final URL as the host."
	}
	message := fmt.Sprintf("%s at %s answered %d %s.", c.name, c.base.Host, status, http.StatusText(status))
	if said = c.quote(said); said != "" {
		message += " It said: " + said
	}
	return diag.New(code, message, hint)
}

func (c *connection) stranger(code string) error {
	return diag.New(code, fmt.Sprintf("The server at %s does not answer as %s does.", c.base.Host, c.name), "Check the protocol and the port.")
}

// quote makes a short line of a server's text, without the key, which a server may repeat.
func (c *connection) quote(text string) string {
	if c.key != "" {
		text = strings.ReplaceAll(text, c.key, "***")
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " "))
}
