package decide

import (
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/protect"
	"ksupervise/internal/files"
)

// Patterns say what is protected or hidden inside the roots.
type Patterns struct {
	Lists []*protect.List
	Roots protect.Roots
}

// ReadGrantedRootsWith has the patterns' own reads in a granted root go through reopen. It is called once, at the start.
func ReadGrantedRootsWith(reopen func(held, flags int) (int, error)) { protect.Reopen = reopen }

// Protects reports whether any pattern is in force.
func (r *Rules) Protects() bool { return len(r.Patterns.Lists) > 0 }

// Hides reports whether any pattern keeps files from being read.
func (r *Rules) Hides() bool {
	return slices.ContainsFunc(r.Patterns.Lists, func(l *protect.List) bool { return l.Hides })
}

// byPatterns takes back an allowed access if a pattern stands against it.
func (d *Decider) byPatterns(o *Object, access Access, v Verdict) Verdict {
	switch {
	case access == Lookup || !d.patternsApply(o, v):
		return v
	case access == Read:
		return unless(d.protected.Read(o), v)
	case access == Rename:
		return unless(d.protected.Rename(o), v)
	}
	return unless(d.protected.Change(o), v)
}

// Create is the decision on making the name o as a file of a type such as
// unix.S_IFREG, S_IFDIR or S_IFLNK. It includes File's decision on that name.
func (d *Decider) Create(o *Object, format uint32, tree Tree) Verdict {
	v := d.byPlace(o, Rename, tree)
	if !v.Allowed || !d.patternsApply(o, v) {
		return v
	}
	return unless(d.protected.Create(o, format), v)
}

// Move is the decision on giving from the name to, by a rename or a hard link. File must have allowed
// from; an exchange is two moves. If from is a directory, it may read all below it, which can take long.
func (d *Decider) Move(from, to *Object, tree Tree) Verdict {
	v := d.File(to, Rename, tree)
	if !v.Allowed || !d.Protects() {
		return v
	}
	return unless(d.protected.Move(from, to), v)
}

// Chmod is the decision on giving o these permissions, also through an access
// control list. It includes File's decision on altering o.
func (d *Decider) Chmod(o *Object, mode uint32, tree Tree) Verdict {
	v := d.File(o, Alter, tree)
	if !v.Allowed || !d.Protects() || !o.Is(unix.S_IFDIR) {
		return v
	}
	return unless(d.protected.Chmod(o, mode), v)
}

// patternsApply reports whether patterns can hold for o. A matching link to /dev/null or
// to a program of the system must not take those away from every process.
func (d *Decider) patternsApply(o *Object, v Verdict) bool {
	return d.Protects() && v.Kind != Device && (v.Kind != Implicit || !files.UnderAny(o.Path, discover.ProgramRoots))
}

// unless returns the refusal for a finding, or else the verdict that was given without it.
func unless(f *protect.Finding, otherwise Verdict) Verdict {
	if f == nil {
		return otherwise
	}
	return Verdict{Cause: Protected, Finding: f, Root: otherwise.Root, Kind: otherwise.Kind}
}
