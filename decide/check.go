package decide

import (
	"net/url"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/resolve"
)

// An Answer is the decision on a path that a person or an agent gave as an argument.
type Answer struct {
	Verdict
	Resolved string `json:"resolved"`
}

// Check decides on a path argument, as the supervisor would on opening it for
// reading or writing. Unlike the kernel it understands ~ and file: URLs.
func (p *Policy) Check(view View, argument string, write bool) Answer {
	return p.check(view, argument, write, resolve.MaxLinks)
}

func (p *Policy) check(view View, argument string, write bool, tries int) Answer {
	name := expandHome(argument, p.Home)
	if len(name) > 5 && strings.EqualFold(name[:5], "file:") {
		u, err := url.Parse(name)
		if err != nil || u.Opaque != "" || u.Host != "" && !strings.EqualFold(u.Host, "localhost") {
			return Answer{Verdict{Reason: "it is not the URL of a file on this machine", Hint: "Give a path inside the workspace " + p.Workspace + "."}, argument}
		}
		name = u.Path
	}
	o := view.Resolve(unix.AT_FDCWD, name, true)
	defer o.Close()
	access := Read
	if write {
		access = Write
	}
	v := p.File(&o, access, view.Tree)
	if intended := o.resolved().Intended(); v.Allowed && intended != "" && tries > 0 { // a command may make the missing directories first
		return p.check(view, intended, write, tries-1)
	}
	return Answer{v, o.Path}
}
