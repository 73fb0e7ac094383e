package discover

import (
	"crypto/md5"
	"encoding/hex"
	"os"
	"path"
	"strings"
)

const dpkgDatabase = "/var/lib/dpkg/status"

// shipped has the checksum of each settings file as its package shipped it, and "" for each
// directory above one. It is empty on a system without dpkg.
type shipped map[string]string

func readShipped(database string) shipped {
	s, inList := shipped{}, false
	text, _ := os.ReadFile(database)
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, " ") {
			inList = line == "Conffiles:\n"
		} else if fields := strings.Fields(line); inList && len(fields) >= 2 && path.IsAbs(fields[0]) {
			s[fields[0]] = fields[1]
			for dir := path.Dir(fields[0]); dir != "/"; dir = path.Dir(dir) {
				s[dir] = ""
			}
		}
	}
	return s
}

// has reports whether a file is as it was shipped.
func (s shipped) has(name string) bool {
	if s[name] == "" {
		return false
	}
	content, err := os.ReadFile(name)
	sum := md5.Sum(content)
	return err == nil && hex.EncodeToString(sum[:]) == s[name]
}

// holdsSome reports whether a package shipped any file below a directory.
func (s shipped) holdsSome(dir string) bool {
	_, listed := s[dir]
	return listed
}
