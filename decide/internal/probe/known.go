// Package probe recognises refused attempts that need no alarm, because programs make them as a matter of course and do without.
package probe

import (
	"path"
	"slices"
	"strings"

	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/internal/files"
)

// A known attempt is one that a library or a program makes whenever it runs.
// Its fields are lists of words, and an empty one stands for anything.
type known struct {
	// programs are names. They count only for a program that root installed.
	programs string
	ops      string
	// targets are patterns of path.Match, for the target or a directory above it. "~" is home, "=" leaves
	// out what lies below, "**" is any place in a root, and "ancestor" is a directory above a root.
	targets string
	reason  string
}

const browsers = "chrome chromium chromium-browser chrome_crashpad_handler chrome-headless-shell headless_shell"

// googleServices are the hosts that Chromium calls by itself, for updates, the time, sign-in and form data.
const googleServices = `clients[0-9].google.com:* android.clients.google.com:* accounts.google.com:* www.google.com:* mtalk.google.com:*
	update.googleapis.com:* clientservices.googleapis.com:* safebrowsing.googleapis.com:* optimizationguide-pa.googleapis.com:*
	content-autofill.googleapis.com:* redirector.gvt1.com:* edgedl.me.gvt1.com:* www.gstatic.com:*`

var table = []known{
	{"", "connect stat", "unix:/run/nscd unix:/var/run/nscd /run/nscd /var/run/nscd unix:/run/systemd/userdb unix:/var/lib/sss/pipes /var/lib/sss/pipes",
		"the C library asks the name service cache first, then reads the files"},
	{"", "list stat read", "/run/systemd/userdb /run/userdb /etc/userdb /run/host/userdb /var/lib/sss/mc", "the C library looks for more user databases"},
	{"", "connect stat", "unix:/run/dbus unix:/run/user/*/bus unix:@/tmp/dbus-* /run/dbus", "desktop libraries look for D-Bus"},
	{"", "stat read", "/sys/fs/selinux /selinux /etc/selinux /proc/sys/kernel/random/boot_id", "system libraries look for optional kernel features"},
	{"", "stat read list", "/proc/[0-9]*/stat /proc/[0-9]*/statm /proc/[0-9]*/status /proc/[0-9]*/cmdline /proc/[0-9]*/comm",
		"a process listing sees only the supervised tree"},
	{"", "stat", "/proc/[0-9]* /dev/pts/* /var/mail /var/spool/mail", "programs look for their terminal, mailbox and parent"},
	{browsers, "stat read write list", "/dev/dri /dev/nvidia* /dev/video* /dev/snd /proc/driver", "Chromium looks for a GPU and a camera, and draws without"},
	{"", "mkdir create write", "**/__pycache__", "Python caches compiled modules beside read-only ones"},
	{"", "write", "/proc/[0-9]*/task/[0-9]*/comm /proc/[0-9]*/coredump_filter", "programs name their threads and tune their core dumps, which root may not do here"},
	{"", "mkdir create write link rename chmod utimes remove", "/var/cache/fontconfig **/.uuid", "fontconfig refreshes the system's cache"},
	{"", "", "/tmp/hsperfdata_*", "the Java runtime shares its performance counters with monitoring tools"},
	{"", "stat read mkdir create write chmod", "/etc/fltk ~/.fltk", "the FLTK toolkit saves its preferences"},
	// These find the real home, because kernelcad keeps it or because they ask the user database.
	{"", "stat read list", "~/.fonts ~/.fonts.conf ~/.fonts.conf.d ~/.fontconfig", "fontconfig looks for the user's fonts"},
	{"", "", "~/.java/fonts", "the Java runtime caches its list of fonts"},
	{"", "stat", "=~/.cache =~/.config =~/.local =~/.local/share =~/.java", "programs look for the directories that hold their own"},
	{"gmsh", "stat read", "~/.gmshrc ~/.gmsh-options", "gmsh looks for the user's options"},
	{"git", "stat read", "~/.gitconfig ~/.config/git/config ~/.config/git/ignore ~/.config/git/attributes", "git looks for the user's settings"},
	{browsers, "stat read mkdir", "~/.pki ~/.local/share/pki", "Chromium sets up its certificate store"},
	{browsers, "stat read mkdir", "/usr/lib/chromium/extensions /usr/share/chromium/extensions", "Chromium sets up its extensions"},
	{browsers, "write create", "/proc/[0-9]*/oom_score_adj /proc/[0-9]*/oom_adj /proc/[0-9]*/clear_refs", "Chromium tunes its own processes"},
	{browsers, "stat read list watch", "/sys /dev/input /run/udev /etc/udev /proc/sys /proc/pressure /proc/bus /etc/machine-id /var/lib/dbus /etc/xdg /etc/gtk-3.0 /run/systemd/resolve",
		"Chromium surveys the hardware and the desktop"},
	{"", "watch", "ancestor", "programs watch the directories above a file, to learn if it is replaced"},
	{browsers, "connect", `\[2001:4860:4860::8888\]:443`, "Chromium tests whether IPv6 has a route; nothing would be sent"},
	{browsers, "connect", "127.0.0.1:9", "Chromium connects to its proxy ahead of need"},
	{browsers, "connect", googleServices, "Chromium calls its maker's services whatever its flags say"},
	{"chrome_crashpad_handler", "ptrace", "", "Chromium's crash handler tries to inspect a crashed process"},
}

