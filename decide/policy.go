// Package decide holds the policy and the one decision on paths and addresses
// that every layer asks: the supervisor, the argument checks and `check`.
//
// It enforces nothing. A verdict is about the moment at which it was given.
//
// The decisions are in file.go, change.go and net.go, and classify.go says how loudly a refusal
// is told. The packages under internal do the work around them: resolve follows paths, roots
// keeps what is opened up, discover finds what programs need, protect applies patterns, setting
// reads settings, home and probe recognise what programs look for, and hint gives advice.
package decide

import (
	"net/netip"
	"os"
	"path"
	"slices"

	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/probe"
	"ksupervise/decide/internal/protect"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/diag"
)

// Scratch is the directory in the workspace that stands in for the user's home,
// temporary, cache and settings directories.
const Scratch = ".kernelcad-sandbox"

// A Policy is settings made final: checked, resolved and held under the site
// policy. Only one made by New can decide, and its fields must not be changed.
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
	// Warnings tell of implicit roots that were left out, and of patterns that may be mistakes.
	Warnings []string `json:"-"`

	roots      *roots.Set
	protected  *protect.Index // nil if there are no patterns
	private    []string       // the places of the logs and the key, which no root may hold or lie in
	homes      home.Map
	homeLinks  map[string]string
	searches   *probe.Searches
	exceptions []exception
	standIns   map[string]string // see AddStandIn
	site       *site
	superuser  bool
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
		Read: []string{}, Write: []string{}, AllowConnect: []string{}, Watch: WatchAll, MaxLandlockABI: s.LandlockABI,
		roots: roots.NewSet(), searches: &probe.Searches{}, site: site, superuser: os.Geteuid() == 0,
	}
	s.copyTo(p)
	if len(p.Hide) > 0 || p.PrivateTmp { // Landlock cannot tell these reads apart, so the supervisor must make them
		p.Watch = WatchStrict
	}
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

func (p *Policy) addImplicit(program, stateDir string) {
	finder := discover.Finder{
		Roots: p.roots, Home: p.Home, Workspace: p.Workspace, Private: p.private, Written: &discover.Written{StateDir: stateDir, Marker: Scratch, Now: func(name string) bool { return p.roots.KindOf(name) == roots.Writable }},
		MayRead: func(name string) bool { return p.site.permits(diag.Grant{Setting: "read", Value: name}) },
	}
	finder.Find(program)
	p.Implicit, p.Devices, p.Warnings = finder.Implicit, finder.Devices, finder.Warnings
	if p.PrivateTmp {
		p.roots.AddAncestors(resolve.Locate(Temporary))
	}
}

// AddAlias lets the tree look up the way from name to the root that it leads
// into. It must not be called once the policy is in use.
func (p *Policy) AddAlias(name string) {
	if l := resolve.Locate(name); p.roots.KindOf(l.Path) != 0 {
		p.roots.AddAncestors(l)
	}
}

// Writable reports whether the tree could change the file that name leads to, or the way there.
func (p *Policy) Writable(name string) bool { return p.roots.CanChange(resolve.Locate(name)) }

// BrowserCache returns where Playwright keeps its browsers for this user.
func (p *Policy) BrowserCache() string { return discover.BrowserCache(p.Home) }

// Interpreter returns the program that a script's first line or a program's ELF header names, or "".
func Interpreter(script string) string { return discover.Interpreter(script) }
