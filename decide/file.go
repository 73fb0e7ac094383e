package decide

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// Access is what an operation needs of an object.
type Access int

// The kinds of access. Those from Write on change something.
const (
	Lookup Access = iota // learn that it exists, and its metadata; enter it
	Read                 // read, list or run it
	Write                // write its content
	Alter                // change its mode, owner, times or attributes, or link to it
	Rename               // make, remove or replace its name
)

// Tree is what the decision needs to know of the supervised processes.
type Tree interface {
	HasProcess(pid int) bool
	// HasTerminal reports whether the tree holds the master of /dev/pts/number.
	HasTerminal(number int) bool
	// HasSharedMemory reports whether the tree made /dev/shm/name.
	HasSharedMemory(name string) bool
	// Stream reports in which modes a file is one of the command's standard streams.
	Stream(*unix.Stat_t) (read, write bool)
}

// A Verdict is the decision on one attempt.
type Verdict struct {
	Allowed bool `json:"allowed"`
	// Record says that an allowed use belongs in the audit log.
	Record bool `json:"-"`
	// Shared says that the file is allowed as an entry of SharedMemory or Temporary that the tree made, or may make.
	Shared bool       `json:"-"`
	Reason string     `json:"reason,omitempty"`
	Hint   string     `json:"hint,omitempty"`
	Grant  diag.Grant `json:"grant,omitzero"`
	// Outside says that the reason is only that the file lies outside every root.
	Outside bool `json:"outside,omitempty"`
	// Pattern is the one that protects or hides the file, if that is the reason.
	Pattern string `json:"pattern,omitempty"`

	missed string // the file in the real home that the program looked for in the scratch
}

// SharedMemory is the directory in which the tree may use only what it made.
const SharedMemory = "/dev/shm"

// processFiles are what a process may write under its own /proc/PID. Chromium's
// sandbox needs the first three.
var processFiles = []string{"uid_map", "gid_map", "setgroups", "oom_score_adj", "oom_adj", "clear_refs", "comm", "coredump_filter"}

// File is the one decision on files. It says whether the tree may have this
// access to o. It does not hold against a path that changes afterwards: that is
// the job of the floor, or of acting on o.FD.
//
// It is safe for concurrent use. If o.NoWait is set it touches no file system, and
// a refusal is not final: ask again without NoWait before acting on it.
func (p *Policy) File(o *Object, access Access, tree Tree) Verdict {
	v := p.reach(o, access, tree)
	if v.Allowed && access <= Read {
		if refusal, missed := p.missedInHome(o); missed {
			return refusal
		}
	}
	if !v.Allowed || access == Lookup || !p.patternsApply(o) {
		return v
	}
	switch access {
	case Read:
		return unless(p.protected.Read(o.resolved()), v)
	case Rename:
		return unless(p.protected.Rename(o.resolved()), v)
	}
	return unless(p.protected.Change(o.resolved()), v)
}

// reach decides by where o lies, without regard to patterns.
func (p *Policy) reach(o *Object, access Access, tree Tree) Verdict {
	root, kind := p.roots.Of(o.Path)
	switch {
	case kind == roots.Writable && (access != Rename || o.Path != root):
		return Verdict{Allowed: true, Record: true}
	case kind != 0 && access <= Read:
		return Verdict{Allowed: true, Record: kind == roots.Readable}
	case kind == roots.Device && access == Write, access == Lookup && p.roots.IsAncestor(o.Path), anonymous(o):
		return Verdict{Allowed: true}
	case ownsShared(o, tree), kind == 0 && p.ownsTemporary(o, tree):
		return Verdict{Allowed: true, Record: access >= Write, Shared: true}
	case p.special(o, access, tree):
		return Verdict{Allowed: true, Record: access == Write && o.Is(unix.S_IFREG) && !files.Under(o.Path, "/proc")}
	}
	return p.refuseFile(o, access, root, kind)
}

// special decides on what belongs to the tree rather than to a root.
func (p *Policy) special(o *Object, access Access, tree Tree) bool {
	if pid, entry, ok := resolve.ProcessEntry(o.Path); ok {
		mayWrite := access == Write && !p.superuser && slices.Contains(processFiles, path.Base(entry))
		return (access <= Read || mayWrite) && tree.HasProcess(pid)
	}
	if o.Exists() && access <= Write {
		read, write := tree.Stream(&o.Stat)
		if read && access <= Read || write && access != Read {
			return true
		}
	}
	if rest, ok := strings.CutPrefix(o.Path, "/dev/pts/"); ok {
		number, err := strconv.Atoi(rest)
		return err == nil && access <= Alter && tree.HasTerminal(number)
	}
	switch access {
	case Lookup:
		return o.Exists() && o.Path == p.Home || slices.Contains(discover.StandardDirectories, o.Path) || o.Is(unix.S_IFLNK) && !o.NoWait && p.leadsIn(o.Path, tree)
	case Read:
		return o.Path == "/proc"
	case Write: // a file without a name, or asking whether one can be made
		return o.Path == SharedMemory || p.PrivateTmp && o.Path == Temporary
	}
	return false
}

// ownsShared reports whether o lies in an entry of SharedMemory that the tree made. A name that is
// still free counts too, since the tree may take it, and so does a file that has been removed.
func ownsShared(o *Object, tree Tree) bool {
	name, ok := SharedName(o.Path)
	free := o.Err == unix.ENOENT && o.Path == SharedMemory+"/"+name
	return ok && (free || tree.HasSharedMemory(name) || o.Exists() && o.Stat.Nlink == 0)
}

// anonymous reports whether o is a pipe, socket or memory file, which only a descriptor of the tree leads to.
func anonymous(o *Object) bool {
	return o.Path != "" && !path.IsAbs(o.Path) || o.Exists() && o.Stat.Nlink == 0 && strings.HasPrefix(o.Path, "/memfd:")
}

// leadsIn reports whether a link outside the roots leads into one, or to an ancestor of one.
func (p *Policy) leadsIn(link string, tree Tree) bool {
	view := Own()
	view.Tree = tree
	target := view.Resolve(unix.AT_FDCWD, link, true)
	defer target.Close()
	return p.roots.KindOf(target.Path) != 0 || p.roots.IsAncestor(target.Path)
}

// SharedName returns the entry of SharedMemory that name is or lies in.
func SharedName(name string) (string, bool) {
	rest, ok := strings.CutPrefix(name, SharedMemory+"/")
	entry, _, _ := strings.Cut(rest, "/")
	return entry, ok
}

func (o *Object) resolved() *resolve.Object { return (*resolve.Object)(o) }
