// Package discover finds the implicit roots: what programs must read of this
// machine and of their own installations in order to run.
//
// It believes no link and no file that any run could have written; see Written.
package discover

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"ksupervise/decide/internal/credential"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/internal/files"
)

// A Finder adds implicit roots and devices to a set that holds the explicit roots already.
type Finder struct {
	Roots           *roots.Set
	Home, Workspace string
	// Private are the places of the audit logs and their key.
	Private []string
	// Written says what not to believe. Results are kept in its StateDir for the next start.
	Written *Written
	// MayRead says whether the site policy permits reading a path that the user's environment names.
	MayRead func(path string) bool

	// The results.
	Implicit, Devices, Warnings []string

	// guarded says, by identity, what each directory above home, the workspace and the logs holds.
	guarded map[files.ID]string
	located map[string]*resolve.Location // see remembered
	visited map[[2]string]bool           // see firstVisit
}

// Find does the work for running program, a path that may be empty.
func (f *Finder) Find(program string) {
	f.guard()
	for _, name := range ProgramRoots {
		f.addSystem(name)
	}
	for dir, names := range systemFiles {
		for name := range strings.FieldsSeq(names) {
			f.addSystem(dir + "/" + name)
		}
	}
	etc, _ := os.ReadDir("/etc")
	for _, entry := range etc {
		for pattern, rest := range patternedFiles {
			if matched, _ := path.Match(pattern, entry.Name()); matched {
				f.addSystem("/etc/" + entry.Name() + rest)
			}
		}
	}
	addSettings := f.findSettings()
	for _, name := range devices {
		if l := f.locate(name); l.Exists() {
			f.Roots.Add(l, roots.Device)
			f.Devices = append(f.Devices, l.Path)
		}
	}
	for _, name := range ownPaths {
		f.Roots.AddAncestors(resolve.Location{Object: resolve.Object{Path: name}})
	}
	f.addEnvironment(program)
	if self, err := os.Executable(); err == nil { // kernelcad runs itself, and so does the self-test
		f.add(f.locate(self))
	}
	// The command may see where it starts, under the name that its shell knows too.
	here := f.locate(".")
	f.Roots.AddAncestors(here)
	if named := f.locate(os.Getenv("PWD")); named.Path == here.Path {
		f.Roots.AddAncestors(named)
	}
	addSettings()
	f.Implicit = outermost(f.Implicit)
}

// outermost returns the names, sorted, that lie under no other.
func outermost(names []string) []string {
	all := map[string]bool{}
	for _, name := range names {
		all[name] = true
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool {
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			if all[dir] {
				return true
			}
		}
		return false
	})
}

// firstVisit reports whether name is looked at for the first time as this kind of thing.
func (f *Finder) firstVisit(kind, name string) bool {
	if f.visited == nil {
		f.visited = map[[2]string]bool{}
	}
	seen := f.visited[[2]string{kind, name}]
	f.visited[[2]string{kind, name}] = true
	return !seen
}

// addSystem adds a system root. Nothing runs without /usr, so where that holds
// the workspace, as /usr/src/app does, its other directories stand in for it.
func (f *Finder) addSystem(name string) {
	l := f.locate(name)
	if f.exposes(l) == "" {
		f.add(l)
		return
	}
	entries, _ := os.ReadDir(l.Path)
	for _, entry := range entries {
		if child := f.locate(l.Path + "/" + entry.Name()); f.exposes(child) == "" {
			f.add(child)
		} else if child.Path == "/usr/local" {
			f.addSystem(child.Path)
		}
	}
}

// addFound adds a root that the environment or a program's installation names. It reports whether that is readable now.
func (f *Finder) addFound(name string) bool {
	if !path.IsAbs(name) {
		return false
	}
	l := f.locate(name)
	if !l.Exists() || f.Written.HoldsLink(l) {
		return false
	}
	if f.Roots.KindOf(l.Path) == 0 {
		if what := f.exposes(l); what != "" || credential.OfSystem(l.Path) && !files.UnderAny(l.Path, []string{"/dev/shm", "/run/user"}) {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%s is not readable in the sandbox, because it holds %s", name, cmp.Or(what, "credentials")))
			return false
		}
		if !f.MayRead(l.Path) {
			return false
		}
	}
	f.add(l)
	return true
}

// addWayTo lets the links that lead to l be followed, if l is a root or lies on the way to one.
func (f *Finder) addWayTo(l resolve.Location) {
	if f.Roots.IsAncestor(l.Path) {
		f.Roots.AddAncestors(l)
	}
}

func (f *Finder) add(l resolve.Location) {
	if !l.Exists() || !path.IsAbs(l.Path) || f.Roots.WritableLink(l) != "" {
		return
	}
	if f.Roots.KindOf(l.Path) != 0 {
		f.Roots.AddAncestors(l)
		return
	}
	f.Roots.Add(l, roots.Implicit)
	f.Implicit = append(f.Implicit, l.Path)
}

const (
	theHome      = "the home directory"
	theWorkspace = "the workspace"
	theLogs      = "audit logs or their key"
)

func (f *Finder) guard() {
	f.guarded = map[files.ID]string{}
	note := func(name, what string) {
		for id := range roots.Lineage(name) {
			f.guarded[id] = what
		}
	}
	for _, place := range f.Private {
		note(place, theLogs)
	}
	note(f.Workspace, theWorkspace)
	note(f.Home, theHome)
}

// exposes names what an implicit root at l would give away, or returns "".
// Landlock's rules only add, so nothing can be left out of a root.
func (f *Finder) exposes(l resolve.Location) string {
	switch dir := l.Path; {
	case dir == "/" || dir == "/etc" || dir == "/proc" || dir == "/dev":
		return "more of the system than programs need"
	case files.Under(f.Home, dir):
		return theHome
	case f.Home != "" && files.Under(f.Home+"/.local", dir):
		return "~/.local"
	case files.Under(f.Workspace, dir):
		return theWorkspace
	case slices.ContainsFunc(f.Private, func(place string) bool { return files.Overlap(place, dir) }):
		return theLogs
	case credential.InPath(dir) || f.Home != "" && dir == f.Home+"/.config" || dir == f.Home+"/.local/share":
		return "credentials"
	case l.Exists():
		return f.guarded[files.IDOf(&l.Stat)] // a bind mount of one of those
	}
	return ""
}
