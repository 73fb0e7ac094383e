// Package progress shows on a terminal how far long work has come.
package progress

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// delay keeps short work silent.
	delay    = 500 * time.Millisecond
	interval = 100 * time.Millisecond
	// stuckAfter is how long stop waits for a terminal that takes no output.
	stuckAfter = 50 * time.Millisecond
	clearLine  = "\r\x1b[K"
)

// Show keeps a line on stderr up to date with what text returns, until stop is called and
// erases it. It shows nothing unless stderr is a terminal with this process in the foreground.
func Show(text func() string) (stop func()) {
	if !inForeground() || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		erase := ""
		for wait := delay; ; wait = interval {
			select {
			case <-stopping:
				fmt.Fprint(os.Stderr, erase)
				return
			case <-time.After(wait):
			}
			if inForeground() {
				erase = clearLine
				fmt.Fprint(os.Stderr, clearLine+fit("ksupervise: "+text()))
			}
		}
	}()
	return func() {
		close(stopping)
		select {
		case <-stopped:
		case <-time.After(stuckAfter):
		}
	}
}

func inForeground() bool {
	group, err := unix.IoctlGetInt(unix.Stderr, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// fit cuts ASCII text to one row, because a line that wraps cannot be erased.
func fit(text string) string {
	if size, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return text[:min(len(text), int(size.Col)-1)]
	}
	return text
}

// Bytes words how many of some bytes are done.
func Bytes(done, total int64) string { return fmt.Sprintf("%d of %d MB", done/1e6, total/1e6) }
