package policy

import (
	"slices"

	"ksupervise/decide"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/internal/files"
)

// Places are the files that the keeper makes for one run.
type Places struct {
	// Redirects has a directory for each of Redirected.
	Redirects []decide.Redirect
	// Aliases are links outside the roots that lead into them.
	Aliases []string
	// StandIns maps the path of a Unix socket to a server of the keeper's that answers in its place.
	StandIns map[string]string
	Agent    decide.Agent
}

// Redirected returns the resolved directories of which a run gets its own. One that lies in a root, or is missing, is not among them.
func (p *Policy) Redirected() (dirs []string) {
	names := []string{decide.SharedMemory}
	if p.PrivateTmp {
		names = append(names, decide.Temporary)
	}
	for _, name := range names {
		if l := resolve.Locate(name); l.Exists() && p.roots.KindOf(l.Path) == 0 && !slices.Contains(dirs, l.Path) {
			dirs = append(dirs, l.Path)
		}
	}
	return dirs
}

// Rules returns what the decision needs to know of the policy, for a run with those places.
func (p *Policy) Rules(places Places) decide.Rules {
	r := decide.Rules{
		Roots: p.roots.Clone(), Granted: p.granted, Patterns: p.patterns, Home: p.Home, Substitutes: []string{p.ScratchHome}, Watch: p.Watch,
		Collectors: []string{p.Collector, packagedCollector}, AllowLoopback: p.AllowLoopback, Hosts: p.Hosts, StandIns: map[string]string{},
		Agent: places.Agent, LoopbackOnly: p.ListenLoopbackOnly, BindLoopback: p.BindLoopback, OpenPorts: parsePortRanges(p.AllowListen),
	}
	if l := resolve.Locate(p.ScratchHome); l.Exists() && l.Path == p.ScratchHome { // a test of the machine does without it
		r.Roots.Add(l, roots.Writable)
	}
	for _, e := range p.exceptions {
		r.Exceptions = append(r.Exceptions, decide.Exception(e))
	}
	for _, redirect := range places.Redirects {
		if p.roots.KindOf(redirect.From) != 0 { // it has been granted since
			continue
		}
		r.Roots.Add(resolve.Locate(redirect.To), roots.Private)
		r.Redirects, r.Substitutes = append(r.Redirects, redirect), append(r.Substitutes, redirect.To)
		if files.Under(p.Home, redirect.From) { // so that what the tree tries there is refused, and not done in private
			r.Roots.AddAncestors(resolve.Locate(p.Home))
		}
	}
	for _, alias := range places.Aliases {
		r.Roots.AddAncestors(resolve.Locate(alias))
	}
	for name, server := range places.StandIns {
		name, server = resolve.Locate(name).Path, resolve.Locate(server).Path
		if !slices.ContainsFunc(p.exceptions, func(e exception) bool { return e.Socket == name }) { // or the user has asked for the real one
			r.StandIns[name] = server
			r.Exceptions = append(r.Exceptions, decide.Exception{Socket: server})
		}
	}
	return r
}
