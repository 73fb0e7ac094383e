// Package safefile writes a file or a directory whole or not at all: under a
// temporary name beside it, which is then renamed. Missing parents are created.
package safefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Write replaces the file at path with data.
func Write(path string, data []byte) error {
	return Make(path, func(temp string) error { return os.WriteFile(temp, data, 0o666) })
}

// Make replaces the file at path with the one that fill writes. The name that
// fill gets is absolute, does not exist yet, and has path's extension. A link
// at path is written through, the old file's permissions are kept, and a device
// or pipe gets the finished content. An error from fill is returned as it is.
func Make(path string, fill func(temp string) error) error {
	old, err := os.Stat(path)
	switch {
	case strings.HasSuffix(path, "/") || err == nil && old.IsDir():
		return &fs.PathError{Op: "write", Path: path, Err: syscall.EISDIR}
	case err == nil && !old.Mode().IsRegular():
		return stream(path, fill)
	}
	return replace(path, func(temp, target string) error {
		if err := fill(temp); err != nil {
			return err
		}
		if old != nil {
			if err := os.Chmod(temp, old.Mode().Perm()); err != nil {
				return err
			}
		}
		return os.Rename(temp, target)
	})
}

// Dir creates the directory at path with what fill puts into an empty one. If
// it exists already, the new files are moved in and its other files stay.
func Dir(path string, fill func(temp string) error) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		// Work inside it: its parent need not be writable.
		return replace(path+"/new", func(temp, _ string) error { return fillDir(temp, filepath.Dir(temp), fill) })
	}
	return replace(strings.TrimRight(path, "/"), func(temp, target string) error { return fillDir(temp, target, fill) })
}

func fillDir(temp, target string, fill func(string) error) error {
	if err := os.Mkdir(temp, 0o777); err != nil {
		return err
	}
	if err := fill(temp); err != nil {
		return err
	}
	return merge(temp, target)
}

func merge(from, to string) error {
	entries, notDir := os.ReadDir(from)
	if info, err := os.Lstat(to); notDir != nil || err != nil || !info.IsDir() {
		return os.Rename(from, to)
	}
	for _, entry := range entries {
		if err := merge(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// replace gives write an unused name beside the real location of path, and removes what is left there.
func replace(path string, write func(temp, target string) error) error {
	target, err := locate(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	temp := filepath.Join(filepath.Dir(target), ".kernelcad-"+rand.Text()[:10]+filepath.Ext(target))
	defer os.RemoveAll(temp)
	err = write(temp, target)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temp {
		failed.Path = path
	}
	return err
}

// locate follows links as the kernel does, a dangling last one too, and makes the parents.
func locate(path string) (string, error) {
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

func stream(path string, fill func(string) error) error {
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
	return os.WriteFile(path, data, 0o666)
}
