package viewer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// pair is a plate with a hole at (10, 10), and beside it a box that is turned on its side.
const pair = `return {
	plate: box(20, 20, 5).hole('top', {u: 0, v: 0, diameter: 6, depth: 'through'}),
	block: box(10, 4, 6).rotateX(90).translate(30, 6, 0),
};`

func build(t *testing.T, code string) *model.Model {
	t.Helper()
	m, err := model.Run(t.Context(), model.Source{Code: code}, model.Options{})
	t.Cleanup(m.Close)
	harness.Must(t, err)
	return m
}

func showing(t *testing.T, m *model.Model) (*Viewer, string) {
	t.Helper()
	v := New()
	t.Cleanup(v.Close)
	address, _, err := v.Begin(1, "pair").Show(t.Context(), m, "pair", nil)
	harness.Must(t, err)
	return v, address
}

func failsWith(t *testing.T, err error, code, text string) {
	t.Helper()
	if d, ok := errors.AsType[*diag.Diagnostic](err); !ok || d.Code != code || !strings.Contains(d.Message, text) {
		t.Errorf("want %s with %q, got %v", code, text, err)
	}
}

func TestViewer(t *testing.T) {
	m := build(t, pair)
	for name, test := range map[string]func(*testing.T, *model.Model){
		"rays": testRays, "edges": testEdges, "selection": testSelection, "requests": testRequests, "events": testEvents, "as a Studio": testAsStudio,
	} {
		t.Run(name, func(t *testing.T) { test(t, m) })
	}
}

func testRays(t *testing.T, m *model.Model) {
	v, _ := showing(t, m)
	shapes := v.now().shown.shapes
	hits := Ray{mesh.Vec{-5, 1, 2}, mesh.Vec{1, 0, 0}}.Hits(shapes)
	var got []string
	for _, h := range hits {
		got = append(got, fmt.Sprint(h.Part, " ", h.Selection.FeatureID, " ", h.Distance, h.Point, h.Normal))
	}
	if want := "plate hole_1 5 [0 1 2] [-1 0 0]|plate hole_1 25 [20 1 2] [1 0 0]|block box_2 35 [30 1 2] [-1 0 0]|block box_2 45 [40 1 2] [1 0 0]"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
	down := func(x, y float64) Ray { return Ray{mesh.Vec{x, y, 50}, mesh.Vec{0, 0, -1}} }
	if hits := down(35, 3).Hits(shapes); len(hits) != 2 || hits[0].Normal != (mesh.Vec{0, 0, 1}) || hits[0].Point[2] != 4 {
		t.Errorf("through the diagonal of a turned face: %+v", hits)
	}
	if hits := down(10, 10).Hits(shapes); len(hits) != 0 {
		t.Errorf("through the hole: %+v", hits)
	}
	corner, _ := NewRay(mesh.Vec{-1, -1, -1}, mesh.Vec{2, 2, 2})
	if hits := corner.Hits(shapes); hits[0].Distance != hits[2].Distance || hits[0].FaceID >= hits[1].FaceID || hits[1].FaceID >= hits[2].FaceID {
		t.Errorf("three faces at a corner must tie, and go by id: %+v", hits)
	}
	if face := down(3, 3).pick(shapes, 0.2); face.Kind != "face" || shapes[0].faces[face.ID].Normal[2] != 1 {
		t.Errorf("a click on the top: %+v", face)
	}
	if rim := down(12.9, 10).pick(shapes, 0.2); rim.Kind != "edge" || shapes[0].edges[rim.ID].Curve != "CIRCLE" || shapes[0].edges[rim.ID].Middle[2] != 5 {
		t.Errorf("a click beside the hole's rim: %+v", rim)
	}
	early, err := Shapes(t.Context(), m, "box_1")
	if hits := down(10, 10).Hits(early); err != nil || len(hits) != 2 || hits[0].Selection != nil || early[0].In(shapes) {
		t.Errorf("the plate before its hole: %+v, %v", hits, err)
	}
	_, err = NewRay(mesh.Vec{}, mesh.Vec{})
	failsWith(t, err, model.InvalidArgs, "direction")
}

