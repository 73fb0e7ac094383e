package review

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// Name returns the last element of a program's path.
func Name(exe Text) Text {
	if exe == "" {
		return ""
	}
	return Text(strings.Clone(filepath.Base(string(exe))))
}

// CommandLine returns argv as it would be typed.
func CommandLine(argv []Text, cut bool) Text {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = diag.ShellWord(string(arg))
	}
	if cut {
		words = append(words, "…")
	}
	return Text(strings.Join(words, " "))
}

// Command returns the run's command line.
func (r *Run) Command() Text { return CommandLine(r.Argv, r.ArgvCut) }

// ShortID returns the start of a run's id, by which commands find its log.
func ShortID(run Text) Text {
	id, _, _ := strings.Cut(string(run), "-")
	return clip(Text(id), 8)
}

// ShortID returns the start of the run's id.
func (r *Run) ShortID() Text { return ShortID(r.Run) }

// User names who ran a run: by number, if the account has no name.
func User(start *audit.Start) Text { return start.Name() }

// Ending words a status. The log holds death by signal n as 128+n, as shells report it.
func Ending(status int) string {
	if status > 128 && status <= 128+64 {
		return fmt.Sprintf("signal %d", status-128)
	}
	return fmt.Sprintf("exit %d", status)
}

// Who names the user and the host.
func (r *Run) Who() string {
	who := cmp.Or(r.User.String(), "a user")
	if r.UID != nil {
		who += fmt.Sprintf(" (uid %d", *r.UID)
		if r.LoginUID != nil && *r.LoginUID != *r.UID {
			who += fmt.Sprintf(", logged in as uid %d", *r.LoginUID)
		}
		who += ")"
	}
	who += " on " + cmp.Or(r.Host.String(), "an unknown host")
	if r.Job != "" {
		who += ", " + describeJob(&r.Start)
	}
	return who
}

// Running is the Result of a run that is still going.
const Running = "running"

// Result says how the command ended.
func (r *Run) Result() string {
	switch {
	case r.Status != nil:
		return Ending(*r.Status)
	case r.Verdict.Running:
		return Running
	}
	return "no end"
}

// Relative returns path from the workspace, if it lies inside.
func (r *Run) Relative(path Text) Text { return Relative(r.Policy.Workspace, path) }

// Relative returns path from a workspace, if it lies inside.
func Relative(workspace, path Text) Text {
	if workspace == "" {
		return path
	} else if path == workspace {
		return "."
	}
	return Text(strings.TrimPrefix(string(path), string(workspace)+"/"))
}

// A Fact is a labelled line about a run.
type Fact struct {
	Label  string
	Values []string
}

// PolicyFacts describes the policy, apart from its implicit roots.
func (r *Run) PolicyFacts() []Fact {
	p := r.Policy
	network := []string{"none, except to the run's own local listeners"}
	if p.AllowLoopback || len(p.AllowConnect) > 0 {
		network = printable(p.AllowConnect)
	}
	for _, host := range slices.Sorted(maps.Keys(p.Hosts)) {
		network = append(network, diag.Printable(host)+" was "+strings.Join(printable(p.Hosts[host]), ", "))
	}
	if p.AllowLoopback {
		network = append(network, "TCP to loopback")
	}
	if p.ListenLoopbackOnly {
		network = append(network, "listeners on loopback only")
	}
	if p.BindLoopback {
		network = append(network, "loopback in place of every address")
	}
	facts := []Fact{{"Workspace", []string{p.Workspace.String()}}, {"Writable", printable(p.Write)}, {"Read-only", printable(p.Read)}, {"Network", network}}
	protected := printable(p.Protect)
	if p.ProtectAutorun {
		protected = append(protected, "files that run code later")
	} else if p.GuardAutorun {
		protected = append(protected, "git's hooks and commands, and tools' files at the top of a project")
	}
	facts = append(facts, Fact{"Protected", protected}, Fact{"Hidden", printable(p.Hide)})
	facts = append(facts, Fact{"Withheld", printable(p.Dropped)})
	if p.PrivateTmp {
		facts = append(facts, Fact{"/tmp", []string{"the run's own entries only"}})
	}
	if p.Site != "" {
		facts = append(facts, Fact{"Site", []string{p.Site.String()}})
	}
	if r.Collector != "" {
		facts = append(facts, Fact{"Collector", []string{r.Collector.String()}})
	}
	if r.Syslog != "" {
		facts = append(facts, Fact{"Syslog", []string{r.Syslog.String()}})
	}
	return slices.DeleteFunc(facts, func(f Fact) bool { return len(f.Values) == 0 })
}

// LayerFacts describes the protections that were in force.
func (r *Run) LayerFacts() []Fact {
	ptrace, floor, reads := "off", "off", "explained and recorded"
	if r.Layers.Ptrace {
		ptrace = "on"
	}
	if r.Layers.LandlockABI > 0 {
		floor = fmt.Sprintf("ABI %d", r.Layers.LandlockABI)
	}
	if !r.ReadsRecorded() {
		reads = "not recorded"
	}
	facts := []Fact{{"ptrace", []string{ptrace}}, {"Landlock", []string{floor}}, {"network", []string{r.Layers.Network.String()}}, {"reads", []string{reads}}}
	if r.Layers.Changes != "" {
		facts = append(facts, Fact{"changes", []string{r.Layers.Changes.String()}})
	}
	return facts
}

// ReadsRecorded is false for a run with --watch changes.
func (r *Run) ReadsRecorded() bool { return r.Layers.Watch != "changes" }

func printable(texts []Text) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = text.String()
	}
	return out
}
