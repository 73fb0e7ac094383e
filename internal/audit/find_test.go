package audit_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

func TestFindByRunID(t *testing.T) {
	dir := t.TempDir()
	log := dir + "/20260301T120000.000000Z-0123abcd.jsonl"
	harness.Must(t, os.WriteFile(log, nil, 0o600))
	if got, err := audit.Find([]string{"0123ABCD", "0123abcd-0000-4000-8000-000000000000", log}, dir); err != nil || !slices.Equal(got, []string{log}) {
		t.Errorf("%v, %v", got, err)
	}
	// Without a directory of logs, as when HOME is not set, there is nowhere to search.
	if got, err := audit.Find([]string{"0123abcd"}, ""); err == nil || !strings.Contains(err.Error(), "0123abcd: no such file") {
		t.Errorf("%v, %v", got, err)
	}
}
