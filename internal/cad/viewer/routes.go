package viewer

import (
	"cmp"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/render"
)

//go:embed page
var page embed.FS

const (
	routePrefix   = "/__kernelcad/"
	selectionPath = routePrefix + "selection"
	sessionPath   = routePrefix + "session"
	maxChangeSize = 256 << 10
	// contentPolicy lets the page load nothing but its own files, and be framed by no other.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

type object = map[string]any

// routes answer GET requests that have passed the checks.
var routes = map[string]func(v *Viewer, w http.ResponseWriter, r *http.Request){
	"/":           servePage,
	"/viewer.js":  serveScript,
	"/viewer.css": serveStyle,
	sessionPath: func(v *Viewer, w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"sessionToken": v.session}, nil)
	},
	selectionPath: func(v *Viewer, w http.ResponseWriter, _ *http.Request) { replyState(w, v.now().state, nil) },

	routePrefix + "review":    func(v *Viewer, w http.ResponseWriter, _ *http.Request) { reply(w, v.now().review, nil) },
	routePrefix + "source":    serveSource,
	routePrefix + "mesh":      serveMesh,
	routePrefix + "events":    serveEvents,
	routePrefix + "status":    serveStatus,
	routePrefix + "sight":     serveSight,
	routePrefix + "outlook":   serveOutlook,
	routePrefix + "pick":      servePick,
	routePrefix + "highlight": serveHighlight,
}

// handler checks every request in one place. The Host keeps out a site whose name was made to
// lead here, the Origin a site that calls this address, and the secrets other users of this machine.
func (v *Viewer) handler(port int) http.Handler {
	hosts := []string{fmt.Sprint("127.0.0.1:", port), fmt.Sprint("localhost:", port)}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "Cache-Control": "no-store", "Referrer-Policy": "same-origin",
			"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		foreign := func(origin string) bool { return origin != "http://"+r.Host }
		query, route := r.URL.Query(), routes[r.URL.Path]
		switch {
		case !slices.Contains(hosts, strings.ToLower(r.Host)) || slices.ContainsFunc(r.Header.Values("Origin"), foreign):
			refuse(w, http.StatusForbidden, "Foreign Host or Origin.")
		case route == nil || !same(query.Get("script"), v.scriptID) && !same(query.Get("session"), v.session):
			refuse(w, http.StatusNotFound, "Not found. Use the whole viewerUrl that evaluate_script gave.")
		case r.Method == http.MethodGet:
			route(v, w, r)
		case r.Method == http.MethodPost && r.URL.Path == selectionPath:
			postSelection(v, w, r)
		default:
			refuse(w, http.StatusMethodNotAllowed, "Method not allowed.")
		}
	})
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// send writes a response. A client that has gone needs none.
func send(w http.ResponseWriter, status int, kind string, body []byte) {
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	body, _ := json.Marshal(object{"error": message}) // it is only text
	send(w, status, "application/json", body)
}

// reply sends value as JSON, or else err.
func reply(w http.ResponseWriter, value any, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(value)
	}
	if err == nil {
		send(w, http.StatusOK, "application/json", body)
	} else if d := model.Diagnose(err); d.Code == staleGeneration {
		refuse(w, http.StatusConflict, d.Message)
	} else {
		refuse(w, http.StatusBadRequest, d.Message)
	}
}

func replyState(w http.ResponseWriter, state State, err error) {
	reply(w, struct {
		OK bool `json:"ok"`
		State
	}{true, state}, err)
}

func pageFile(name string) string {
	content, _ := page.ReadFile("page/" + name) // it is embedded
	return string(content)
}

func servePage(v *Viewer, w http.ResponseWriter, _ *http.Request) {
	send(w, http.StatusOK, "text/html", []byte(strings.ReplaceAll(pageFile("index.html"), "SESSION", v.session)))
}

func serveScript(_ *Viewer, w http.ResponseWriter, _ *http.Request) {
	script := render.Script()
	for _, name := range []string{"server.js", "camera.js", "panel.js", "highlight.js", "viewer.js", "controls.js"} {
		script += pageFile(name)
	}
	send(w, http.StatusOK, "text/javascript", []byte(script))
}

func serveStyle(_ *Viewer, w http.ResponseWriter, _ *http.Request) {
	send(w, http.StatusOK, "text/css", []byte(pageFile("viewer.css")))
}

