package policy

import (
	"path/filepath"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	return dir
}
