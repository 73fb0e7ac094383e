// Package safefile writes a file or a directory whole or not at all: under a
// temporary name beside it, which is then renamed. Missing parents are created.
//
// Not protected: nothing is synced, so a power cut can lose the new content; a
// killed process leaves its temporary name; and parents stay after a failure.
package safefile

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/files"
)

// Write replaces the file at path with data.
func Write(ctx context.Context, path string, data []byte) error {
	return Make(ctx, path, func(temp string) error { return os.WriteFile(temp, data, 0o666) })
}

// Make replaces the file at path with the one that fill writes. The name that
// fill gets is absolute, does not exist yet, and has path's extension. A link
// at path is written through, the old file's permissions are kept, and a device
// or pipe gets the finished content. An error from fill keeps its type.
// Once ctx has ended, nothing is begun, and a pipe is no longer waited for.
func Make(ctx context.Context, path string, fill func(temp string) error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	old, err := os.Stat(path)
	switch {
	case strings.HasSuffix(path, "/") || err == nil && old.IsDir():
		return &fs.PathError{Op: "write", Path: path, Err: syscall.EISDIR}
	case err == nil && !old.Mode().IsRegular():
		return stream(ctx, path, fill)
	}
	target, err := locate(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return stage(path, filepath.Dir(target), filepath.Ext(path), func(temp string) error {
		helper.Claim(ctx, 0, temp)
		return files.ReplaceWith(target, temp, func() error {
			if err := fill(temp); err != nil || old == nil {
				return err
			}
			return os.Chmod(temp, old.Mode().Perm())
		})
	})
}

// Dir creates the directory at path with what fill puts into an empty one. If
// it exists already, its other files stay, and the new ones are moved in one by
// one, once none is found to clash with a directory. They replace links.
func Dir(path string, fill func(temp string) error) error { return fillDir(path, fill, os.Rename) }

// WriteAll is Dir with the given files, whose names may hold directories. If ctx ends first, it writes none.
func WriteAll(ctx context.Context, path string, contents map[string][]byte) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return Dir(path, func(temp string) error {
		helper.Claim(ctx, 0, temp)
		for name, data := range contents {
			file := filepath.Join(temp, name)
			if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, data, 0o666), ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
}

// Add is Dir, but replaces nothing, whoever else writes there meanwhile. At the first
// name that is taken it stops with fs.ErrExist; the files before that name stay.
func Add(path string, fill func(temp string) error) error { return fillDir(path, fill, renameNew) }

func renameNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // NFS lacks the flag
		if info, err := os.Lstat(from); err == nil && info.IsDir() {
			return os.Rename(from, to) // which replaces no directory
		}
		err = unix.Link(from, to)
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: to, Err: err}
	}
	return nil
}

func fillDir(path string, fill func(temp string) error, move func(from, to string) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.IsDir() {
		return &fs.PathError{Op: "write", Path: path, Err: syscall.ENOTDIR}
	}
	target, err := locate(cmp.Or(strings.TrimRight(path, "/"), path))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	place := filepath.Dir(target)
	if old != nil {
		place = target // its parent need not be writable
	}
	return stage(path, place, "", func(temp string) error {
		if err := os.Mkdir(temp, 0o777); err != nil {
			return err
		}
		if err := fill(temp); err != nil {
			return err
		}
		if err := merge(temp, target, func(_, _ string) error { return nil }); err != nil {
			return err
		}
		if err := merge(temp, target, move); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return merge(temp, target, move) // another writer may just have made the directory
	})
}

// merge calls move for each file or new directory that takes from into to.
func merge(from, to string, move func(from, to string) error) error {
	entries, notDir := os.ReadDir(from)
	switch old, err := os.Lstat(to); {
	case err != nil || notDir != nil && !old.IsDir():
		return move(from, to)
	case notDir != nil:
		return &fs.PathError{Op: "write", Path: from, Err: syscall.EISDIR}
	case !old.IsDir():
		return &fs.PathError{Op: "write", Path: from, Err: syscall.ENOTDIR}
	}
	for _, entry := range entries {
		if err := merge(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), move); err != nil {
			return err
		}
	}
	return nil
}

// stage gives write an unused name in dir, and removes what is left there. An error calls that name path.
func stage(path, dir, extension string, write func(temp string) error) error {
	temp := filepath.Join(dir, ".kernelcad-"+rand.Text()[:10]+extension)
	defer os.RemoveAll(temp)
	err := write(temp)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		if failed.Path == temp {
			failed.Path = path
		} else if inside, ok := strings.CutPrefix(failed.Path, temp+"/"); ok {
			failed.Path = strings.TrimRight(path, "/") + "/" + inside
		}
	}
	return err
}

// locate follows links as the kernel does, a dangling last one too, and makes the parents.
func locate(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + "/" + path
	}
	for range 40 {
		dir, name := filepath.Split(path)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return "", err
		}
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		link, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if path = link; !filepath.IsAbs(link) {
			path = dir + "/" + link
		}
	}
	return "", syscall.ELOOP
}

func stream(ctx context.Context, path string, fill func(string) error) error {
	dir, err := os.MkdirTemp("", "kernelcad-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	temp := filepath.Join(dir, "out"+filepath.Ext(path))
	if err := fill(temp); err != nil {
		return err
	}
	data, err := os.ReadFile(temp)
	if err != nil {
		return err
	}
	// Opening a named pipe waits for a reader, and writing waits until that reads.
	_, err = cancellable.Call(ctx, func() (int, error) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return 0, err
		}
		if ctx.Err() != nil {
			return 0, file.Close()
		}
		defer context.AfterFunc(ctx, func() { file.Close() })()
		n, err := file.Write(data)
		return n, cmp.Or(err, file.Close())
	})
	return err
}
