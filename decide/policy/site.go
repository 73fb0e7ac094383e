package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/setting"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

const siteFile = "/etc/ksupervise/policy.toml"

// defaultsTable starts the keys of the site policy that give defaults.
const defaultsTable = "defaults."

// A site is the administrator's policy. What it does not name cannot be asked for. A nil site permits everything.
type site struct {
	// limits holds the ceilings and the requirements; each setting's declaration says which it is.
	limits Settings
	// defaults lie under the user's settings, and are always permitted.
	defaults Settings
	// allowed has, for each setting, the values of both, with paths resolved.
	allowed map[string][]string

	// These keys are the site policy's own.
	MinLandlockABI    *int   `toml:"min-landlock-abi"`
	AllowWatchChanges bool   `toml:"allow-watch-changes"`
	Retention         string `toml:"retention"`
	AuditDir          string `toml:"audit-dir"`
	RequireReason     bool   `toml:"require-reason"`
}

var siteKeys = []string{"min-landlock-abi", "allow-watch-changes", "audit-dir", "retention", "require-reason"}

// readSite returns nil if there is no such file.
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
	return parseSite(file)
}

func parseSite(file string) (*site, error) {
	keys := slices.Clone(siteKeys)
	var defaultKeys []string
	for _, d := range declarations {
		if d.Site != setting.NoSiteKey {
			keys = append(keys, d.Name)
		}
		if d.Name != "audit" { // a log is never overwritten, so one name cannot serve every run
			defaultKeys = append(defaultKeys, defaultsTable+d.Name)
		}
	}
	s := &site{MinLandlockABI: new(1)}
	if err := setting.ReadFile(file, append(keys, defaultKeys...), s.set); err != nil {
		return nil, err
	}
	// Not every user and machine has each default directory, and that must not stop their runs.
	missing := func(name string) bool { _, err := os.Stat(name); return errors.Is(err, fs.ErrNotExist) }
	s.defaults.Read, s.defaults.Write = slices.DeleteFunc(s.defaults.Read, missing), slices.DeleteFunc(s.defaults.Write, missing)
	s.allowed = map[string][]string{}
	for _, d := range declarations {
		for _, value := range slices.Concat(s.limits.field(d.Name).Texts(), s.defaults.field(d.Name).Texts()) {
			if d.Path {
				value = resolve.Locate(value).Path
			}
			s.allowed[d.Name] = append(s.allowed[d.Name], value)
		}
	}
	return s, nil
}

func (s *site) set(key string, value any) error {
	absolute := func(name string) (string, error) {
		if !path.IsAbs(name) && (name != "" || key != "audit-syslog") {
			return "", errors.New("a site policy needs absolute paths")
		}
		return name, nil
	}
	if name, ok := strings.CutPrefix(key, defaultsTable); ok {
		return s.defaults.setFromFile(name, value, func(name string) (string, error) { return absolute(files.ExpandHome(name, userHome())) })
	}
	if slices.Contains(siteKeys, key) {
		if dir, ok := value.(string); ok && key == "audit-dir" && dir != "" && !path.IsAbs(dir) {
			return badValue(key, dir, "a site policy needs absolute paths")
		}
		return setting.FieldOf(s, key).Assign(value)
	}
	if err := s.limits.setFromFile(key, value, absolute); err != nil {
		return err
	}
	if key == "watch" && s.limits.Watch != decide.WatchStrict {
		return badValue(key, s.limits.Watch, "only strict can be required; a default goes under [defaults]")
	}
	return nil
}

// SiteAuditDir returns where the site policy sends audit logs, or "".
func SiteAuditDir() (string, error) {
	s, err := readSite(siteFile)
	if s == nil {
		return "", err
	}
	return s.AuditDir, nil
}

// withDefaults returns the user's settings laid over the site's defaults.
func (s *site) withDefaults(user Settings) Settings {
	if s == nil {
		return user
	}
	return user.Over(s.defaults)
}

// withRequirements returns a copy of the settings, with what the site requires laid over them.
func (s *site) withRequirements(chosen Settings) Settings {
	result := chosen.Over(Settings{})
	if s == nil {
		return result
	}
	for _, d := range declarations {
		if required := s.limits.field(d.Name); d.Site == setting.Requirement && !required.IsZero() {
			_ = result.set(d.Name, required.Interface()) // it has the field's own type
		}
	}
	return result
}

