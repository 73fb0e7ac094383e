package evidence

import (
	"embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"ksupervise/tests/harness"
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

// Each of these has the log, the public key and the workspace that one MCP session in /srv/cad left; with a store, also
// the workspace before. server.sh there is the server. The first release kept nothing, and the second kept large files whole.
//
//go:embed testdata/calls-*.tar.gz
var sessions embed.FS

func unpack(t *testing.T, name string) *harness.Lab {
	l := newLab(t)
	archive, err := sessions.ReadFile("testdata/calls-" + name + ".tar.gz")
	harness.Must(t, err)
	l.Write("sample.tar.gz", string(archive))
	l.Sh("tar --xattrs -xf sample.tar.gz").Exit(0)
	return l
}

func TestSessionsOfEachReleaseAreReviewed(t *testing.T) {
	for _, name := range []string{"first-release", "whole-files", "pieces"} {
		t.Run(name, func(t *testing.T) {
			l := unpack(t, name)
			var run struct {
				Changes struct {
					Rows []struct{ Path, Outcome, Lost string }
				}
			}
			harness.Must(t, json.Unmarshal([]byte(l.Sh("ksupervise audit summary --json --key key.pem audit").Exit(0).Prints(`"intact"`).Stdout), &run))
			got := strings.ReplaceAll(fmt.Sprint(run.Changes.Rows), "/srv/cad/", "")
			for _, want := range []string{"{draft modified replaced}", "{mesh.msh removed removed}", "{parts/old/plate removed removed}", "{loose removed }", "{done/loose created }", "{notes modified }"} {
				if !strings.Contains(got, want) || strings.Contains(got, "{done removed") {
					t.Errorf("want %s in %s", want, got)
				}
			}
			l.Sh("ksupervise audit origin after/sorted audit --key key.pem").Exit(0).Prints("Made as sorted", "call 1", "read     notes")
		})
	}
}

func TestSessionsOfEachReleaseAreRestored(t *testing.T) {
	for _, name := range []string{"whole-files", "pieces"} {
		t.Run(name, func(t *testing.T) {
			l := unpack(t, name)
			// The copy in /srv is not the directory that the run worked in, which only a newer log can tell.
			force := map[string]string{"pieces": "--force"}[name]
			for _, parts := range []string{"''", "'--call 2' '--call 1'"} {
				l.Sh(`unshare -Urm sh -ec 'mount -t tmpfs none /srv; cp -a after /srv/cad
					ksupervise audit diff --key key.pem audit --call 2
					for part; do ksupervise audit restore --key key.pem audit $part ` + force + `; done
					list() { cd $1; find . -type f -printf "%p %m %T@\n" -o -printf "%p %y %m %l\n" | sort; }
					diff -r before /srv/cad; [ "$(list before)" = "$(list /srv/cad)" ]' sh ` + parts).Exit(0).Prints(" two\n+three\n")
			}
		})
	}
}
