// Package grant carries a request for a grant from `ksupervise grant` to the keeper of a run.
//
// Each run has a directory beside the user's audit key. It holds a description of the run, and a FIFO that the
// keeper reads. A request is a file in that directory, whose name is then written to the FIFO; the answer is another.
// These are files, and no socket, so that whatever keeps the tree from the key keeps it from here: no setting can open
// that place, and no other account can enter it.
package grant

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

const (
	descriptionFile = "run"
	bellFile        = "bell"
	requestPrefix   = "request-"
	answerSuffix    = ".answer"
)

// A Run is one that takes grants.
type Run struct {
	ID        string // the first characters of the run's id, as in the name of its log
	Workspace string
	Command   string
	PID       int // of the keeper
	Started   time.Time

	dir string
}

// A Request asks a run for grants.
type Request struct {
	Grants []diag.Grant
	Reason string
	// Login is the user who logged in, if another account is in use, as after sudo.
	Login string
}

// An Answer says which grants were given, with their paths resolved. After a Failure no more were tried.
type Answer struct {
	Given   []diag.Grant
	Failure string
}

// hostDir returns the directory of this host's runs. Other hosts may share stateDir, but a FIFO does not reach them.
func hostDir(stateDir string) string {
	host, _ := os.Hostname()
	return filepath.Join(stateDir, "running", filepath.Base("on-"+host))
}

// save writes texts and then grants, separated by NUL, since a path need not be UTF-8. Only the
// directory's mode keeps others out, so that a run can read what root has put there.
func save(file string, grants []diag.Grant, texts ...string) error {
	for _, g := range grants {
		texts = append(texts, g.Setting, g.Value)
	}
	return files.Replace(file, []byte(strings.Join(texts, "\x00")), 0o644)
}

// load reads what save wrote.
func load(file string, grants *[]diag.Grant, texts ...*string) (fs.FileInfo, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	parts := strings.Split(string(content), "\x00")
	if len(parts) < len(texts) || (len(parts)-len(texts))%2 != 0 {
		return nil, fmt.Errorf("%s is damaged", file)
	}
	for i, text := range texts {
		*text = parts[i]
	}
	for pair := range slices.Chunk(parts[len(texts):], 2) {
		*grants = append(*grants, diag.Grant{Setting: pair[0], Value: pair[1]})
	}
	return os.Stat(file)
}
