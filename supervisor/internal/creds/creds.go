// Package creds lets the supervisor act with a tracee's privilege, ids and umask.
//
// Every tracee has the supervisor's user and groups, since it cannot change them. What
// can differ is its capabilities, its user namespace and its umask.
package creds

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/stub"
)

type capabilities [2]unix.CapUserData

// capabilitiesOf returns a thread's sets; 0 is the calling thread.
func capabilitiesOf(tid int) (c capabilities, err error) {
	err = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(tid)}, &c[0])
	return c, err
}

// apply gives the calling thread these sets.
func (c capabilities) apply() error {
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &c[0])
}

var ownCapabilities = sync.OnceValues(func() (capabilities, error) { return capabilitiesOf(0) })

// Lower takes from the calling thread every capability over files that the thread tid
// lacks, until restore is called. The goroutine must be locked to its thread.
func Lower(tid int) (restore func(), err error) {
	own, err := ownCapabilities()
	if err == nil && own[0].Effective|own[1].Effective == 0 {
		return func() {}, nil
	}
	theirs, theirErr := capabilitiesOf(tid)
	if !proc.SharesNamespace(tid, "user") {
		theirs = capabilities{}
	}
	lowered := own
	lowered[0].Effective &= theirs[0].Effective&stub.KeptCapabilities | 1<<unix.CAP_SYS_PTRACE
	lowered[1].Effective = 0
	if err = errors.Join(err, theirErr); err == nil {
		err = lowered.apply()
	}
	// If restoring fails, the thread stays weaker, and so can only fail calls.
	return func() { _ = own.apply() }, err
}

// OuterID turns a thread's user or group id into the supervisor's, by its uid_map or gid_map. -1 stays -1.
func OuterID(tid int, idMap string, id uint32) (int, bool) {
	if id == ^uint32(0) {
		return -1, true
	}
	if proc.SharesNamespace(tid, "user") {
		return int(id), true
	}
	for line := range strings.Lines(proc.Read(proc.Path(tid, idMap))) {
		var inner, outer, count uint32
		if _, err := fmt.Sscan(line, &inner, &outer, &count); err == nil && id >= inner && id-inner < count {
			return int(outer + id - inner), true
		}
	}
	return 0, false
}

// OwnUmask returns the supervisor's umask.
func OwnUmask() uint32 {
	mask, _ := proc.Status(os.Getpid()).Umask()
	return mask
}

// ErrShared says that no thread can have a umask and a working directory of its own here.
var ErrShared = errors.New("unshare(CLONE_FS) is denied")

// A privateThread has a umask and a working directory of its own, and runs the functions that it is sent.
type privateThread chan func()

// idle holds private threads between uses. There are as many as were once needed at the same time.
var idle struct {
	sync.Mutex // guards the fields below
	threads    []privateThread
	denied     bool
}

// Privately runs f, as the thread tid would, on a thread whose umask and working directory
// it may change. It fails with ErrShared, and does not run f, under Docker's default profile.
func Privately(tid int, f func() error) error {
	thread, err := takePrivateThread()
	if err != nil {
		return err
	}
	done := make(chan error)
	thread <- func() {
		restore, err := Lower(tid)
		if err == nil {
			err = f()
		}
		restore()
		done <- err
	}
	err = <-done
	idle.Lock()
	defer idle.Unlock()
	idle.threads = append(idle.threads, thread)
	return err
}

func takePrivateThread() (privateThread, error) {
	idle.Lock()
	defer idle.Unlock()
	if last := len(idle.threads) - 1; last >= 0 {
		thread := idle.threads[last]
		idle.threads = idle.threads[:last]
		return thread, nil
	}
	if idle.denied {
		return nil, ErrShared
	}
	thread, started := make(privateThread), make(chan error)
	var serve func()
	serve = func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// /proc/self shows the first thread's umask and directory, so that one must keep the process's.
			go serve()
			select {}
		}
		err := unix.Unshare(unix.CLONE_FS)
		if started <- err; err != nil {
			return
		}
		for work := range thread {
			work()
		}
	}
	go serve()
	if idle.denied = <-started != nil; idle.denied {
		return nil, ErrShared
	}
	return thread, nil
}
