package relay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

const (
	maxRequest = 128 << 20
	// maxError is how much of a response with an error status is passed on.
	maxError = 1 << 20
	// maxLogged bounds each text of a report.
	maxLogged = 1024
	hungUp    = "the agent did not wait for the end"
)

// keyHeaders are where an agent may put what it takes for its key.
var keyHeaders = [...]string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

type server struct {
	setup
	model     *url.URL
	transport http.RoundTripper
	questions atomic.Int64
	notes     notebook

	mu      sync.Mutex // held from a report to its answer
	keeper  *json.Encoder
	answers chan []Note // closed when the keeper has no more to say
}

// ServeIfAsked does not return if this process was started as a relay.
func ServeIfAsked() {
	if len(os.Args) != 1 || os.Args[0] != processName {
		return
	}
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // no core file with the key in it
	if serve(os.NewFile(3, "listener"), os.NewFile(4, "keeper")) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(socket, control *os.File) error {
	s := &server{transport: http.DefaultTransport, keeper: json.NewEncoder(control), answers: make(chan []Note)}
	http.DefaultTransport.(*http.Transport).DisableCompression = true
	in := json.NewDecoder(control)
	listener, err := net.FileListener(socket)
	if err = errors.Join(err, in.Decode(&s.setup)); err != nil {
		return err
	}
	if s.model, err = url.Parse(s.URL); err != nil {
		return err
	}
	requests, cancel := context.WithCancel(context.Background())
	web := &http.Server{Handler: s, BaseContext: func(net.Listener) context.Context { return requests }}
	go func() { _ = web.Serve(listener) }()
	for {
		var notes []Note
		if in.Decode(&notes) != nil {
			break
		}
		s.answers <- notes
	}
	close(s.answers)
	cancel()
	closing, stop := context.WithTimeout(context.Background(), lastWords)
	defer stop()
	return web.Shutdown(closing)
}

// report sends the keeper a message, and says whether that has taken it.
func (s *server) report(m report) bool {
	cut := func(text string) string { return text[:min(len(text), maxLogged)] }
	m.Path, m.Fault, m.Message.Model = cut(m.Path), cut(m.Fault), cut(m.Message.Model)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keeper.Encode(m) != nil {
		return false
	}
	notes, taken := <-s.answers
	s.notes.add(notes)
	return taken
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := s.tokenHeader(r)
	switch name := r.URL.Path; {
	case header == "":
		refuse(w, http.StatusUnauthorized, "the request lacks this run's token")
		return
	case r.Method != http.MethodPost && r.Method != http.MethodGet || r.Header.Get("Upgrade") != "":
		refuse(w, http.StatusMethodNotAllowed, "only plain GET and POST requests are forwarded")
		return
	case r.URL.Host != "" || path.Clean(name) != name || strings.ContainsAny(name, `\;%`) || !files.Under(name, path.Clean("/"+s.model.Path)):
		refuse(w, http.StatusForbidden, "only paths under the model's URL are forwarded")
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, "the request is cut short, or larger than 128 MiB")
		return
	}
	s.report(report{})
	body = s.notes.insert(body)
	sum := sha256.Sum256(body)
	m := diag.ModelMessage{Question: int(s.questions.Add(1)), Model: modelName(r.URL.Path, body), Size: int64(len(body)), SHA256: hex.EncodeToString(sum[:])}
	if !s.report(report{Op: opRequest, Path: r.URL.Path, Message: m}) {
		refuse(w, http.StatusServiceUnavailable, "the request could not be logged")
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), m.Size, nil
	s.forward(w, r, header, m)
}

// tokenHeader returns the header in which the request bears the token, or "".
func (s *server) tokenHeader(r *http.Request) string {
	for _, name := range keyHeaders {
		if subtle.ConstantTimeCompare([]byte(strings.TrimPrefix(r.Header.Get(name), "Bearer ")), []byte(s.Token)) == 1 {
			return name
		}
	}
	return ""
}

// forward sends a request to the model, streams the response back, and reports how that ended.
func (s *server) forward(w http.ResponseWriter, r *http.Request, header string, m diag.ModelMessage) {
	response := &meter{hash: sha256.New()}
	defer func() { // also when the proxy gives up on a response by a panic
		m.Size, m.SHA256 = response.size, hex.EncodeToString(response.hash.Sum(nil))
		end := report{Op: opResponse, Path: r.URL.Path, Message: m}
		if failed := response.err != nil && !errors.Is(response.err, io.EOF); failed && r.Context().Err() == nil {
			end.Fault = response.err.Error()
		} else if failed || response.err == nil {
			end.Fault = hungUp
		}
		s.report(end)
	}()
	proxy := httputil.ReverseProxy{
		Transport: s.transport, FlushInterval: -1,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: s.model.Scheme, Host: s.model.Host, Path: r.URL.Path, RawQuery: strings.Trim(s.model.RawQuery+"&"+p.Out.URL.RawQuery, "&")}
			p.Out.Host = ""
			p.Out.Header.Del("Accept-Encoding") // or an error could not be searched for the key
			s.addKey(p.Out.Header, header)
		},
		ModifyResponse: func(answer *http.Response) error {
			m.Status, response.ReadCloser, answer.Body = answer.StatusCode, answer.Body, response
			if answer.StatusCode < http.StatusBadRequest || s.Key == "" {
				return nil
			}
			defer response.Close()
			text, err := io.ReadAll(io.LimitReader(response, maxError))
			text = bytes.ReplaceAll(text, []byte(s.Key), []byte("***")) // some servers repeat a key that they reject
			answer.Body = io.NopCloser(bytes.NewReader(text))
			answer.Header.Set("Content-Length", strconv.Itoa(len(text)))
			return err
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			response.err = errors.New(err.Error()) // even an EOF is a fault here
			refuse(w, http.StatusBadGateway, "cannot reach the model at "+s.model.Host+": "+err.Error())
		},
	}
	proxy.ServeHTTP(w, r)
}

func (s *server) addKey(h http.Header, tokenHeader string) {
	for _, name := range keyHeaders {
		h.Del(name)
	}
	name, value := http.CanonicalHeaderKey(s.Header), s.Key
	if name == "" {
		name = tokenHeader
	}
	if name == "Authorization" {
		value = "Bearer " + value
	}
	if s.Key != "" {
		h.Set(name, value)
	}
}

// refuse answers in the shape that the common model APIs have for an error, so that the agent shows the text.
func refuse(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"type": "error", "error": map[string]any{"type": "api_error", "code": status, "message": "ksupervise: " + text}})
}

// modelName returns the model that a request asks for. Gemini's API has it in the path.
func modelName(urlPath string, body []byte) string {
	if _, name, ok := strings.Cut(urlPath, "/models/"); ok {
		name, _, _ = strings.Cut(name, ":")
		return name
	}
	var request struct{ Model string }
	_ = json.Unmarshal(body, &request) // what is not JSON names none
	return request.Model
}

// A meter counts and hashes what is read through it.
type meter struct {
	io.ReadCloser
	hash hash.Hash
	size int64
	err  error // of the last read
}

func (m *meter) Read(p []byte) (n int, err error) {
	n, m.err = m.ReadCloser.Read(p)
	m.hash.Write(p[:n])
	m.size += int64(n)
	return n, m.err
}
