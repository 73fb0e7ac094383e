package signoff

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"ksupervise/internal/audit"
	"ksupervise/internal/files"
)

// A Key is a person's SSH key.
type Key struct {
	File    string
	Name    audit.Text // the person's, as the signers have it
	Account audit.Text
	// Passphrase, unless nil, is given to ssh-keygen, which otherwise asks on the terminal.
	Passphrase *string
}

// Identify returns the key in a file with its person's name: the one given, or else the one that the signers have for it.
func (s *Signers) Identify(keyFile, name string, account audit.Text) (*Key, error) {
	key, err := keyFingerprint(keyFile)
	if err != nil {
		return nil, err
	}
	k := &Key{File: keyFile, Name: audit.Text(cmp.Or(name, s.nameOf(key))), Account: account}
	switch {
	case k.Name == "" && s.Own:
		k.Name = account
	case k.Name == "":
		return nil, fmt.Errorf("%s does not list the key %s (%s), so a sign-off with it would not count", s.File, keyFile, key)
	}
	if strings.ContainsAny(string(k.Name), `*?!,"`) || k.Name.String() != string(k.Name) {
		return nil, fmt.Errorf("%q is not the name of one person; give yours with --name", string(k.Name))
	}
	return k, nil
}

// Sign makes a sign-off of some logs, leaves it in each of dirs, and returns its first file.
func (s *Signers) Sign(k *Key, meaning Meaning, comment string, logs []Subject, dirs []string) (string, error) {
	comment = strings.TrimSpace(strings.ReplaceAll(comment, "\r\n", "\n"))
	switch {
	case utf8.RuneCountInString(comment) > maxComment:
		return "", fmt.Errorf("the comment is longer than %d characters", maxComment)
	case meaning == Rejected && comment == "":
		return "", errors.New("a rejection needs a comment that says why")
	}
	statement := &Statement{format, k.Name, meaning, time.Now().UTC().Truncate(time.Millisecond), audit.Text(comment), k.Account, logs}
	text, err := json.Marshal(statement)
	if text = append(text, '\n'); err != nil {
		return "", err
	} else if len(text) > maxStatement {
		return "", fmt.Errorf("%d runs are too many for one sign-off", len(logs))
	}
	for _, dir := range dirs { // before anybody is asked for a passphrase
		if err := makeDir(dir); err != nil {
			return "", cannotWrite(dir, err)
		}
	}
	signature, err := k.sign(text)
	if err == nil && s.Own {
		err = s.learn(k.Name, signature)
	}
	if err != nil {
		return "", fmt.Errorf("nothing was signed: %w", err)
	} else if err := s.verify(statement, text, signature); err != nil {
		return "", fmt.Errorf("nothing was signed, since %s does not let %s sign with this key now: %w", s.File, k.Name, err)
	}
	name := statement.Time.Format("20060102T150405Z-") + strings.ToLower(rand.Text()[:8]) + extension
	for _, dir := range dirs {
		// A statement appears only when its signature is there.
		path := filepath.Join(dir, name)
		if err := writeNew(path+signatureSuffix, signature); err != nil {
			return "", cannotWrite(dir, err)
		} else if err := writeNew(path, text); err != nil {
			_ = os.Remove(path + signatureSuffix)
			return "", cannotWrite(dir, err)
		}
	}
	return filepath.Join(dirs[0], name), nil
}

func cannotWrite(dir string, err error) error {
	return fmt.Errorf("cannot put the sign-off in %s: %w; --sign-offs names another directory", dir, audit.Cause(err))
}

func (k *Key) sign(text []byte) ([]byte, error) {
	dir, err := os.MkdirTemp("", "sign-off")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "statement")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return nil, err
	} else if err := k.signFile(path); err != nil {
		return nil, err
	}
	return os.ReadFile(path + signatureSuffix)
}

// makeDir opens a new directory to those who can use the one of logs that it lies in.
func makeDir(dir string) error {
	parent, err := os.Stat(filepath.Dir(dir))
	if err != nil {
		return err
	} else if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_ = os.Chmod(dir, parent.Mode()) // some file systems have no modes
	return nil
}

// writeNew makes a file that the other reviewers can read, whatever the umask.
func writeNew(path string, content []byte) error {
	mode := fs.FileMode(0o644)
	if dir, err := os.Stat(filepath.Dir(path)); err == nil && dir.Mode()&fs.ModeSetgid != 0 {
		mode = 0o640
	}
	return files.ReplaceBy(path, 0o600, func(file *os.File) error {
		_ = file.Chmod(mode) // some file systems have no modes
		_, err := file.Write(content)
		return cmp.Or(err, file.Sync())
	})
}
