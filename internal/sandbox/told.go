package sandbox

import (
	"ksupervise/decide"
	"ksupervise/mcpserver/wrap"
)

// Told returns the part of a policy that an agent is told.
func Told(p *decide.Policy) wrap.Sandbox {
	return wrap.Sandbox{Workspace: p.Workspace, Read: p.Read, Write: p.Write, Loopback: p.AllowLoopback, Connect: p.AllowConnect}
}
