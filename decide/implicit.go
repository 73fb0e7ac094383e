package decide

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/decide/internal/resolve"
	"ksupervise/diag"
)

var programRoots = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// systemFiles are the settings and facts that ordinary programs read. None holds a secret.
var systemFiles = map[string]string{
	"/etc": `ld.so.cache ld.so.conf ld.so.conf.d ld.so.preload alternatives localtime timezone locale.alias locale.conf
		passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols shells os-release debian_version
		lsb-release mime.types magic inputrc terminfo bash.bashrc profile profile.d gitconfig gitattributes
		ssl/openssl.cnf ssl/certs pki/tls/openssl.cnf pki/tls/certs pki/ca-trust crypto-policies gnutls gcrypt
		fonts vulkan glvnd drirc OpenCL chromium chromium.d opt/chrome/policies perl tcltk papersize libnl-3`,
	"/var/cache": `fontconfig`,
	"/proc": `cpuinfo meminfo stat loadavg uptime version filesystems cgroups vmstat
		sys/kernel/osrelease sys/kernel/ostype sys/kernel/pid_max sys/kernel/threads-max sys/kernel/ngroups_max
		sys/kernel/cap_last_cap sys/kernel/overflowuid sys/kernel/overflowgid sys/kernel/random/uuid sys/kernel/yama
		sys/vm/overcommit_memory sys/vm/max_map_count sys/vm/mmap_min_addr sys/fs/inotify sys/fs/pipe-max-size
		sys/fs/nr_open sys/net/core/somaxconn sys/crypto`,
	"/sys": `devices/system/cpu devices/system/node kernel/mm/transparent_hugepage kernel/mm/hugepages fs/cgroup`,
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"}

// waypoints lead to what the tree owns.
var waypoints = []string{SharedMemory, "/dev/pts", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/proc/self", "/proc/thread-self", "/proc/mounts", "/proc/net", "/etc/mtab"}

func (p *Policy) addImplicit(program string) {
	for _, name := range programRoots {
		p.addSystem(name)
	}
	for dir, names := range systemFiles {
		for name := range strings.FieldsSeq(names) {
			p.addSystem(dir + "/" + name)
		}
	}
	interpreters, _ := filepath.Glob("/etc/python3*")
	for _, name := range interpreters {
		p.addSystem(name)
	}
	for _, name := range devices {
		if l := locateRoot(name); l.Exists() {
			p.addRoot(l, device)
			p.Devices = append(p.Devices, l.Path)
		}
	}
	if p.PrivateTmp {
		p.addPassages(locateRoot(Temporary))
	}
	for _, name := range waypoints {
		p.addPassages(location{Object: resolve.Object{Path: name}})
	}
	for _, name := range slices.Concat(filepath.SplitList(os.Getenv("PATH")), []string{p.BrowserCache()}, p.installations(program)) {
		p.addFound(name)
	}
	if self, err := os.Executable(); err == nil { // kernelcad runs itself, and so does the self-test
		p.admit(locateRoot(self))
	}
	// The command may see where it starts, under the name that its shell knows too.
	here := locateRoot(".")
	p.addPassages(here)
	if named := locateRoot(os.Getenv("PWD")); named.Path == here.Path {
		p.addPassages(named)
	}
	slices.Sort(p.Implicit)
}

// BrowserCache returns where Playwright keeps its browsers for this user.
func (p *Policy) BrowserCache() string {
	return cmp.Or(os.Getenv("PLAYWRIGHT_BROWSERS_PATH"), cmp.Or(os.Getenv("XDG_CACHE_HOME"), p.Home+"/.cache")+"/ms-playwright")
}

// addSystem adds a system root. Nothing runs without /usr, so where that holds
// the workspace, as /usr/src/app does, its other directories stand in for it.
func (p *Policy) addSystem(name string) {
	l := locateRoot(name)
	if p.exposed(l.Path) == "" {
		p.admit(l)
		return
	}
	entries, _ := os.ReadDir(l.Path)
	for _, entry := range entries {
		if child := locateRoot(l.Path + "/" + entry.Name()); p.exposed(child.Path) == "" {
			p.admit(child)
		} else if child.Path == "/usr/local" {
			p.addSystem(child.Path)
		}
	}
}

// addFound adds a root that the environment or the command's installation names.
func (p *Policy) addFound(name string) {
	if !path.IsAbs(name) {
		return
	}
	l := locateRoot(name)
	if _, kind := p.rootOf(l.Path); kind == 0 && l.Exists() {
		if what := p.exposed(l.Path); what != "" {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s is not readable in the sandbox, because it holds %s", name, what))
			return
		}
		if p.site.permits(diag.Grant{Setting: "read", Value: l.Path}) != nil {
			return
		}
	}
	p.admit(l)
}

func (p *Policy) admit(l location) {
	if !l.Exists() || !path.IsAbs(l.Path) || p.planted(l) != "" {
		return
	}
	if _, kind := p.rootOf(l.Path); kind != 0 {
		p.addPassages(l)
		return
	}
	p.addRoot(l, implicit)
	p.Implicit = append(p.Implicit, l.Path)
}

// exposed names what an implicit root at dir would give away. Landlock's rules
// only add, so nothing can be carved out of one.
func (p *Policy) exposed(dir string) string {
	switch {
	case dir == "/" || dir == "/etc" || dir == "/proc" || dir == "/dev":
		return "more of the system than programs need"
	case within(p.Home, dir):
		return "the home directory"
	case p.Home != "" && within(p.Home+"/.local", dir):
		return "~/.local"
	case within(p.Workspace, dir):
		return "the workspace"
	case slices.ContainsFunc(p.private, func(place string) bool { return within(place, dir) || within(dir, place) }):
		return "audit logs or their key"
	}
	return ""
}
