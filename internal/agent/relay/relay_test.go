package relay

import (
	"bufio"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) {
	ServeIfAsked()
	harness.Unprivileged(m)
}

const key = "sk-the-real-key-7731"

// start returns a relay to the model's path /v1, and what it logs. tests/agent tests one that is confined.
func start(t testing.TB, model *httptest.Server, header string) (*Relay, chan diag.Event) {
	t.Cleanup(model.Close)
	address, _ := url.Parse(model.URL + "/v1?tenant=lab")
	events := make(chan diag.Event, 99)
	r, err := Start(Config{
		URL: address, Key: key, Header: header,
		Start: func(_, argv []string, attributes *os.ProcAttr) (*os.Process, error) {
			return os.StartProcess("/proc/self/exe", argv, attributes)
		},
	})
	harness.Must(t, err)
	r.Serve(func(e diag.Event) error { events <- e; return nil }, func(err error) { t.Error(err) })
	t.Cleanup(func() { r.Close() })
	return r, events
}

func post(t testing.TB, r *Relay, body string) *http.Response {
	request, _ := http.NewRequest(http.MethodPost, r.URL+"/messages?beta=true", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+r.Token)
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func all(r *http.Response) string {
	body, _ := io.ReadAll(r.Body)
	return fmt.Sprint(r.StatusCode, " ", string(body))
}

// dripping answers with one line for each value on the channel.
func dripping(next chan bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for more := true; more; more = <-next {
			fmt.Fprintln(w, "data: one chunk of the answer")
			w.(http.Flusher).Flush()
		}
	}
}

func TestStreamsAndLogs(t *testing.T) {
	next := make(chan bool)
	r, events := start(t, httptest.NewServer(dripping(next)), "")
	const question = `{"model":"big","messages":"secret plans"}`
	lines, answer := bufio.NewReader(post(t, r, question).Body), ""
	for _, more := range []bool{true, true, false} { // each chunk arrives before the next is made
		line, err := lines.ReadString('\n')
		harness.Must(t, err)
		answer += line
		next <- more
	}
	for i, content := range []string{question, answer} {
		want := diag.ModelMessage{Question: 1, Model: "big", Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Status: 200 * i}
		if e := <-events; *e.Message != want || !strings.HasSuffix(e.Address, "/v1/messages") || e.Reason != "" {
			t.Errorf("got %+v %+v, want %+v", e, e.Message, want)
		}
	}
}

func TestTheKeyReplacesTheToken(t *testing.T) {
	for header, want := range map[string]string{"": "Bearer " + key + "|", "x-api-key": "|" + key} {
		r, _ := start(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
			if got := q.Header.Get("Authorization") + "|" + q.Header.Get("X-Api-Key"); got != want || q.RequestURI != "/v1/messages?tenant=lab&beta=true" {
				t.Errorf("%s with %s", q.RequestURI, got)
			}
			http.Error(w, "wrong key "+key, http.StatusUnauthorized)
		})), header)
		if got := all(post(t, r, "{}")); got != "401 wrong key ***\n" {
			t.Error(got)
		}
		if fault := r.Close(); !strings.Contains(fault, "does not take the key") {
			t.Error(fault)
		}
	}
}

func TestForwardsOnlyToTheModel(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, q *http.Request) { t.Error("another server got", q.RequestURI) }))
	defer other.Close()
	r, _ := start(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path != "/v1/moved" || q.Host == other.Listener.Addr().String() {
			t.Error("the model got", q.Host, q.RequestURI)
		}
		http.Redirect(w, q, other.URL, http.StatusTemporaryRedirect)
	})), "")
	send := func(line, token string) int {
		c, err := net.Dial("tcp", r.Address.String())
		harness.Must(t, err)
		defer c.Close()
		fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: %s\r\nX-Api-Key: %s\r\n\r\n", line, other.Listener.Addr(), token)
		response, err := http.ReadResponse(bufio.NewReader(c), nil)
		harness.Must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	for line, want := range map[string]int{
		"GET /v1/moved": 307, "GET /admin": 403, "GET /v10": 403, "GET /v1/../admin": 403, "GET /v1/%2e%2e/admin": 403, "GET /v1/%252e%252e/admin": 403,
		"GET /v1/..;/admin": 403, "GET " + other.URL + "/v1/x": 403, "CONNECT " + other.Listener.Addr().String(): 405, "TRACE /v1/x": 405,
	} {
		if got := send(line, r.Token); got != want {
			t.Errorf("%s: %d", line, got)
		}
	}
	if got := send("GET /v1/x", "a guess"); got != 401 {
		t.Error(got)
	}
}

func TestChecksTheModelsCertificate(t *testing.T) {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	model := httptest.NewTLSServer(hello)
	r, _ := start(t, model, "")
	if got := all(post(t, r, "{}")); !strings.HasPrefix(got, "502") || !strings.Contains(r.Close(), "certificate") {
		t.Error(got)
	}
	roots := filepath.Join(t.TempDir(), "roots.pem")
	harness.Must(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw}), 0o644))
	t.Setenv("SSL_CERT_FILE", roots)
	if r, _ = start(t, model, ""); all(post(t, r, "{}")) != "200 hello" {
		t.Error("a trusted model is not reached")
	}
}

// BenchmarkChunk measures the time from the making of one chunk to its arrival, without and with the relay.
func BenchmarkChunk(b *testing.B) {
	for _, way := range []string{"direct", "relayed"} {
		b.Run(way, func(b *testing.B) {
			next := make(chan bool)
			defer close(next)
			model := httptest.NewServer(dripping(next))
			r, _ := start(b, model, "")
			if way == "direct" {
				r = &Relay{URL: model.URL}
			}
			lines := bufio.NewReader(post(b, r, "{}").Body)
			for b.Loop() {
				_, err := lines.ReadString('\n')
				harness.Must(b, err)
				next <- true
			}
		})
	}
}
