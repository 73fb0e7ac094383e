package discover

import "strings"

// ProgramRoots hold the programs and libraries of the system.
var ProgramRoots = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"}

// systemFiles are the settings and facts that ordinary programs read. None holds a secret.
var systemFiles = map[string]string{
	"/etc": `ld.so.cache ld.so.conf ld.so.conf.d ld.so.preload alternatives localtime timezone locale.alias locale.conf
		passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols shells os-release debian_version
		lsb-release mime.types magic inputrc terminfo bash.bashrc profile profile.d gitconfig gitattributes
		ssl/openssl.cnf ssl/certs pki/tls/openssl.cnf pki/tls/certs pki/ca-trust crypto-policies gnutls gcrypt
		fonts vulkan glvnd drirc OpenCL chromium chromium.d opt/chrome/policies perl tcltk papersize libnl-3 matplotlibrc
		hostid bashrc LatexMk latexmk.conf pki/java static/ssl/certs`,
	"/var/cache": `fontconfig man`,
	"/proc": `cpuinfo meminfo stat loadavg uptime version filesystems cgroups vmstat
		sys/kernel/osrelease sys/kernel/ostype sys/kernel/pid_max sys/kernel/threads-max sys/kernel/ngroups_max
		sys/kernel/cap_last_cap sys/kernel/overflowuid sys/kernel/overflowgid sys/kernel/random/uuid sys/kernel/yama
		sys/vm/overcommit_memory sys/vm/max_map_count sys/vm/mmap_min_addr sys/fs/inotify sys/fs/pipe-max-size
		sys/fs/nr_open sys/net/core/somaxconn sys/crypto`,
	"/sys": `devices/system/cpu devices/system/node kernel/mm/transparent_hugepage kernel/mm/hugepages fs/cgroup`,
}

// patternedFiles are more of those: a pattern for an entry of /etc, and the path below it.
// Sites often edit Java's file to set their rules for ciphers, and no Java program starts without it.
var patternedFiles = map[string]string{"python3*": "", "ld-musl-*": "", "*-release": "", "java-*": "/security/java.security"}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"}

// ownPaths lead to what the tree owns, so they may be looked up.
var ownPaths = []string{"/dev/shm", "/dev/pts", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/proc/self", "/proc/thread-self", "/proc/mounts", "/proc/net", "/etc/mtab"}

// StandardDirectories are on nearly every machine, so looking one up tells nothing, and the true answer changes no result.
var StandardDirectories = strings.Fields(`/boot /home /media /mnt /opt /srv /tmp /run /run/host /run/lock /run/systemd /run/user
	/var /var/cache /var/lib /var/lock /var/log /var/run /var/tmp /etc/opt /etc/xdg`)
