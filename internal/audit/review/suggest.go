package review

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// A Suggestion is the narrowest policy under which some runs would have passed.
type Suggestion struct {
	Runs               []Text   `json:"runs"`
	Workspace          Text     `json:"workspace"`
	Settings           []Choice `json:"settings"`
	ListenLoopbackOnly bool     `json:"listenLoopbackOnly,omitempty"`
	// Withheld are the refusals that no setting is proposed for.
	Withheld []string `json:"withheld,omitempty"`

	home   string // the reviewer's
	chosen map[diag.Grant]bool
}

// A Choice is one value of a setting, and what it is for.
type Choice struct {
	Setting string `json:"setting"`
	Value   Text   `json:"value,omitempty"`
	Why     string `json:"why"`
}

const (
	settingRead     = "read"
	settingWrite    = "write"
	settingConnect  = "allow-connect"
	settingLoopback = "allow-loopback"
	settingBind     = "bind-loopback"
	settingProtect  = "protect"
	settingHide     = "hide"
	settingAutorun  = "protect-autorun"
	settingTmp      = "private-tmp"
	settingKeep     = "keep"
	settingDrop     = "drop-secrets"
	settingKeepEnv  = "keep-env"
)

// NewSuggestion returns an empty suggestion for a reviewer with that home directory.
func NewSuggestion(home string) *Suggestion {
	return &Suggestion{Settings: []Choice{}, home: home, chosen: map[diag.Grant]bool{}}
}

// Add widens the suggestion by the policy that r had, and by what it was refused.
func (s *Suggestion) Add(r *Run) error {
	p := r.Policy
	if len(s.Runs) > 0 && p.Workspace != s.Workspace {
		return fmt.Errorf("a policy has one workspace, but these runs had %s and %s: name the logs of one", s.Workspace, p.Workspace)
	} else if !utf8.ValidString(string(p.Workspace)) {
		return fmt.Errorf("a policy file cannot name the workspace %s, which is not UTF-8", p.Workspace)
	}
	s.ListenLoopbackOnly = p.ListenLoopbackOnly && (len(s.Runs) == 0 || s.ListenLoopbackOnly)
	s.Runs, s.Workspace = append(s.Runs, r.Run), p.Workspace
	const had = "the run had it"
	values := map[string][]Text{settingRead: p.Read, settingWrite: p.Write, settingConnect: p.AllowConnect}
	for _, setting := range []string{settingRead, settingWrite, settingConnect} {
		for _, value := range values[setting] {
			// A range of addresses is never proposed afresh, but it was the user's own choice.
			if g := (diag.Grant{Setting: setting, Value: string(value)}); setting == settingConnect && utf8.ValidString(g.Value) {
				s.choose(g, had)
			} else if !s.propose(r, g, had) {
				s.withhold(diag.Printable(g.Flag()) + ", which the run had")
			}
		}
	}
	for setting, on := range map[string]bool{settingLoopback: p.AllowLoopback, settingBind: p.BindLoopback, settingAutorun: p.ProtectAutorun, settingTmp: p.PrivateTmp, settingKeep: p.Keep, settingDrop: p.DropSecrets} {
		if on {
			s.choose(diag.Grant{Setting: setting}, had)
		}
	}
	for setting, patterns := range map[string][]Text{settingProtect: p.Protect, settingHide: p.Hide, settingKeepEnv: p.KeepEnv} {
		for _, pattern := range patterns {
			if !utf8.ValidString(string(pattern)) {
				return fmt.Errorf("a policy file cannot hold the value %s of --%s, which is not UTF-8", pattern, setting)
			}
			s.choose(diag.Grant{Setting: setting, Value: string(pattern)}, had)
		}
	}
	s.addRefusals(r)
	s.narrow()
	return nil
}

func (s *Suggestion) addRefusals(r *Run) {
	checked := map[Text]bool{}
	for _, a := range r.Probes.Rows {
		checked[a.Target] = checked[a.Target] || !a.Reported
	}
	for _, a := range r.Refusals.Rows {
		if !s.propose(r, grantFor(a, checked), r.describeAttempt(a)) {
			s.withhold(r.describeAttempt(a))
		}
	}
	if r.Refusals.Omitted > 0 {
		s.withhold(Count(r.Refusals.Omitted, "further refusal") + ", too many to consider")
	}
	if !r.ReadsRecorded() {
		s.withhold("refused reads, which a run with --watch changes does not record")
	}
	if r.Status == nil || *r.Status == 0 {
		return
	}
	// A program that looks before it opens fails on a mere probe.
	for _, a := range r.Probes.Rows {
		if a.Exists && !a.Reported {
			s.propose(r, a.Grant.Diag(), "perhaps not needed: "+r.describeAttempt(a))
		}
	}
}

