// Package sandbox is kernelCAD's side of sandbox mode, shared by its commands
// and its MCP tools. It refuses a path or URL argument before any work is done,
// and explains a failure by what the supervisor refused meanwhile.
//
// It enforces nothing: what it misses, the supervisor refuses.
package sandbox

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"ksupervise/decide/advice"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/supervisor/inside"
)

// NotBuilt is the code of what needs a network and so is not in this build, when sandbox mode is off.
const NotBuilt = "cli.not-in-this-build"

// A Guard checks arguments against the supervisor's policy. A nil *Guard stands
// for sandbox mode being off, and allows everything.
type Guard struct {
	Policy *policy.Policy
}

// Open returns the guard of a supervised process, and otherwise nil.
func Open() (*Guard, error) {
	policy, err := inside.Policy()
	if errors.Is(err, inside.ErrUnsupervised) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &Guard{policy}, nil
}

// Admit refuses a command or tool, called who, that its rule refuses outright.
func (g *Guard) Admit(who string, rule Rule) error {
	if g == nil || rule.Refused == "" {
		return nil
	}
	return refuse(diag.Event{
		Code: diag.CommandRefused, Op: "command", Hint: rule.Offline,
		Reason: fmt.Sprintf("%s is not available in sandbox mode: %s.", who, rule.Refused),
	})
}

// Argument checks one argument, and returns the value to use: in a path, ~ and
// file: are expanded, also when sandbox mode is off. An empty value passes.
func (g *Guard) Argument(who string, rule Rule, name, value string) (string, error) {
	switch kind := rule.Args[name]; {
	case value == "", kind == ReadOrData && IsData(value):
	case g != nil && kind == ReadOrData && IsRemote(value):
		return "", RefuseURL(who+": "+name, value, rule.Offline)
	case kind == Read || kind == Write || kind == ReadOrData:
		return g.path(who+": "+name, value, kind == Write)
	case g != nil && kind == LoopbackURL && !g.allowsLoopback(value):
		return "", RefuseURL(who+": "+name, value, rule.Offline)
	case g != nil && (kind == URL || kind == PresetOrURL && IsRemote(value)):
		return "", RefuseURL(who+": "+name, value, rule.Offline)
	}
	return value, nil
}

// Asset checks a file that a script is about to read. It suits model.Options.Check.
func (g *Guard) Asset(path string) error {
	_, err := g.path("script asset", path, false)
	return err
}

// Check says what would become of a path argument. It refuses nothing itself.
func (g *Guard) Check(path string, write bool) (advice.Answer, error) {
	if IsRemote(path) {
		return advice.Answer{Reason: "sandbox mode refuses the network", Hint: g.fetchFirst(), Resolved: withoutSecrets(path)}, nil
	}
	return inside.Check(path, write)
}

func (g *Guard) fetchFirst() string {
	return "Put the file into the workspace " + g.Policy.Workspace + " beforehand, and give its path."
}

func (g *Guard) path(subject, given string, write bool) (string, error) {
	if g == nil {
		return Expand(given), nil
	}
	if IsRemote(given) {
		return "", RefuseURL(subject, given, g.fetchFirst())
	}
	name := expand(given, g.Policy.Home)
	if len(name) >= maxPath || strings.ContainsRune(name, 0) {
		return "", diag.New(invalidArgs, fmt.Sprintf("%s is no path: it is longer than %d bytes, or holds a NUL.", subject, maxPath-1), "Give the path of a file.")
	}
	answer, err := inside.Check(name, write)
	if err != nil || answer.Allowed {
		return name, err
	}
	var details []string
	if answer.Resolved != given {
		details = append(details, "it resolves to "+answer.Resolved)
	}
	if !answer.Outside {
		details = append(details, answer.Reason)
	}
	detail, op := "", "read"
	if details != nil {
		detail = " (" + strings.Join(details, "; ") + ")"
	}
	if write {
		op = "write"
	}
	example := filepath.Join(g.Policy.Workspace, filepath.Base(answer.Resolved))
	requires := fmt.Sprintf("a path inside the sandbox workspace %s%s. Example: %s", g.Policy.Workspace, detail, example)
	if answer.Pattern != "" {
		requires = "a path that is not protected" + detail + "."
	}
	return "", refuse(diag.Event{
		Code: diag.PathDenied, Op: diag.Op(op), Path: answer.Resolved, Given: given, Write: write, Hint: answer.Hint, Grant: answer.Grant,
		Reason: fmt.Sprintf(`%s — got "%s"; requires %s`, subject, given, requires),
	})
}

const (
	invalidArgs = "cli.invalid-args"
	maxPath     = 4096
	maxURLShown = 200
)

// Expand turns ~ and the URL of a local file into paths.
func Expand(name string) string { return expand(name, os.Getenv("HOME")) }

func expand(name, home string) string {
	if home != "" && strings.HasPrefix(name+"/", "~/") {
		return home + name[1:]
	}
	if u, err := url.Parse(name); err == nil && u.Scheme == "file" && u.Path != "" && (u.Host == "" || strings.EqualFold(u.Host, "localhost")) {
		return u.Path
	}
	return name
}

var scheme = regexp.MustCompile(`^\s*([a-zA-Z][a-zA-Z0-9+.-]*)://`)

// IsRemote reports whether value is the URL of something other than a file.
func IsRemote(value string) bool {
	match := scheme.FindStringSubmatch(value)
	return match != nil && !strings.EqualFold(match[1], "file")
}

// userInfo matches a URL up to its host. A password may hold ?, # and /, unless it reads as a port and a path.
var userInfo = regexp.MustCompile(`^([^/?#]*//)?(?:[^/?#@:\[]*:(?:[^/@]*|(?:/|\d*[^\d/@])[^@]*)@)?(?:[^/?#]*@)?`)

// withoutSecrets shortens a URL, and leaves out the parts that carry passwords and tokens.
func withoutSecrets(value string) string {
	value = userInfo.ReplaceAllString(strings.TrimSpace(value), "$1")
	if end := strings.IndexAny(value, "?#"); end >= 0 {
		value = value[:end]
	}
	if len(value) > maxURLShown {
		value = strings.ToValidUTF8(value[:maxURLShown], "") + "…"
	}
	return value
}

// RefuseURL records and returns the refusal of a URL, without its password and query.
func RefuseURL(subject, value, hint string) *diag.Diagnostic {
	value = withoutSecrets(value)
	return refuse(diag.Event{
		Code: diag.NetworkDenied, Op: "fetch", Address: value, Hint: hint,
		Reason: fmt.Sprintf(`%s — got "%s"; sandbox mode refuses the network.`, subject, value),
	})
}

// refuse puts a refusal into the audit log, and returns it.
func refuse(e diag.Event) *diag.Diagnostic {
	e.Reported = true
	if err := inside.Report(e); err != nil {
		e.Reason += " The audit log does not have this refusal: " + err.Error() + "."
	}
	return e.Diagnostic()
}

// IsWorkspace reports whether a path leads to the workspace itself.
func (g *Guard) IsWorkspace(path string) bool {
	answer, err := inside.Check(path, false)
	return err == nil && answer.Resolved == g.Policy.Workspace
}

// Claim tells the audit log that a helper, or else what lies at a path, belongs to the tool call with that id.
func (g *Guard) Claim(requestID string, pid int, path string) { inside.Claim(requestID, pid, path) }
