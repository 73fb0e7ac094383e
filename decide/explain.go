package decide

import (
	"path"
	"slices"

	"ksupervise/decide/internal/hint"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// Suggestible reports whether a hint or a suggested policy may propose g. It
// never may for /, home, credentials, the audit logs' default place, writing to
// the system, a resolver, the dead proxy, or a socket that starts programs.
func Suggestible(g diag.Grant, home string) bool {
	switch g.Setting {
	case "allow-loopback", "bind-loopback":
		return true
	case "allow-connect":
		e, err := parseException(g.Value)
		if e.socket != "" {
			return !hint.IsGateway(e.socket)
		}
		return err == nil && e.isOneService()
	case "write":
		return hint.SafeToWrite(g.Value, home)
	case "read":
		return hint.SafeToRead(g.Value, home)
	}
	return false
}

// refuseFile explains why o is out of reach. root is the one that holds it, if any does.
func (p *Policy) refuseFile(o *Object, access Access, root string, kind roots.Kind) Verdict {
	var v Verdict
	_, _, process := resolve.ProcessEntry(o.Path)
	_, shared := SharedName(o.Path)
	switch {
	case kind == roots.Writable:
		v.Reason = "it is a root of the sandbox, whose own name lies outside"
	case kind != 0:
		v.Reason = root + " is read-only in the sandbox"
	case process && access <= Read:
		v.Reason = "that process is outside the supervised tree"
	case shared:
		v.Reason = "the supervised tree did not make it"
	default:
		v.Reason, v.Outside = "it is outside the sandbox workspace "+p.Workspace, true
	}
	g := hint.ToRead(o.resolved())
	if access > Read {
		g = hint.ToWrite(o.resolved(), access == Rename)
	}
	if file, ok := p.homes.Real(o.Path); ok && g.Setting == "read" {
		if g.Value = file.Unit; file.Kind == home.Credentials {
			g = diag.Grant{}
		}
	}
	v.Hint = "Use a path inside the workspace " + p.Workspace
	if access > Read && kind == 0 && !p.PrivateTmp && (o.Path == Temporary || !o.Exists() && path.Dir(o.Path) == Temporary) {
		v.Grant = diag.Grant{Setting: "private-tmp"}
		v.Hint += ". If this is a temporary file of a program that ignores TMPDIR, use ksupervise --private-tmp, which removes it at the end"
	} else if p.mayPropose(g) {
		v.Grant = g
		v.Hint += ", or allow it with ksupervise " + g.Flag()
	}
	v.Hint += "."
	return v
}

func (p *Policy) mayPropose(g diag.Grant) bool {
	reachesLog := slices.ContainsFunc(p.private, func(dir string) bool { return files.Overlap(dir, g.Value) })
	return Suggestible(g, p.Home) && !reachesLog && p.site.permits(g)
}
