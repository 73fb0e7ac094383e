package collab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
)

const (
	gitFailed    = "collab.git-failed"
	gitTimeLimit = time.Minute
)

var gitProgram = helper.Git

// A repository is the one that holds the current directory. It is only read.
type repository struct {
	root string // without links
	env  []string
}

func openRepository(ctx context.Context, guard *sandbox.Guard) (*repository, error) {
	// In a partial clone, git would otherwise fetch what it lacks.
	r := &repository{env: []string{"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"}}
	if guard != nil && os.Getenv("GIT_CONFIG_GLOBAL") == "" && !guard.Readable("~/.gitconfig") {
		r.env = append(r.env, "GIT_CONFIG_GLOBAL="+os.DevNull) // reading objects needs none of the user's settings
	}
	if err := refuseRepositoryOutside(ctx, guard); err != nil {
		return nil, err
	}
	root, err := r.git(ctx, "", 1<<16, "rev-parse", "--show-toplevel")
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok && d.Code == helper.Failed {
		return nil, diag.New(gitFailed, d.Message, "Run collab check in a git repository's working tree.")
	}
	r.root = strings.TrimSuffix(string(root), "\n")
	return r, err
}

// refuseRepositoryOutside returns a refusal if the nearest .git, from the current directory upwards,
// or the one that it points to, may not be read. git itself would only say that there is no repository.
func refuseRepositoryOutside(ctx context.Context, guard *sandbox.Guard) error {
	if guard == nil || os.Getenv("GIT_DIR") != "" {
		return nil
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		return nil // git says what is wrong
	}
	for dir := here; ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, ".git")
		if guard.Readable(path) {
			if _, err := os.Lstat(path); err == nil {
				path, dir = gitDirOf(ctx, path), "/" // the search ends here
			}
		}
		if guard.Hidden(path) {
			return guard.RefuseRepository("kernelcad collab check", path)
		}
		if dir == "/" {
			return nil
		}
	}
}

// gitDirOf returns the directory that holds the history of a .git. In a linked working tree or a submodule, .git is a file that names it.
func gitDirOf(ctx context.Context, dotGit string) string {
	text, _ := model.ReadText(ctx, dotGit, 1<<20) // a directory has none
	path, isLink := strings.CutPrefix(strings.TrimRight(text, "\r\n"), "gitdir: ")
	if !isLink {
		return dotGit
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(dotGit), path)
	}
	if parent := filepath.Dir(path); filepath.Base(parent) == "worktrees" {
		return filepath.Dir(parent)
	}
	return path
}

// git returns what a command prints, of which there may be limit bytes.
func (r *repository) git(ctx context.Context, input string, limit int, args ...string) ([]byte, error) {
	output := &boundedBuffer{limit: limit}
	_, err := gitProgram.Run(ctx, helper.Job{Args: args, Env: r.env, Stdin: strings.NewReader(input), Stdout: output, Limit: gitTimeLimit})
	if output.overflowed {
		return nil, errTooLarge
	}
	return output.kept, err
}

var errTooLarge = errors.New("it is too large")

type boundedBuffer struct {
	kept       []byte
	limit      int
	overflowed bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.overflowed = b.overflowed || len(b.kept)+len(p) > b.limit; b.overflowed {
		return 0, errTooLarge
	}
	b.kept = append(b.kept, p...)
	return len(p), nil
}

// object looks up a name, which goes to git as input and so can never be an option. It
// returns the object's id and content, or "" if there is none of that type.
func (r *repository) object(ctx context.Context, name, wanted string, limit int) (id string, content []byte, err error) {
	if strings.ContainsAny(name, "\n\r\x00") {
		return "", nil, nil
	}
	const maxHeader = 8 << 10
	output, err := r.git(ctx, name+"\n", limit+maxHeader, "cat-file", "--batch", "--follow-symlinks")
	if errors.Is(err, errTooLarge) {
		return "", nil, diag.New(model.FileRead, fmt.Sprintf("Cannot read %s from git: it is larger than %d MiB.", name, limit>>20), "")
	} else if err != nil {
		return "", nil, err
	}
	header, content, _ := bytes.Cut(output, []byte("\n"))
	words := strings.Fields(string(header))
	if len(words) != 3 || words[1] != wanted || words[2] != strconv.Itoa(len(content)-1) {
		return "", nil, nil
	}
	return words[0], content[:len(content)-1], nil
}

// commit returns the id of the commit that a ref names, or "".
func (r *repository) commit(ctx context.Context, ref string) (string, error) {
	id, _, err := r.object(ctx, ref+"^{commit}", "commit", 16<<20)
	return id, err
}

// relative returns a path from the repository's root, and whether it lies below that. The file need not exist.
func (r *repository) relative(path string) (string, bool) {
	dir, name := filepath.Split(path)
	if !filepath.IsAbs(dir) {
		here, _ := os.Getwd() // git has just worked in it
		dir = here + "/" + dir
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	relative, err := filepath.Rel(r.root, filepath.Join(dir, name))
	return relative, err == nil && filepath.IsLocal(relative)
}
