package wake

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// OnSpareThread runs f on a thread that then ends, with whatever f has done to it. It returns when that thread is gone.
func OnSpareThread(f func()) {
	done := make(chan int)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			f()
			done <- unix.Gettid()
			return
		}
		defer runtime.UnlockOSThread()
		OnSpareThread(f) // the first thread cannot end, and while we hold it, f gets another
		done <- 0
	}()
	for tid := <-done; tid != 0 && unix.Tgkill(os.Getpid(), tid, 0) == nil; {
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
}
