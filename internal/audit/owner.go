package audit

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"strings"
)

// SiteCollectorKey is where a site puts its collector's public key, to have it trusted without --key.
const SiteCollectorKey = "/etc/ksupervise/collector.pem"

// ownerMark begins a line, after a public key, that names the key's owner. Other programs pass over it.
const ownerMark = "Owner:"

// OwnerLine returns the line that binds the key before it to a user.
func OwnerLine(user Text) string { return ownerMark + " " + user.String() + "\n" }

// Name returns who ran a run: by number, if the account has no name.
func (s *Start) Name() Text {
	if s.User == "" && s.UID != nil {
		return Text(fmt.Sprint("uid ", *s.UID))
	}
	return s.User
}

// LoadTrust returns the keys in the given files, with their owners. Given none it
// returns the user's own key and that of the site's collector, where they exist.
func LoadTrust(paths []string) (trust Trust, err error) {
	if trust.Keys, err = TrustedKeys(paths); err != nil {
		return trust, err
	}
	if _, missing := os.Stat(SiteCollectorKey); len(paths) == 0 && missing == nil {
		site, err := TrustedKeys([]string{SiteCollectorKey})
		trust.Keys = append(trust.Keys, site...)
		return trust, err
	}
	trust.Owners = map[string][]Text{}
	for _, path := range paths {
		text, _, err := readKeyFile(path)
		if err != nil {
			return trust, err
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if key := keyBytes(block, publicPrefix); key != nil {
				name := Fingerprint(key)
				trust.Owners[name] = append(trust.Owners[name], owners(rest)...)
			}
		}
	}
	return trust, nil
}

// owners returns the names in the text that follows a key.
func owners(text []byte) (names []Text) {
	text, _, _ = bytes.Cut(text, []byte("-----BEGIN"))
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); len(line) > len(ownerMark) && strings.EqualFold(line[:len(ownerMark)], ownerMark) {
			names = append(names, Text(strings.TrimSpace(line[len(ownerMark):])))
		}
	}
	return names
}

// notTheOwners says why a key that has an owner does not vouch for a log with that start, or returns "".
func (t Trust) notTheOwners(key ed25519.PublicKey, start *Start) string {
	names := t.Owners[Fingerprint(key)]
	switch {
	case len(names) == 0:
		return ""
	case start.Collected != nil:
		return fmt.Sprintf("it claims to be a collector's copy, but is signed with the key of %s", names[0])
	case !slices.Contains(names, Text(start.Name().String())):
		return fmt.Sprintf("it names %s as its user, but is signed with the key of %s", start.Name(), names[0])
	}
	return ""
}
