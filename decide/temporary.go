package decide

import (
	"strings"

	"golang.org/x/sys/unix"
)

// Temporary is the directory in which, under PrivateTmp, the tree may use only what it made.
const Temporary = "/tmp"

// TemporaryName returns the entry of Temporary that name is or lies in.
func TemporaryName(name string) (string, bool) {
	rest, ok := strings.CutPrefix(name, Temporary+"/")
	entry, _, _ := strings.Cut(rest, "/")
	return entry, ok
}

// ownsTemporary reports whether o lies in an entry of Temporary that the tree made, or is a name there that is still free.
func (p *Policy) ownsTemporary(o *Object, tree Tree) bool {
	name, ok := TemporaryName(o.Path)
	if !ok || !p.PrivateTmp {
		return false
	}
	free := o.Err == unix.ENOENT && o.Path == Temporary+"/"+name
	maker, knows := tree.(interface{ HasTemporary(name string) bool })
	return free || knows && maker.HasTemporary(name) || o.Exists() && o.Stat.Nlink == 0
}
