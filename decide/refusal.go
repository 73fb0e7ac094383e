package decide

import (
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/hint"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/probe"
	"ksupervise/decide/internal/roots"
	"ksupervise/diag"
)

// Explain completes the event of an attempt on o that the verdict refuses, and returns the
// errno for the program. The event must have its Op, Path, Given, Write and Exe. creates says that
// the call does not need o to exist. If o.NoWait is set, the result is not final, as with File.
func (p *Policy) Explain(e diag.Event, o *Object, creates bool, v Verdict) (diag.Event, unix.Errno) {
	e.Code, e.Reason, e.Hint, e.Grant = diag.PathDenied, v.Reason, v.Hint, v.Grant
	s := situation{looksUp: e.Op == "stat", changes: e.Write, missed: v.missed != ""}
	switch {
	case s.missed:
		e.Path, e.Exists = v.missed, true
	case !creates:
		s.absent = o.Err
	}
	if s.changes && s.absent == 0 && v.Pattern == "" && !o.NoWait {
		s.absent, s.forbidden = systemRefuses(o, string(e.Op), creates)
	}
	harmless := p.Harmless(&e)
	s.known = harmless != ""
	if v.Pattern == "" {
		p.describe(&s, &e, !o.NoWait)
	}

	class, errno := classify(s)
	e.Decision, e.Noticed = diag.Probe, class == notice
	switch {
	case class == refusal:
		e.Decision = diag.Deny
	case class == silentProbe:
		if e.Hint, e.Grant = "", (diag.Grant{}); s.known && s.absent == 0 {
			e.Reason = "harmless: " + harmless
		}
	case s.forbidden != 0:
		e.Hint, e.Grant = "Use a path inside the workspace "+p.Workspace+". No setting helps, since the system forbids this change outside the sandbox too.", diag.Grant{}
	}
	return e, errno
}

// describe fills in what follows from where the file lies.
func (p *Policy) describe(s *situation, e *diag.Event, mayWait bool) {
	s.machine = probe.DescribesMachine(e.Path, s.looksUp)
	s.projectFile = !s.missed && probe.FoundOnTheWayUp(e.Path, s.looksUp, p.roots)
	s.passing = e.Op == "list" && p.roots.IsAncestor(e.Path) && p.searches.Passes(e.Exe, e.Path)
	if file, ok := p.homes.Real(e.Path); ok {
		s.kind = file.Kind
		s.hollow = s.missed && file.OfProgram && mayWait && p.homes.IsHollow(e.Path)
		_, throughScratch := p.homes.Behind(e.Given)
		s.savesOwnState = throughScratch && file.OfProgram && p.roots.KindOf(e.Path) == roots.Readable &&
			file.Kind != home.Data && file.Kind != home.Credentials
	}
}

// systemRefuses returns why a change would fail without the sandbox too: for want of a directory, or of permission.
func systemRefuses(o *Object, op string, creates bool) (absent, forbidden unix.Errno) {
	mayWrite := func(name string) unix.Errno {
		errno, _ := unix.Access(name, unix.W_OK).(unix.Errno) //nolint:errorlint // it is not wrapped
		return errno
	}
	file := o.Path
	if o.Exists() && o.Stat.Nlink == 0 { // its name is gone
		file = "/proc/self/fd/" + strconv.Itoa(o.FD)
	}
	switch {
	case !path.IsAbs(o.Path):
		return 0, 0
	case !o.Exists() && o.Err != unix.ENOENT:
		return o.Err, 0
	case !o.Exists():
		if forbidden = mayWrite(path.Dir(o.Path)); forbidden == unix.ENOENT {
			return unix.ENOENT, 0
		}
		return 0, forbidden
	case creates && o.Is(unix.S_IFDIR): // mkdir -p and mv would go on into it
		return 0, 0
	case creates || op == "remove" || op == "rename":
		return 0, mayWrite(path.Dir(o.Path))
	case op == "write" || op == "truncate" || op == "create":
		return 0, mayWrite(file)
	case int(o.Stat.Uid) != os.Geteuid() && mayWrite(file) != 0 && op != "link": // metadata is for the owner to change
		return 0, unix.EPERM
	}
	return 0, 0
}

// Harmless returns why the refused attempt e needs no alarm, or "".
func (p *Policy) Harmless(e *diag.Event) string {
	return probe.Known(e.Exe, string(e.Op), e.Path+e.Address, p.Home, p.roots, func() bool { return p.installedByRoot(e.Exe) })
}

// installedByRoot reports whether a program lies where the tree cannot write, and belongs to root. In a
// user namespace root has another number, so we take that of whoever owns /usr.
func (p *Policy) installedByRoot(program string) bool {
	var file, system unix.Stat_t
	kind := p.roots.KindOf(program)
	return (kind == roots.Implicit || kind == roots.Readable) &&
		unix.Stat(program, &file) == nil && unix.Stat("/usr", &system) == nil && file.Uid == system.Uid && file.Mode&unix.S_IWOTH == 0
}

// CallHint returns the hint for a system call that is refused whatever it names.
func CallHint(call string) string { return hint.ForCall(call) }
