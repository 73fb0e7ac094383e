// Package attest makes and checks attestations: an in-toto statement with SLSA v1 provenance, in a DSSE envelope.
//
// The formats are a few JSON objects and one signature, so they are written out here. Their
// libraries would add protobuf and an SSH implementation to the ksupervise binary.
package attest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"ksupervise/internal/audit"
)

const (
	payloadType = "application/vnd.in-toto+json"
	maxEnvelope = 64 << 20
)

type envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     []byte      `json:"payload"`
	Signatures  []signature `json:"signatures"`
}

// A signature has no key id: verifiers disagree on its form, and reject one that differs from theirs.
type signature struct {
	Sig []byte `json:"sig"`
}

// signed returns the bytes that DSSE signs. They begin unlike any record of a log, which the same key signs.
func (e *envelope) signed() []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
}

// signer returns the index of a key that signed the envelope, or -1.
func (e *envelope) signer(keys []ed25519.PublicKey) int {
	signed := e.signed()
	return slices.IndexFunc(keys, func(key ed25519.PublicKey) bool {
		return slices.ContainsFunc(e.Signatures, func(s signature) bool { return ed25519.Verify(key, signed, s.Sig) })
	})
}

// Sign returns the text of an envelope that holds the statement.
func Sign(s *Statement, key ed25519.PrivateKey) ([]byte, error) {
	payload, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return SignDocument(payloadType, payload, key)
}

// SignDocument returns the text of an envelope that holds a payload of any media type.
func SignDocument(mediaType string, payload []byte, key ed25519.PrivateKey) ([]byte, error) {
	e := envelope{PayloadType: mediaType, Payload: payload}
	e.Signatures = []signature{{ed25519.Sign(key, e.signed())}}
	text, err := json.Marshal(e)
	return append(text, '\n'), err
}

// IsEnvelope reports whether a file begins like an envelope, and not like a log.
func IsEnvelope(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	start, isObject := bytes.CutPrefix(bytes.TrimSpace(trimMark(start)), []byte("{"))
	start = bytes.TrimSpace(start)
	return isObject && (bytes.HasPrefix(start, []byte(`"payload`)) || bytes.HasPrefix(start, []byte(`"signatures"`)))
}

func trimMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

// ErrUntrusted says that no trusted key signed an envelope as it is.
var ErrUntrusted = errors.New("no trusted key signed it: it was altered, or its maker's key must be named with --key")

// OpenDocument returns the payload that SignDocument was given, and the fingerprint of the key that signed it.
func OpenDocument(mediaType string, text []byte, keys []ed25519.PublicKey) (payload []byte, signer string, err error) {
	var e envelope
	if json.Unmarshal(text, &e) == nil && e.PayloadType == mediaType {
		if i := e.signer(keys); i >= 0 {
			return e.Payload, audit.Fingerprint(keys[i]), nil
		}
	}
	return nil, "", ErrUntrusted
}

// Open returns the statement in an envelope's file, and the fingerprint of the key that signed it.
func Open(path string, keys []ed25519.PublicKey) (s *Statement, signer string, err error) {
	damaged := func(cause any) (*Statement, string, error) {
		return nil, "", fmt.Errorf("the attestation %s is damaged: %v", path, cause)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxEnvelope+1))
	if err != nil {
		return nil, "", err
	} else if len(text) > maxEnvelope {
		return damaged("it is larger than 64 MiB")
	}
	var e envelope
	if err := json.Unmarshal(trimMark(text), &e); err != nil {
		return damaged(err)
	} else if e.PayloadType != payloadType || len(e.Payload) == 0 || len(e.Signatures) == 0 {
		return damaged("it lacks an in-toto payload or a signature")
	}
	i := e.signer(keys)
	if i < 0 {
		return nil, "", ErrUntrusted
	}
	s = new(Statement)
	if err := json.Unmarshal(e.Payload, s); err != nil {
		return damaged(err)
	} else if s.Type != statementType || s.PredicateType != predicateType || len(s.Subject) != 1 || s.Subject[0].Digest["sha256"] == "" {
		return damaged("its payload is not the SLSA v1 provenance of one file")
	}
	return s, audit.Fingerprint(keys[i]), nil
}
