package signoff

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/internal/audit"
)

// SiteSigners is where a site lists the people who may sign.
const SiteSigners = "/etc/ksupervise/allowed_signers"

// Signers binds SSH keys to people, in the form of ssh-keygen's allowed_signers.
type Signers struct {
	File string
	// Own says that nobody has named the signers. File then lists the keys that this account has signed with.
	Own  bool
	text []byte
}

// LoadSigners reads the file, or if that is empty the site's, or else the user's own.
func LoadSigners(file string) (*Signers, error) {
	s := &Signers{File: cmp.Or(file, SiteSigners)}
	text, err := readUpTo(s.File, maxStatement)
	if file == "" && errors.Is(err, fs.ErrNotExist) {
		state, noState := audit.StateDir()
		if s.Own, s.File = true, ""; noState != nil {
			return s, nil
		}
		s.File = filepath.Join(state, "allowed_signers")
		if text, err = readUpTo(s.File, maxStatement); errors.Is(err, fs.ErrNotExist) {
			return s, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the signers %s: %w", s.File, audit.Cause(err))
	}
	s.text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	return s, nil
}

// nameOf returns the first name that the file gives to the key with that fingerprint, or "".
func (s *Signers) nameOf(key string) string {
	for line := range strings.Lines(string(s.text)) {
		line = strings.TrimSpace(line)
		words := strings.Fields(line)
		for i, word := range words {
			if blob, err := base64.StdEncoding.DecodeString(word); err != nil || i < 2 || line[0] == '#' || fingerprint(blob) != key {
				continue
			}
			names := words[0]
			if quoted, ok := strings.CutPrefix(line, `"`); ok {
				names, _, _ = strings.Cut(quoted, `"`)
			}
			name, _, _ := strings.Cut(names, ",")
			return name
		}
	}
	return ""
}

// learn adds the key that made a signature to the user's own signers.
func (s *Signers) learn(name audit.Text, signature []byte) error {
	key := publicKeyOf(signature)
	kind := firstString(key)
	line := fmt.Appendf(nil, "\"%s\" %s %s\n", string(name), kind, base64.StdEncoding.EncodeToString(key))
	if bytes.Contains(s.text, line) {
		return nil
	} else if err := os.MkdirAll(filepath.Dir(s.File), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.File, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	s.text = append(s.text, line...)
	_, err = file.Write(line)
	return cmp.Or(err, file.Close())
}

func fingerprint(key []byte) string {
	sum := sha256.Sum256(key)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// publicKeyOf returns the key that a signature names. It follows "SSHSIG" and a version of four bytes.
func publicKeyOf(signature []byte) []byte {
	block, _ := pem.Decode(signature)
	if block == nil || len(block.Bytes) < 10 {
		return nil
	}
	return firstString(block.Bytes[10:])
}

// firstString returns the first of SSH's strings in data. Each begins with its length.
func firstString(data []byte) []byte {
	if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
		return nil
	}
	return data[4:][:binary.BigEndian.Uint32(data)]
}
