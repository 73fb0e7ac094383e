// Package discover finds the implicit roots: what programs must read of this
// machine and of their own installations in order to run.
//
// It believes nothing that the tree could have written in an earlier run.
package discover

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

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
	// CacheDir is one of those, in which results may be kept for the next start. It may be empty.
	CacheDir string
	// MayRead says whether the site policy permits reading a path that the user's environment names.
	MayRead func(path string) bool

	// The results.
	Implicit, Devices, Warnings []string

	// guarded says, by identity, what each directory above home, the workspace and the logs holds.
	guarded map[files.ID]string
	located map[string]*resolve.Location // see remembered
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
		for prefix, rest := range versionedFiles {
			if strings.HasPrefix(entry.Name(), prefix) {
				f.addSystem("/etc/" + entry.Name() + rest)
			}
		}
	}
	addPackageConfig := f.findPackageConfig()
	for _, name := range devices {
		if l := f.locate(name); l.Exists() {
			f.Roots.Add(l, roots.Device)
			f.Devices = append(f.Devices, l.Path)
		}
	}
	for _, name := range ownPaths {
		f.Roots.AddAncestors(resolve.Location{Object: resolve.Object{Path: name}})
	}
	for _, name := range slices.Concat(filepath.SplitList(os.Getenv("PATH")), []string{BrowserCache(f.Home)}, f.installations(program)) {
		f.addFound(name)
	}
	if self, err := os.Executable(); err == nil { // kernelcad runs itself, and so does the self-test
		f.add(f.locate(self))
	}
	// The command may see where it starts, under the name that its shell knows too.
	here := f.locate(".")
	f.Roots.AddAncestors(here)
	if named := f.locate(os.Getenv("PWD")); named.Path == here.Path {
		f.Roots.AddAncestors(named)
	}
	addPackageConfig()
	slices.Sort(f.Implicit)
}

// BrowserCache returns where Playwright keeps its browsers for the user with that home.
func BrowserCache(home string) string {
	return cmp.Or(os.Getenv("PLAYWRIGHT_BROWSERS_PATH"), cmp.Or(os.Getenv("XDG_CACHE_HOME"), home+"/.cache")+"/ms-playwright")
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

// addFound adds a root that the environment or the command's installation names.
func (f *Finder) addFound(name string) {
	if !path.IsAbs(name) {
		return
	}
	l := f.locate(name)
	if f.Roots.KindOf(l.Path) == 0 && l.Exists() {
		if what := f.exposes(l); what != "" {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%s is not readable in the sandbox, because it holds %s", name, what))
			return
		}
		if !f.MayRead(l.Path) {
			return
		}
	}
	f.add(l)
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
	case l.Exists():
		return f.guarded[files.IDOf(&l.Stat)] // a bind mount of one of those
	}
	return ""
}
