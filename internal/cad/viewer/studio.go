package viewer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
)

const (
	studioUnreachable = "viewer.studio-unreachable"
	studioFailed      = "viewer.studio-failed"
	studioTimeLimit   = 5 * time.Second
	maxStudioReply    = 1 << 20
)

// A Studio is another program on this machine that shows a model and keeps a selection.
type Studio struct {
	host            string // with the port
	session, script string // without a session, the one of the script is asked for
	client          http.Client
}

// NewStudio checks a studio_url. It connects to nothing yet. session may be empty: the
// URL's own session or script is used then, or else script, which may be empty too.
func NewStudio(guard *sandbox.Guard, address, session, script string) (*Studio, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" || u.User != nil || len(guard.Reachable(u)) == 0 {
		return nil, diag.New(model.InvalidArgs, "studio_url must be an http: URL on localhost, 127.0.0.1 or [::1], without a user name.",
			"Give one such as http://localhost:5173, or leave it out to use this server's own viewer.")
	}
	s := &Studio{host: u.Host, session: session, script: script}
	if query := u.Query(); session == "" && (query.Has("session") || query.Has("script")) {
		s.session, s.script = query.Get("session"), query.Get("script")
	}
	s.client = http.Client{
		Timeout:       studioTimeLimit,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		// It uses no proxy and no resolver.
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (connection net.Conn, first error) {
			for _, address := range guard.Reachable(u) {
				connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if err == nil {
					return connection, nil
				} else if first == nil {
					first = err
				}
			}
			return nil, first
		}},
	}
	return s, nil
}

// Session returns the token in use, which is known once the Studio has answered.
func (s *Studio) Session() string { return s.session }

// Selected returns what is selected in the Studio.
func (s *Studio) Selected(ctx context.Context) (State, error) {
	return s.selection(ctx, http.MethodGet, nil)
}

// Select replaces what is selected in the Studio.
func (s *Studio) Select(ctx context.Context, change Change) (State, error) {
	body, err := json.Marshal(change)
	if err != nil {
		return State{}, err
	}
	return s.selection(ctx, http.MethodPost, body)
}

func (s *Studio) selection(ctx context.Context, method string, body []byte) (State, error) {
	if s.session == "" && s.script != "" {
		var answer struct{ SessionToken string }
		if err := s.ask(ctx, http.MethodGet, sessionPath, url.Values{"script": {s.script}}, nil, &answer); err != nil {
			return State{}, err
		}
		s.session = answer.SessionToken
	}
	query := url.Values{}
	if s.session != "" {
		query.Set("session", s.session)
	}
	answer := struct {
		OK bool
		State
	}{State: newState(0, 0)}
	if err := s.ask(ctx, method, selectionPath, query, body, &answer); err != nil {
		return State{}, err
	}
	if !answer.OK {
		return State{}, s.failed("its reply is no selection")
	}
	if len(answer.Selections) == 0 && answer.Selection != nil {
		answer.Selections = []Selection{*answer.Selection}
	}
	return answer.State, nil
}

// ask makes one request. No error holds the query, which is a secret.
func (s *Studio) ask(ctx context.Context, method, path string, query url.Values, body []byte, answer any) error {
	target := url.URL{Scheme: "http", Host: s.host, Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return s.unreachable(ctx, err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return s.unreachable(ctx, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxStudioReply))
	if err != nil {
		return s.unreachable(ctx, err)
	}
	var failure struct{ Error string }
	switch _ = json.Unmarshal(text, &failure); { // a reply without an error is judged below
	case failure.Error != "":
		if s.session != "" {
			failure.Error = strings.ReplaceAll(failure.Error, s.session, "…")
		}
		return s.failed(fmt.Sprintf("it answered %d, %.500q", response.StatusCode, failure.Error))
	case response.StatusCode != http.StatusOK:
		return s.failed(fmt.Sprintf("it answered %d", response.StatusCode))
	case json.Unmarshal(text, answer) != nil:
		return s.failed("its reply is not the JSON of a Studio")
	}
	return nil
}

func (s *Studio) failed(why string) error {
	return diag.New(studioFailed, fmt.Sprintf("The Studio at %s did not do it: %s.", s.host, why), "Check studio_url and session. After a rebuild, get_selection gives the new generation.")
}

func (s *Studio) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		err = fmt.Errorf("it did not answer within %v", studioTimeLimit)
	}
	return diag.New(studioUnreachable, fmt.Sprintf("The Studio at %s cannot be reached: %v.", s.host, err), "Start it, or leave out studio_url to use this server's own viewer.")
}
