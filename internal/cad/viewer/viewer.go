// Package viewer serves the latest model to the user's own browser, and keeps
// what the user has selected in it. It also casts rays at a model, and talks to
// a kernelCAD Studio that keeps a selection of its own.
//
// The viewer listens on 127.0.0.1 only, and writes no file. Whoever on this
// machine has its URL, which holds a secret, can see the model and its script.
package viewer

import (
	"context"
	"fmt"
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

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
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
	review  review
	state   State
	changed chan struct{} // closed and replaced at every change
}

// review is how the latest evaluation went. If it failed, an earlier model is shown.
type review struct {
	OK          bool               `json:"ok"`
	Diagnostics []*diag.Diagnostic `json:"diagnostics"`
	number      int                // of evaluations so far
}

// New returns a viewer that does not listen yet.
func New() *Viewer {
	return &Viewer{scriptID: uuid.NewString(), session: uuid.NewString(), changed: make(chan struct{}), state: newState(0, 0)}
}

// Off reports whether the user has turned the viewer off.
func Off() bool {
	return slices.Contains([]string{"off", "0", "false", "no"}, strings.ToLower(strings.TrimSpace(os.Getenv(setting))))
}

// Show replaces the model, which clears the selection, and returns the viewer's URL. It keeps nothing of m that needs m to be open.
func (v *Viewer) Show(ctx context.Context, m *model.Model, name string, diagnostics []*diag.Diagnostic) (url string, err error) {
	next, err := newShown(ctx, m, name)
	if ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil {
		// The page must not pass an older model off as this one.
		v.Fail(append(slices.Clone(diagnostics), model.Diagnose(err)))
		return "", fmt.Errorf("the model cannot be shown: %s", model.Diagnose(err).Message)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.shown, v.state = next, newState(v.state.Revision+1, v.state.Generation+1)
	v.reviewed(true, diagnostics)
	if v.server == nil {
		if err := v.listen(); err != nil {
			return "", fmt.Errorf("the viewer cannot listen on 127.0.0.1: %w", err)
		}
	}
	return "http://" + v.address + "/?script=" + v.scriptID + "&mcp=1", nil
}

// Fail shows why an evaluation failed. The model and the selection stay.
func (v *Viewer) Fail(diagnostics []*diag.Diagnostic) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reviewed(false, diagnostics)
}

// reviewed needs mu.
func (v *Viewer) reviewed(ok bool, diagnostics []*diag.Diagnostic) {
	v.review = review{ok, append([]*diag.Diagnostic{}, diagnostics...), v.review.number + 1}
	v.announce()
}

// announce wakes the event streams. It needs mu.
func (v *Viewer) announce() {
	close(v.changed)
	v.changed = make(chan struct{})
}

// A snapshot is all that a viewer has at one moment.
type snapshot struct {
	shown   *shown
	review  review
	state   State
	changed <-chan struct{}
}

func (v *Viewer) now() snapshot {
	v.mu.Lock()
	defer v.mu.Unlock()
	return snapshot{v.shown, v.review, v.state, v.changed}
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
