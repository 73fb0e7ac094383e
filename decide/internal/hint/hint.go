// Package hint finds the narrowest root that would allow a refused access, and knows what must never be proposed.
package hint

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/resolve"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// credentials are the names that no hint proposes to open up, wherever they lie.
var credentials = []string{
	".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".pki", ".netrc", ".npmrc",
	".pypirc", ".git-credentials", ".mozilla", ".vault-token", ".pgpass", ".config", "keyrings", "credentials", "credentials.toml",
}

// systemSecrets are the same outside home.
var systemSecrets = []string{
	"/etc/shadow", "/etc/gshadow", "/etc/sudoers", "/etc/sudoers.d", "/etc/ssh", "/etc/ssl/private", "/etc/krb5.keytab",
	"/etc/ksupervise", "/proc", "/dev/pts", "/dev/shm", "/run/secrets", "/run/user",
}

// SafeToRead reports whether name may be proposed as a read-only root. It may not if it is or holds
// /, home, credentials or the audit logs' default place.
func SafeToRead(name, homeDir string) bool {
	if !path.IsAbs(name) || path.Clean(name) != name || name == "/" || files.Under(homeDir, name) {
		return false
	}
	for _, secret := range append([]string{homeDir + "/.local/state", homeDir + "/.local/share/keyrings"}, systemSecrets...) {
		if files.Overlap(name, secret) {
			return false
		}
	}
	return !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return slices.Contains(credentials, part) && (part != ".config" || !home.IsSettings(name, homeDir))
	})
}

// SafeToWrite is SafeToRead for a writable root, which may not be a part of the system either.
func SafeToWrite(name, homeDir string) bool {
	return SafeToRead(name, homeDir) && !strings.Contains(name+"/", "/.config/") && !files.UnderAny(name, append([]string{"/etc", "/sys", "/boot"}, discover.ProgramRoots...))
}

// IsGateway reports whether a Unix socket's service runs programs, resolves names or signs for its clients.
func IsGateway(socket string) bool {
	return slices.ContainsFunc([]string{"docker", "containerd", "podman", "systemd", "dbus", "/bus", "nscd", "avahi", "ssh-", "gnupg", "tmux-", "X11-unix"},
		func(name string) bool { return strings.Contains(socket, name) })
}

// ToRead returns the smallest root under which o could be read.
func ToRead(o *resolve.Object) diag.Grant {
	if g, ok := forWorktree(o); ok {
		return g
	}
	return diag.Grant{Setting: "read", Value: o.Path}
}

// ToWrite returns the smallest root under which o could be changed, or, with
// changesName, made or removed. If o.NoWait is set, that root may not exist.
func ToWrite(o *resolve.Object, changesName bool) diag.Grant {
	if g, ok := forWorktree(o); ok {
		return g
	}
	name := o.Path
	if changesName || o.Is(unix.S_IFLNK) || o.Err == unix.ENOENT {
		name = path.Dir(name)
	}
	if !o.NoWait {
		name = NearestExisting(name)
	}
	return diag.Grant{Setting: "write", Value: name}
}

// NearestExisting returns name if it exists, or else the nearest directory above it that does.
func NearestExisting(name string) string {
	for ; path.IsAbs(name) && name != "/"; name = path.Dir(name) {
		if _, err := os.Lstat(name); err == nil {
			break
		}
	}
	return name
}

// forWorktree is for git's linked worktrees, which keep their index in one place and their objects in another.
func forWorktree(o *resolve.Object) (diag.Grant, bool) {
	repository, _, ok := strings.Cut(o.Path, "/.git/worktrees/")
	return diag.Grant{Setting: "write", Value: repository + "/.git"}, ok
}

// callHints are for the forbidden system calls that an ordinary program can be told to do without.
var callHints = map[string]string{"clone": leakCheck, "ptrace": leakCheck}

const leakCheck = "If the program was built with AddressSanitizer or LeakSanitizer, this is its check for leaks: set ASAN_OPTIONS=detect_leaks=0 " +
	"or LSAN_OPTIONS=detect_leaks=0. Otherwise run this step outside the sandbox."

// ForCall returns the hint for a system call that is refused whatever it names.
func ForCall(call string) string {
	return cmp.Or(callHints[call], "No setting allows this. Run this step outside the sandbox, or use a mode of the program that does without it.")
}
