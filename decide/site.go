package decide

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

const siteFile = "/etc/ksupervise/policy.toml"

// A site is the administrator's ceiling. It grants nothing by itself, and what it
// does not name cannot be asked for. A nil site permits everything.
type site struct {
	// Write holds the workspace and every --write. Without it the workspace may lie anywhere.
	Write              []string `toml:"write"`
	Read               []string `toml:"read"`
	AllowLoopback      bool     `toml:"allow-loopback"`
	AllowConnect       []string `toml:"allow-connect"`
	ListenLoopbackOnly bool     `toml:"listen-loopback-only"`
	MinLandlockABI     int      `toml:"min-landlock-abi"`
	AllowWatchChanges  bool     `toml:"allow-watch-changes"`
	AuditDir           string   `toml:"audit-dir"`
	AuditSyslog        string   `toml:"audit-syslog"`

	exceptions []exception
}

func readSite(file string) (*site, error) {
	for _, name := range []string{file, path.Dir(file)} {
		var stat unix.Stat_t
		switch err := unix.Stat(name, &stat); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("site policy %s: %w", name, err)
		case stat.Uid != 0 || stat.Mode&0o022 != 0:
			return nil, fmt.Errorf("site policy: %s must belong to root and be writable by nobody else", name)
		}
	}
	s := &site{MinLandlockABI: 1}
	err := readTOML(file, s)
	if err != nil {
		return nil, err
	}
	if s.exceptions, err = parseExceptions(s.AllowConnect); err != nil {
		return nil, locate(file, err)
	}
	for _, name := range slices.Concat(s.Read, s.Write, []string{cmp.Or(s.AuditDir, "/"), cmp.Or(s.AuditSyslog, "/")}) {
		if !path.IsAbs(name) {
			return nil, locate(file, &valueError{"path", name, errors.New("a site policy needs absolute paths")})
		}
	}
	for _, list := range [][]string{s.Read, s.Write} {
		for i := range list {
			list[i] = locateRoot(list[i]).Path
		}
	}
	return s, nil
}

// SiteAuditDir returns where the site policy sends audit logs, or "".
func SiteAuditDir() (string, error) {
	s, err := readSite(siteFile)
	if s == nil {
		return "", err
	}
	return s.AuditDir, nil
}

// permits says why a user may not ask for g, whose path is resolved.
func (s *site) permits(g diag.Grant) error {
	if s == nil {
		return nil
	}
	var ok bool
	switch g.Setting {
	case "workspace":
		ok = s.Write == nil || withinAny(g.Value, s.Write)
	case "write":
		ok = withinAny(g.Value, s.Write)
	case "read":
		ok = withinAny(g.Value, s.Write) || withinAny(g.Value, s.Read)
	case "allow-loopback":
		ok = s.AllowLoopback
	case "watch":
		ok = s.AllowWatchChanges
	case "allow-connect":
		want, err := parseException(g.Value)
		ok = err == nil && (slices.ContainsFunc(s.exceptions, want.inside) ||
			s.AllowLoopback && want.hosts.IsSingleIP() && want.hosts.Addr().IsLoopback() && want.port != dnsPort)
	}
	if !ok {
		return beyondSite(g)
	}
	return nil
}

func beyondSite(g diag.Grant) error {
	return fmt.Errorf("%s goes beyond the site policy %s, which settings can only narrow", g.Flag(), siteFile)
}

func (e exception) inside(wider exception) bool {
	if e.socket != "" {
		return e.socket == wider.socket
	}
	return e.port == wider.port && wider.hosts.Contains(e.hosts.Addr()) && e.hosts.Bits() >= wider.hosts.Bits()
}

// impose holds p, with its roots resolved, under the ceiling, and adds what the site demands.
func (s *site) impose(p *Policy) error {
	if s == nil {
		return nil
	}
	asked := []diag.Grant{{Setting: "workspace", Value: p.Workspace}}
	for setting, values := range map[string][]string{"read": p.Read, "write": p.Write, "allow-connect": p.AllowConnect} {
		for _, value := range values {
			asked = append(asked, diag.Grant{Setting: setting, Value: value})
		}
	}
	if p.AllowLoopback {
		asked = append(asked, diag.Grant{Setting: "allow-loopback"})
	}
	if p.Watch == WatchChanges {
		asked = append(asked, diag.Grant{Setting: "watch", Value: p.Watch})
	}
	for _, g := range asked {
		if err := s.permits(g); err != nil {
			return err
		}
	}
	switch {
	case p.MaxLandlockABI != nil && *p.MaxLandlockABI < s.MinLandlockABI:
		return beyondSite(diag.Grant{Setting: "landlock-abi", Value: fmt.Sprint(*p.MaxLandlockABI)})
	case s.AuditDir != "" && p.Audit.File != "" && !within(locateRoot(p.Audit.File).Path, locateRoot(s.AuditDir).Path):
		return beyondSite(diag.Grant{Setting: "audit", Value: p.Audit.File})
	case s.AuditSyslog != "" && cmp.Or(p.Audit.Syslog, s.AuditSyslog) != s.AuditSyslog:
		return beyondSite(diag.Grant{Setting: "audit-syslog", Value: p.Audit.Syslog})
	}
	p.Site, p.MinLandlockABI = siteFile, s.MinLandlockABI
	p.ListenLoopbackOnly = p.ListenLoopbackOnly || s.ListenLoopbackOnly
	p.Audit.Dir, p.Audit.Syslog = s.AuditDir, cmp.Or(s.AuditSyslog, p.Audit.Syslog)
	return nil
}
