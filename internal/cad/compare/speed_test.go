package compare

import (
	"fmt"
	"math"
	"os"
	"syscall"
	"testing"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/model"
	"ksupervise/tests/harness"
)

// ball is a sphere of radius 10 in 4 n (n - 1) triangles.
func ball(n int, center mesh.Vec) *mesh.Mesh {
	at := func(ring, step int) mesh.Vec {
		radius, z := math.Sincos(math.Pi * float64(ring) / float64(n))
		y, x := math.Sincos(math.Pi * float64(step) / float64(n))
		return mesh.Vec{radius * x, radius * y, z}.Scale(10).Add(center)
	}
	w := mesh.NewWelder(1e-6)
	for i := range n {
		for j := range 2 * n {
			w.Add(at(i, j), at(i+1, j), at(i+1, j+1), 0)
			w.Add(at(i, j), at(i+1, j+1), at(i, j+1), 0)
		}
	}
	return &w.Mesh
}

// processorTime counts the children that have ended, too.
func processorTime(b *testing.B) (seconds float64) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		harness.Must(b, syscall.Getrusage(who, &usage))
		seconds += float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	return seconds
}

// forBalls measures an operation on spheres of several sizes.
func forBalls(b *testing.B, sizes []int, operation func(b *testing.B, n int)) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(4*n*(n-1)), func(b *testing.B) {
			before := processorTime(b)
			for b.Loop() {
				operation(b, n)
			}
			b.ReportMetric((processorTime(b)-before)/float64(b.N), "cpu-s/op")
		})
	}
}

func BenchmarkUnion(b *testing.B) {
	forBalls(b, []int{50, 158, 250}, func(b *testing.B, n int) {
		_, err := Boolean(b.Context(), BooleanOptions{Operation: "union", MaxTriangles: triangleLimit, A: stl(ball(n, mesh.Vec{})), B: stl(ball(n, mesh.Vec{7, 3, 2}))})
		harness.Must(b, err)
	})
}

func BenchmarkFromSTL(b *testing.B) {
	forBalls(b, []int{50, 158}, func(b *testing.B, n int) {
		file := b.TempDir() + "/ball.stl"
		harness.Must(b, os.WriteFile(file, meshfile.STL(objects(ball(n, mesh.Vec{}))), 0o600))
		m, err := model.Run(b.Context(), model.Source{Code: fmt.Sprintf("return lib.fromSTL(%q)", file)}, model.Options{})
		harness.Must(b, err)
		defer m.Close()
		_, err = m.Export(b.Context(), model.ExportOptions{Format: "stl", Path: file})
		harness.Must(b, err)
	})
}
