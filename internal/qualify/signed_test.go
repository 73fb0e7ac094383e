package qualify

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/tests/harness"
)

// The samples were made by the first release that wrote reports.
func TestAReportOfFormat1StillVerifies(t *testing.T) {
	keys, err := audit.TrustedKeys([]string{"testdata/report-1.pub"})
	harness.Must(t, err)
	for _, form := range []string{"json", "html"} {
		packed, err := os.ReadFile("testdata/report-1." + form + ".gz")
		harness.Must(t, err)
		unpack, err := gzip.NewReader(bytes.NewReader(packed))
		harness.Must(t, err)
		text, err := io.ReadAll(unpack)
		harness.Must(t, err)
		name := t.TempDir() + "/report." + form
		harness.Must(t, os.WriteFile(name, text, 0o600))
		r, err := Open(name, keys)
		harness.Must(t, err)
		if !IsReport(name) || r.Summary() != "Qualified: 93 held, 0 failed, 0 not shown" || r.Policy.Workspace != "/srv/cad" || r.Layers.LandlockABI != 11 {
			t.Errorf("%s: %s, %+v", form, r.Summary(), r.Layers)
		}
		harness.Must(t, os.WriteFile(name, bytes.Replace(text, []byte("bench"), []byte("other"), 1), 0o600))
		if _, err := Open(name, keys); !errors.Is(err, ErrAltered) {
			t.Errorf("%s, altered: %v", form, err)
		}
	}
}
