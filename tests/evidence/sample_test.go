package evidence

import (
	_ "embed"
	"testing"
)

// sample is a released form, and must never be made anew: a log with its store, its counter, an attestation and the public key.
// In /srv/cad, which held notes, parts/plate.stl and parts/link, the run was:
//
//	ksupervise --keep sh -c 'rm -r parts; echo three >>notes; sort notes >sorted'
//
//go:embed testdata/kept-1.tar.gz
var sample string

func TestReleasedFormsKeepOpening(t *testing.T) {
	l := newLab(t)
	l.Write("sample.tar.gz", sample)
	l.Sh(`tar xf sample.tar.gz; mkdir -p $HOME/.local/state/ksupervise; mv serials $HOME/.local/state/ksupervise
		printf 'one\ntwo\nthree\n' >notes; sort notes >sorted`).Exit(0)
	l.Sh("ksupervise audit verify --key key.pem sorted.intoto.json").Exit(0).Prints("verified")
	l.Sh("ksupervise audit diff --key key.pem audit").Exit(0).Prints(" two\n+three\n", "-plate\n")
	l.Sh("ksupervise audit verify --key key.pem --complete audit | tail -1").Exit(0).Prints("complete: no gap") // no note, so the counter was read
	l.Sh(`unshare -Urm sh -ec 'mount -t tmpfs none /srv; mkdir /srv/cad; cp notes sorted /srv/cad
		ksupervise audit restore --key key.pem audit >/dev/null
		cd /srv/cad; yes plate | head -c 300000 | cmp - parts/plate.stl; ls; cat parts/link'`).Exit(0).Prints("notes\nparts\none\ntwo\n")
}
