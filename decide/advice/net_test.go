package advice

import (
	"strings"
	"testing"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestAHintRepeatsOnlyWhatCanBeAHost(t *testing.T) {
	p, err := policy.New(policy.Settings{Workspace: t.TempDir()}, "", "")
	harness.Must(t, err)
	explain := func(address string, cause decide.Cause) diag.Event {
		e, _ := New(p, p.Rules(policy.Places{})).Explain(decide.Refusal{Event: diag.Event{Kind: diag.Net, Address: address, Decision: diag.Deny}, Verdict: decide.Verdict{Cause: cause}})
		return e
	}
	if e := explain("x;rm -rf", decide.UnknownHost); strings.Contains(e.Hint, "rm") {
		t.Errorf("no host name: %+v", e)
	}
	if e := explain("mirror.test:443", decide.ProxyRequest); e.Grant.Value != "mirror.test:443" {
		t.Errorf("a request to the proxy: %+v", e)
	}
}
