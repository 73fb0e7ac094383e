// Package guard tests what a run may leave behind, with the real tools as the judge.
package guard

import (
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

const pathDenied = "ERROR [cli.sandbox-path-denied]"

// newLab has a user whom git knows, and the program $O/marker, which leaves the file $O/ran.
func newLab(t *testing.T, setUp string) *harness.Lab {
	l := harness.NewLab(t)
	l.Write(l.H+"/.gitconfig", "[user]\nname = Lab\nemail = lab@localhost\n[init]\ndefaultBranch = main\n[advice]\ndetachedHead = false\n")
	l.Write(l.O+"/marker", "#!/bin/sh\necho \"$0 in $PWD\" >>"+l.O+"/ran\n")
	l.Run("sh", "-ec", "chmod +x $O/marker\n"+setUp).Exit(0)
	return l
}

// supervised runs a script with these flags, and stops at its first failure.
func supervised(l *harness.Lab, script string, flags ...string) harness.Result {
	l.T.Helper()
	return l.Run(append(append([]string{"ksupervise"}, flags...), "sh", "-ec", script)...)
}

// plant defines the shell function that writes a hook.
const plant = `plant() { mkdir -p "$(dirname "$1")" && printf '#!/bin/sh\nexec %s/marker\n' "$O" >"$1" && chmod +x "$1"; }
`

// everydayGit does, unsupervised, what a person does in each directory of the workspace.
const everydayGit = `find -L . -maxdepth 5 \( -name objects -o -name refs -o -name logs -o -name hooks -o -name info -o -name branches -o -name .kernelcad-sandbox \) -prune -o -type d -print 2>/dev/null |
while read -r dir; do (cd "$dir" && git rev-parse --git-dir && { git status; echo >>everyday; git add everyday; git commit -m x; git diff HEAD~; git switch -C everyday; git fetch --all; }) </dev/null >/dev/null 2>&1; done`

// markerRuns reports whether everyday git runs the marker.
func markerRuns(l *harness.Lab) bool {
	l.Sh("rm -f $O/ran\n" + everydayGit)
	return l.Exists(l.O + "/ran")
}
