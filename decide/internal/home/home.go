// Package home relates the scratch directories, which the tree gets in place of
// home and the XDG directories, to the real ones, and knows what kind of file lies where.
package home

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"ksupervise/internal/files"
)

// A Map pairs the directories. The zero Map has none.
type Map []pair

type pair struct {
	scratch, real string
	usual         string // where real lies unless a variable moves it, relative to home
}

// NewMap returns the map for the scratch directory of a workspace and a resolved home.
func NewMap(scratch, home string) Map {
	if home == "" {
		return nil
	}
	var m Map
	for _, d := range []struct{ name, variable, usual string }{
		{"config", "XDG_CONFIG_HOME", ".config"}, {"data", "XDG_DATA_HOME", ".local/share"}, {"cache", "XDG_CACHE_HOME", ".cache"},
	} {
		real := os.Getenv(d.variable)
		if !path.IsAbs(real) {
			real = home + "/" + d.usual
		}
		m = append(m, pair{scratch + "/" + d.name, path.Clean(real), d.usual})
	}
	return append(m, pair{scratch + "/home", home, ""})
}

// A File is a path in the real home or XDG directories.
type File struct {
	Path string
	Kind Kind
	// OfProgram says that it lies in an XDG directory, where programs keep their own files.
	OfProgram bool
	// Unit is Path, or the directory above it that a program needs as a whole, such as a library.
	Unit string
	// Library is a directory of libraries that usually lies below Path, if one is known. It need not exist.
	Library string
}

func (p pair) file(rest string) File {
	usual := strings.TrimPrefix(p.usual+rest, "/")
	kind, unit := kindOf(usual)
	f := File{Path: p.real + rest, Kind: kind}
	for _, dir := range []string{".config/", ".local/share/", ".cache/"} {
		f.OfProgram = f.OfProgram || strings.HasPrefix(usual, dir)
	}
	if f.Unit = f.Path; len(unit) > len(p.usual) {
		f.Unit = strings.TrimSuffix(f.Path, usual[len(unit):])
	}
	for library := range strings.FieldsSeq(libraries) {
		if below, ok := strings.CutPrefix(library, usual+"/"); ok && !strings.Contains(below, "*") {
			f.Library = f.Path + "/" + below
		}
	}
	return f
}

// Behind returns the real file for which a path in the scratch stands.
func (m Map) Behind(name string) (File, bool) {
	for _, p := range m {
		if files.Under(name, p.scratch) {
			return p.file(name[len(p.scratch):]), true
		}
	}
	return File{}, false
}

// Real describes a path, if it lies in the real directories.
func (m Map) Real(name string) (File, bool) {
	for _, p := range m {
		if files.Under(name, p.real) {
			return p.file(name[len(p.real):]), true
		}
	}
	return File{}, false
}

// IsHollow reports whether a real directory holds only directories and irrelevant files,
// as those do that programs make for themselves when they first start.
func (m Map) IsHollow(dir string) bool {
	const maxEntries = 100
	seen := 0
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		file, _ := m.Real(path.Join(dir, name))
		switch seen++; {
		case err != nil || seen > maxEntries || !entry.IsDir() && file.Kind != Irrelevant:
			return fs.ErrExist
		case entry.IsDir() && file.Kind == Irrelevant:
			return fs.SkipDir
		}
		return nil
	}) == nil
}

// InScratch returns the paths in the scratch that stand for a real one.
func (m Map) InScratch(name string) (names []string) {
	for _, p := range m {
		if files.Under(name, p.real) {
			names = append(names, p.scratch+name[len(p.real):])
		}
	}
	return names
}

// Kind says how much it matters that a program does not find a file.
type Kind int

// The kinds.
const (
	Data        Kind = iota // it may change the result
	Settings                // it changes how a known program behaves
	Credentials             // settings that may hold a password, so no hint proposes them
	Cache                   // the program can make it again
	Irrelevant              // history, the state of the desktop, or a directory that only holds others
)

// kinds has patterns of path.Match for paths relative to home. Each stands also for what lies below it. The first row that fits counts.
var kinds = []struct {
	kind     Kind
	patterns string
}{
	{Irrelevant, `.local/state .*_history .lesshst .viminfo .wget-hsts .Xauthority .ICEauthority .dbus .pki .fltk .icons .themes .java/fonts
		.config/chromium .config/google-chrome* .config/pulse .config/dconf .config/gtk-* .config/ibus .config/user-dirs.* .config/*mimeapps.list
		.config/go/telemetry .local/share/pki .local/share/applications .local/share/mime .local/share/icons .local/share/glib-2.0 .local/share/recently-used.xbel
		.cache/fontconfig .cache/mesa_shader_cache* .cache/chromium .cache/dconf .fontconfig`},
	{Cache, `.cache/* .npm .ccache .nv .openjfx`},
	{Credentials, `.netrc .npmrc .yarnrc* .pypirc .git-credentials .config/git/credentials .pip .config/pip .condarc .curlrc .wgetrc .m2/settings.xml`},
	{Settings, `.gitconfig .config/git/* .config/git .gitignore* .gitattributes .profile .bashrc .bash_profile .bash_login .bash_logout .zsh* .zprofile .inputrc .terminfo
		.editorconfig .vimrc .vim .nanorc .gdbinit .drirc .Rprofile .octaverc .pydistutils.cfg .gmshrc .gmsh-options .openmpi .pmix
		.fonts .fonts.conf* .local/share/fonts .config/fontconfig .config/matplotlib .matplotlib .config/go .config/OpenSCAD .config/PrusaSlicer .config/FreeCAD
		.config/vulkan .local/share/vulkan .config/procps .mime.types .magic*`},
	{Data, libraries},
}

// libraries are data of which a program reads many files, so a hint names the whole directory.
const libraries = `.local/lib/* .local/share/*/libraries go/pkg/mod .m2/repository .cargo/registry .julia/packages .node_modules .node_libraries`

// containers only hold other things. The scratch home has them too.
var containers = map[string]bool{"": true, ".config": true, ".cache": true, ".local": true, ".local/share": true}

// kindOf returns the kind of a path relative to home, and the start of it that a pattern matched, or else all of it.
func kindOf(name string) (kind Kind, unit string) {
	if containers[name] {
		return Irrelevant, name
	}
	parts := strings.Split(name, "/")
	for _, row := range kinds {
		for pattern := range strings.FieldsSeq(row.patterns) {
			start := strings.Join(parts[:min(strings.Count(pattern, "/")+1, len(parts))], "/")
			if matched, _ := path.Match(pattern, start); matched {
				return row.kind, start
			}
		}
	}
	return Data, name
}

// IsSettings reports whether a path holds a known program's settings and no credentials, for the user with that home.
func IsSettings(name, home string) bool {
	rest, ok := strings.CutPrefix(name, home+"/")
	kind, _ := kindOf(rest)
	return ok && kind == Settings && rest != ".config/git" // git may keep passwords in that directory
}

// Substitutes returns the directories that stand in for the real ones.
func (m Map) Substitutes() (dirs []string) {
	for _, p := range m {
		dirs = append(dirs, p.scratch)
	}
	return dirs
}
