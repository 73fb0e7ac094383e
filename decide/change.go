package decide

import "golang.org/x/sys/unix"

// Protects reports whether any pattern of Protect, ProtectAutorun or Hide is in force.
func (p *Policy) Protects() bool { return len(p.Protect)+len(p.Hide) > 0 || p.ProtectAutorun }

// Create is the decision on making the name o as a file of a type such as
// unix.S_IFREG, S_IFDIR or S_IFLNK. It includes File's decision on that name.
func (p *Policy) Create(o *Object, format uint32, tree Tree) Verdict {
	if format == unix.S_IFREG {
		return p.File(o, Write, tree)
	}
	return p.File(o, Rename, tree)
}

// Move is the decision on giving from the name to, by a rename or a hard link.
// File must have allowed both ends; an exchange is two moves. It may read the
// directories under from, so nothing may change them meanwhile.
func (p *Policy) Move(_, to *Object, tree Tree) Verdict { return p.File(to, Rename, tree) }

// Chmod is the decision on giving o these permissions. It includes File's decision on altering o.
func (p *Policy) Chmod(o *Object, _ uint32, tree Tree) Verdict { return p.File(o, Alter, tree) }
