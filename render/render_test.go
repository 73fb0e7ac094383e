package render

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"ksupervise/internal/cad/mesh"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// block returns a box from the origin to size, without face ids.
func block(size mesh.Vec) *mesh.Mesh {
	m := &mesh.Mesh{}
	for i := range 8 {
		m.Vertices = append(m.Vertices, mesh.Vec{float64(i&1) * size[0], float64(i>>1&1) * size[1], float64(i>>2) * size[2]})
	}
	for _, q := range [][4]int{{0, 2, 3, 1}, {4, 5, 7, 6}, {0, 1, 5, 4}, {2, 6, 7, 3}, {0, 4, 6, 2}, {1, 3, 7, 5}} {
		m.Triangles = append(m.Triangles, [3]int{q[0], q[1], q[2]}, [3]int{q[0], q[2], q[3]})
	}
	return m
}

// ring returns a torus about Z, of radii 20 and 5, with n steps each way.
func ring(n int) *mesh.Mesh {
	m := &mesh.Mesh{}
	for i := range n {
		for j := range n {
			sin, cos := math.Sincos(2 * math.Pi * float64(j) / float64(n))
			m.Vertices = append(m.Vertices, mesh.Rotation(mesh.Vec{0, 0, 1}, 360*float64(i)/float64(n), mesh.Vec{}).Point(mesh.Vec{20 + 5*cos, 0, 5 * sin}))
			at := func(di, dj int) int { return (i+di)%n*n + (j+dj)%n }
			m.Triangles = append(m.Triangles, [3]int{at(0, 0), at(1, 0), at(1, 1)}, [3]int{at(0, 0), at(1, 1), at(0, 1)})
		}
	}
	return m
}

func TestLines(t *testing.T) {
	box := newSurface(block(mesh.Vec{1, 2, 3}), nil)
	if got := [3]int{len(box.creases) / 6, len(box.bends), len(box.vertices) / 7}; got != [3]int{12, 0, 24} {
		t.Errorf("a box has creases, bends and vertices %v", got)
	}
	torus := newSurface(ring(32), nil)
	if got := [3]int{len(torus.creases), len(torus.bends) / 12, len(torus.vertices) / 7}; got != [3]int{0, 2 * 32 * 32, 32 * 32} {
		t.Errorf("a torus has creases, bends and vertices %v", got)
	}
}