func testEdges(t *testing.T, _ *model.Model) {
	v, _ := showing(t, build(t, `return box(20, 20, 8).fillet(2).subtract(cylinder(30, 3).rotateX(90).translate(10, 25, 8));`))
	shape := v.now().shown.shapes[0]
	for _, e := range shape.edges {
		length, line := 0.0, shape.lines[e.Index]
		for i := range len(line) - 1 {
			length += line[i+1].Sub(line[i]).Len()
		}
		if len(e.Faces) == 2 && e.Faces[0] != e.Faces[1] && (math.Abs(length-e.Length) > 0.01*e.Length || distanceTo(line, e.Middle) > 0.05) {
			t.Errorf("edge %d is %g long, but its line %g", e.Index, e.Length, length)
		}
	}
}

func testSelection(t *testing.T, m *model.Model) {
	_, err := New().Selected(t.Context())
	failsWith(t, err, noModel, "no model yet")
	v, address := showing(t, m)
	face, edge := Selection{ShapeIndex: 1, Kind: "face"}, Selection{Kind: "edge", ID: 2}
	state, err := v.Select(t.Context(), Change{&face, []Selection{face, edge}, 1})
	if err != nil || len(state.Selections) != 2 || state.Selection.FeatureID != "box_2" || state.Details[1]["centroid"] != (mesh.Vec{30, 3, 2}) {
		t.Fatalf("got %+v, %v", state, err)
	}
	if h, err := v.now().highlight(); err != nil || h.Faces == nil || len(h.Lines) != 2 || len(h.Lines[1]) != 1 || len(h.Lines[1][0]) != 5 {
		t.Errorf("want an edge, and a face with a border of four sides: %+v, %v", h.Lines, err)
	}
	for want, bad := range map[string]Selection{
		"no shape 2": {2, "face", 0, ""}, "no face 6": {1, "face", 6, ""}, "no edge -1": {1, "edge", -1, ""}, "face or edge": {0, "vertex", 0, ""}, "made by hole_1": {0, "face", 0, "box_1"},
	} {
		_, err := v.Select(t.Context(), Change{Selection: &bad, Generation: 1})
		failsWith(t, err, model.InvalidArgs, want)
	}
	if v.Begin(2, "").Fail(t.Context(), nil); v.now().state.Revision != state.Revision {
		t.Error("a refused change or a failed evaluation changed the selection")
	}
	if again, _, err := v.Begin(3, "").Show(t.Context(), m, "pair", nil); err != nil || again != address || v.now().state.Selection != nil {
		t.Errorf("a rebuild keeps the URL, and clears the selection: %s, %v, %+v", again, err, v.now().state)
	}
	_, err = v.Select(t.Context(), Change{Selection: &face, Generation: 1})
	failsWith(t, err, staleGeneration, "shows generation 2")
}

func fetch(t *testing.T, method, address, host, origin string) (int, string) {
	t.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(`{"selection": null, "model_generation": 1}`))
	harness.Must(t, err)
	if request.Host = host; origin != "" {
		request.Header.Set("Origin", origin)
	}
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return response.StatusCode, string(body)
}

func testRequests(t *testing.T, m *model.Model) {
	v, address := showing(t, m)
	if !strings.HasPrefix(address, "http://127.0.0.1:") || !strings.HasSuffix(address, "/?script="+v.scriptID+"&mcp=1") {
		t.Errorf("the URL is %s", address)
	}
	own, port := "http://"+v.address, strings.TrimPrefix(v.address, "127.0.0.1")
	for path := range routes {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			for _, c := range []struct {
				query, host, origin string
				want                int
			}{
				{"?session=" + v.session, "other.invalid" + port, "", 403},
				{"?session=" + v.session, "127.0.0.1:1", "", 403},
				{"?session=" + v.session, "", "http://other.invalid", 403},
				{"?session=" + v.session, "", "http://127.0.0.1:1", 403},
				{"?session=" + v.session, "", "null", 403},
				{"", "", "", 404},
				{"?session=&script=", "", "", 404},
				{"?session=" + v.session[1:] + "&script=" + v.session, "", own, 404},
			} {
				if status, body := fetch(t, method, own+path+c.query, c.host, c.origin); status != c.want || !strings.HasPrefix(body, `{"error":`) || len(body) > 100 {
					t.Errorf("%s %s with %+v: got %d %.200s", method, path, c, status, body)
				}
			}
		}
		if status, _ := fetch(t, http.MethodPost, own+path+"?session="+v.session, "", own); (status == 405) == (path == selectionPath) {
			t.Errorf("POST %s: got %d", path, status)
		}
	}
	for route, want := range map[string]string{"session": v.session, "source": "rotateX(90)", "review": `"ok":true`, "mesh": `"rootFeatureIds":["hole_1","box_2"]`} {
		if status, body := fetch(t, http.MethodGet, own+routePrefix+route+"?script="+v.scriptID, "localhost"+port, ""); status != 200 || !strings.Contains(body, want) {
			t.Errorf("%s: got %d %.200s", route, status, body)
		}
	}
}

