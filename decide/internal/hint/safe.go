package hint

import (
	"path"
	"slices"
	"strings"

	"ksupervise/decide/internal/credential"
	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/home"
	"ksupervise/internal/files"
)

// SafeToRead reports whether name may be proposed as a read-only root. It may not if it is or holds
// /, home, credentials or the audit logs' default place. Programs save logins among their own files
// in home, so those are looked into.
func SafeToRead(name, homeDir string) bool {
	if !path.IsAbs(name) || path.Clean(name) != name || name == "/" || files.Under(homeDir, name) ||
		files.Overlap(name, homeDir+"/.local/state") || credential.OfSystem(name) || credential.InPath(name) {
		return false
	}
	switch home.KindOf(name, homeDir) {
	case home.Keys, home.Logins:
		return false
	case home.Profile, home.Irrelevant:
		return exists(name) && !slices.Contains([]string{homeDir + "/.config", homeDir + "/.local/share", homeDir + "/.cache"}, name) && !credential.HeldBy(name)
	case home.Cache:
		return !slices.ContainsFunc([]string{"token", "tokens", "credentials"}, func(login string) bool { return exists(name + "/" + login) })
	}
	return !strings.Contains(name+"/", "/.config/") || files.Under(name, homeDir)
}

// SafeToWrite is SafeToRead for a writable root, which may not be /tmp, a part of the system, or settings.
func SafeToWrite(name, homeDir string) bool {
	return SafeToRead(name, homeDir) && name != "/tmp" && !strings.Contains(name+"/", "/.config/") && !files.UnderAny(name, append([]string{"/etc", "/sys", "/boot"}, discover.ProgramRoots...))
}

// gateways are parts of the paths of sockets whose services run programs, resolve names or sign for their clients.
var gateways = strings.Fields(`docker containerd podman libvirt lxd incus systemd dbus /bus nscd avahi ssh- agent gnupg keyring munge ksupervise
	tmux screen zellij kitty wezterm emacs nvim vscode X11-unix wayland`)

// IsGateway reports whether a Unix socket is known to be such a service's.
func IsGateway(socket string) bool {
	return slices.ContainsFunc(gateways, func(name string) bool { return strings.Contains(socket, name) })
}