// grantFor returns the narrowest setting that would allow a refused attempt. A grant that a program
// reports is never used: one is derived from the path, if the supervisor itself checked and refused that.
func grantFor(a *Attempt, checked map[Text]bool) diag.Grant {
	path := string(a.Target)
	switch {
	case !a.Reported:
		return a.Grant.Diag()
	case a.Event != diag.File || !checked[a.Target] || !filepath.IsAbs(path):
		return diag.Grant{}
	case !a.write:
		return diag.Grant{Setting: settingRead, Value: path}
	}
	return diag.Grant{Setting: settingWrite, Value: writableRoot(path)}
}

// writableRoot returns path or the nearest directory above it that exists, as a root must.
// If the log is from a machine with other directories, it returns the one that holds path.
func writableRoot(path string) string {
	for root := path; root != "/"; root = filepath.Dir(root) {
		if _, err := os.Lstat(root); err == nil {
			return root
		}
	}
	return filepath.Dir(path)
}

// propose judges a grant afresh, because a log is no authority on what is safe.
func (s *Suggestion) propose(r *Run, g diag.Grant, why string) bool {
	log, _ := filepath.Abs(string(r.Verdict.File))
	ok := utf8.ValidString(g.Value) && (g.Value == "" || !files.Under(log, g.Value) || slices.Contains(slices.Concat(r.Policy.Read, r.Policy.Write), Text(g.Value)))
	for _, home := range []string{string(r.Policy.Home), s.home} {
		ok = ok && policy.Suggestible(g, home)
	}
	if ok {
		s.choose(g, why)
	}
	return ok
}

func (s *Suggestion) choose(g diag.Grant, why string) {
	if !s.chosen[g] {
		s.chosen[g], s.Settings = true, append(s.Settings, Choice{g.Setting, Text(g.Value), why})
	}
}

func (s *Suggestion) withhold(what string) {
	if len(s.Withheld) < maxRows && !slices.Contains(s.Withheld, what) {
		s.Withheld = append(s.Withheld, what)
	}
}

// narrow drops each root that another, or the workspace, already covers.
func (s *Suggestion) narrow() {
	s.Settings = slices.DeleteFunc(s.Settings, func(c Choice) bool {
		if c.Setting != settingRead && c.Setting != settingWrite {
			return false
		}
		for dir := string(c.Value); len(dir) > 1; dir = filepath.Dir(dir) {
			above := dir != string(c.Value)
			if dir == string(s.Workspace) || above && s.chosen[diag.Grant{Setting: c.Setting, Value: dir}] ||
				c.Setting == settingRead && s.chosen[diag.Grant{Setting: settingWrite, Value: dir}] {
				return true
			}
		}
		return false
	})
	slices.SortStableFunc(s.Settings, func(a, b Choice) int {
		if a.Setting == b.Setting && (a.Setting == settingProtect || a.Setting == settingHide) {
			return 0 // the order of patterns matters
		}
		return cmp.Or(cmp.Compare(a.Setting, b.Setting), cmp.Compare(a.Value, b.Value))
	})
}

// TOML returns the suggestion as a policy file.
func (s *Suggestion) TOML() string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Suggested from run %s.\n", Listed(s.Runs))
	b.WriteString("# The supervised programs chose what to ask for: keep only what you want them to have.\n")
	fmt.Fprintf(&b, "workspace = %s # remove this line to use the file in other directories\n", quoteTOML(s.Workspace))
	if s.ListenLoopbackOnly {
		b.WriteString("listen-loopback-only = true\n")
	}
	for _, setting := range []string{settingRead, settingWrite, settingConnect, settingLoopback, settingBind, settingProtect, settingHide, settingAutorun, settingTmp, settingKeep, settingDrop, settingKeepEnv} {
		var items string
		for _, c := range s.Settings {
			if c.Setting == setting && c.Value == "" {
				fmt.Fprintf(&b, "%s = true # %s\n", setting, c.Why)
			} else if c.Setting == setting {
				items += fmt.Sprintf("  %s, # %s\n", quoteTOML(c.Value), c.Why)
			}
		}
		if items != "" {
			fmt.Fprintf(&b, "%s = [\n%s]\n", setting, items)
		}
	}
	if len(s.Withheld) > 0 {
		b.WriteString("\n# Never suggested:\n")
	}
	for _, what := range s.Withheld {
		fmt.Fprintf(&b, "#   %s\n", what)
	}
	return b.String()
}

func quoteTOML(t Text) string {
	b := []byte{'"'}
	for _, r := range t {
		if r == '"' || r == '\\' {
			b = append(b, '\\')
		}
		if unicode.IsGraphic(r) {
			b = utf8.AppendRune(b, r)
		} else {
			b = fmt.Appendf(b, `\U%08x`, r)
		}
	}
	return string(append(b, '"'))
}
