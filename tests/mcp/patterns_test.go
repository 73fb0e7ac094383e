package mcp

import (
	"testing"

	"ksupervise/diag"
)

func TestArgumentsMeetProtectedAndHiddenPatterns(t *testing.T) {
	l, c := start(t, "KERNELCAD_SANDBOX_PROTECT=*.step", "KERNELCAD_SANDBOX_HIDE=secret.*")
	l.Write("master.step", "original")
	l.Write("secret.kcad.ts", beam)
	c.Call("export", args{"code": beam, "format": "step", "output_path": "master.step"}).Refused(diag.PathDenied, "protected by --protect")
	c.Call("export", args{"file": "secret.kcad.ts", "format": "stl", "output_path": "a.stl"}).Refused(diag.PathDenied, "hidden by --hide")
	c.Call("export", args{"code": beam, "format": "stl", "output_path": "a.stl"}).OK()
	if c.Close(); l.Read("master.step") != "original" {
		t.Error("the protected file changed")
	}
}
