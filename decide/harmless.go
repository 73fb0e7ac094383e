package decide

import (
	"path"
	"strings"

	"ksupervise/decide/internal/resolve"
	"ksupervise/diag"
)

// A habit is something that well-known programs try whenever they run, and do
// without. It is refused like anything else, but raises no alarm.
type habit struct {
	programs string // prefixes of the program's name; empty for any
	ops      string // empty for any
	targets  string // patterns of path.Match, for the target or a directory above it; see matches
	reason   string
}

const browsers = "chrom headless_shell"

// googleServices are the hosts that Chromium calls by itself, for updates, the time, sign-in and form data.
const googleServices = `clients[0-9].google.com:* android.clients.google.com:* accounts.google.com:* www.google.com:* mtalk.google.com:*
	update.googleapis.com:* clientservices.googleapis.com:* safebrowsing.googleapis.com:* optimizationguide-pa.googleapis.com:*
	content-autofill.googleapis.com:* redirector.gvt1.com:* edgedl.me.gvt1.com:* www.gstatic.com:*`

var habits = []habit{
	{"", "connect stat", "unix:/run/nscd unix:/var/run/nscd /run/nscd /var/run/nscd unix:/run/systemd/userdb unix:/var/lib/sss/pipes",
		"the C library asks the name service cache first, then reads the files"},
	{"", "list stat read", "/run/systemd/userdb /run/userdb /etc/userdb /run/host/userdb /var/lib/sss/mc", "the C library looks for more user databases"},
	{"", "stat", "=/run =/run/host =/run/systemd =/var =/var/lib", "the C library walks to more user databases, for a user who is not in /etc/passwd"},
	{"", "connect stat", "unix:/run/dbus unix:/run/user/*/bus unix:@/tmp/dbus-* /run/dbus", "desktop libraries look for D-Bus"},
	{"", "stat read", "/sys/fs/selinux /selinux /etc/selinux /proc/sys/kernel/random/boot_id", "system libraries look for optional kernel features"},
	{"", "stat read list", "/proc/[0-9]*/stat /proc/[0-9]*/statm /proc/[0-9]*/status /proc/[0-9]*/cmdline /proc/[0-9]*/comm",
		"a process listing sees only the supervised tree"},
	{"", "stat", "/proc/[0-9]* /dev/pts/* /var/mail /var/spool/mail", "programs look for their terminal, mailbox and parent"},
	{"", "mkdir create write", "**/__pycache__", "Python caches compiled modules beside read-only ones"},
	{"", "write", "/proc/[0-9]*/task/[0-9]*/comm", "programs name their threads, which root may not do here"},
	{"", "mkdir create write link rename chmod utimes remove", "/var/cache/fontconfig **/.uuid", "fontconfig refreshes the system's cache"},
	{"", "stat read list", "~/.fonts ~/.fonts.conf ~/.fonts.conf.d ~/.fontconfig", "fontconfig looks for the user's fonts"},
	{"gmsh python", "stat read mkdir create write chmod", "/etc/fltk ~/.fltk", "gmsh's toolkit saves its preferences"},
	{"gmsh python", "stat read", "~/.gmshrc ~/.gmsh-options", "gmsh looks for the user's options"},
	{"git", "stat read", "~/.gitconfig ~/.config/git", "git looks for the user's settings"},
	{"node", "stat read", "^/package.json ^/node_modules ~/.node_modules ~/.node_libraries", "Node looks for packages in every directory above a script"},
	{"python", "stat list", "~/.local/lib", "Python looks for the user's packages"},
	{browsers, "stat read mkdir", "~/.pki ~/.local/share/pki /usr/lib/chromium/extensions /usr/share/chromium/extensions", "Chromium sets up its certificate store and extensions"},
	{browsers, "write create", "/proc/[0-9]*/oom_score_adj /proc/[0-9]*/oom_adj /proc/[0-9]*/clear_refs", "Chromium tunes its own processes"},
	{browsers, "stat read list watch", "/sys /dev/dri /dev/input /run/udev /etc/udev /proc/sys /proc/pressure /proc/bus /etc/machine-id /var/lib/dbus /etc/xdg /etc/gtk-3.0 /run/systemd/resolve",
		"Chromium surveys the hardware and the desktop"},
	{browsers, "watch", "^", "Chromium watches for changes of time zone and resolver"},
	{browsers, "connect", "\\[2001:4860:4860::8888\\]:443", "Chromium tests whether IPv6 has a route; nothing would be sent"},
	{browsers, "connect", "127.0.0.1:9", "Chromium connects to its proxy ahead of need"},
	{browsers, "connect", googleServices, "Chromium calls its maker's services whatever its flags say"},
	{"chrome_crashpad", "ptrace", "", "Chromium's crash handler tries to inspect a crashed process"},
}

// Harmless returns why the refused attempt e needs no alarm, or "".
func (p *Policy) Harmless(e *diag.Event) string {
	program := path.Base(e.Exe)
	for _, h := range habits {
		if anyWord(h.programs, func(prefix string) bool { return strings.HasPrefix(program, prefix) }) &&
			anyWord(h.ops, func(op string) bool { return op == e.Op }) &&
			anyWord(h.targets, func(pattern string) bool { return p.matches(pattern, e.Path+e.Address) }) {
			return h.reason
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

// matches knows four starts of a pattern: ~ is home, ^ a directory on the way to
// a root, ** one inside a read-only root, and = leaves out what lies below.
func (p *Policy) matches(pattern, target string) bool {
	if rest, ok := strings.CutPrefix(pattern, "="); ok {
		return target == rest
	}
	if rest, ok := strings.CutPrefix(pattern, "~"); ok {
		return p.Home != "" && resolve.Within(target, path.Join(p.Home, rest))
	}
	if rest, ok := strings.CutPrefix(pattern, "^"); ok {
		dir, ok := strings.CutSuffix(target, rest)
		return ok && (dir == "" || p.roots.IsAncestor(dir))
	}
	if rest, ok := strings.CutPrefix(pattern, "**"); ok {
		return p.roots.KindOf(target) != 0 && strings.Contains(target, rest)
	}
	for ; target != "." && target != "/"; target = path.Dir(target) {
		if ok, _ := path.Match(pattern, target); ok {
			return true
		}
	}
	return false
}
