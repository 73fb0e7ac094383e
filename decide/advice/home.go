package advice

import (
	"os"

	"ksupervise/decide"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// missed tells what a program went without, if it looked for a file in a directory that stands in for one of the
// user's, and the real one has it. The program gets ENOENT either way. real is empty if nothing was missed.
func (a *Adviser) missed(o *decide.Object) (w words, real string) {
	for _, r := range a.rules.Redirects {
		if files.Under(o.Path, r.To) {
			return a.missedInPrivate(r.From, r.From+o.Path[len(r.To):])
		}
	}
	file, ok := a.policy.Homes().Behind(o.Path)
	if !ok || file.Kind == home.Irrelevant {
		return w, ""
	}
	if _, err := os.Stat(file.Path); err != nil {
		return w, ""
	}
	if _, err := os.Stat(file.Library); err == nil {
		file.Unit = file.Library
	}
	w.reason = "the sandbox has a home directory of its own, and that file is in the real one"
	g, target := diag.Grant{Setting: "read", Value: file.Unit}, resolve.Locate(file.Unit).Path
	// The name that the program knows may be a link, so what it leads to must be fit to propose as well.
	switch {
	case a.roots.KindOf(target) == roots.Writable:
		w.hint = "Give the full path, " + resolve.Locate(file.Path).Path + ", in place of one that starts at home."
	case file.Kind != home.Credentials && policy.Suggestible(g, a.policy.Home) && a.policy.MayPropose(diag.Grant{Setting: "read", Value: target}):
		w.grant, w.hint = g, "If the program needs it, make it appear in the sandbox's home with ksupervise "+g.Flag()+"."
	default:
		w.hint = "If the program needs it, put a copy without secrets at " + o.Path + "."
	}
	return w, file.Path
}

func (a *Adviser) missedInPrivate(dir, real string) (words, string) {
	if _, err := os.Lstat(real); err != nil {
		return words{}, ""
	}
	w := words{reason: "the sandbox has a " + dir + " of its own, and that file is in the real one", hint: "Put it into the workspace " + a.policy.Workspace}
	return a.proposing(w, diag.Grant{Setting: "read", Value: real}, "it"), real
}
