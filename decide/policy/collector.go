package policy

import (
	"errors"
	"strings"

	"ksupervise/diag"
)

// packagedCollector is the socket of the collector that the packages bring.
const packagedCollector = "/run/ksupervise/collector.socket"

func checkReason(text string) error {
	if strings.TrimSpace(text) == "" || len(text) > 1000 {
		return errors.New("want some text, of at most 1000 bytes")
	}
	return nil
}

// CheckReason returns a *SiteRefusal if the site wants a reason for each run, and none was given.
// New does not ask, since a policy is also made only to be shown.
func (p *Policy) CheckReason() error {
	if p.site == nil || !p.site.RequireReason || p.Reason != "" {
		return nil
	}
	return &SiteRefusal{Asked: diag.Grant{Setting: "reason"}, Policy: p}
}
