package decide

import "golang.org/x/sys/unix"

// Create is the decision on making the name o as a file of a type such as
// unix.S_IFREG, S_IFDIR or S_IFLNK. It includes File's decision on that name.
func (p *Policy) Create(o *Object, format uint32, tree Tree) Verdict {
	access := Rename
	if format == unix.S_IFREG { // a root that is one file may be made again
		access = Write
	}
	v := p.reach(o, access, tree)
	if !v.Allowed || !p.patternsApply(o) {
		return v
	}
	return unless(p.protected.Create(o.resolved(), format), v)
}

// Move is the decision on giving from the name to, by a rename or a hard link.
// File must have allowed both ends; an exchange is two moves. It may read the
// directories under from, so nothing may change them meanwhile.
func (p *Policy) Move(from, to *Object, tree Tree) Verdict {
	v := p.File(to, Rename, tree)
	if !v.Allowed || !p.Protects() {
		return v
	}
	return unless(p.protected.Move(from.resolved(), to.resolved()), v)
}

// Chmod is the decision on giving o these permissions, also through an access
// control list. It includes File's decision on altering o.
func (p *Policy) Chmod(o *Object, mode uint32, tree Tree) Verdict {
	v := p.File(o, Alter, tree)
	if !v.Allowed || !p.Protects() {
		return v
	}
	return unless(p.protected.Chmod(o.resolved(), mode), v)
}
