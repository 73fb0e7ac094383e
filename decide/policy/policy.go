// Package policy turns settings into the rules of a run: it reads them, holds them under the site
// policy, resolves the roots and finds what programs need. All of that happens once, before the
// command starts. The decision itself is in package decide.
package policy

import (
	"net/netip"
	"path"
	"slices"

	"ksupervise/decide"
	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/diag"
)

// Scratch is the directory in the workspace that stands in for the user's home,
// temporary, cache and settings directories.
const Scratch = ".kernelcad-sandbox"

// A Policy is settings made final: checked, resolved and held under the site
// policy. Its exported fields are what the log and `status` show, and must not be changed.
type Policy struct {
	Workspace     string   `json:"workspace"`
	Read          []string `json:"read"`
	Write         []string `json:"write"`
	AllowLoopback bool     `json:"allowLoopback"`
	AllowConnect  []string `json:"allowConnect"`
	// Hosts has the addresses of each host that AllowConnect names, as they were at the start.
	Hosts              map[string][]netip.Addr `json:"hosts,omitempty"`
	ListenLoopbackOnly bool                    `json:"listenLoopbackOnly"`
	Watch              string                  `json:"watch"`
	// BindLoopback gives a TCP socket a loopback address where it asks for every address.
	BindLoopback bool `json:"bindLoopback,omitempty"`
	// AllowListen has the ports on which a listener is open to other machines and accounts.
	AllowListen []string `json:"allowListen,omitempty"`
	// BestEffort lets the run start on a machine that lacks a layer.
	BestEffort bool `json:"bestEffort,omitempty"`
	// Protect and Hide hold patterns as in .gitignore. What matches cannot be changed, and under Hide not read.
	Protect []string `json:"protect,omitempty"`
	Hide    []string `json:"hide,omitempty"`
	// ProtectAutorun protects the files that make other programs run code, such as git's hooks.
	ProtectAutorun bool `json:"protectAutorun,omitempty"`
	// PrivateTmp lets the tree make entries in /tmp, and reach only those.
	PrivateTmp bool `json:"privateTmp,omitempty"`
	// Keep saves what a change would destroy, beside the logs.
	Keep      bool   `json:"keep,omitempty"`
	KeepLimit string `json:"keepLimit,omitempty"`
	// DropSecrets withholds variables that look secret, except those in KeepEnv.
	DropSecrets bool     `json:"dropSecrets,omitempty"`
	KeepEnv     []string `json:"keepEnv,omitempty"`
	// Dropped are the names of the variables withheld. Whoever starts the command fills it in.
	Dropped       []string `json:"dropped,omitempty"`
	FailOnRefusal bool     `json:"failOnRefusal,omitempty"`
	// Implicit are the read-only roots that programs need in order to run.
	Implicit []string `json:"implicit"`
	// Devices may be read and written.
	Devices        []string `json:"devices"`
	Home           string   `json:"home"`
	MaxLandlockABI *int     `json:"maxLandlockAbi,omitempty"`
	MinLandlockABI int      `json:"minLandlockAbi,omitempty"`
	// Site is the site policy's file, if there is one.
	Site string `json:"site,omitempty"`

	// Audit says where the log goes; an empty field means the default.
	Audit struct{ File, Dir, Key, Syslog, Collector string } `json:"-"`
	// Reason says why the run is made. The log has it apart from the policy.
	Reason string `json:"-"`
	// TellNarrowed says that the user has not asked for BindLoopback, and so is told when it takes effect.
	TellNarrowed bool `json:"-"`
	// Warnings tell of implicit roots that were left out, and of patterns that may be mistakes.
	Warnings []string `json:"-"`

	roots      *roots.Set
	patterns   decide.Patterns
	granted    []string // see Widened
	private    []string // the places of the logs and the key, which no root may hold or lie in
	homes      home.Map
	homeLinks  map[string]string
	exceptions []exception
	site       *site
	stateDir   string
}

// New makes the policy for running program, a path that may be empty. stateDir
// holds the audit logs and key, and stays out of the tree's reach. If the
// settings go beyond the site policy, the error is a *SiteRefusal.
func New(s Settings, program, stateDir string) (*Policy, error) {
	site, err := readSite(siteFile)
	if err != nil {
		return nil, err
	}
	return newPolicy(s, site, program, stateDir)
}

