package decide

import (
	"net/url"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// Argument decides on a path that a person or an agent gave as an argument, as on opening it for reading or
// writing. Unlike the kernel it understands ~ and file: URLs. The result has the verdict also if that allows.
// A private directory does not count as a place to write to, since what is left there is removed.
func (d *Decider) Argument(walker Walker, argument string, write bool, tree Tree) Refusal {
	r := Refusal{Event: diag.Event{Kind: diag.File, Op: diag.OpStat, Path: argument, Given: argument}, Access: Read}
	if write {
		r.Access, walker.Redirects = Write, nil
	}
	name := files.ExpandHome(argument, d.Home)
	if len(name) > 5 && strings.EqualFold(name[:5], "file:") {
		u, err := url.Parse(name)
		if err != nil || u.Opaque != "" || u.Host != "" && !strings.EqualFold(u.Host, "localhost") {
			r.Event.Reason = "it is not the URL of a file on this machine"
			return r
		}
		name = u.Path
	}
	for range resolve.MaxLinks {
		r.Object = walker.Resolve(unix.AT_FDCWD, name, true)
		r.Verdict, r.Event.Path = d.File(&r.Object, r.Access, tree), r.Object.Path
		if write && r.Verdict.Allowed {
			r.Verdict = d.MayReplace(&r.Object, tree)
		}
		r.Object.Close()
		if name = r.Object.Intended(); !r.Verdict.Allowed || name == "" { // a command may make the missing directories first
			break
		}
	}
	return r
}
