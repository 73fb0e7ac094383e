package decide

import (
	"errors"
	"os"
	"strings"

	"ksupervise/diag"
)

// packagedCollector is the socket of the collector that the packages bring.
const packagedCollector = "/run/ksupervise/collector.socket"

// isCollector reports whether socket is a collector's, under any name. The collector
// would take what the tree sent there for the record of a run by the same user.
func (p *Policy) isCollector(socket string) bool {
	asked, _ := os.Stat(socket)
	for _, name := range []string{p.Audit.Collector, packagedCollector} {
		if collector, err := os.Stat(name); name == socket || err == nil && os.SameFile(asked, collector) {
			return true
		}
	}
	return false
}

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
