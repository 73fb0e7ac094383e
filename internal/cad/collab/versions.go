package collab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/internal/cad/script"
)

// maxAssetSize is the size of the largest file that a script may read from a commit.
const maxAssetSize = 256 << 20

var versionNames = three[string]{"base", "head", "yours"}

// A tree gives the files of one version, by their path from the repository's root. It returns nil for a file that it lacks.
type tree func(ctx context.Context, path string, limit int) ([]byte, error)

func (r *repository) treeOf(commit string) tree {
	return func(ctx context.Context, path string, limit int) ([]byte, error) {
		_, content, err := r.object(ctx, commit+":"+path, "blob", limit)
		return content, err
	}
}

func directoryTree(guard *sandbox.Guard, dir string) tree {
	return func(ctx context.Context, path string, limit int) ([]byte, error) {
		path = dir + "/" + path
		if err := guard.Asset(path); err != nil {
			return nil, err
		}
		if _, err := os.Stat(path); os.IsNotExist(err) {
			return nil, nil
		}
		return model.ReadFile(ctx, path, int64(limit))
	}
}

// mergedTree has each file of the side that changed it.
func mergedTree(trees three[tree]) tree {
	return func(ctx context.Context, path string, limit int) ([]byte, error) {
		var contents [][]byte
		for _, read := range trees.all() {
			content, err := read(ctx, path, limit)
			if err != nil {
				return nil, err
			}
			contents = append(contents, content)
		}
		switch base, head, yours := contents[0], contents[1], contents[2]; {
		case bytes.Equal(yours, base) || bytes.Equal(yours, head):
			return head, nil
		case bytes.Equal(head, base):
			return yours, nil
		}
		return nil, diag.New(unowned, fmt.Sprintf("Both sides changed %s, which the script reads.", path), "Agree on one version of it first.")
	}
}

// trees finds the three versions that the options name.
func (r *repository) trees(ctx context.Context, o Options) (three[tree], error) {
	var found []tree
	for i, ref := range []string{o.Base, o.Head, o.Yours} {
		name := versionNames.all()[i]
		commit, err := r.commit(ctx, ref)
		if err != nil {
			return three[tree]{}, err
		}
		isDir := false
		if name == "yours" {
			info, err := os.Stat(ref)
			isDir = err == nil && info.IsDir()
		}
		switch {
		case isDir && commit != "":
			return three[tree]{}, diag.New(model.InvalidArgs, fmt.Sprintf("--yours %s is both a directory and a git ref.", ref),
				fmt.Sprintf("Write ./%s for the directory, or %s^0 for the ref.", ref, ref))
		case isDir && isCurrent(ref):
			found = append(found, directoryTree(o.Guard, r.root))
		case isDir:
			found = append(found, directoryTree(o.Guard, ref))
		case commit != "":
			found = append(found, r.treeOf(commit))
		default:
			return three[tree]{}, diag.New(gitFailed, fmt.Sprintf("--%s %.200q names no commit of the repository %s.", name, ref, r.root),
				"Give a branch, a tag or a commit that has been fetched. --yours also takes a directory.")
		}
	}
	return three[tree]{found[0], found[1], found[2]}, nil
}

func isCurrent(dir string) bool {
	a, err := os.Stat(dir)
	b, otherErr := os.Stat(".")
	return err == nil && otherErr == nil && os.SameFile(a, b)
}

// scripts reads the script in each version.
func scripts(ctx context.Context, trees three[tree], path string) (three[string], error) {
	var texts []string
	for i, read := range trees.all() {
		content, err := read(ctx, path, script.SizeLimit)
		if err == nil && content == nil {
			err = diag.New(model.FileRead, fmt.Sprintf("There is no file %s at %s.", path, versionNames.all()[i]),
				"The script must be in all three versions. A directory given as --yours stands for the repository's root, unless it is the current one.")
		}
		if err != nil {
			return three[string]{}, err
		}
		texts = append(texts, model.Text(content))
	}
	return three[string]{texts[0], texts[1], texts[2]}, nil
}

// A checkout is a temporary copy of a version's script, and of the files that it has asked for. It mirrors
// the file system from its root, so that every relative path leads where it would from the working tree.
type checkout struct {
	dir        string
	repository *repository
	files      tree
	guard      *sandbox.Guard
}

func (c checkout) write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// provide puts a file that the script is about to read into the checkout. One that the version
// lacks, because git does not track it, is taken from the working tree.
func (c checkout) provide(ctx context.Context, path string) error {
	meant, inCheckout := strings.CutPrefix(path, c.dir)
	if !inCheckout {
		return c.guard.Asset(path)
	}
	if path = filepath.Clean(path); path != c.dir+filepath.Clean(meant) {
		return diag.New(model.FileRead, "The path "+meant+" leads above the root directory.", "")
	}
	if err := c.guard.Asset(meant); err != nil {
		return err
	}
	var content []byte
	if relative, ok := c.repository.relative(meant); ok {
		var err error
		if content, err = c.files(ctx, relative, maxAssetSize); err != nil {
			return err
		}
	}
	if content == nil {
		var err error
		if content, err = model.ReadFile(ctx, meant, maxAssetSize); err != nil {
			return ctx.Err() // the script's own read fails, and says so
		}
	}
	return c.write(path, content)
}
