package discover

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/setting"
)

// installations returns what program, its interpreter, and the Node and Python
// first on PATH need to read of themselves.
func (f *Finder) installations(program string) []string {
	var roots []string
	programs := []string{program, "node", "python3", "python"}
	if program != "" && !f.Roots.CanChange(f.locate(program)) {
		roots = npmPackage(f.locate(program).Path)
		programs = append(programs, Interpreter(program))
	}
	for _, name := range programs {
		found := f.findOutside(name)
		if found == "" {
			continue
		}
		// A virtual environment's interpreter is a link to that of another prefix.
		target := f.locate(found).Path
		roots = slices.Concat(roots, []string{found}, f.prefix(path.Dir(found)), f.prefix(path.Dir(target)))
	}
	return roots
}

// findOutside looks a program up on PATH, past any in the workspace, such as a virtual environment's.
func (f *Finder) findOutside(name string) string {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			candidates = append(candidates, dir+"/"+name)
		}
	}
	for _, found := range candidates {
		if name != "" && path.IsAbs(found) && unix.Access(found, unix.X_OK) == nil && !f.Roots.CanChange(f.locate(found)) {
			return found
		}
	}
	return ""
}

// prefix returns the parts of the Node or Python installation whose programs are in bin.
func (f *Finder) prefix(bin string) []string {
	top := path.Dir(bin)
	has := func(name string) bool { return unix.Access(top+"/"+name, unix.F_OK) == nil }
	if f.Roots.KindOf(top) != 0 {
		return nil
	}
	if path.Base(bin) == "shims" && has("versions") { // pyenv
		return []string{top}
	}
	if path.Base(bin) != "bin" {
		return nil
	}
	libraries, _ := os.ReadDir(top + "/lib")
	if !slices.ContainsFunc(libraries, func(e os.DirEntry) bool { return e.Name() == "node_modules" || strings.HasPrefix(e.Name(), "python3") }) {
		return nil
	}
	parts := []string{bin, top + "/lib", top + "/lib64", top + "/pyvenv.cfg"}
	if f.exposes(f.locate(top)) == "" { // ~/.local/share is no part of an installation
		parts = append(parts, top+"/libexec", top+"/include", top+"/share", top+"/ssl/openssl.cnf")
	}
	if has("pyvenv.cfg") {
		config, _ := setting.ReadSmall(top + "/pyvenv.cfg")
		for line := range strings.Lines(string(config)) {
			if home, ok := strings.CutPrefix(strings.TrimSpace(line), "home = "); ok {
				parts = append(parts, home, path.Dir(home)+"/lib")
			}
		}
	}
	return parts
}

// npmPackage returns the package that holds a script, or the outermost node_modules that it lies in.
func npmPackage(script string) []string {
	if outer, _, ok := strings.Cut(script, "/node_modules/"); ok {
		return []string{outer + "/node_modules"}
	}
	if !strings.HasSuffix(script, "js") {
		return nil
	}
	for dir := path.Dir(script); path.IsAbs(dir) && dir != "/"; dir = path.Dir(dir) {
		if unix.Access(dir+"/package.json", unix.F_OK) == nil {
			return []string{dir}
		}
	}
	return nil
}
