package discover

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/credential"
	"ksupervise/decide/internal/resolve"
	"ksupervise/internal/files"
)

// The system's settings are those files under /etc and /var/lib that belong to root, that
// everybody may read, and that one of these rules covers:
//
//   - The file is in /etc/NAME, a program has its own files in /usr/share/NAME or /usr/lib/NAME,
//     that program is no service, and neither the file's name nor its text looks like a credential.
//   - The file is in /var/lib/NAME of such a program, which generated it, and its name does not look like one.
//   - The file is, byte for byte, what its package shipped. Anyone can download that.
//
// A directory is readable if all that it holds is, so an empty one always is.

// A settingsFinder finds them.
type settingsFinder struct {
	// top is "", except in tests.
	top string
	// covered reports whether a path is readable already.
	covered func(string) bool

	shipped shipped
	owner   uint32 // of /etc: root, under whatever number it has here
	entries []entry
}

// An entry is a file or directory on which the result depends.
type entry struct {
	path    string
	changed int64 // its ctime, which every change moves
	isRoot  bool  // it is readable, and no directory above it is
}

// A rule is the one of those that applies in a directory, besides that of what was shipped.
type rule int

const (
	onlyShipped rule = iota
	programSettings
	generated
)

// administration is read only by the system's own services. Leaving it out shortens every start.
var administration = strings.Fields(`PackageKit apache2 apparmor.d apt cron.d cron.daily cron.hourly cron.monthly cron.weekly dbus-1 dhcp grub.d init.d
	initramfs-tools kernel lighttpd logcheck logrotate.d modprobe.d network NetworkManager pam.d ppp rsyslog.d security selinux skel ssh sudoers sudoers.d
	sysctl.d sysctl.conf systemd udev update-motd.d adduser.conf deluser.conf debconf.conf ucf.conf e2scrub.conf mke2fs.conf nftables.conf
	pam.conf rsyslog.conf polkit-1 ksupervise`)

// withLogins are programs that are no services, but whose settings are mostly about reaching other machines.
var withLogins = strings.Fields("ssl pki dpkg rpm yum dnf zypp containers docker cloud kubernetes ansible puppet salt mysql openvpn samba ldap openldap")

// findSettings starts looking on another core. The function that it returns adds the roots.
func (f *Finder) findSettings() (finish func()) {
	readable, found := slices.Clone(f.Implicit), make(chan []string, 1)
	s := settingsFinder{covered: func(name string) bool { return files.UnderAny(name, readable) }}
	go func() { found <- s.roots(f.Written.StateDir) }()
	return func() {
		for _, name := range <-found {
			// No link leads to these, and they have just been seen to exist.
			if l := (resolve.Location{Object: resolve.Object{Path: name}}); f.exposes(l) == "" {
				f.add(l)
			}
		}
	}
}

// roots returns the fewest paths that cover the settings. Finding them takes longer than the rest
// of a start, so the result is kept for as long as none of its entries changes.
func (s *settingsFinder) roots(cacheDir string) (names []string) {
	host, _ := os.Hostname() // machines may share a home
	cache := cacheDir + "/system-settings." + path.Base(host)
	if cacheDir == "" || !s.load(cache) {
		if s.find(); cacheDir != "" {
			s.save(cache)
		}
	}
	for _, e := range s.entries {
		if e.isRoot {
			names = append(names, e.path)
		}
	}
	return names
}

func (s *settingsFinder) find() {
	s.entries = nil
	var stat unix.Stat_t
	for _, name := range []string{dpkgDatabase, "/usr/share", "/etc"} {
		if unix.Lstat(s.top+name, &stat) == nil {
			s.entries = append(s.entries, entry{s.top + name, stat.Ctim.Nano(), false})
		}
	}
	s.owner, s.shipped = stat.Uid, readShipped(s.top+dpkgDatabase)
	children, _ := os.ReadDir(s.top + "/etc")
	for _, child := range children {
		switch name := child.Name(); {
		case slices.Contains(administration, name):
		case child.IsDir() && s.isProgram(name):
			s.visit(s.top+"/etc/"+name, programSettings)
			s.visit(s.top+"/var/lib/"+name, generated)
		default:
			s.visit(s.top+"/etc/"+name, onlyShipped)
		}
	}
}

