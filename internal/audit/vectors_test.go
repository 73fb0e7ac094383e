package audit_test

import (
	"path/filepath"
	"strings"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

// Each vector's name begins with its verdict. They were made from a released log, and must never be made anew.
func TestVectors(t *testing.T) {
	trust, err := audit.LoadTrust([]string{"testdata/vectors/key.pem"})
	harness.Must(t, err)
	vectors, _ := filepath.Glob("testdata/vectors/*.jsonl")
	for _, name := range vectors {
		want, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(name), ".jsonl"), "-")
		if v, err := audit.ReadFile(name, trust, nil); err != nil || string(v.Result) != want {
			t.Errorf("%s: %v", v, err)
		}
	}
	if len(vectors) < 15 {
		t.Errorf("only %d vectors", len(vectors))
	}
}