func TestLegendTicks(t *testing.T) {
	for want, legend := range map[string]Legend{
		"0 25 250": {Max: 250}, "0.000 0.019 0.190": {Max: 0.19}, "0.0e+00 2.0e-08 2.0e-07": {Max: 2e-7}, "3 3 3": {Min: 3, Max: 3},
	} {
		ticks := legend.data().Ticks
		if got := strings.Join([]string{ticks[0], ticks[1], ticks[len(ticks)-1]}, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

type picture struct{ image.Image }

func (p picture) at(x, y int) color.NRGBA { return color.NRGBAModel.Convert(p.At(x, y)).(color.NRGBA) }

func (p picture) hex(x, y int) string {
	c := p.at(x, y)
	return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)
}

func (p picture) count(hex string) (n int) {
	for y := range p.Bounds().Dy() {
		for x := range p.Bounds().Dx() {
			if p.hex(x, y) == hex {
				n++
			}
		}
	}
	return n
}

// TestPlayer has one browser serve all of its parts.
func TestPlayer(t *testing.T) {
	player, err := Start(t.Context(), nil)
	harness.Must(t, err)
	defer player.Close()
	draw := func(t *testing.T, scene Scene, shot Shot) picture {
		t.Helper()
		file, err := player.Draw(scene, shot)
		harness.Must(t, err)
		decoded, err := png.Decode(bytes.NewReader(file))
		harness.Must(t, err)
		return picture{decoded}
	}
	cube := block(mesh.Vec{10, 10, 10})
	red := Scene{Bodies: []Body{{Mesh: cube, Color: "#cc2222", Roughness: 0.5}}}

	t.Run("shading and edges", func(t *testing.T) {
		p := draw(t, red, Shot{Width: 400, Height: 400, Camera: Camera{Azimuth: 45, Elevation: 30}})
		top, left, right, edge := p.at(200, 110), p.at(140, 240), p.at(260, 240), p.at(200, 260)
		if top.R <= left.R || left.R <= right.R+10 || right.R <= 2*right.G || edge.R >= right.R-15 {
			t.Errorf("top %v, left %v, right %v, edge %v", top, left, right, edge)
		}
	})

	t.Run("each environment has its own light", func(t *testing.T) {
		var seen []string
		environments := []Environment{{Intensity: new(0.5)}, {Intensity: new(0.0)}, {Rotation: 90}}
		for name := range presets {
			environments = append(environments, Environment{Preset: name})
		}
		for _, e := range environments {
			seen = append(seen, draw(t, red, Shot{Width: 64, Height: 64, Environment: e}).hex(32, 32))
		}
		if slices.Sort(seen); len(slices.Compact(seen)) != len(environments) {
			t.Errorf("colours: %v", seen)
		}
	})

	t.Run("a part far from the origin keeps its shape", func(t *testing.T) {
		far := Scene{Bodies: []Body{{Mesh: block(mesh.Vec{0.2, 0.1, 0.1}).Transformed(mesh.Translation(mesh.Vec{1e7, 1e7, 1e7}))}}}
		if got := draw(t, far, Shot{Width: 200, Height: 200, Channel: "mask"}).count(MaskColor(0)); got != 152*76 {
			t.Errorf("%d pixels", got)
		}
	})

	t.Run("a mesh that only moves is sent once", func(t *testing.T) {
		before, shared := player.lastID, block(mesh.Vec{1, 1, 1})
		for x := range 3 {
			draw(t, Scene{Bodies: []Body{{Mesh: shared}, {Mesh: shared, Placement: mesh.Translation(mesh.Vec{float64(x), 0, 2})}}}, Shot{Width: 64, Height: 64})
		}
		if sent := player.lastID - before; sent != 1 || len(player.meshes) != 1 {
			t.Errorf("%d meshes were sent, and %d are kept", sent, len(player.meshes))
		}
	})

	t.Run("a section is capped", func(t *testing.T) {
		// The mesh is larger than one message.
		p := draw(t, Scene{Bodies: []Body{{Mesh: ring(160)}}}, Shot{Width: 400, Height: 400, Channel: "normals", Section: &Section{Axis: 1, Flip: true}})
		scale := fill * 400 / 50
		got, want := float64(p.count(p.hex(200+int(20*scale), 200))), 2*math.Pi*25*scale*scale
		if math.Abs(got/want-1) > 0.02 {
			t.Errorf("%v pixels lie in the plane; two discs have %v", got, want)
		}
	})

	t.Run("glass shows what is behind it", func(t *testing.T) {
		glass := Body{Mesh: cube, Color: "#2222cc", Transparency: 0.7, Placement: mesh.Translation(mesh.Vec{0, -20, 0})}
		alone := draw(t, red, Shot{Width: 64, Height: 64}).at(32, 32)
		behind := draw(t, Scene{Bodies: []Body{glass, red.Bodies[0]}}, Shot{Width: 64, Height: 64}).at(32, 32)
		if behind.R < alone.R/2 || behind.B < alone.B+30 {
			t.Errorf("alone %v, behind glass %v", alone, behind)
		}
	})

	t.Run("a heat map agrees with its legend", func(t *testing.T) {
		bar := block(mesh.Vec{100, 10, 10})
		var values []float64
		for _, v := range bar.Vertices {
			values = append(values, 50+v[0])
		}
		p := draw(t, Scene{Bodies: []Body{{Mesh: bar, Values: values}}, Legend: &Legend{"Stress", "MPa", 50, 150}}, Shot{Width: 768, Height: 768})
		for i, band := range heatColors {
			// The bar reaches from x = 85 to 595.
			want, _ := parseColor(band)
			got := p.at(85+51*i+25, 384)
			if math.Abs(float64(got.R)-255*want[0])+math.Abs(float64(got.G)-255*want[1])+math.Abs(float64(got.B)-255*want[2]) > 12 {
				t.Errorf("band %d is %v, not %s", i, got, band)
			}
			if key := p.hex(666, 578-43*i); key != band {
				t.Errorf("the legend's band %d is %s, not %s", i, key, band)
			}
		}
	})

	t.Run("names are only text", func(t *testing.T) {
		const name = "'\"`); globalThis.ran = 1; //</script>\u2028\xff"
		draw(t, Scene{Bodies: []Body{{Mesh: cube, Name: name}}}, Shot{Width: 300, Height: 300, Title: name, Key: true})
		if got, err := player.browser.evaluate("typeof ran"); err != nil || got != "undefined" {
			t.Errorf("got %q, %v", got, err)
		}
	})

	t.Run("the page can request nothing", func(t *testing.T) {
		var connections atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}
		server.Start()
		defer server.Close()
		response, err := server.Client().Get(server.URL)
		harness.Must(t, err)
		harness.Must(t, response.Body.Close())

		b := player.browser
		for url, want := range map[string]string{
			`"data:,x"`: "loaded", `URL.createObjectURL(new Blob(["x"]))`: "loaded", `"` + server.URL + `"`: "failed",
		} {
			if got, err := b.evaluate(`fetch(` + url + `, {mode: "no-cors"}).then(() => "loaded", () => "failed")`); err != nil || got != want {
				t.Errorf("%s: %s, %v", url, got, err)
			}
		}
		visit := func(want string) {
			t.Helper()
			result, err := chromedp.Call(b.page, page.Navigate, page.NavigateParams{URL: server.URL})
			if err != nil || result.ErrorText != want {
				t.Errorf("got %q, %v; want %s", result.ErrorText, err, want)
			}
		}
		visit("net::ERR_BLOCKED_BY_CLIENT")
		// The flags hold by themselves.
		_, err = chromedp.Call(b.page, fetch.Disable, cdp.Empty{})
		harness.Must(t, err)
		visit("net::ERR_PROXY_CONNECTION_FAILED")
		if n := connections.Load(); n != 1 {
			t.Errorf("the server had %d connections; one was the test's", n)
		}
	})
}
