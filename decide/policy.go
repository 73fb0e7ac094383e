// Package decide holds the policy and the one decision on paths and addresses
// that every layer asks: the supervisor, the argument checks and `check`.
//
// It enforces nothing. A verdict is about the moment at which it was given.
package decide

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
)

// A Policy is settings made final: checked, resolved and held under the site
// policy. Only one made by New can decide, and its fields must not be changed.
type Policy struct {
	Workspace          string   `json:"workspace"`
	Read               []string `json:"read"`
	Write              []string `json:"write"`
	AllowLoopback      bool     `json:"allowLoopback"`
	AllowConnect       []string `json:"allowConnect"`
	ListenLoopbackOnly bool     `json:"listenLoopbackOnly"`
	Watch              string   `json:"watch"`
	// Protect and Hide hold patterns as in .gitignore. What matches cannot be changed, and under Hide not read.
	Protect []string `json:"protect,omitempty"`
	Hide    []string `json:"hide,omitempty"`
	// ProtectAutorun protects the files that make other programs run code, such as git's hooks.
	ProtectAutorun bool `json:"protectAutorun,omitempty"`
	// PrivateTmp lets the tree make entries in /tmp, and reach only those.
	PrivateTmp bool `json:"privateTmp,omitempty"`
	// Keep saves what a change would destroy, beside the logs.
	Keep bool `json:"keep,omitempty"`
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
	Audit struct{ File, Dir, Key, Syslog string } `json:"-"`
	// Warnings tell of implicit roots that were left out.
	Warnings []string `json:"-"`

	roots      map[string]rootKind
	passages   map[string]bool // what lies on the way to a root: it can be looked up and entered
	private    []string        // what no root may hold or lie in
	exceptions []exception
	site       *site
	superuser  bool
}

// rootKind orders roots by how much they allow.
type rootKind int

const (
	implicit rootKind = iota + 1
	readable
	device
	writable
)

// New makes the policy for running program, a path that may be empty. stateDir
// holds the audit logs and key, and stays out of the tree's reach.
func New(s Settings, program, stateDir string) (*Policy, error) {
	ceiling, err := readSite(siteFile)
	if err != nil {
		return nil, err
	}
	return newPolicy(s, ceiling, program, stateDir)
}

func newPolicy(s Settings, ceiling *site, program, stateDir string) (*Policy, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	p := &Policy{
		Read: []string{}, Write: []string{}, AllowConnect: []string{},
		AllowLoopback: s.AllowLoopback, ListenLoopbackOnly: s.ListenLoopbackOnly,
		Watch: cmp.Or(s.Watch, WatchAll), MaxLandlockABI: s.LandlockABI,
		roots: map[string]rootKind{}, passages: map[string]bool{"/": true}, site: ceiling, superuser: os.Geteuid() == 0,
	}
	p.Audit.File, p.Audit.Key, p.Audit.Syslog = s.Audit, s.AuditKey, s.AuditSyslog
	if home := userHome(); path.IsAbs(home) {
		p.Home = locateRoot(home).Path
	}
	if err := p.addExplicit(s); err != nil {
		return nil, err
	}
	if err := ceiling.impose(p); err != nil {
		return nil, err
	}
	places := slices.DeleteFunc([]string{stateDir, p.Audit.Dir, p.Audit.File, p.Audit.Key}, func(name string) bool { return name == "" })
	for _, place := range places {
		if err := p.keepPrivate(place); err != nil {
			return nil, err
		}
	}
	if p.Audit.Syslog != "" && p.Writable(p.Audit.Syslog) {
		return nil, &valueError{"audit-syslog", p.Audit.Syslog, errors.New("the sandbox could replace that socket")}
	}
	p.addImplicit(program)
	return p, nil
}

// A location is a resolved path with the links that led to it.
type location = resolve.Location

var locateRoot = resolve.Locate

// planted returns a link on the way to l that the tree could have made in an earlier run.
func (p *Policy) planted(l location) string {
	for _, link := range l.Links {
		if _, kind := p.rootOf(link); kind == writable {
			return link
		}
	}
	return ""
}

func (p *Policy) addRoot(l location, kind rootKind) {
	p.roots[l.Path] = max(kind, p.roots[l.Path])
	p.addPassages(l)
}

