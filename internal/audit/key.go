package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// Keys are PEM files as OpenSSL writes them. For Ed25519 the DER is a fixed
// prefix and 32 bytes (RFC 8410), which spares the binary an X.509 parser.
const (
	privatePrefix = "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"
	publicPrefix  = "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"
	maxKeyFile    = 1 << 20
	byteOrderMark = "\ufeff"
)

// MakeKey returns the private key in the file, which it first makes if there is none.
func MakeKey(path string) (key ed25519.PrivateKey, made bool, err error) {
	if key, err = loadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, false, err
	}
	if err = writeNewKey(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, false, fmt.Errorf("cannot make the audit key %s: %w%s", path, Cause(err), StateHint(err))
	}
	made = err == nil
	key, err = loadKey(path)
	return key, made, err
}

// writeNewKey gives the file its name only when it is whole, and never replaces
// one, so first runs that start together agree on a key.
func writeNewKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".key")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	defer file.Close()
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // never fails
	if err := pem.Encode(file, &pem.Block{Type: "PRIVATE KEY", Bytes: append([]byte(privatePrefix), seed...)}); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err = os.Link(file.Name(), path); errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOTSUP) {
		// The file system has no hard links.
		return unix.Renameat2(unix.AT_FDCWD, file.Name(), unix.AT_FDCWD, path, unix.RENAME_NOREPLACE)
	}
	return err
}

// SigningKey loads the named key. Only the user's own is made unasked: a
// mistyped name must not yield logs that nobody's key verifies.
func SigningKey(path string) (ed25519.PrivateKey, error) {
	own, err := DefaultKeyFile()
	if path == "" && err != nil {
		return nil, err
	}
	if path == "" || path == own {
		key, _, err := MakeKey(own)
		return key, err
	}
	key, err := loadKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; make one with `ksupervise audit key %s`", err, diag.ShellWord(path))
	}
	return key, err
}

func loadKey(path string) (ed25519.PrivateKey, error) {
	text, mode, err := readKeyFile(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	seed := keyBytes(block, privatePrefix)
	if seed == nil {
		return nil, fmt.Errorf("%s is not an unencrypted Ed25519 private key in PEM form", path)
	}
	if mode&0o006 != 0 {
		return nil, fmt.Errorf("every user can read or change the audit key %s: run `chmod 600 %s`", path, diag.ShellWord(path))
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func readKeyFile(path string) ([]byte, fs.FileMode, error) {
	fail := func(err error) ([]byte, fs.FileMode, error) {
		return nil, 0, fmt.Errorf("cannot read the audit key %s: %w", path, Cause(err))
	}
	file, err := os.Open(path)
	if err != nil {
		return fail(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return fail(err)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if err != nil {
		return fail(err)
	}
	if len(text) > maxKeyFile {
		return fail(errors.New("it is larger than 1 MiB"))
	}
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte(byteOrderMark))), info.Mode(), nil
}

func keyBytes(block *pem.Block, prefix string) []byte {
	if block == nil {
		return nil
	}
	if key, ok := bytes.CutPrefix(block.Bytes, []byte(prefix)); ok && len(key) == ed25519.SeedSize {
		return key
	}
	return nil
}

// TrustedKeys returns the public keys in the given files, each of which may hold
// several, public or private. Given none it returns the user's own, if there is one.
func TrustedKeys(paths []string) ([]ed25519.PublicKey, error) {
	if len(paths) == 0 {
		own, err := DefaultKeyFile()
		if _, missing := os.Stat(own); err != nil || errors.Is(missing, fs.ErrNotExist) {
			return nil, nil
		}
		paths = []string{own}
	}
	var keys []ed25519.PublicKey
	for _, path := range paths {
		text, _, err := readKeyFile(path)
		if err != nil {
			return nil, err
		}
		before := len(keys)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if key := keyBytes(block, publicPrefix); key != nil {
				keys = append(keys, key)
			} else if seed := keyBytes(block, privatePrefix); seed != nil {
				keys = append(keys, PublicKey(ed25519.NewKeyFromSeed(seed)))
			}
		}
		if len(keys) == before {
			return nil, fmt.Errorf("%s holds no Ed25519 key in PEM form, as `ksupervise audit key` prints it", path)
		}
	}
	return keys, nil
}

// PublicKey returns the public half of key.
func PublicKey(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

// PublicPEM returns key as the text of a file.
func PublicPEM(key ed25519.PublicKey) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: append([]byte(publicPrefix), key...)}))
}

// Fingerprint returns a name for key that is short enough to compare by eye.
func Fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}
