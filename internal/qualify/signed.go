package qualify

import (
	"bytes"
	"crypto/ed25519"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"os"
	"reflect"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/attest"
	"ksupervise/internal/audit/review"
)

const (
	mediaType = "application/vnd.ksupervise.qualification+json"
	pageStart = "<!doctype html><!-- ksupervise qualification -->"
	// A page ends with its envelope between these, in base64 so that nothing in it can be shown.
	signatureStart, signatureEnd = "<!-- signature ", " -->"
	maxReport                    = 16 << 20
)

//go:embed page.html
var pageText string

func (r *Report) envelope(key ed25519.PrivateKey) ([]byte, error) {
	payload, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return attest.SignDocument(mediaType, payload, key)
}

// JSON returns the report with one more member, a DSSE envelope of all the others.
func (r Report) JSON(key ed25519.PrivateKey) ([]byte, error) {
	r.Key = audit.Fingerprint(audit.PublicKey(key))
	envelope, err := r.envelope(key)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(struct {
		Report
		Envelope json.RawMessage `json:"envelope"`
	}{r, envelope}, "", "  ")
	return append(text, '\n'), err
}

// Page returns the report as a page whose last line signs both the report and the lines above.
func (r Report) Page(key ed25519.PrivateKey) ([]byte, error) {
	r.Key = audit.Fingerprint(audit.PublicKey(key))
	layout, err := template.New("").Funcs(template.FuncMap{
		"printable": diag.Printable,
		"settings":  settings,
	}).Parse(pageText)
	if err != nil {
		return nil, err
	}
	page := bytes.NewBufferString(pageStart + "\n")
	if err := layout.Execute(page, &r); err != nil {
		return nil, err
	}
	r.PageSHA256 = hash(asWritten(page.Bytes()))
	envelope, err := r.envelope(key)
	return fmt.Appendln(page.Bytes(), signatureStart+base64.StdEncoding.EncodeToString(envelope)+signatureEnd), err
}

// settings words the policy as the report of a run does.
func settings(r *Report) ([]review.Fact, error) {
	var run review.Run
	text, err := json.Marshal(r.Policy)
	if err == nil {
		err = json.Unmarshal(text, &run.Policy)
	}
	return run.PolicyFacts(), err
}

// asWritten undoes what saving a file on Windows does to it.
func asWritten(text []byte) []byte {
	return bytes.TrimSpace(bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n")))
}

func readUpTo(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}

// IsReport reports whether a file begins like a qualification report of either form.
func IsReport(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	start, _ := readUpTo(path, 256) // what cannot be read is no report
	start = asWritten(start)
	members, isObject := bytes.CutPrefix(start, []byte("{"))
	return bytes.HasPrefix(start, []byte(pageStart)) || isObject && bytes.HasPrefix(bytes.TrimSpace(members), []byte(`"qualification"`))
}

// ErrAltered says that a report does not show what was signed.
var ErrAltered = errors.New("what it shows is not what was signed")

// Open returns the report in a file if one of the keys signed all of it. If not, the error is ErrAltered or attest.ErrUntrusted.
func Open(path string, keys []ed25519.PublicKey) (*Report, error) {
	text, err := readUpTo(path, maxReport+1)
	if err != nil {
		return nil, err
	} else if len(text) > maxReport {
		return nil, fmt.Errorf("%s is larger than 16 MiB, which no qualification report is", path)
	}
	text = asWritten(text)
	isPage := bytes.HasPrefix(text, []byte(pageStart))
	var envelope []byte
	var shown map[string]any
	if isPage {
		var last []byte
		text, last, _ = bytes.Cut(text, []byte(signatureStart))
		envelope, err = base64.StdEncoding.AppendDecode(nil, bytes.TrimSuffix(last, []byte(signatureEnd)))
	} else if err = json.Unmarshal(text, &shown); err == nil {
		envelope, err = json.Marshal(shown["envelope"])
		delete(shown, "envelope")
	}
	if err != nil {
		return nil, ErrAltered
	}
	payload, signer, err := attest.OpenDocument(mediaType, envelope, keys)
	if err != nil {
		return nil, err
	}
	var r Report
	var signed map[string]any
	if err := errors.Join(json.Unmarshal(payload, &r), json.Unmarshal(payload, &signed)); err != nil || r.Format != 1 {
		return nil, fmt.Errorf("%s is a qualification report of a newer format", path)
	}
	if r.Key != signer || isPage && r.PageSHA256 != hash(asWritten(text)) || !isPage && !reflect.DeepEqual(shown, signed) {
		return nil, ErrAltered
	}
	return &r, nil
}
