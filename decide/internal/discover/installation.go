package discover

import (
	"debug/elf"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/credential"
	"ksupervise/decide/internal/setting"
	"ksupervise/decide/program"
	"ksupervise/internal/files"
)

// An installation is a directory such as /opt/gcc-14 or a conda environment, whose bin or lib the
// environment names. Its usual parts are readable. All of it is, if it plainly holds nothing else:
// a lab's /srv/lab may have bin and lib beside its data.

var (
	// usualParts lie in the top directory of an installation.
	usualParts = strings.Fields("bin sbin lib lib32 lib64 libexec include share pyvenv.cfg ssl/openssl.cnf ssl/cacert.pem ssl/cert.pem ssl/certs etc/fonts etc/jupyter")
	// markers show that all of a directory was installed: by conda, Spack, EasyBuild, or as a JDK, Go, TeX Live or OpenFOAM.
	markers = strings.Fields("conda-meta .spack easybuild lib/jvm.cfg pkg/tool tlpkg wmake")
	// entrances are the parts that the environment names.
	entrances = strings.Fields("bin sbin lib lib32 lib64 libexec shims")
)

// addProgram adds a program, and what it needs of its own: its installation, its interpreter and its libraries.
func (f *Finder) addProgram(name string) {
	l := f.locate(name)
	if !path.IsAbs(name) || !l.Is(unix.S_IFREG) || l.Stat.Mode&0o111 == 0 || f.Written.HoldsLink(l) || !f.firstVisit("program", name) {
		return
	}
	f.addFound(name)
	f.addAround(f.locate(path.Dir(name)).Path, true) // a virtual environment's interpreter is a link out of it
	if files.UnderAny(l.Path, ProgramRoots) && !files.Under(l.Path, "/usr/local") || f.Roots.KindOf(l.Path) == 0 {
		return
	}
	f.addAround(path.Dir(l.Path), true)
	if f.Written.Holds(l.Path) {
		return
	}
	f.addFound(npmPackage(l.Path))
	f.addProgram(program.Interpreter(l.Path))
	for _, dir := range libraryPath(l.Path) {
		f.addDirectory(dir)
	}
}

// addDirectory adds a directory of programs or libraries, and the installation that it belongs to.
func (f *Finder) addDirectory(name string) {
	if f.addFound(name) {
		f.addAround(f.locate(name).Path, false)
	}
}

// addAround adds the installation that a resolved directory is a part of, if there is one.
// Home and ~/.local hold much else, so only a program that is known to be there gets their libraries.
func (f *Finder) addAround(dir string, holdsProgram bool) {
	top := topOf(dir)
	switch {
	case top == "" || f.Roots.KindOf(top) != 0:
	case top == f.Home || top == f.Home+"/.local":
		if holdsProgram {
			f.addParts(top, []string{"lib", "lib64"})
		}
	case path.Base(dir) == "shims": // pyenv, rbenv, asdf and mise keep their versions beside it
		f.addWhole(top)
	default:
		f.addInstallation(top)
	}
}

// topOf returns the directory above the bin or lib that dir is, or lies a little below, as in bin/x86_64-linux.
func topOf(dir string) string {
	for range 3 {
		if slices.Contains(entrances, path.Base(dir)) {
			return strings.TrimSuffix(path.Dir(dir), "/")
		}
		dir = path.Dir(dir)
	}
	return ""
}

// addInstallation adds the installation whose resolved top directory is given.
func (f *Finder) addInstallation(top string) {
	if !f.firstVisit("installation", top) {
		return
	}
	f.addParts(top, usualParts)
	if f.Written.Holds(top) { // a run may have left a marker or a pyvenv.cfg
		return
	}
	planted := slices.ContainsFunc(markers, func(marker string) bool {
		return strings.Contains(marker, "/") && f.Written.Holds(path.Dir(top+"/"+marker))
	})
	if whole := wholeOf(top); whole != "" && !planted {
		f.addWhole(whole)
	}
	if config := f.locate(top + "/pyvenv.cfg"); config.Is(unix.S_IFREG) && !f.Written.Reaches(config) {
		text, _ := setting.ReadSmall(config.Path)
		for line := range strings.Lines(string(text)) {
			if home, ok := strings.CutPrefix(strings.TrimSpace(line), "home = "); ok && path.Base(home) == "bin" {
				f.addDirectory(home)
			}
		}
	}
}