// isProgram reports whether name, or its start before a version as in java-17-openjdk, is that of an installed program that is no service.
func (s *settingsFinder) isProgram(name string) bool {
	plain := name
	if version := strings.IndexAny(name, "0123456789"); version > 0 {
		plain = strings.TrimRight(name[:version], "-_.")
	}
	has := func(patterns ...string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool { return exists(s.top+fmt.Sprintf(p, name)) || exists(s.top+fmt.Sprintf(p, plain)) })
	}
	return !slices.Contains(withLogins, plain) && !strings.HasSuffix(name, ".d") &&
		(has("/usr/share/%s/.", "/usr/lib/%s/.", "/usr/lib64/%s/.") || plain == "java" || name == "texlive") &&
		!has("/usr/lib/systemd/system/%s.service", "/lib/systemd/system/%s.service", "/etc/systemd/system/%s.service", "/etc/init.d/%s")
}

// visit adds entries for what is readable at or below name, and reports whether that is all of it.
func (s *settingsFinder) visit(name string, r rule) bool {
	var stat unix.Stat_t
	if s.covered(name) {
		return true
	}
	if unix.Lstat(name, &stat) != nil || stat.Uid != s.owner || stat.Mode&(unix.S_IROTH|unix.S_IWOTH) != unix.S_IROTH || strings.Contains(name, "\n") {
		return false
	}
	first, whole := len(s.entries), false
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		if r == generated { // these are many, so only their directories are entries
			return !credential.Suggests(name)
		}
		whole = s.shipped.has(name) || r == programSettings && isPlainSettings(name)
	case unix.S_IFDIR:
		if r != onlyShipped && credential.Suggests(name) {
			r = onlyShipped
		}
		children, err := os.ReadDir(name)
		whole = err == nil && (r != onlyShipped || len(children) == 0 || s.shipped.holdsSome(name))
		for _, child := range children { // a link gives nothing away: what it leads to is judged by itself
			whole = (child.Type() == os.ModeSymlink || s.visit(name+"/"+child.Name(), r)) && whole
		}
	}
	if whole {
		for i := first; i < len(s.entries); i++ {
			s.entries[i].isRoot = false
		}
	}
	if whole || r != onlyShipped {
		s.entries = append(s.entries, entry{name, stat.Ctim.Nano(), whole})
	}
	return whole
}

// isPlainSettings reports whether a file is text that shows no sign of a credential.
func isPlainSettings(name string) bool {
	if credential.Suggests(name) {
		return false
	}
	text, err := os.ReadFile(name)
	return err == nil && bytes.IndexByte(text, 0) < 0 && !credential.InText(text)
}

// load reports whether the cache is there and still true. It has a line "CTIME ISROOT PATH" for each entry.
func (s *settingsFinder) load(cache string) bool {
	text, _ := os.ReadFile(cache)
	for line := range strings.Lines(string(text)) {
		var stat unix.Stat_t
		changed, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		isRoot, name, _ := strings.Cut(rest, " ")
		if unix.Lstat(name, &stat) != nil || strconv.FormatInt(stat.Ctim.Nano(), 10) != changed {
			return false
		}
		inPlace := path.Clean(name) == name && (strings.HasPrefix(name, s.top+"/etc/") || strings.HasPrefix(name, s.top+"/var/lib/"))
		s.entries = append(s.entries, entry{name, stat.Ctim.Nano(), isRoot == "true" && inPlace})
	}
	return len(s.entries) > 0
}

// save does nothing if it cannot: the next start is then slower, and no less right.
func (s *settingsFinder) save(cache string) {
	var text []byte
	for _, e := range s.entries {
		text = fmt.Appendln(text, e.changed, e.isRoot, e.path)
	}
	_ = files.Replace(cache, text, 0o600)
}
