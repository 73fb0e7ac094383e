//go:build field

// Package attestation has cosign check our attestations. The harness gives it no network but loopback.
package attestation

import (
	"os/exec"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

func TestCosign(t *testing.T) {
	l := harness.NewLab(t)
	if output, err := exec.Command("install", harness.Repo("tests/field/attestation/.conda/bin/cosign"), l.O).CombinedOutput(); err != nil {
		t.Fatalf("run scripts/setup field: %s", output)
	}
	l.Write("part.kcad.ts", "return box(10, 20, 30)")
	l.Sh(`ksupervise kernelcad export step part.kcad.ts -o part.step && ksupervise audit attest part.step -o part.json &&
		ksupervise audit key >lab.pem && ksupervise audit key $O/other.key >other.pem`).Exit(0)
	const verify = "$O/cosign verify-blob-attestation --type slsaprovenance1 --insecure-ignore-tlog --signature part.json "
	l.Sh(verify + "--key lab.pem part.step").Exit(0).Says("Verified OK")
	l.Sh(verify + "--key other.pem part.step").Exit(1).Says("signatures")
	l.Sh("ksupervise audit attest part.step --bundle -o part.sigstore.json").Exit(0)
	const verifyBundle = "$O/cosign verify-blob-attestation --type slsaprovenance1 --insecure-ignore-tlog --bundle part.sigstore.json "
	l.Sh(verifyBundle + "--key lab.pem part.step").Exit(0).Says("Verified OK")
	l.Sh(verifyBundle + "--key other.pem part.step").Exit(1)
	l.Sh(verifyBundle + "--key lab.pem part.kcad.ts").Exit(1)
	l.Sh("echo >>part.step; " + verify + "--key lab.pem part.step").Exit(1).Says("digest")
}