// wholeOf returns the directory at or above top that holds installed software and nothing else, or "".
func wholeOf(top string) string {
	if exists(top + "/.spack") { // its libraries lie in other installations of the same store
		for dir := path.Dir(top); dir != "/"; dir = path.Dir(dir) {
			if exists(dir + "/.spack-db") {
				return dir
			}
		}
	}
	if path.Dir(top) == "/opt" || slices.ContainsFunc(markers, func(marker string) bool { return exists(top + "/" + marker) }) {
		return top
	}
	return ""
}

// InstallationOf returns the top directory of the installation that a resolved path lies in, or "".
// It believes what it finds, so the result is fit only for a hint.
func InstallationOf(name string) string {
	found := ""
	for part := name; path.IsAbs(part) && path.Dir(part) != "/"; part = path.Dir(part) {
		if top := path.Dir(part); wholeOf(top) != "" && exists(top+"/bin") {
			return wholeOf(top)
		} else if found == "" && slices.Contains(usualParts, path.Base(part)) && exists(top+"/bin") && (exists(top+"/lib") || exists(top+"/lib64")) {
			found = top
		}
	}
	return found
}

func (f *Finder) addParts(top string, parts []string) {
	for _, part := range parts {
		if name := path.Join(top, part); f.exposes(f.locate(name)) == "" {
			f.addFound(name)
		}
	}
}

// addWhole adds an installation, without its state and its credentials.
func (f *Finder) addWhole(top string) {
	if f.exposes(f.locate(top)) == "" {
		f.addParts(top, partsWithoutCredentials(top, "."))
	}
}

// partsWithoutCredentials returns dir, which is relative to the top of an installation, or if that holds
// what must not be read, all the rest of it. It looks at the top itself and among the settings.
func partsWithoutCredentials(top, dir string) (parts []string) {
	const mostDepth = 3
	entries, _ := os.ReadDir(top + "/" + dir)
	whole := true
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		found := []string{name}
		if name == "var" || credential.Suggests(name) {
			found = nil
		} else if first, _, _ := strings.Cut(name, "/"); entry.IsDir() && slices.Contains([]string{"etc", "conf", "config"}, first) && strings.Count(name, "/") < mostDepth {
			found = partsWithoutCredentials(top, name)
		}
		parts, whole = append(parts, found...), whole && slices.Equal(found, []string{name})
	}
	if whole {
		return []string{dir}
	}
	return parts
}

// HoldsCredentials reports whether an installation does, by the names of its files.
func HoldsCredentials(top string) bool {
	entries, _ := os.ReadDir(top)
	parts := partsWithoutCredentials(top, ".")
	return !slices.Equal(parts, []string{"."}) && slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "var" && !slices.Contains(parts, e.Name()) })
}

// npmPackage returns the package that holds a script, or the outermost node_modules that it lies in, or "".
func npmPackage(script string) string {
	if outer, _, ok := strings.Cut(script, "/node_modules/"); ok {
		return outer + "/node_modules"
	}
	for dir := path.Dir(script); strings.HasSuffix(script, "js") && dir != "/"; dir = path.Dir(dir) {
		if exists(dir + "/package.json") {
			return dir
		}
	}
	return ""
}

// libraryPath returns the directories in which a program was built to look for its libraries.
func libraryPath(program string) (dirs []string) {
	file, err := elf.Open(program)
	if err != nil {
		return nil
	}
	defer file.Close()
	origin := strings.NewReplacer("$ORIGIN", path.Dir(program), "${ORIGIN}", path.Dir(program))
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := file.DynString(tag)
		for _, dir := range filepath.SplitList(strings.Join(lists, ":")) {
			if dir = path.Clean(origin.Replace(dir)); topOf(dir) != "" { // $ORIGIN alone may be Downloads
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
