package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/internal/qualify/attempt"
)

func init() { runtime.LockOSThread() } // so that no goroutine but main's gets the first thread

// threads has that many threads make, read and remove files at once.
func threads(count int) {
	var started, ended sync.WaitGroup
	started.Add(count)
	for i := range count {
		ended.Go(func() {
			runtime.LockOSThread()
			started.Done()
			started.Wait()
			name := fmt.Sprint("thread", i)
			for range 20 {
				must(os.WriteFile(name, []byte(name), 0o600))
				if text, err := os.ReadFile(name); string(text) != name {
					must(fmt.Errorf("%s holds %q: %w", name, text, err))
				}
				must(os.Remove(name))
			}
		})
	}
	ended.Wait()
	fmt.Println(count, "threads")
}

// processes forks that many children, one after the other. Each opens a file and ends.
func processes(count int) {
	name := []byte("/dev/null\x00")
	for range count {
		pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
		if errno != 0 {
			must(errno)
		}
		if pid == 0 {
			_, _, errno := syscall.RawSyscall(unix.SYS_OPENAT, attempt.Here, attempt.Pointer(name), 0)
			_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0)
		}
		var status unix.WaitStatus
		if _, err := unix.Wait4(int(pid), &status, 0, nil); err != nil || status != 0 {
			must(fmt.Errorf("child ended with %#x: %w", status, err))
		}
	}
	fmt.Println(count, "processes")
}

func opens(count int, name string) {
	for range count {
		fd, err := unix.Open(name, unix.O_RDONLY, 0)
		must(err)
		unix.Close(fd)
	}
	fmt.Println(count, "opens")
}

func execFromThread() {
	go func() {
		must(syscall.Exec("/bin/sh", []string{"sh", "-c", `echo replaced; cat "$O/secret"`}, os.Environ()))
	}()
	for {
		_, _ = os.Stat(".")
	}
}

// enter makes a directory, and changes into it from many goroutines, whose small stacks lie side by side.
func enter(count int, dir string) {
	must(os.MkdirAll(dir, 0o700))
	var ended sync.WaitGroup
	for range count {
		ended.Go(func() {
			for range 5 {
				must(os.Chdir(dir))
				runtime.Gosched()
			}
		})
	}
	ended.Wait()
	fmt.Println("entered")
}
