package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/qualify/attempt"
)

// underSignals runs work on that many threads, each of which gets a signal every few hundred
// microseconds. The handler is Go's own for SIGURG, changed not to ask for a restart.
func underSignals(threads int, work func(thread int)) {
	const restartFlag = 0x10000000
	action := make([]byte, 32) // struct sigaction; its flags start at byte 8
	attempt.Keep(action)
	attempt.Call(unix.SYS_RT_SIGACTION, uintptr(unix.SIGURG), 0, attempt.Pointer(action), 8)
	action[8+3] &^= restartFlag >> 24
	attempt.Call(unix.SYS_RT_SIGACTION, uintptr(unix.SIGURG), attempt.Pointer(action), 0, 8)

	var all sync.WaitGroup
	for thread := range threads {
		all.Go(func() {
			runtime.LockOSThread()
			var done atomic.Bool
			defer done.Store(true)
			tid := unix.Gettid()
			go func() {
				for ; !done.Load(); time.Sleep(300 * time.Microsecond) {
					_ = unix.Tgkill(os.Getpid(), tid, unix.SIGURG)
				}
			}()
			work(thread)
		})
	}
	all.Wait()
}

// createOnce makes new files with O_EXCL, and removes them, under signals. None of that may fail.
func createOnce(count int) {
	underSignals(1, func(int) {
		for i := range count {
			name := fmt.Sprint("once", i)
			fd, err := unix.Open(name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY, 0o600)
			must(err)
			_, err = unix.Write(fd, []byte(name))
			must(err)
			unix.Close(fd)
			must(unix.Unlink(name))
		}
	})
	fmt.Println(count, "files")
}

// churn has several threads make random changes to the same few names, under signals, while
// one more flips the path of its opens between /dev/null and new files. It writes no content.
func churn(seed int) {
	const threads, steps = 4, 300
	var made atomic.Int64
	underSignals(threads, func(thread int) {
		if thread == 0 {
			flipOpens(steps)
			return
		}
		r := rand.New(rand.NewPCG(uint64(seed), uint64(thread)))
		for range steps {
			if randomChange(r) == nil {
				made.Add(1)
			}
		}
	})
	fmt.Println(made.Load(), "changes")
}

func randomChange(r *rand.Rand) error {
	name := func() string {
		parts := make([]string, 1+r.IntN(5)/2)
		for i := range parts {
			parts[i] = []string{"a", "b", "c", "d", "a", "b", "c", "d", "kept", "x.key", "alias"}[r.IntN(11)]
		}
		return strings.Join(parts, "/")
	}
	path, other, mode := name(), name(), 0o700|r.Uint32N(0o100)
	switch r.IntN(13) {
	case 0, 1, 2:
		fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|[]int{unix.O_CREAT, unix.O_CREAT | unix.O_EXCL, unix.O_TRUNC}[r.IntN(3)], mode)
		unix.Close(fd)
		return err
	case 3, 4:
		return unix.Mkdir(path, mode)
	case 5:
		return unix.Symlink(other, path)
	case 6:
		return unix.Link(other, path)
	case 7:
		return unix.Unlink(path)
	case 8:
		return unix.Rmdir(path)
	case 9, 10:
		return unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, other, []uint{0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE}[r.IntN(3)])
	case 11:
		return unix.Chmod(path, mode)
	}
	return unix.Truncate(path, 0)
}

func flipOpens(count int) {
	path := make([]byte, 16)
	var done atomic.Bool
	var number atomic.Int64
	defer done.Store(true)
	go func() {
		for !done.Load() {
			// "//dev/null" and "./dev/null" differ in one byte, so every mixture of the two is one of them.
			path[0] = "/."[number.Add(1)%2]
		}
	}()
	copy(path, "//dev/null")
	must(unix.Mkdir("dev", 0o755))
	for i := range count {
		if fd, ok := attempt.Call(unix.SYS_OPENAT, attempt.Here, attempt.Pointer(path), unix.O_WRONLY|unix.O_CREAT, 0o644); ok {
			unix.Close(fd)
		}
		if i%8 == 0 { // so that the next file that is made has a name of its own
			_ = unix.Rename("dev/null", fmt.Sprint("dev/made", i))
		}
		if i%8 == 4 {
			_ = unix.Unlink("dev/null")
		}
	}
	runtime.KeepAlive(path)
}
