package sandbox

import (
	"fmt"
	"os"
	"slices"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/supervisor/inside"
)

// Readable reports whether a path may be read. Asking is no refusal.
func (g *Guard) Readable(path string) bool {
	answer, err := inside.Check(expand(path, g.Policy.Home), false)
	return err == nil && answer.Allowed
}

// Hidden reports whether something is at a path that may not be read. To us it looks
// absent, but the supervisor keeps the attempts that met something.
func (g *Guard) Hidden(path string) bool {
	if g.Readable(path) {
		return false
	}
	mark := g.Mark()
	if _, err := os.Lstat(path); err == nil {
		return true
	}
	events, _, _ := inside.Refusals(int(mark)) // without an answer, nothing is known to be there
	return slices.ContainsFunc(events, func(e diag.Event) bool { return e.Exists && (e.Path == path || e.Given == path) })
}

// RefuseRepository records and returns the refusal of a .git that lies outside the workspace.
func (g *Guard) RefuseRepository(who, gitDir string) *diag.Diagnostic {
	answer, _ := inside.Check(gitDir, false) // it only adds the grant
	return refuse(diag.Event{
		Code: diag.PathDenied, Op: "read", Path: gitDir, Given: gitDir, Grant: answer.Grant,
		Reason: fmt.Sprintf("%s: the git repository %s lies outside the sandbox workspace %s.", who, gitDir, g.Policy.Workspace),
		Hint:   fmt.Sprintf("Allow reading its history, which holds all of its files, with %s=%s or ksupervise --read %[2]s.", policy.EnvReadPaths, diag.ShellWord(gitDir)),
	})
}
