package signoff

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"ksupervise/internal/audit"
)

// A Book has the sign-offs of some directories that the signers vouch for.
type Book struct {
	// Problems has a sentence for each file there that does not count.
	Problems []string

	bySubject map[Subject][]*entry
	signed    map[audit.Text]bool // the runs that any of them names
}

type entry struct {
	Statement
	file    string
	key     string
	proof   string // the hash of all that the check depends on
	problem error
}

// Open reads and verifies the sign-offs in dirs, which need not exist. verified, unless nil, remembers
// which checks have passed, since each takes a process; Open leaves in it only those that it met.
func Open(dirs []string, signers *Signers, verified map[string]bool) (*Book, error) {
	var entries []*entry
	for _, dir := range dirs {
		found, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot list the sign-offs in %s: %w", dir, audit.Cause(err))
		}
		for _, file := range found {
			if file.Type().IsRegular() && filepath.Ext(file.Name()) == extension {
				entries = append(entries, &entry{file: filepath.Join(dir, file.Name())})
			}
		}
	}
	var checking sync.WaitGroup
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, e := range entries {
		turns <- struct{}{}
		checking.Go(func() {
			e.problem = e.check(signers, verified)
			<-turns
		})
	}
	checking.Wait()
	clear(verified)

	b := &Book{bySubject: map[Subject][]*entry{}, signed: map[audit.Text]bool{}}
	slices.SortStableFunc(entries, func(a, b *entry) int { return a.Time.Compare(b.Time) })
	seen := map[string]bool{} // one sign-off may lie in several directories
	for _, e := range entries {
		if errors.Is(e.problem, errNoKeygen) {
			return nil, e.problem
		} else if e.problem != nil {
			b.Problems = append(b.Problems, fmt.Sprintf("The sign-off %s does not count: %s.", audit.Text(e.file), audit.Text(audit.Cause(e.problem).Error())))
			continue
		} else if seen[e.proof] {
			continue
		}
		if seen[e.proof] = true; verified != nil {
			verified[e.proof] = true
		}
		for _, log := range e.Logs {
			b.bySubject[log], b.signed[log.Run] = append(b.bySubject[log], e), true
		}
	}
	return b, nil
}

func (e *entry) check(signers *Signers, verified map[string]bool) error {
	text, err := readUpTo(e.file, maxStatement)
	if err != nil {
		return err
	} else if info, err := os.Lstat(e.file + signatureSuffix); err != nil || !info.Mode().IsRegular() {
		return errors.New("its signature is missing")
	}
	signature, err := readUpTo(e.file+signatureSuffix, maxSignature)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, &e.Statement)
	if meaning, _ := ParseMeaning(string(e.Meaning)); err != nil || e.Format != format || meaning == "" || meaning != e.Meaning {
		return errors.New("it is damaged, or from a newer ksupervise")
	}
	e.key = fingerprint(publicKeyOf(signature))
	e.proof = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%x %x %s", sha256.Sum256(text), sha256.Sum256(signers.text), signature)))
	if verified[e.proof] {
		return nil
	} else if err = signers.verify(&e.Statement, text, signature); err == nil || errors.Is(err, errNoKeygen) {
		return err
	} else if signers.Own && signers.nameOf(e.key) == "" {
		return fmt.Errorf("nothing says that the key %s is that of %s; name the people who may sign with --signers", e.key, e.Name)
	}
	return fmt.Errorf("it was changed, or %s does not let %s sign with the key %s", signers.File, e.Name, e.key)
}

// For returns the sign-offs of a log as it is now, oldest first. user made the run.
func (b *Book) For(log Subject, user audit.Text) (all []SignOff) {
	for _, e := range b.bySubject[log] {
		all = append(all, SignOff{e.Name, e.Meaning, e.Time, e.Comment, audit.Text(e.key), IsOwnRun(e.Name, e.Account, user)})
	}
	return all
}

// Names reports whether any sign-off is of that run, whatever its log held then.
func (b *Book) Names(run audit.Text) bool { return b.signed[run] }
