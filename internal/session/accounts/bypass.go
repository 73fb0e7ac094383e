package accounts

import (
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

// sources has the places at which a C library asks a directory itself, each with what lets it do so.
var sources = map[string]diag.Grant{
	"/var/lib/sss":        {Setting: "allow-connect", Value: "unix:/var/lib/sss/pipes/nss"},
	"/run/nslcd":          {Setting: "allow-connect", Value: "unix:/run/nslcd/socket"},
	"/run/samba/winbindd": {Setting: "allow-connect", Value: "unix:/run/samba/winbindd/pipe"},
	"/etc/userdb":         {Setting: "read", Value: "/etc/userdb"},
	"/run/userdb":         {Setting: "read", Value: "/run/userdb"},
}

// Observe notes an attempt to ask a directory. Some C libraries, such as Fedora's, do that without asking nscd first.
func (s *Server) Observe(e *diag.Event) {
	if s == nil || e.Decision != diag.Probe && e.Decision != diag.Deny || !e.Exists && e.Kind == diag.File {
		return
	}
	for place, g := range sources {
		if files.Under(e.Path+strings.TrimPrefix(e.Address, "unix:"), place) {
			s.bypassed.Store(&g)
		}
	}
}

// Note says why the user had no name during the run, or is empty.
func (s *Server) Note() string {
	if s == nil || s.asked.Load() || s.bypassed.Load() == nil {
		return ""
	}
	return "your account is not in /etc/passwd, and a program could not look it up; " + s.bypassed.Load().Flag() + " lets it ask about every account"
}
