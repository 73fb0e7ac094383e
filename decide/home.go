package decide

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// HomeLinks returns the symbolic links that make the roots in the real home appear in the
// tree's. Each key is a path in the scratch directory, and its value is the root.
func (p *Policy) HomeLinks() map[string]string { return maps.Clone(p.homeLinks) }

// addHomeLinks links a root under the name that it was given and under its real one: ~/.gitconfig may itself be a link.
func (p *Policy) addHomeLinks(r request) {
	if files.Overlap(r.Path, p.Workspace) { // the link would lead in a circle
		return
	}
	given, _ := filepath.Abs(expandHome(r.given, p.Home))
	if named := filepath.Clean(userHome()); files.Under(given, named) {
		given = p.Home + strings.TrimPrefix(given, named)
	}
	for _, name := range append(p.homes.InScratch(given), p.homes.InScratch(r.Path)...) {
		p.homeLinks[name] = r.Path
	}
}

// missedInHome refuses to tell a program that a file is absent from the scratch home, if the
// real home has it. The program still gets ENOENT, but the user learns what it went without.
func (p *Policy) missedInHome(o *Object) (v Verdict, missed bool) {
	if o.Err != unix.ENOENT {
		return v, false
	}
	file, ok := p.homes.Behind(o.Path)
	if !ok || file.Kind == home.Irrelevant {
		return v, false
	}
	v = Verdict{Reason: "the sandbox has a home directory of its own, and that file is in the real one", missed: file.Path}
	if o.NoWait {
		return v, true
	}
	if _, err := os.Stat(file.Path); err != nil {
		return Verdict{}, false
	}
	if _, err := os.Stat(file.Library); err == nil {
		file.Unit = file.Library
	}
	g, real := diag.Grant{Setting: "read", Value: file.Unit}, resolve.Locate(file.Unit).Path
	// The name that the program knows may be a link, so what it leads to must be fit to propose as well.
	switch {
	case p.roots.KindOf(real) == roots.Writable:
		v.Hint = "Give the full path, " + resolve.Locate(file.Path).Path + ", in place of one that starts at home."
	case file.Kind != home.Credentials && Suggestible(g, p.Home) && p.mayPropose(diag.Grant{Setting: "read", Value: real}):
		v.Grant, v.Hint = g, "If the program needs it, make it appear in the sandbox's home with ksupervise "+g.Flag()+"."
	default:
		v.Hint = "If the program needs it, put a copy without secrets at " + o.Path + "."
	}
	return v, true
}
