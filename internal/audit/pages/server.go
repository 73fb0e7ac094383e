// Package pages serves the pages of `audit review` on loopback, to one account.
//
// A connection must come from a socket of that account, and each address begins with a secret.
// The first keeps out other users of the machine. The second keeps out web sites, and the account's own supervised runs.
package pages

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/signoff"
)

const (
	// fresh is how long the list is shown without looking at the logs again.
	fresh = 5 * time.Second
	// patience is how long a page waits for the logs to be read, before it shows the progress instead.
	patience = 2 * time.Second
	maxForm  = 1 << 20
)

// A Server shows one review.
type Server struct {
	source   *queue.Source
	key      *signoff.Key // nil if nothing can be signed
	root     string
	listener net.Listener

	mu      sync.Mutex // guards all below
	queue   *queue.Queue
	err     error
	expires time.Time
	loading chan struct{} // closed when the load that is under way has ended; nil if none is
	done    []string      // what each sign-off so far came to
}

// Listen opens a port on loopback: any free one, if port is 0. It begins to read the logs.
func Listen(source *queue.Source, key *signoff.Key, port int) (*Server, error) {
	listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	s := &Server{source: source, key: key, root: "/" + strings.ToLower(rand.Text()) + "/", listener: ownListener{listener}}
	s.reload()
	return s, nil
}

// URL returns the address of the first page.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + s.root }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	routes := http.NewServeMux()
	routes.Handle("GET "+s.root+"{$}", s.page(showQueue))
	routes.Handle("GET "+s.root+"search", s.page(showSearch))
	routes.Handle("GET "+s.root+"run/{id}", s.page(showRun))
	routes.Handle("GET "+s.root+"run/{id}/call/{call}", s.page(showCall))
	routes.HandleFunc("POST "+s.root+"sign", s.sign)
	server := &http.Server{Handler: s.guard(http.NewCrossOriginProtection().Handler(routes)), ReadTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", report.SecurityPolicy())
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if path := r.URL.Path; subtle.ConstantTimeCompare([]byte(path[:min(len(path), len(s.root))]), []byte(s.root)) != 1 {
			http.Error(w, "Open the whole address that `ksupervise audit review` printed.", http.StatusForbidden)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		next.ServeHTTP(w, r)
	})
}

// reload begins to read the logs, unless that is under way or was just done. It returns what to wait for, or nil.
func (s *Server) reload() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loading == nil && time.Now().After(s.expires) {
		s.loading = make(chan struct{})
		go func() {
			q, err := s.source.Load()
			s.mu.Lock()
			defer s.mu.Unlock()
			close(s.loading)
			s.queue, s.err, s.expires, s.loading = q, err, time.Now().Add(fresh), nil
		}()
	}
	return s.loading
}

// current returns the queue, or nil if reading the logs is not over when giveUp comes.
func (s *Server) current(giveUp <-chan time.Time) (*queue.Queue, error) {
	if loading := s.reload(); loading != nil {
		select {
		case <-loading:
		case <-giveUp:
			return nil, nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue, s.err
}

// expire sees to it that no page is made from what was read before now.
func (s *Server) expire() {
	_, _ = s.current(nil) // one that is under way may have passed the sign-offs already
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expires = time.Time{}
}

// A show writes one kind of page.
type show func(out io.Writer, page report.Page, q *queue.Queue, r *http.Request) error

func (s *Server) page(write show) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, text := s.pageFor(r), new(bytes.Buffer)
		q, err := s.current(time.After(patience))
		if err == nil && q == nil {
			err = page.WriteProgress(text, s.source.Done.Load(), s.source.Total.Load())
		} else if err == nil {
			err = write(text, page, q, r)
		}
		if errors.Is(err, errNotFound) {
			fail(w, page, http.StatusNotFound, "Not found", err)
		} else if err != nil {
			fail(w, page, http.StatusInternalServerError, "This cannot be shown", err)
		} else {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_, _ = text.WriteTo(w) // the browser may have gone
		}
	})
}

func fail(w http.ResponseWriter, page report.Page, status int, title string, err error) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = page.WriteMessage(w, title, audit.Text(err.Error()).String()) // the browser may have gone
}
