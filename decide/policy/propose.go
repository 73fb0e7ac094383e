package policy

import (
	"slices"

	"ksupervise/decide/internal/hint"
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
	case "allow-listen":
		return checkPorts(g.Value) == nil
	case "allow-connect":
		e, err := parseException(g.Value)
		if e.Socket != "" {
			return !hint.IsGateway(e.Socket)
		}
		return err == nil && e.isOneService()
	case "write":
		return hint.SafeToWrite(g.Value, home)
	case "read":
		return hint.SafeToRead(g.Value, home)
	}
	return false
}

// MayPropose reports whether a hint may propose g under this policy.
func (p *Policy) MayPropose(g diag.Grant) bool {
	reachesLog := slices.ContainsFunc(p.private, func(dir string) bool { return files.Overlap(dir, g.Value) })
	return Suggestible(g, p.Home) && !reachesLog && p.site.permits(g)
}

// MayProposeHost reports whether the site policy, if there is one, allows some port of a host.
func (p *Policy) MayProposeHost(host string) bool {
	return p.site == nil || slices.ContainsFunc(parseExceptions(p.site.limits.AllowConnect), func(e exception) bool { return e.Name == host })
}
