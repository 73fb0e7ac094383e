package queue

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
)

// SiteKnownPrograms is where a site lists the programs that it knows although root did not install them.
const SiteKnownPrograms = "/etc/ksupervise/known-programs"

// KnownPrograms is a set of SHA-256 hashes.
type KnownPrograms map[audit.Text]bool

// LoadKnownPrograms reads what sha256sum prints, from the file or, if that is empty, from the site's.
func LoadKnownPrograms(file string) (KnownPrograms, error) {
	name := cmp.Or(file, SiteKnownPrograms)
	text, err := os.ReadFile(name)
	if file == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the known programs %s: %w", name, audit.Cause(err))
	}
	known := KnownPrograms{}
	for n, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		words := strings.Fields(strings.ToLower(line))
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		hash := strings.TrimPrefix(words[0], `\`) // as before a name that sha256sum has escaped
		if sum, err := hex.DecodeString(hash); err != nil || len(sum) != 32 {
			return nil, fmt.Errorf("line %d of %s does not begin with a SHA-256, as sha256sum prints it", n+1, name)
		}
		known[audit.Text(hash)] = true
	}
	return known, nil
}

// Unknown returns the programs that are not in the set.
func (k KnownPrograms) Unknown(programs []review.UserProgram) []review.UserProgram {
	return slices.DeleteFunc(slices.Clone(programs), func(p review.UserProgram) bool { return k[p.SHA256] })
}
