package store

import (
	"errors"
	"os"
	"testing"

	"ksupervise/internal/audit"
)

func TestFailedAdditionIsTakenBack(t *testing.T) {
	var final int64
	w := &Writer{Dir: t.TempDir() + "/run.kept", Mode: 0o600, Grown: func(_ string, size int64) { final = size }}
	defer w.Close()
	err := w.allOrNothing(func() error {
		_, _ = w.put([]byte("half of a file"))
		return ErrFull
	})
	if !errors.Is(err, ErrFull) || w.Recall(&audit.Snapshot{SHA256: audit.HashOf([]byte("half of a file"))}) || w.Add([]byte("whole")) != nil {
		t.Fatal(err)
	}
	want := packHeader + string(audit.HashOf([]byte("whole"))) + " 5\nwhole"
	if pack, _ := os.ReadFile(w.Dir + "/pack"); string(pack) != want || final != int64(len(want)) {
		t.Errorf("%d bytes are final of %q", final, pack)
	}
}
