package supervisor

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// BenchmarkServe measures the pipeline alone, without the cost of stopping a thread.
func BenchmarkServe(b *testing.B) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	bench := newBench(b)
	bench.recorder.record = func(diag.Event) error { return nil }
	empty, file := make([]byte, 512), append([]byte("f"), make([]byte, 512)...)
	address := func(text []byte) int { return int(uintptr(unsafe.Pointer(&text[0]))) }
	kept = [][]byte{empty, file}
	for name, args := range map[string][]any{
		"fstat": {unix.SYS_STATX, 0, address(empty), unix.AT_EMPTY_PATH},
		"stat":  {unix.SYS_STATX, cwd, address(file)},
		"read":  {unix.SYS_OPENAT, cwd, address(file)},
		"chmod": {unix.SYS_FCHMODAT, cwd, address(file), 0o644},
	} {
		c, _ := newCall(uint64(args[0].(int)), args[1:]...)
		c.mayWait = false
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				bench.serve(c, func(r reply) {
					if r.result != 0 {
						b.Fatal(r.result)
					}
				})
			}
		})
	}
}

// kept holds the paths on the heap, where they do not move.
var kept [][]byte