// Known returns why the table excuses an attempt on a path or an address, or "".
// It calls installedByRoot only where the program's name would make the difference.
func Known(program, op, target, home string, set *roots.Set, installedByRoot func() bool) string {
	for _, k := range table {
		if anyWord(k.ops, func(word string) bool { return word == op }) &&
			anyWord(k.programs, func(word string) bool { return word == path.Base(program) }) &&
			anyWord(k.targets, func(pattern string) bool { return matches(pattern, target, home, set) }) &&
			(k.programs == "" || installedByRoot()) {
			return k.reason
		}
	}
	return ""
}

// anyWord reports whether list is empty or has a word that fits.
func anyWord(list string, fits func(string) bool) bool {
	for word := range strings.FieldsSeq(list) {
		if fits(word) {
			return true
		}
	}
	return list == ""
}

func matches(pattern, target, home string, set *roots.Set) bool {
	pattern, exact := strings.CutPrefix(pattern, "=")
	if rest, ok := strings.CutPrefix(pattern, "~"); ok {
		return home != "" && (target == home+rest || !exact && files.Under(target, home+rest))
	}
	if pattern == "ancestor" {
		return set.IsAncestor(target) && set.KindOf(target) == 0
	}
	if rest, ok := strings.CutPrefix(pattern, "**"); ok {
		return set.KindOf(target) != 0 && strings.Contains(target, rest)
	}
	for ; target != "." && target != "/"; target = path.Dir(target) {
		if ok, _ := path.Match(pattern, target); ok {
			return true
		}
	}
	return false
}

// machineFiles describe the machine, as /proc and /sys do.
var machineFiles = strings.Fields(`/sys /run/udev /run/utmp /etc/machine-id /var/lib/dbus/machine-id /etc/hostname /etc/fstab
	/var/lib/snapd/desktop /var/lib/flatpak/exports`)

// DescribesMachine reports whether a path tells of the machine, and not of anybody's data or process.
func DescribesMachine(name string, onlyLooksUp bool) bool {
	_, _, process := resolve.ProcessEntry(name)
	device := name == "/dev" || name == "/dev/pts" || onlyLooksUp && files.Under(name, "/dev") && !files.Under(name, "/dev/shm")
	// Programs list /etc in search of the file that names the distribution.
	return files.Under(name, "/proc") && !process || device || name == "/etc" || files.UnderAny(name, machineFiles)
}

// projectFiles are what tools look for in each directory on their way up to /.
var projectFiles = strings.Fields(`.git .hg .svn .gitignore .ignore .editorconfig package.json node_modules tsconfig.json jsconfig.json .nvmrc
	pyproject.toml setup.cfg setup.py tox.ini pytest.ini conftest.py pyvenv.cfg .python-version .tool-versions go.mod go.work Cargo.toml .cargo .mvn .clang-format`)

// firstLooks are the files by which tools judge such a directory, once they have found it.
var firstLooks = []string{"HEAD", "package.json", "config.toml"}

// FoundOnTheWayUp reports whether name is one of a project's usual files, in a directory above a root.
// What lies inside one counts only as long as the program is still looking around.
func FoundOnTheWayUp(name string, onlyLooksUp bool, set *roots.Set) bool {
	if !onlyLooksUp && !set.IsAncestor(path.Dir(name)) && !slices.Contains(firstLooks, path.Base(name)) {
		return false
	}
	for ; name != "/" && name != "." && !set.IsAncestor(name); name = path.Dir(name) {
		if set.IsAncestor(path.Dir(name)) {
			return slices.Contains(projectFiles, path.Base(name))
		}
	}
	return false
}
