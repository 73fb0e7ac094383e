package home

import (
	"path"
	"slices"
	"strings"

	"ksupervise/decide/internal/credential"
)

// Kind says how much it matters that a program does not find a file.
type Kind int

// The kinds.
const (
	Data       Kind = iota // the user's own files, and libraries
	Store                  // a library that its program cannot use without writing to it
	Keys                   // a directory of credentials, such as .ssh
	Logins                 // settings that may hold a password, so no hint proposes them
	Settings               // it is known to change how a program behaves
	Profile                // anything else that a program keeps under a name that starts with a dot
	Cache                  // the program can make it again
	Irrelevant             // history, the state of the desktop, or a directory that only holds others
)

// kinds has patterns of path.Match for paths relative to home. Each stands also for what lies
// below it. The first row that fits counts. What none names is judged by the rules in kindOf.
var kinds = []struct {
	kind     Kind
	patterns string
}{
	// What .config/git/config holds, the command gets in its .gitconfig.
	{Irrelevant, `.config/git/config .local/state .run .lesshst .viminfo .wget-hsts .Xauthority .ICEauthority .dbus .pki .fltk .icons .themes .java/fonts
		.config/chromium .config/google-chrome* .config/pulse .config/dconf .config/gtk-* .config/ibus .config/user-dirs.* .config/*mimeapps.list
		.config/go/telemetry .local/share/pki .local/share/applications .local/share/mime .local/share/icons .local/share/glib-2.0 .local/share/recently-used.xbel
		.cache/fontconfig .cache/mesa_shader_cache* .cache/chromium .cache/dconf .fontconfig`},
	{Cache, `.cache/* .npm .ccache .nv .openjfx`},
	{Logins, `.netrc .npmrc .yarnrc* .pypirc .git-credentials .config/git/credentials .pip .config/pip .condarc .curlrc .wgetrc .m2/settings.xml`},
	{Settings, `.gitconfig .config/git/* .gitignore* .gitattributes .profile .bashrc .bash_profile .bash_login .bash_logout .zshrc .zshenv .zprofile .inputrc .terminfo
		.editorconfig .vimrc .vim .nanorc .gdbinit .drirc .Rprofile .octaverc .pydistutils.cfg .gmshrc .gmsh-options .openmpi .pmix
		.fonts .fonts.conf* .local/share/fonts .config/fontconfig .config/matplotlib .matplotlib .config/go .config/OpenSCAD .config/PrusaSlicer .config/FreeCAD
		.config/vulkan .local/share/vulkan .config/procps .mime.types .magic*`},
	{Store, stores},
	{Data, libraries},
}

// libraries are data of which a program reads many files, so a hint names the whole directory.
const libraries = `.local/lib/* .local/bin .local/share/*/libraries go/pkg/mod .m2/repository .cargo/registry .julia/packages .node_modules .node_libraries R/* texmf perl5`

const stores = `.local/share/pnpm/store`

// desktopDirectories are where programs would save by default. They look whether these exist, and manage without.
var desktopDirectories = strings.Fields("Desktop Documents Downloads Music Pictures Public Templates Videos")

// containers only hold other things. The scratch home has them too.
var containers = []string{"", ".config", ".config/git", ".cache", ".local", ".local/share"}

// kindOf returns the kind of a path relative to home, and the start of it that is a unit.
func kindOf(name string) (kind Kind, unit string) {
	if slices.Contains(containers, name) {
		return Irrelevant, name
	}
	parts := strings.Split(name, "/")
	start := func(length int) string { return strings.Join(parts[:min(length, len(parts))], "/") }
	for _, row := range kinds {
		for pattern := range strings.FieldsSeq(row.patterns) {
			unit := start(strings.Count(pattern, "/") + 1)
			if matched, _ := path.Match(pattern, unit); matched {
				return row.kind, unit
			}
		}
	}
	if i := slices.IndexFunc(parts, credential.IsName); i >= 0 {
		return Keys, start(i + 1)
	}
	if slices.Contains(desktopDirectories, name) {
		return Cache, name
	}
	if !strings.HasPrefix(name, ".") {
		return Data, name
	}
	length := 1
	for slices.Contains(containers, start(length)) {
		length++
	}
	switch last := strings.ToLower(parts[len(parts)-1]); {
	case strings.Contains(last, "history"), slices.Contains([]string{".log", ".lock", ".pid"}, path.Ext(last)):
		return Irrelevant, start(length)
	case slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToLower(part), "cache") }):
		return Cache, start(length)
	}
	return Profile, start(length)
}

// KindOf returns the kind of a path for the user with that home, whose XDG directories lie where they usually do. It is Data outside home.
func KindOf(name, home string) Kind {
	file, _ := Map{{real: home}}.Real(name)
	return file.Kind
}
