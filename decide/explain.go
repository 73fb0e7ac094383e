package decide

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
	"ksupervise/diag"
)

// credentials are the names that no hint proposes to open up, wherever they lie.
var credentials = []string{
	".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".pki", ".netrc", ".npmrc",
	".pypirc", ".git-credentials", ".mozilla", ".vault-token", ".pgpass", ".config", "keyrings", "credentials", "credentials.toml",
}

// systemSecrets are the same outside home.
var systemSecrets = []string{
	"/etc/shadow", "/etc/gshadow", "/etc/sudoers", "/etc/sudoers.d", "/etc/ssh", "/etc/ssl/private", "/etc/krb5.keytab",
	"/etc/ksupervise", "/proc", "/dev/pts", SharedMemory, "/run/secrets", "/run/user",
}

// Suggestible reports whether a hint or a suggested policy may propose g. It
// never may for /, home, credentials, the audit logs' default place, writing to
// the system, a resolver, the dead proxy, or a socket that starts programs.
func Suggestible(g diag.Grant, home string) bool {
	switch g.Setting {
	case "allow-loopback":
		return true
	case "allow-connect":
		e, err := parseException(g.Value)
		if e.socket != "" {
			return !isGateway(e.socket)
		}
		return err == nil && e.hosts.IsSingleIP() && e.port != dnsPort && (e.port != deadProxyPort || !e.hosts.Addr().IsLoopback())
	case "write":
		if withinAny(g.Value, append([]string{"/etc", "/sys", "/boot"}, programRoots...)) {
			return false
		}
	case "read":
	default:
		return false
	}
	name := g.Value
	if !path.IsAbs(name) || path.Clean(name) != name || name == "/" || within(home, name) {
		return false
	}
	for _, secret := range append([]string{home + "/.local/state", home + "/.local/share/keyrings"}, systemSecrets...) {
		if within(name, secret) || within(secret, name) {
			return false
		}
	}
	return !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return slices.Contains(credentials, part) })
}

func (p *Policy) refuseFile(o *Object, access Access, root string, kind rootKind) Verdict {
	v := Verdict{Reason: "it is outside the sandbox workspace " + p.Workspace}
	_, _, process := resolve.ProcessEntry(o.Path)
	_, shared := SharedName(o.Path)
	switch {
	case kind == writable:
		v.Reason = "it is a root of the sandbox, whose own name lies outside"
	case kind != 0:
		v.Reason = root + " is read-only in the sandbox"
	case process && access <= Read:
		v.Reason = "that process is outside the supervised tree"
	case shared:
		v.Reason = "the supervised tree did not make it"
	}
	v.Hint = "Use a path inside the workspace " + p.Workspace
	if g := narrowest(o, access); p.mayPropose(g) {
		v.Grant = g
		v.Hint += ", or allow it with ksupervise " + g.Flag()
	}
	v.Hint += "."
	return v
}

func (p *Policy) mayPropose(g diag.Grant) bool {
	reachesLog := slices.ContainsFunc(p.private, func(dir string) bool { return within(dir, g.Value) || within(g.Value, dir) })
	return Suggestible(g, p.Home) && !reachesLog && p.site.permits(g) == nil
}

// narrowest returns the smallest root that would give the access.
func narrowest(o *Object, access Access) diag.Grant {
	if repository, _, ok := strings.Cut(o.Path, "/.git/worktrees/"); ok {
		// A linked worktree keeps its index here, and its objects in the repository.
		return diag.Grant{Setting: "write", Value: repository + "/.git"}
	}
	if access <= Read {
		return diag.Grant{Setting: "read", Value: o.Path}
	}
	name := o.Path
	if access == Rename || o.Is(unix.S_IFLNK) {
		name = path.Dir(name)
	}
	for path.IsAbs(name) && name != "/" {
		if _, err := os.Lstat(name); err == nil {
			break
		}
		name = path.Dir(name)
	}
	return diag.Grant{Setting: "write", Value: name}
}
