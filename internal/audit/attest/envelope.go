// Package attest makes and checks attestations: an in-toto statement with SLSA v1 provenance, in a DSSE envelope.
//
// The formats are a few JSON objects and one signature, so they are written out here. Their
// libraries would add protobuf and an SSH implementation to the ksupervise binary.
package attest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/files"
)

const (
	payloadType = "application/vnd.in-toto+json"
	bundleType  = "application/vnd.dev.sigstore.bundle.v0.3+json"
	maxEnvelope = 64 << 20
)

type envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     base64Bytes `json:"payload"`
	Signatures  []signature `json:"signatures"`
}

// A signature has no key id: verifiers disagree on its form, and reject one that differs from theirs.
type signature struct {
	Sig base64Bytes `json:"sig"`
}

// base64Bytes are written in the standard alphabet, and read in that or the one for URLs, as DSSE demands.
type base64Bytes []byte

func (b *base64Bytes) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err = json.Unmarshal(data, &text); err == nil {
		*b, err = base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "=")))
	}
	return err
}

// A bundle is Sigstore's wrapping of an envelope. This one names its key, and has no entry of a transparency log.
type bundle struct {
	MediaType            string `json:"mediaType"`
	VerificationMaterial struct {
		PublicKey struct {
			Hint []byte `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope json.RawMessage `json:"dsseEnvelope"`
}

// Bundle returns the text of a Sigstore bundle that holds an envelope, which that key has signed.
func Bundle(envelope []byte, key ed25519.PublicKey) ([]byte, error) {
	block, _ := pem.Decode([]byte(audit.PublicPEM(key)))
	hint := sha256.Sum256(block.Bytes)
	b := bundle{MediaType: bundleType, Envelope: envelope}
	b.VerificationMaterial.PublicKey.Hint = hint[:]
	text, err := json.Marshal(b)
	return append(text, '\n'), err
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

// IsEnvelope reports whether a file begins like an envelope or a bundle, and not like a log.
func IsEnvelope(path string) bool {
	start := files.FirstBytes(path, 256)
	start, isObject := bytes.CutPrefix(bytes.TrimSpace(trimMark(start)), []byte("{"))
	start = bytes.TrimSpace(start)
	return isObject && slices.ContainsFunc([]string{"payload", "signatures", "mediaType", "verificationMaterial", "dsseEnvelope"}, func(member string) bool {
		return bytes.HasPrefix(start, []byte(`"`+member))
	})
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

// Open returns the statement in the file of an envelope or a bundle, and the fingerprint of the key that signed it.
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
	var b bundle
	if text = trimMark(text); json.Unmarshal(text, &b) == nil && b.Envelope != nil {
		text = b.Envelope
	}
	var e envelope
	if err := json.Unmarshal(text, &e); err != nil {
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
