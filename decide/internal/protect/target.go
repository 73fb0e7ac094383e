package protect

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/gitdir"
	"ksupervise/decide/internal/resolve"
	"ksupervise/internal/files"
)

// A Target is where a symbolic link leads for whoever follows it later.
type Target struct {
	resolve.Location
	// Stream says that it leads to a descriptor of whoever follows it, as /dev/stdout does. That is harmless.
	Stream bool
}

// TargetOf returns where a link at this path, with this text, leads.
func TargetOf(link, text string) Target {
	if isStream(text) {
		return Target{Stream: true}
	}
	t := Target{Location: resolve.Locate(gitdir.From(path.Dir(link), text))}
	switch {
	case slices.ContainsFunc(t.Links, func(step string) bool { return files.Under(step, "/proc") }):
		// /proc/self is another directory for each process.
		t.Object = resolve.Object{Path: "/proc/self", Err: unix.EACCES}
	case tooDeep(link) && !filepath.IsLocal(text) && !path.IsAbs(text):
		t.Object = resolve.Object{Path: "/", Err: unix.ENAMETOOLONG}
	case t.Intended() != "": // where it leads once the missing directories are made
		end := resolve.Locate(t.Intended())
		t.Object, t.Links = end.Object, append(t.Links, end.Links...)
	}
	return t
}

func isStream(text string) bool {
	dir, name := path.Split(text)
	isNumber := name != "" && strings.Trim(name, "0123456789") == ""
	return dir == "/dev/" && slices.Contains([]string{"stdin", "stdout", "stderr"}, name) || isNumber && (dir == "/dev/fd/" || dir == "/proc/self/fd/")
}

// Link returns why the name o must not become a symbolic link with this text, or nil. canRead says what the run may read.
func (g *Guard) Link(o *resolve.Object, text string, canRead func(*resolve.Object) bool) *Finding {
	if !applies(o) || text == "" {
		return nil
	}
	if t := TargetOf(o.Path, text); !t.Stream && !canRead(&t.Object) {
		return g.unlessSpared(&Finding{Cause: LinkLeadsOut, Path: o.Path, Detail: cmp.Or(t.Path, text)})
	}
	return nil
}

// Spares reports whether the user has made an exception for a path.
func (g *Guard) Spares(name string) bool { return g.spares(name) }
