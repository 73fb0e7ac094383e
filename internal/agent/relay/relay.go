// Package relay stands between an agent and its model, so that the model's key stays out of the sandbox.
//
// The relay is a process of its own, since it parses what the agent sends and holds the key. It listens on loopback,
// takes only requests that bear the run's token, puts the key in the token's place, and forwards them to one URL.
// It has each request logged before it is sent. Which processes may connect to it is for the supervisor to say.
//
// This file is the keeper's side. The relay's own starts in serve.go.
package relay

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// processName is the first argument of a relay's process.
const processName = "ksupervise-relay"

// setup is the keeper's first message.
type setup struct{ URL, Key, Header, Token string }

// A report is a message of the relay's. The keeper answers each with the notes that are new.
type report struct {
	Op      diag.Op // opRequest or opResponse; empty if the relay only asks for notes
	Path    string
	Message diag.ModelMessage
	Fault   string // why a response is missing or cut short
}

const (
	opRequest  diag.Op = "request"
	opResponse diag.Op = "response"

	maxReport = 64 << 10
	// lastWords is how long a relay that is told to end may take to report the responses that it has cut short.
	lastWords = 2 * time.Second
)

// Config describes a relay.
type Config struct {
	URL *url.URL
	// Key may be empty. It goes into Header, or if that is empty into the header that brought the token.
	Key, Header string
	// Start starts this same program, confined to reading the given paths. Its main function must call ServeIfAsked.
	Start func(readable, argv []string, attributes *os.ProcAttr) (*os.Process, error)
}

// A Relay is a running one.
type Relay struct {
	Address netip.AddrPort
	// URL and Token are what the agent is given in place of the model's URL and key.
	URL, Token string

	config   Config
	listener *os.File // held to the end, so that nobody else can take the address
	control  *net.UnixConn
	process  *os.Process
	log      func(diag.Event) error
	ended    chan struct{} // nil until Serve

	mu      sync.Mutex // guards the rest
	notes   []Note
	fault   string
	closing bool
}

// Start starts a relay. Requests wait until Serve is called.
func Start(c Config) (_ *Relay, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot start the relay to the model: %w", err)
		}
	}()
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	r := &Relay{config: c, Address: listener.Addr().(*net.TCPAddr).AddrPort(), Token: "ksupervise-" + rand.Text()}
	r.URL = "http://" + r.Address.String() + c.URL.EscapedPath()
	if r.listener, err = listener.File(); err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "relay"), os.NewFile(uintptr(pair[1]), "keeper")
	defer ours.Close()
	defer theirs.Close()
	control, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	r.control = control.(*net.UnixConn)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	r.process, err = c.Start(readable(), []string{processName}, &os.ProcAttr{
		Dir: "/", Env: environment(), Files: []*os.File{null, null, null, r.listener, theirs},
		Sys: &syscall.SysProcAttr{Setsid: true}, // Ctrl-C is the agent's
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Serve lets the relay take requests. One that record rejects is not sent. failed is called if the relay ends before Close.
func (r *Relay) Serve(record func(diag.Event) error, failed func(error)) {
	r.log, r.ended = record, make(chan struct{})
	go r.listen(failed)
}

// readable returns the system's certificate authorities and the settings of its resolver.
func readable() []string {
	return slices.Concat(filepath.SplitList(os.Getenv("SSL_CERT_DIR")), filepath.SplitList(os.Getenv("SSL_CERT_FILE")), []string{
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates",
		"/usr/share/ca-certificates", "/usr/local/share/ca-certificates", "/var/lib/ca-certificates",
		"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf",
	})
}

func environment() []string {
	env := []string{} // not nil, which would pass on all
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (r *Relay) listen(failed func(error)) {
	defer close(r.ended)
	out, in := json.NewEncoder(r.control), bufio.NewScanner(r.control)
	in.Buffer(nil, maxReport)
	err := out.Encode(setup{r.config.URL.String(), r.config.Key, r.config.Header, r.Token})
	for err == nil && in.Scan() {
		var m report
		if err = json.Unmarshal(in.Bytes(), &m); err == nil {
			err = r.record(&m)
		}
		if err == nil {
			r.mu.Lock()
			notes := r.notes
			r.notes = nil
			r.mu.Unlock()
			_ = out.Encode(notes) // after Close, the relay reports without waiting for this
		}
	}
	_ = r.process.Kill()
	_, _ = r.process.Wait()
	r.mu.Lock()
	closing := r.closing
	r.mu.Unlock()
	if !closing {
		failed(errors.Join(errors.New("the relay to the model has ended"), err))
	}
}

func (r *Relay) record(m *report) error {
	if m.Op != opRequest && m.Op != opResponse {
		return nil
	}
	address := r.config.URL.Scheme + "://" + r.config.URL.Host + m.Path
	if m.Op == opResponse && m.Fault != hungUp {
		r.mu.Lock()
		if r.fault = m.Fault; m.Message.Status == 401 || m.Message.Status == 403 {
			r.fault = fmt.Sprintf("it answers with the status %d, so it does not take the key", m.Message.Status)
		}
		r.mu.Unlock()
	}
	return r.log(diag.Event{Kind: diag.Model, Time: time.Now(), Op: m.Op, Address: address, Message: &m.Message, Reason: m.Fault})
}

// Tell has the model told of a refusal, in the result of a tool call that names the same file or host.
func (r *Relay) Tell(e *diag.Event, text string) {
	host, _, _ := net.SplitHostPort(e.Address)
	names := []string{e.Path, e.Given, e.Address, host, "/" + filepath.Base(e.Path)}
	names = slices.DeleteFunc(names, func(name string) bool { return len(strings.Trim(name, "/.")) < 2 })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes[max(0, len(r.notes)+1-maxNotes):], Note{Names: names, Text: text})
}

// Close ends the relay. It returns why the last exchange with the model failed, or "".
func (r *Relay) Close() (fault string) {
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()
	_ = r.control.CloseWrite()
	_ = r.control.SetDeadline(time.Now().Add(lastWords))
	if r.ended != nil {
		<-r.ended
	}
	_, _ = r.control.Close(), r.listener.Close()
	return r.fault
}
