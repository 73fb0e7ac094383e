package model

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

// run runs a script that must succeed.
func run(t *testing.T, code string) *Model {
	t.Helper()
	return runFile(t, Source{Code: code})
}

func runFile(t *testing.T, source Source) *Model {
	t.Helper()
	m, err := Run(t.Context(), source, Options{})
	t.Cleanup(m.Close)
	if err != nil {
		t.Fatal(Diagnose(err).Text())
	}
	return m
}

// A bench runs many scripts on one occt-draw process, which saves most of their time.
type bench struct{ *session }

func newBench(t *testing.T) bench {
	s := newSession()
	t.Cleanup(s.kernel.Close)
	return bench{s}
}

func (b bench) run(t *testing.T, code string) (*Model, error) {
	b.source.Code = code
	return b.session.run(t.Context(), nil, true)
}

// sure returns a function that gives the result of a call which must succeed.
func sure[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(Diagnose(err).Text())
		}
		return result
	}
}

func whole(t *testing.T, m *Model) *Body {
	t.Helper()
	return sure(m.Shape(t.Context(), ""))(t)
}

func measured(t *testing.T, m *Model) Measures {
	t.Helper()
	return sure(whole(t, m).Measure(t.Context()))(t)
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*math.Abs(want)+1e-9) {
		t.Errorf("%s is %.9g, want %.9g", what, got, want)
	}
}

func box(x0, y0, z0, x1, y1, z1 float64) *mesh.Box {
	return &mesh.Box{Min: mesh.Vec{x0, y0, z0}, Max: mesh.Vec{x1, y1, z1}}
}

func sameBox(t *testing.T, got mesh.Box, want *mesh.Box) {
	t.Helper()
	if want != nil && got.Min.Sub(want.Min).Len()+got.Max.Sub(want.Max).Len() > 1e-3 {
		t.Errorf("the bounds are %v, want %v", got, *want)
	}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	harness.Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}
