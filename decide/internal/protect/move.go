package protect

import (
	"cmp"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
)

// Move returns why from must not get the name to, or nil. For a directory it
// reads, through from.FD, every directory below in which a pattern could match
// under the old name or the new one.
func (x *Index) Move(from, to *resolve.Object) *Finding {
	if f := x.Create(to, formatOf(from)); f != nil {
		return f
	}
	if !from.Is(unix.S_IFDIR) {
		return nil
	}
	before, tooDeep := x.locate(from.Path, true)
	if tooDeep != nil {
		return tooDeep
	}
	after, _ := x.locate(to.Path, true) // Create has seen its depth
	return move{before, after, from.Path, to.Path}.search(from.FD, ".")
}

// A move is one file's place and path before and after.
type move struct {
	before, after place
	from, to      string
}

// search looks through the directory that is the entry name of parent.
func (m move) search(parent int, name string) *Finding {
	either := func(cause Cause) *Finding {
		return cmp.Or(m.before.find(possible, cause, m.from), m.after.find(possible, cause, m.from))
	}
	if either(Unreadable) == nil {
		return nil
	}
	dir, entries, err := list(parent, name, m.from)
	if err != nil {
		return either(Unreadable)
	}
	defer dir.Close()
	for _, entry := range entries {
		name, isLink := entry.Name(), entry.Type() == fs.ModeSymlink
		if name == elided || max(len(m.from), len(m.to))+1+len(name) >= unix.PathMax {
			return either(TooDeep)
		}
		isDirectory := entry.IsDir() || isLink
		inner := move{m.before.next(name, isDirectory), m.after.next(name, isDirectory), m.from + "/" + name, m.to + "/" + name}
		f := cmp.Or(inner.before.find(match, Holds, inner.from), inner.after.find(match, WouldMatch, inner.to))
		if f == nil && isLink {
			f = cmp.Or(inner.before.find(underWay, Holds, inner.from), inner.after.find(underWay, LinkInPlace, inner.to))
		}
		if f == nil && entry.IsDir() {
			f = inner.search(int(dir.Fd()), name)
		}
		if f != nil {
			return f
		}
	}
	return nil
}

// list opens and reads the directory that is the entry name of parent. The caller closes it.
func list(parent int, name, path string) (*os.File, []fs.DirEntry, error) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	dir := os.NewFile(uintptr(fd), path)
	entries, err := dir.ReadDir(-1)
	if err != nil {
		dir.Close()
		return nil, nil, err
	}
	return dir, entries, nil
}