func serveSource(v *Viewer, w http.ResponseWriter, _ *http.Request) {
	reply(w, object{"source": v.now().shown.code}, nil)
}

func serveMesh(v *Viewer, w http.ResponseWriter, _ *http.Request) {
	now := v.now()
	var roots []string
	for _, shape := range now.shown.shapes {
		roots = append(roots, shape.FeatureID)
	}
	drawing, err := now.shown.drawing()
	reply(w, object{
		"name": now.shown.name, "features": now.shown.features, "bounds": now.shown.bounds, "params": append([]model.Param{}, now.shown.params...),
		"rootFeatureIds": roots, "parts": now.shown.shapes, "modelGeneration": now.state.Generation, "drawing": drawing,
	}, err)
}

func postSelection(v *Viewer, w http.ResponseWriter, r *http.Request) {
	var change Change
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxChangeSize)).Decode(&change); err != nil {
		refuse(w, http.StatusBadRequest, "The body is not {selection, model_generation}: "+err.Error())
		return
	}
	state, err := v.Select(r.Context(), change)
	replyState(w, state, err)
}

// serveStatus tells the page whether it has to load anything, and what to say of the model.
func serveStatus(v *Viewer, w http.ResponseWriter, _ *http.Request) {
	now := v.now()
	reply(w, object{"modelGeneration": now.state.Generation, "revision": now.state.Revision, "building": now.building, "review": now.review}, nil)
}

// A question is what the page asks about its picture. Each member is JSON in the query.
type question struct {
	view  view
	ray   [7]float64 // origin, direction and radius
	index int        // among the selections
}

func readQuestion(r *http.Request) (q question, err error) {
	for name, member := range map[string]any{"view": &q.view, "ray": &q.ray, "index": &q.index} {
		if text := r.URL.Query().Get(name); text != "" && json.Unmarshal([]byte(text), member) != nil {
			return q, diag.New(model.InvalidArgs, name+" is not the JSON that it should be.", "")
		}
	}
	return q, nil
}

// servePick says what a click would select.
func servePick(v *Viewer, w http.ResponseWriter, r *http.Request) {
	now := v.now()
	q, err := readQuestion(r)
	ray, invalid := NewRay(mesh.Vec(q.ray[:]), mesh.Vec(q.ray[3:]))
	if err = cmp.Or(err, invalid); err != nil {
		reply(w, nil, err)
		return
	}
	reply(w, object{"selection": ray.pick(now.shown.partsIn(q.view), q.ray[6])}, nil)
}

// serveSight says which selections can be seen.
func serveSight(v *Viewer, w http.ResponseWriter, r *http.Request) {
	now := v.now()
	q, err := readQuestion(r)
	reply(w, object{"seen": now.seen(q.view), "revision": now.state.Revision}, err)
}

// serveOutlook says how one selection can be brought into sight.
func serveOutlook(v *Viewer, w http.ResponseWriter, r *http.Request) {
	now := v.now()
	q, err := readQuestion(r)
	var best *outlook
	if q.index >= 0 && q.index < len(now.state.Selections) {
		best = now.shown.bestOutlook(now.state.Selections[q.index], q.view)
	}
	reply(w, object{"outlook": best, "revision": now.state.Revision}, err)
}

func serveHighlight(v *Viewer, w http.ResponseWriter, _ *http.Request) {
	h, err := v.now().highlight()
	reply(w, h, err)
}

// serveEvents is for the clients of a Studio. It names what has changed, and at first everything, so that one which connects late misses nothing.
func serveEvents(v *Viewer, w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	w.Header().Set("Content-Type", "text/event-stream")
	err := control.SetReadDeadline(time.Time{})
	for told := (snapshot{}); err == nil; {
		now, events := v.now(), ""
		add := func(name string, changed bool) {
			if changed {
				events += fmt.Sprintf("event: %s\ndata: {\"modelGeneration\":%d}\n\n", name, now.state.Generation)
			}
		}
		add("relower", now.shown != told.shown)
		add("source-changed", now.review.number != told.review.number)
		add("selection", now.state.Revision != told.state.Revision)
		if _, err = io.WriteString(w, events); err == nil {
			err = control.Flush()
		}
		select {
		case <-now.changed:
			told = now
		case <-r.Context().Done():
			return
		}
	}
}
