package resolve

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
)

// A Redirect shows the directory To in place of the directory From, as a mount would. That is how
// a run gets a /tmp and a /dev/shm of its own. Both paths are resolved, and To lies under From.
type Redirect struct{ From, To string }

// redirected returns the path that the thread is to reach in place of a clean path without links.
func (w *Walker) redirected(name string) string {
	for _, r := range w.Redirects {
		switch {
		case !files.Under(name, r.From):
		case name == r.From, name == r.To:
			return r.To
		case files.Under(name, r.To):
			if real := r.From + name[len(r.To):]; w.Stays(entryOf(r.From, real)) {
				return real
			}
		case !w.Stays(entryOf(r.From, name)):
			return r.To + name[len(r.From):]
		}
	}
	return name
}

// entryOf returns the entry of dir that name is or lies under.
func entryOf(dir, name string) string {
	if end := strings.IndexByte(name[len(dir)+1:], '/'); end >= 0 {
		return name[:len(dir)+1+end]
	}
	return name
}

// mayBeRedirected reports whether the kernel's own walk of a path, which may have links, cannot be trusted to end where ours would.
func (w *Walker) mayBeRedirected(name string) bool {
	for _, r := range w.Redirects {
		if files.Under(name, r.From) && (files.Under(name, r.To) || strings.Contains(name, "..") || w.redirected(name) != name) {
			return true
		}
	}
	return false
}

// redirectStep takes the step from at to its entry name, if that is not the step that the kernel would take.
func (w *Walker) redirectStep(at Object, name string) (Object, bool) {
	for _, r := range w.Redirects {
		if at.Path != r.From && at.Path != r.To || name == "." {
			continue
		}
		if name == ".." {
			return w.jump(path.Dir(r.From)), true
		}
		if child := join(at.Path, name); w.redirected(child) != child {
			return w.jump(w.redirected(child)), true
		}
	}
	return Object{}, false
}

// redirectEnd replaces o if a walk has ended on a directory that is redirected.
func (w *Walker) redirectEnd(o Object) Object {
	for _, r := range w.Redirects {
		if o.Path == r.From && o.Exists() {
			o.Close()
			return w.jump(r.To)
		}
	}
	return o
}

// jump leaves the way that the kernel would go, for a path without links.
func (w *Walker) jump(to string) Object {
	if w.jumped = true; w.isSlow(to) {
		return wouldWait
	}
	fd, err := openPath(unix.AT_FDCWD, to, false, unix.RESOLVE_NO_SYMLINKS)
	return opened(fd, to, err)
}
