package discover

import (
	"errors"
	"os"
	"slices"
	"testing"

	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func TestAWorkspaceUnderASystemRootLeavesItsOtherDirectoriesReadable(t *testing.T) {
	usr := resolve.Locate(t.TempDir()).Path
	harness.Must(t, errors.Join(os.MkdirAll(usr+"/src/app", 0o755), os.Mkdir(usr+"/src/other", 0o755), os.Mkdir(usr+"/lib", 0o755)))
	f := Finder{Roots: roots.NewSet(), Workspace: usr + "/src/app"}
	if f.addSystem(usr); !slices.Equal(f.Implicit, []string{usr + "/lib"}) {
		t.Errorf("roots: %v", f.Implicit)
	}
}