// A SiteRefusal is the error of New for settings that go beyond the site policy.
type SiteRefusal struct {
	// Asked is the setting that goes too far.
	Asked diag.Grant
	// Allowed says what the site allows of that setting.
	Allowed string
	// Policy is what was asked for, and says where to log the refusal. It cannot decide.
	Policy *Policy
}

func (e *SiteRefusal) Error() string {
	if e.Asked.Setting == "reason" {
		return fmt.Sprintf("the site policy %s wants to know why each run is made: give --reason TEXT", siteFile)
	}
	return fmt.Sprintf("%s goes beyond the site policy %s, which %s", e.Asked.Flag(), siteFile, e.Allowed)
}

// permits reports whether a user may ask for g, whose path is resolved.
func (s *site) permits(g diag.Grant) bool { return s.refusal(g) == nil }

// refusal holds a setting under its ceiling.
func (s *site) refusal(g diag.Grant) *SiteRefusal {
	if s == nil {
		return nil
	}
	allowed := s.allowed[g.Setting]
	ok := slices.Contains(allowed, g.Value)
	switch g.Setting {
	case "workspace":
		allowed = slices.Concat(allowed, s.allowed["write"])
		ok = s.limits.Write == nil || files.UnderAny(g.Value, allowed)
	case "read":
		allowed = slices.Concat(allowed, s.allowed["write"])
		ok = files.UnderAny(g.Value, allowed)
	case "write":
		ok = files.UnderAny(g.Value, allowed)
	case "allow-connect":
		want, err := parseException(g.Value)
		ok = err == nil && (slices.ContainsFunc(parseExceptions(allowed), want.inside) ||
			s.limits.AllowLoopback && want.insideLoopback())
	case "allow-listen":
		want, _ := parsePorts(strings.TrimSpace(g.Value))
		ok = slices.ContainsFunc(parsePortRanges(allowed), func(r decide.Ports) bool { return r.Has(want.Low) && r.Has(want.High) })
	case "keep-env":
		ok = ok || !s.limits.DropSecrets
	}
	switch {
	case ok:
		return nil
	case len(allowed) == 0:
		return &SiteRefusal{Asked: g, Allowed: "does not allow that setting at all"}
	}
	return &SiteRefusal{Asked: g, Allowed: "allows only " + strings.Join(allowed, ", ")}
}

// impose holds p, whose roots are resolved, under the site policy. The user's own settings were asked.
func (s *site) impose(p *Policy, asked Settings) error {
	if s == nil {
		return nil
	}
	p.Site, p.MinLandlockABI, p.AuditDir = siteFile, *s.MinLandlockABI, s.AuditDir
	if refusal := s.firstRefusal(p, asked); refusal != nil {
		refusal.Policy = p
		return refusal
	}
	return nil
}

func (s *site) firstRefusal(p *Policy, asked Settings) *SiteRefusal {
	if refusal := s.refusal(diag.Grant{Setting: "workspace", Value: p.Workspace}); refusal != nil {
		return refusal
	}
	beyond := func(name, value, allowed string) *SiteRefusal {
		return &SiteRefusal{Asked: diag.Grant{Setting: name, Value: value}, Allowed: allowed}
	}
	for _, d := range declarations {
		switch limit, own := s.limits.field(d.Name), asked.field(d.Name); {
		case d.Site == setting.Ceiling:
			final := p.field(d.Name)
			for _, value := range final.Texts() {
				if refusal := s.refusal(diag.Grant{Setting: d.Name, Value: value}); refusal != nil {
					return refusal
				}
			}
		case d.Site == setting.Requirement && limit.Kind() == reflect.String && !limit.IsZero() && !own.IsZero() && own.String() != limit.String():
			return beyond(d.Name, own.String(), "requires "+limit.String())
		}
	}
	switch {
	case p.Watch == decide.WatchChanges && !s.AllowWatchChanges && s.defaults.Watch != decide.WatchChanges:
		return beyond("watch", p.Watch, "allows only all or strict")
	case p.MaxLandlockABI != nil && *p.MaxLandlockABI < p.MinLandlockABI:
		return beyond("landlock-abi", fmt.Sprint(*p.MaxLandlockABI), fmt.Sprintf("requires at least %d", p.MinLandlockABI))
	case s.AuditDir != "" && p.AuditFile != "" && !files.Under(resolve.Locate(p.AuditFile).Path, resolve.Locate(s.AuditDir).Path):
		return beyond("audit", p.AuditFile, "allows logs only in "+s.AuditDir)
	}
	return nil
}
