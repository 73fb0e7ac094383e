package occt

import (
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/cad/mesh"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func TestTextCannotReachTcl(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a string was accepted")
		}
	}()
	new(Kernel).Work(t.Context()).format("box s %v", "[exit]")
}

func TestAFailureStopsItsWorkButNotTheKernel(t *testing.T) {
	k := new(Kernel)
	defer k.Close()
	for _, size := range []mesh.Vec{{0, 0, 0}, {1, 1, math.NaN()}} {
		w := k.Work(t.Context())
		w.Box(size)
		if volume := w.Volume(w.Sphere(1)); w.Err() == nil || volume != 0 {
			t.Errorf("after a box of %v: %v, %v", size, volume, w.Err())
		}
	}
	w := k.Work(t.Context())
	if volume := w.Volume(w.Box(mesh.Vec{1, 2, 3})); w.Err() != nil || math.Abs(volume-6) > 1e-9 {
		t.Errorf("got %v, %v", volume, w.Err())
	}
}

func TestTheKernelsMemoryAndTimeAreLimited(t *testing.T) {
	k := new(Kernel)
	defer k.Close()
	w := k.Work(t.Context())
	w.Sphere(1)
	harness.Must(t, w.Err())
	var data unix.Rlimit
	if harness.Must(t, unix.Prlimit(k.draw.PID(), unix.RLIMIT_DATA, nil, &data)); data.Max > memoryLimit {
		t.Errorf("it may take %d bytes", data.Max)
	}
	defer func(usual time.Duration) { stepLimit = usual }(stepLimit)
	stepLimit = time.Second
	if w.do("after 1200"); w.Err() != nil {
		t.Errorf("time without the processor was counted: %v", w.Err())
	}
	stepLimit = 50 * time.Millisecond
	if w.do("after 600000"); w.Err() == nil || !strings.Contains(w.Err().Error(), "occt-draw did not finish within 50ms") {
		t.Errorf("got %v", w.Err())
	}
}
