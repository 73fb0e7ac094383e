package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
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

// asTracee runs act with no capability over files that the thread tid lacks. On the trace thread.
func (s *Supervisor) asTracee(tid int, act func() outcome) outcome {
	own, err := ownCapabilities()
	if err == nil && own[0].Effective|own[1].Effective == 0 {
		return act()
	}
	theirs, theirErr := capabilitiesOf(tid)
	if !sharesNamespace(tid, "user") {
		theirs = capabilities{}
	}
	lowered := own
	lowered[0].Effective &= theirs[0].Effective&stub.KeptCapabilities | 1<<unix.CAP_SYS_PTRACE
	lowered[1].Effective = 0
	if err = errors.Join(err, theirErr); err == nil {
		err = lowered.apply()
	}
	if err != nil {
		return s.trouble(err)
	}
	defer func() {
		if err := own.apply(); err != nil {
			s.end(fmt.Errorf("restoring capabilities: %w", err))
		}
	}()
	return act()
}

// refusesSetID refuses root a file that would make root of whoever runs it later.
func (s *Supervisor) refusesSetID(c *call, mode int) bool {
	if mode&(unix.S_ISUID|unix.S_ISGID) == 0 || os.Geteuid() != 0 {
		return false
	}
	s.forbid(c, diag.Deny, "a set-ID file of root's would give its powers to others, outside the sandbox")
	return true
}

// sharesNamespace reports whether a thread is in the supervisor's namespace of that kind, or cannot be seen not to be.
func sharesNamespace(tid int, kind string) bool {
	ours, ourErr := os.Readlink("/proc/self/ns/" + kind)
	theirs, theirErr := os.Readlink(procPath(tid, "ns/"+kind))
	return ourErr != nil || theirErr != nil || ours == theirs
}

// outerID turns a thread's user or group id into the supervisor's, by its uid_map or gid_map.
func outerID(tid int, idMap string, id uint32) (int, bool) {
	if id == ^uint32(0) {
		return -1, true
	}
	if sharesNamespace(tid, "user") {
		return int(id), true
	}
	for line := range strings.Lines(readProc(procPath(tid, idMap))) {
		var inner, outer, count uint32
		if _, err := fmt.Sscan(line, &inner, &outer, &count); err == nil && id >= inner && id-inner < count {
			return int(outer + id - inner), true
		}
	}
	return 0, false
}
