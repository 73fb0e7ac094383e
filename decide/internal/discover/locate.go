package discover

import (
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
)

// locate gives what resolve.Locate would, in fewer system calls: a start looks at a hundred
// paths, of which most are no link and share their directory with others.
func (f *Finder) locate(name string) resolve.Location {
	if path.IsAbs(name) && path.Clean(name) == name {
		if dir := f.remembered(path.Dir(name)); dir.Is(unix.S_IFDIR) {
			l := resolve.Location{Links: dir.Links}
			l.Path = path.Join(dir.Path, path.Base(name))
			if err := unix.Lstat(l.Path, &l.Stat); errors.Is(err, unix.ENOENT) {
				l.Err = unix.ENOENT
				return l
			} else if err == nil && !l.Is(unix.S_IFLNK) {
				return l
			}
		}
	}
	return *f.remembered(name)
}

// remembered is resolve.Locate, which it calls once for each name.
func (f *Finder) remembered(name string) *resolve.Location {
	if f.located == nil {
		f.located = map[string]*resolve.Location{}
	}
	if f.located[name] == nil {
		l := resolve.Locate(name)
		l.Links = slices.Clip(l.Links) // it is shared from now on
		f.located[name] = &l
	}
	return f.located[name]
}
