package decide

import "ksupervise/decide/internal/resolve"

// AddStandIn sends the tree's connections to the Unix socket at name to a server of
// the caller's own instead, and allows those. It must not be called once the policy is in use.
func (p *Policy) AddStandIn(name, server string) {
	name, server = resolve.Locate(name).Path, resolve.Locate(server).Path
	if p.ConnectUnix(name, func() bool { return false }).Allowed { // the user asked for the real one
		return
	}
	if p.standIns == nil {
		p.standIns = map[string]string{}
	}
	p.standIns[name] = server
	p.exceptions = append(p.exceptions, exception{socket: server})
}

// StandIn returns the socket that answers in place of the one at a resolved path, or "".
func (p *Policy) StandIn(name string) string { return p.standIns[name] }