func newPolicy(asked Settings, site *site, program, stateDir string) (*Policy, error) {
	if err := asked.validate(); err != nil {
		return nil, err
	}
	chosen := site.withDefaults(asked)
	s := site.withRequirements(chosen)
	p := &Policy{
		Read: []string{}, Write: []string{}, AllowConnect: []string{}, Watch: decide.WatchAll, MaxLandlockABI: s.LandlockABI,
		roots: roots.NewSet(), site: site, stateDir: stateDir,
	}
	s.copyTo(p)
	p.addDefaults(s)
	p.Audit.File, p.Audit.Key, p.Audit.Syslog, p.Audit.Collector = s.Audit, s.AuditKey, s.AuditSyslog, s.Collector
	if dir := userHome(); path.IsAbs(dir) {
		p.Home = resolve.Locate(dir).Path
	}
	if err := p.addExplicit(s); err != nil {
		return nil, err
	}
	if err := site.impose(p, asked); err != nil {
		return nil, err
	}
	p.BestEffort = p.BestEffort || p.MaxLandlockABI != nil && *p.MaxLandlockABI == 0
	if err := p.resolveHosts(); err != nil { // only now, so that no query leaves for a name that the site refuses
		return nil, err
	}
	entrances, err := roots.Entrances(slices.Concat([]string{p.Workspace}, p.Write, p.Read))
	if err != nil {
		return nil, err
	}
	if err := p.keepOutOfReach(stateDir, entrances); err != nil {
		return nil, err
	}
	p.addImplicit(program, stateDir)
	if err := p.addPatterns(chosen, entrances); err != nil {
		return nil, err
	}
	return p, nil
}

// addDefaults turns on what holds unless the settings say otherwise, and what one setting implies of another.
func (p *Policy) addDefaults(s Settings) {
	isSet := func(name string) bool { return !s.field(name).IsZero() || slices.Contains(s.turnedOff, name) }
	if !isSet("listen-loopback-only") {
		p.ListenLoopbackOnly, p.BindLoopback = true, s.BindLoopback || !isSet("bind-loopback")
		p.TellNarrowed = !s.BindLoopback
	}
	switch {
	case len(p.Hide) > 0: // Landlock cannot leave out a file, so the supervisor must make the reads
		p.Watch = decide.WatchStrict
	case p.PrivateTmp && p.Watch == decide.WatchChanges: // the supervisor must see the reads in order to redirect them
		p.Watch = decide.WatchAll
	}
	if !isSet("private-tmp") {
		p.PrivateTmp = p.Watch != decide.WatchChanges
	}
}

func (p *Policy) addImplicit(program, stateDir string) {
	finder := discover.Finder{
		Roots: p.roots, Home: p.Home, Workspace: p.Workspace, Private: p.private, Written: &discover.Written{StateDir: stateDir, Marker: Scratch, Now: func(name string) bool { return p.roots.KindOf(name) == roots.Writable }},
		MayRead: func(name string) bool { return p.site.permits(diag.Grant{Setting: "read", Value: name}) },
	}
	finder.Find(program)
	p.Implicit, p.Devices, p.Warnings = finder.Implicit, finder.Devices, finder.Warnings
}

// Writable reports whether the tree could change the file that name leads to, or the way there.
func (p *Policy) Writable(name string) bool { return p.roots.CanChange(resolve.Locate(name)) }

// Readable reports whether name leads into a root.
func (p *Policy) Readable(name string) bool { return p.roots.KindOf(resolve.Locate(name).Path) != 0 }

// ExactingFlags returns the flags in use whose whole promise rests on the supervisor making every change.
func (p *Policy) ExactingFlags() (flags []string) {
	for _, setting := range []struct {
		flag string
		on   bool
	}{{"--hide", len(p.Hide) > 0}, {"--watch strict", p.Watch == decide.WatchStrict}, {"--protect", len(p.Protect) > 0}, {"--keep", p.Keep}} {
		if setting.on {
			flags = append(flags, setting.flag)
		}
	}
	return flags
}

// BrowserCache returns where Playwright keeps its browsers for this user.
func (p *Policy) BrowserCache() string { return discover.BrowserCache(p.Home) }
