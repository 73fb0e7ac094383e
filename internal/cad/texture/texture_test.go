package texture

import (
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func filled(c color.NRGBA, side int) []byte {
	picture := image.NewNRGBA(image.Rect(0, 0, side, side))
	for i := range side * side {
		picture.Set(i%side, i/side, c)
	}
	return encode(picture)
}

func TestAnImageIsFetchedOnce(t *testing.T) {
	file := filled(color.NRGBA{1, 2, 3, 255}, 2)
	var fetched atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/a.png":
			fetched.Add(1)
			_, _ = w.Write(file)
		case "/plain":
			http.Redirect(w, r, "http://"+r.Host+"/a.png", http.StatusFound)
		case "/page":
			fmt.Fprint(w, "<html>")
		case "/huge":
			_, _ = w.Write(make([]byte, FileLimit+1))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	client.Transport = server.Client().Transport
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	t.Setenv("KERNELCAD_CACHE_DIR", "")
	for range 2 {
		if got, err := Fetch(t.Context(), server.URL+"/a.png"); err != nil || string(got) != string(file) || fetched.Load() != 1 {
			t.Fatalf("got %d bytes and %v after %d requests", len(got), err, fetched.Load())
		}
	}
	for path, says := range map[string]string{"/plain": "only https", "/page": "no PNG", "/huge": "16 MiB", "/absent": "404"} {
		if _, err := Fetch(t.Context(), server.URL+path+"?token=secret"); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", path, err, says)
		}
	}
	kept, err := os.ReadDir(cache + "/kernelcad/textures")
	if err != nil || len(kept) != 1 || kept[0].Name() != fmt.Sprintf("%x", sha256.Sum256([]byte(server.URL+"/a.png"))) {
		t.Errorf("the cache holds %v: %v", kept, err)
	}
}

func TestImagesForGLB(t *testing.T) {
	clear, mediaType := Portable(filled(color.NRGBA{}, 2))
	for want, file := range map[color.NRGBA][]byte{
		{255, 255, 255, 255}: clear,
		{1, 2, 6, 255}:       Pack(filled(color.NRGBA{1, 2, 3, 255}, 2), filled(color.NRGBA{4, 5, 6, 255}, 4)),
		{1, 2, 255, 255}:     Pack(filled(color.NRGBA{1, 2, 3, 255}, 2), nil),
	} {
		if picture, _ := decode(file); color.NRGBAModel.Convert(picture.At(1, 1)) != want || mediaType != "image/png" {
			t.Errorf("got %v in a %s, want %v", picture.At(1, 1), mediaType, want)
		}
	}
}

func TestNoTriangleRunsBackThroughAWrappedImage(t *testing.T) {
	m := &mesh.Mesh{Vertices: []mesh.Vec{{0, 0, 1}, {0, 0, -1}}}
	for i := range 8 {
		sin, cos := math.Sincos((float64(i) + 0.5) * math.Pi / 4)
		m.Vertices = append(m.Vertices, mesh.Vec{cos, sin, 0})
		m.Triangles = append(m.Triangles, [3]int{2 + i, 2 + (i+1)%8, 0}, [3]int{2 + i, 2 + (i+1)%8, 1})
	}
	for i, uvs := range (Wrap{"sphere", mesh.Vec{0, 0, 1}}).UVs(m) {
		if math.Abs(uvs[1][0]-uvs[0][0]-0.125)+math.Abs(uvs[2][0]-uvs[0][0]-0.0625)+math.Abs(uvs[0][1]-0.5)+math.Abs(uvs[2][1]-float64(1-i%2)) > 1e-9 {
			t.Errorf("triangle %d has %v", i, uvs)
		}
	}
}
