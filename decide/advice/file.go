package advice

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/decide/internal/hint"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/probe"
	"ksupervise/decide/internal/resolve"
	"ksupervise/diag"
)

// aboutFile words why the tree may not have a file.
func (a *Adviser) aboutFile(r *decide.Refusal) words {
	o, v, workspace := &r.Object, r.Verdict, a.policy.Workspace
	w := words{hint: "Use a path inside the workspace " + workspace}
	_, _, process := resolve.ProcessEntry(o.Path)
	switch {
	case v.Cause == decide.Protected:
		w.reason, w.hint = hint.Protected(v.Finding, v.Root)
		return w
	case v.Cause == decide.NotHeld:
		return words{reason: "the command has no descriptor that has it open in that way", hint: "Use a standard stream only in the direction in which it was given."}
	case v.Cause == decide.NameRemoved:
		return words{reason: "that name has been removed, and the file's other names may lie outside the sandbox", hint: "Use a name that the file still has."}
	case v.Cause == decide.AgentsOwn:
		return words{reason: "an agent's commands may not reach its memory, variables or descriptors", hint: "Do the work without that. No setting allows this."}
	case v.Cause == decide.GrantedLate:
		return a.proposing(words{reason: "a program in a directory that was granted during a run can only be run by the next run", hint: "Copy it into the workspace"},
			diag.Grant{Setting: "read", Value: v.Root}, "it from the start")
	case v.Cause == decide.RootItself:
		w.reason = "it is a root of the sandbox, whose own name lies outside"
	case v.Cause == decide.ReadOnly:
		w.reason = v.Root + " is read-only in the sandbox"
	case v.Cause == decide.OtherProcess, process && r.Access <= decide.Read:
		w.reason = "that process is outside the supervised tree"
	default:
		w.reason = "it is outside the sandbox workspace " + workspace
	}
	inTmp := o.Path == decide.Temporary || !o.Exists() && path.Dir(o.Path) == decide.Temporary
	if r.Access > decide.Read && v.Kind == 0 && !a.policy.PrivateTmp && inTmp {
		w.grant = diag.Grant{Setting: "private-tmp"}
		w.hint += ". If this is a temporary file of a program that ignores TMPDIR, use ksupervise --private-tmp, which removes it at the end."
		return w
	}
	file, inHome := a.policy.Homes().Real(o.Path)
	switch {
	case inHome && file.Kind == home.Keys:
		w.hint = keysHint(file)
		return w
	case inHome && file.Kind >= home.Profile && r.Access > decide.Read && hint.NearestExisting(file.Unit) != file.Unit:
		w.hint = "Have the program use $HOME or the workspace. Java takes its home from the user database, unless it gets -Duser.home=$HOME."
		return w
	case inHome && file.Kind == home.Profile && v.Cause == decide.ReadOnly && v.Kind == decide.Readable && v.Root == file.Unit && a.firstProposable(a.grantsFor(r)) == diag.Grant{}:
		w.hint = "If the program must write there, leave out --read " + v.Root + ". It then makes a directory of its own in the sandbox's home."
		return w
	}
	return a.proposing(w, a.firstProposable(a.grantsFor(r)), "it")
}

// grantsFor returns the grants that would allow a refused access, the most useful first.
func (a *Adviser) grantsFor(r *decide.Refusal) []diag.Grant {
	o, setting, grants := &r.Object, "read", hint.ToRead(&r.Object, a.policy.Workspace)
	if r.Access > decide.Read {
		setting, grants = "write", hint.ToWrite(o, r.Access == decide.Rename)
	}
	if g := probe.Hardware(r.Event.Given, o.Path, o.Stat.Mode); g.Setting == "write" || g.Setting == setting {
		return []diag.Grant{g}
	}
	// Only a program's own directory is proposed for writing as a whole.
	if file, ok := a.policy.Homes().Real(o.Path); file.Kind == home.Store {
		return []diag.Grant{{Setting: "write", Value: file.Unit}}
	} else if ok && (setting == "read" || file.Kind >= home.Profile && (file.Unit != o.Path || o.Is(unix.S_IFDIR))) {
		return slices.Insert(grants, len(grants)-1, diag.Grant{Setting: setting, Value: file.Unit})
	}
	return grants
}
