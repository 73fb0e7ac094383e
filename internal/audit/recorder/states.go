package recorder

import (
	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit/hashing"
)

// addStates describes the files of an event that the supervisor has not described.
func addStates(e *diag.Event) {
	if e.Kind != diag.File || e.Decision != diag.Allow || e.Change != 0 || !e.Exists || e.State.Mode != 0 {
		return
	}
	if e.State, e.ToState = stateOf(e.Path), stateOf(e.To); e.State.Mode == 0 && e.Op == "rename" {
		e.State.Mode = unix.S_IFDIR // too deep to examine
	}
}

func stateOf(path string) diag.FileState {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return diag.FileState{}
	}
	v := hashing.VersionOf(&st)
	return diag.FileState{Device: v.Device, Inode: v.Inode, Mode: st.Mode, Links: uint64(st.Nlink), Size: v.Size, Modified: v.Modified, Changed: v.Changed}
}
