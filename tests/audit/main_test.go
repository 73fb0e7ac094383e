// Package audit_test tests the audit log as users meet it: through the built ksupervise.
package audit_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

// ks runs a ksupervise audit command.
func ks(l *harness.Lab, args ...string) harness.Result {
	l.T.Helper()
	return l.Run(append([]string{"ksupervise", "audit"}, args...)...)
}

// decode reads JSON Lines.
func decode[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		harness.Must(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

// show returns the records that `audit show` selects.
func show(l *harness.Lab, args ...string) []audit.Record {
	l.T.Helper()
	return decode[audit.Record](l.T, ks(l, append([]string{"show", "--json"}, args...)...).Exit(0).Stdout)
}

// copyIn puts a file of the checkout where the lab's user can read it.
func copyIn(l *harness.Lab, from, to string) string {
	l.T.Helper()
	content, err := os.ReadFile(harness.Repo(from))
	harness.Must(l.T, err)
	return l.Write(to, string(content))
}

func sumOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// unguardedLab is for tests of what the log says of files that act by themselves, which a run may otherwise not write.
func unguardedLab(t *testing.T) *harness.Lab {
	l := harness.NewLab(t)
	l.Env = append(l.Env, "KERNELCAD_SANDBOX_PROTECT_AUTORUN=false")
	return l
}