func (p *Policy) addPassages(l location) {
	for _, name := range append(l.Links, l.Path) {
		for ; path.IsAbs(name) && !p.passages[name]; name = path.Dir(name) {
			p.passages[name] = true
		}
	}
}

// AddAlias lets the tree look up the way from name to the root that it leads
// into. It must not be called once the policy is in use.
func (p *Policy) AddAlias(name string) {
	l := locateRoot(name)
	if _, kind := p.rootOf(l.Path); kind != 0 {
		p.addPassages(l)
	}
}

func (p *Policy) addExplicit(s Settings) error {
	type request struct {
		setting, given string
		location location
	}
	var requests []request
	for i, names := range [][]string{{cmp.Or(s.Workspace, ".")}, s.Write, s.Read} {
		for _, name := range names {
			requests = append(requests, request{[]string{"workspace", "write", "read"}[i], name, locateRoot(expandHome(name, p.Home))})
		}
	}
	for _, r := range requests {
		if err := p.addAsked(r.setting, r.given, r.location); err != nil {
			return err
		}
	}
	for _, r := range requests {
		if link := p.planted(r.location); link != "" {
			return &valueError{r.setting, r.given, fmt.Errorf("it goes through the link %s, which the sandbox can change; give the real path", link)}
		}
	}
	p.exceptions, _ = parseExceptions(s.AllowConnect) // validate has seen them
	for i, e := range p.exceptions {
		text := strings.TrimSpace(s.AllowConnect[i])
		if path.IsAbs(e.socket) {
			l := locateRoot(e.socket)
			if link := p.planted(l); link != "" {
				return &valueError{"allow-connect", text, fmt.Errorf("it goes through the link %s, which the sandbox can change; give the real path", link)}
			}
			p.exceptions[i].socket = l.Path
			p.addPassages(l)
		}
		p.AllowConnect = append(p.AllowConnect, text)
	}
	return nil
}

func (p *Policy) addAsked(setting, given string, l location) error {
	_, kind := p.rootOf(l.Path)
	var cause error
	switch {
	case given == "":
		cause = errors.New("the path is empty")
	case strings.Contains(given, "${") && (setting == "workspace" || !l.Exists()):
		cause = errors.New("a variable in it was not expanded; give the directory's absolute path")
	case !l.Exists():
		cause = fmt.Errorf("%w; it must exist before the run", l.Err)
	case setting == "workspace" && !l.Is(unix.S_IFDIR):
		cause = unix.ENOTDIR
	case l.Path == "/" || setting != "read" && within(p.Home, l.Path):
		cause = fmt.Errorf("that would open all of %s to the sandbox; name a project's own directory with --%s DIR", l.Path, setting)
	case !path.IsAbs(l.Path) || within(l.Path, "/proc") && setting != "read":
		cause = errors.New("that is not a place for files")
	case setting == "read" && kind == writable:
		cause = errors.New("it lies in the workspace or a --write root, where nothing can be made read-only; move it out, or leave the setting out")
	}
	if cause != nil {
		return &valueError{setting, given, cause}
	}
	switch setting {
	case "workspace":
		p.Workspace = l.Path
	case "write":
		p.Write = append(p.Write, l.Path)
	case "read":
		p.Read = append(p.Read, l.Path)
		p.addRoot(l, readable)
		return nil
	}
	p.addRoot(l, writable)
	return nil
}

// keepPrivate refuses a place for the audit log or key that the tree could reach.
func (p *Policy) keepPrivate(place string) error {
	l := locateRoot(place)
	reach := p.planted(l)
	for root := range p.roots {
		if within(l.Path, root) || within(root, l.Path) {
			reach = root
		}
	}
	if within(l.Path, SharedMemory) {
		reach = SharedMemory
	}
	if reach != "" {
		return fmt.Errorf("the audit log and its key must be out of the sandbox's reach, but %s can be reached through %s; "+
			"choose another place with --audit, --audit-key or XDG_STATE_HOME, or a narrower root", place, reach)
	}
	p.private = append(p.private, l.Path)
	return nil
}

// Writable reports whether the tree could change the file that name leads to, or the way there.
func (p *Policy) Writable(name string) bool {
	l := locateRoot(name)
	_, kind := p.rootOf(l.Path)
	return kind == writable || p.planted(l) != ""
}
