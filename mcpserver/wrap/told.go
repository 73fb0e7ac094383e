package wrap

import (
	"slices"

	"ksupervise/decide/policy"
)

// Told returns the part of a policy that an agent is told.
func Told(p *policy.Policy) Sandbox {
	protect := p.Protect
	if p.ProtectAutorun {
		protect = append(slices.Clip(protect), "git's hooks and configuration, and the settings of agents and editors")
	}
	return Sandbox{Protect: protect, Hide: p.Hide, Workspace: p.Workspace, Read: p.Read, Write: p.Write, Loopback: p.AllowLoopback, Connect: p.AllowConnect}
}
