package discover

import (
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
	"ksupervise/internal/files"
)

// A file under /etc may be read if it is, byte for byte, what its package shipped. Anyone can
// download that, so it cannot hold a credential. dpkg's database has the checksums.

// A packageConfig finds such files.
type packageConfig struct {
	etc, database string
	// covered reports whether a path is readable already.
	covered func(string) bool

	checksums map[string]string // by path; a directory above a file has ""
	owner     uint32            // of etc: root, under whatever number it has here
	entries   []entry
}

// An entry is a file or directory that was found as shipped.
type entry struct {
	path    string
	changed int64 // its ctime, which every change moves
	isRoot  bool  // no directory above it is wholly as shipped
}

// administration is read only by the system's own services. Leaving it out shortens every start.
var administration = strings.Fields(`PackageKit apache2 apparmor.d apt cron.d cron.daily cron.hourly cron.monthly cron.weekly dbus-1 dhcp grub.d init.d
	initramfs-tools kernel lighttpd logcheck logrotate.d modprobe.d network NetworkManager pam.d ppp rsyslog.d security selinux skel ssh sudoers sudoers.d
	sysctl.d sysctl.conf systemd udev update-motd.d adduser.conf deluser.conf debconf.conf ucf.conf e2scrub.conf mke2fs.conf nftables.conf
	pam.conf rsyslog.conf`)

// findPackageConfig starts looking for the shipped files on another core. The function that it returns adds them as roots.
func (f *Finder) findPackageConfig() (finish func()) {
	readable, found := slices.Clone(f.Implicit), make(chan []string, 1)
	c := packageConfig{etc: "/etc", database: "/var/lib/dpkg/status", covered: func(name string) bool { return files.UnderAny(name, readable) }}
	go func() { found <- c.roots(f.CacheDir) }()
	return func() {
		for _, name := range <-found {
			// No link leads to these, and they have just been seen to exist.
			if l := (resolve.Location{Object: resolve.Object{Path: name}}); f.exposes(l) == "" {
				f.add(l)
			}
		}
	}
}

// roots returns the fewest paths that cover what is as shipped. Reading the database takes
// longer than the rest of a start, so the result is kept for as long as no file in it changes.
func (c *packageConfig) roots(cacheDir string) (names []string) {
	var database unix.Stat_t
	if unix.Stat(c.database, &database) != nil {
		return nil
	}
	host, _ := os.Hostname() // machines may share a home
	cache, version := cacheDir+"/package-files."+path.Base(host), fmt.Sprintln(database.Ino, database.Ctim.Nano())
	if cacheDir == "" || !c.load(cache, version) {
		if c.find(); cacheDir != "" {
			c.save(cache, version)
		}
	}
	for _, e := range c.entries {
		if e.isRoot {
			names = append(names, e.path)
		}
	}
	return names
}

func (c *packageConfig) find() {
	c.entries, c.checksums = nil, map[string]string{}
	text, _ := os.ReadFile(c.database)
	inList := false
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, " ") {
			inList = line == "Conffiles:\n"
		} else if fields := strings.Fields(line); inList && len(fields) >= 2 && strings.HasPrefix(fields[0], c.etc+"/") {
			c.checksums[fields[0]] = fields[1]
			for dir := path.Dir(fields[0]); len(dir) > len(c.etc); dir = path.Dir(dir) {
				c.checksums[dir] = ""
			}
		}
	}
	var etc unix.Stat_t
	if unix.Lstat(c.etc, &etc) != nil {
		return
	}
	c.owner = etc.Uid
	children, _ := os.ReadDir(c.etc)
	for _, child := range children {
		if !slices.Contains(administration, child.Name()) {
			c.visit(c.etc + "/" + child.Name())
		}
	}
}

// visit adds entries for what is as shipped at or below name, and reports whether that is all of it.
func (c *packageConfig) visit(name string) bool {
	var stat unix.Stat_t
	checksum, listed := c.checksums[name]
	if !listed || c.covered(name) || unix.Lstat(name, &stat) != nil || stat.Uid != c.owner || stat.Mode&(unix.S_IROTH|unix.S_IWOTH) != unix.S_IROTH {
		return false
	}
	first, whole := len(c.entries), false
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		content, err := os.ReadFile(name)
		sum := md5.Sum(content)
		whole = err == nil && hex.EncodeToString(sum[:]) == checksum
	case unix.S_IFDIR:
		children, err := os.ReadDir(name)
		whole = err == nil
		for _, child := range children { // a link gives nothing away: what it leads to is judged by itself
			whole = (child.Type() == os.ModeSymlink || c.visit(name+"/"+child.Name())) && whole
		}
	}
	if whole {
		for i := first; i < len(c.entries); i++ {
			c.entries[i].isRoot = false
		}
		c.entries = append(c.entries, entry{name, stat.Ctim.Nano(), true})
	}
	return whole
}

// load reports whether the cache is there and still true. After its version it has a line "CTIME ISROOT PATH" for each entry.
func (c *packageConfig) load(cache, version string) bool {
	text, err := os.ReadFile(cache)
	rest, current := strings.CutPrefix(string(text), version)
	if err != nil || !current {
		return false
	}
	for line := range strings.Lines(rest) {
		var stat unix.Stat_t
		changed, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		isRoot, name, _ := strings.Cut(rest, " ")
		if !strings.HasPrefix(name, c.etc+"/") || path.Clean(name) != name ||
			unix.Lstat(name, &stat) != nil || strconv.FormatInt(stat.Ctim.Nano(), 10) != changed {
			return false
		}
		c.entries = append(c.entries, entry{name, stat.Ctim.Nano(), isRoot == "true"})
	}
	return true
}

// save does nothing if it cannot: the next start is then slower, and no less right.
func (c *packageConfig) save(cache, version string) {
	text := []byte(version)
	for _, e := range c.entries {
		text = fmt.Appendln(text, e.changed, e.isRoot, e.path)
	}
	file, err := os.CreateTemp(path.Dir(cache), ".package-files")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	if _, err := file.Write(text); file.Close() == nil && err == nil {
		_ = os.Rename(file.Name(), cache)
	}
}
