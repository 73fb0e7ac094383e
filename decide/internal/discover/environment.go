package discover

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/credential"
	"ksupervise/decide/internal/roots"
)

// The variables by which the user, or `module load`, says where programs and their parts are. Colons separate several places.
var (
	// codeVariables name directories or files of code.
	codeVariables = strings.Fields(`LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH PYTHONPATH
		PERL5LIB RUBYLIB GEM_PATH NODE_PATH CLASSPATH R_LIBS R_LIBS_SITE R_LIBS_USER OCTAVE_PATH`)
	// topVariables name the top directories of installations.
	topVariables = strings.Fields(`JAVA_HOME CONDA_PREFIX VIRTUAL_ENV PYTHONHOME GOROOT CUDA_HOME CMAKE_PREFIX_PATH WM_PROJECT_DIR`)
)

// A Place is a directory that a program finds through HOME unless its variable says otherwise.
// The command has another HOME, so it is told the real place if it can read that.
type Place struct {
	Variable, Dir string
	// Part is what must be readable of Dir.
	Part string
	// installed says that Dir holds only programs that a manager has downloaded, and so is readable unasked.
	installed bool
}

// Places returns those of the user with that home.
func Places(home string) []Place {
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), home+"/.local/share")
	pnpmStore := cmp.Or(os.Getenv("PNPM_HOME"), data+"/pnpm") + "/store"
	places := []Place{
		{"PLAYWRIGHT_BROWSERS_PATH", BrowserCache(home), "", true},
		{"UV_PYTHON_INSTALL_DIR", data + "/uv/python", "", true},
		{"RUSTUP_HOME", home + "/.rustup", "", true},
		{"PYENV_ROOT", home + "/.pyenv", "/versions", false},
		{"RBENV_ROOT", home + "/.rbenv", "/versions", false},
		{"ASDF_DATA_DIR", home + "/.asdf", "/installs", false},
		// A project remembers the path of pnpm's store, and accepts no other. Version 11 renamed the variable.
		{"npm_config_store_dir", pnpmStore, "", false},
		{"pnpm_config_store_dir", pnpmStore, "", false},
	}
	for i, p := range places {
		places[i].Dir = cmp.Or(os.Getenv(p.Variable), p.Dir)
	}
	return places
}

// BrowserCache returns where Playwright keeps its browsers for the user with that home.
func BrowserCache(home string) string {
	return cmp.Or(os.Getenv("PLAYWRIGHT_BROWSERS_PATH"), cmp.Or(os.Getenv("XDG_CACHE_HOME"), home+"/.cache")+"/ms-playwright")
}

// Fonts returns where the user with that home keeps fonts and their settings. Every program that draws text looks there.
func Fonts(home string) []string {
	return []string{
		home + "/.fonts", cmp.Or(os.Getenv("XDG_DATA_HOME"), home+"/.local/share") + "/fonts", cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/fontconfig",
	}
}

func listed(variables ...string) (names []string) {
	for _, variable := range variables {
		names = append(names, filepath.SplitList(os.Getenv(variable))...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !path.IsAbs(name) })
}

// addEnvironment adds the programs and libraries that the user's variables name, and the command's own.
func (f *Finder) addEnvironment(command string) {
	for _, p := range Places(f.Home) {
		if p.installed {
			f.addFound(p.Dir)
		}
	}
	for _, dir := range Fonts(f.Home) {
		f.addFound(dir)
	}
	for _, top := range listed(topVariables...) {
		if l := f.locate(top); l.Is(unix.S_IFDIR) && !f.Written.HoldsLink(l) && l.Path != f.Home && l.Path != f.Home+"/.local" {
			f.addInstallation(l.Path)
			f.addWayTo(l)
		}
	}
	for _, dir := range listed("PATH") {
		f.addDirectory(dir)
	}
	for _, name := range listed(codeVariables...) {
		f.addCode(strings.TrimSuffix(name, "/*")) // as Java names all the archives of a directory
	}
	f.addProgram(command)
	for _, dir := range listed("PATH") {
		f.addLinkedPrograms(dir)
	}
}

// addCode is addDirectory for a place that may well be a project, with its secrets beside its code.
func (f *Finder) addCode(name string) {
	if l := f.locate(name); f.Roots.KindOf(l.Path) == 0 && l.Is(unix.S_IFDIR) && f.exposes(l) == "" {
		entries, _ := os.ReadDir(l.Path)
		if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return credential.IsName(e.Name()) }); i >= 0 {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%s is not readable in the sandbox, because it holds %s; --read allows it all the same", name, entries[i].Name()))
			return
		}
	}
	f.addDirectory(name)
}

// addLinkedPrograms adds the programs that a directory such as ~/.local/bin only has links to.
// It passes over the directories of the system and of installations, whose links are many and stay inside.
func (f *Finder) addLinkedPrograms(dir string) {
	l := f.locate(dir)
	top := path.Dir(l.Path)
	personal := top == f.Home || top == f.Home+"/.local" || top == "/usr/local"
	if kind := f.Roots.KindOf(l.Path); kind == 0 || kind == roots.Writable || !personal && (f.Roots.KindOf(top) != 0 || exists(top+"/conda-meta")) || f.Written.Reaches(l) {
		return
	}
	entries, _ := os.ReadDir(l.Path)
	for _, entry := range entries {
		name := l.Path + "/" + entry.Name()
		if entry.Type() == os.ModeSymlink && f.Roots.KindOf(f.locate(name).Path) == 0 || personal && slices.Contains([]string{"node", "python3"}, entry.Name()) {
			f.addProgram(name)
		}
	}
}