func testEvents(t *testing.T, m *model.Model) {
	v, _ := showing(t, m)
	response, err := http.Get("http://" + v.address + routePrefix + "events?session=" + v.session)
	harness.Must(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	expect := func(names ...string) {
		t.Helper()
		for _, name := range names {
			if lines.Scan(); lines.Text() != "event: "+name || !lines.Scan() || !lines.Scan() {
				t.Fatalf("want %s, got %q", name, lines.Text())
			}
		}
	}
	expect("relower", "source-changed", "selection")
	v.Begin(2, "").Fail(t.Context(), nil)
	expect("source-changed")
	_, _, err = v.Begin(3, "").Show(t.Context(), m, "pair", nil)
	harness.Must(t, err)
	expect("relower", "source-changed", "selection")
	if v.Close(); lines.Scan() {
		t.Error("the stream outlived the viewer")
	}
}

// The viewer speaks a Studio's protocol, so it can stand in for one.
func testAsStudio(t *testing.T, m *model.Model) {
	v, address := showing(t, m)
	s, err := NewStudio(nil, strings.Replace(address, "127.0.0.1", "LOCALHOST", 1), "", "")
	harness.Must(t, err)
	_, err = s.Select(t.Context(), Change{Selection: &Selection{Kind: "face", ID: 3}, Generation: 1})
	harness.Must(t, err)
	if state, err := s.Selected(t.Context()); err != nil || state.Selection.ID != 3 || state.Generation != 1 || s.Session() != v.session {
		t.Errorf("got %+v, %v", state, err)
	}
	_, err = s.Select(t.Context(), Change{})
	failsWith(t, err, studioFailed, "generation 0")
}

func TestAStudioThatMisbehaves(t *testing.T) {
	t.Parallel()
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch session := r.URL.Query().Get("session"); session {
		case "secret-redirect":
			http.Redirect(w, r, r.URL.Path+"?session=secret-html", http.StatusFound)
		case "secret-html":
			fmt.Fprint(w, "<html>")
		case "secret-empty":
			fmt.Fprint(w, "{}")
		case "secret-echo":
			fmt.Fprintf(w, `{"error": "no session %s"}`, session)
		case "secret-cut":
			panic(http.ErrAbortHandler)
		default:
			<-r.Context().Done()
		}
	}))
	defer mock.Close()
	for session, want := range map[string][2]string{
		"secret-redirect": {studioFailed, "answered 302"}, "secret-html": {studioFailed, "not the JSON"}, "secret-empty": {studioFailed, "no selection"},
		"secret-echo": {studioFailed, "no session"}, "secret-cut": {studioUnreachable, "EOF"}, "secret-slow": {studioUnreachable, "within 5s"},
	} {
		s, err := NewStudio(nil, mock.URL, session, "")
		harness.Must(t, err)
		_, err = s.Selected(t.Context())
		if failsWith(t, err, want[0], want[1]); strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("the token is in %v", err)
		}
	}
	u, _ := url.Parse(mock.URL)
	for _, address := range []string{"https://" + u.Host, "http://me@" + u.Host, "http://localhost.invalid", u.Host, "http://[::1"} {
		_, err := NewStudio(nil, address, "", "")
		failsWith(t, err, model.InvalidArgs, "must be an http: URL")
	}
}
