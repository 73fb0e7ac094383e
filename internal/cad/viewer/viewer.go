// Package viewer serves the latest model to the user's own browser, and keeps
// what the user has selected in it. It also casts rays at a model, and talks to
// a kernelCAD Studio that keeps a selection of its own.
//
// The viewer listens on 127.0.0.1 only, and writes no file. Whoever on this
// machine has its URL, which holds a secret, can see the model and its script.
package viewer

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// setting is the variable that turns the viewer off.
const setting = "KERNELCAD_VIEWER"

// A Viewer shows one model at a time. It opens its port when it gets the first.
type Viewer struct {
	// scriptID is the secret in the URL. The page trades it for session. Every request needs one of them.
	scriptID, session string

	mu      sync.Mutex // guards everything below
	server  *http.Server
	address string
	shown   *shown // nil until the first model
	running []*Evaluation
	review  review
	state   State
	changed chan struct{} // closed and replaced at every change
}

// New returns a viewer that does not listen yet.
func New() *Viewer {
	return &Viewer{scriptID: uuid.NewString(), session: uuid.NewString(), changed: make(chan struct{}), state: newState(0, 0)}
}

// Off reports whether the user has turned the viewer off.
func Off() bool {
	return slices.Contains([]string{"off", "0", "false", "no"}, strings.ToLower(strings.TrimSpace(os.Getenv(setting))))
}

// announce wakes the event streams. It needs mu.
func (v *Viewer) announce() {
	close(v.changed)
	v.changed = make(chan struct{})
}

// A snapshot is all that a viewer has at one moment.
type snapshot struct {
	shown    *shown
	building string
	review   review
	state    State
	changed  <-chan struct{}
}

func (v *Viewer) now() snapshot {
	v.mu.Lock()
	defer v.mu.Unlock()
	return snapshot{v.shown, v.building(), v.review, v.state, v.changed}
}

// listen needs mu.
func (v *Viewer) listen() error {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // the supervisor allows plain TCP only
	listener, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: v.handler(listener.Addr().(*net.TCPAddr).Port), ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	v.server, v.address = server, listener.Addr().String()
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return nil
}

// Close closes the port and every connection.
func (v *Viewer) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.server != nil {
		_ = v.server.Close() // nothing is left to do about an error
	}
}
