// Package files has the few helpers on paths and files that every layer needs.
package files

import (
	"cmp"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Under reports whether name is dir or lies under it. Both are clean paths; an empty dir holds nothing.
func Under(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// UnderAny reports whether name is one of dirs or lies under one.
func UnderAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Under(name, dir) })
}

// Overlap reports whether either path is, or lies under, the other.
func Overlap(a, b string) bool { return Under(a, b) || Under(b, a) }

// An ID is the same for every name of a file: its hard links, and bind mounts of it.
// Once the file is gone, another may get its ID.
type ID struct{ Device, Inode uint64 }

// IDOf returns the identity in a stat result.
func IDOf(s *unix.Stat_t) ID { return ID{s.Dev, s.Ino} }

// Replace gives the file at name this content and mode, whole or not at all. It does not wait for the disk.
func Replace(name string, content []byte, mode fs.FileMode) error {
	return ReplaceBy(name, 0o600, func(f *os.File) error {
		_ = f.Chmod(mode) // some file systems have no modes
		_, err := f.Write(content)
		return err
	})
}

// ReplaceBy is Replace with what write does to a new file. That is made with the mode, less the umask.
func ReplaceBy(name string, mode fs.FileMode, write func(*os.File) error) error {
	dir, _ := filepath.Split(name)
	f, err := os.OpenFile(dir+".new-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return ReplaceWith(name, f.Name(), func() error { return cmp.Or(write(f), f.Close()) })
}

// ReplaceWith has fill write the file temp, and renames that to name. After an error temp is gone.
func ReplaceWith(name, temp string, fill func() error) error {
	err := fill()
	if err == nil {
		err = os.Rename(temp, name)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// ExpandHome puts home in place of the ~ with which name starts.
func ExpandHome(name, home string) string {
	if home != "" && (name == "~" || strings.HasPrefix(name, "~/")) {
		return home + name[1:]
	}
	return name
}

// FirstBytes returns up to n bytes from the start of a regular file. Of anything else, or of one that cannot be read, it returns none.
func FirstBytes(name string, n int64) []byte {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, n))
	return start
}
