package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
)

// These set up a directory in which earlier runs could write, and which runs that are going may be using. They stay
// inside root whatever links were planted, and remove what is in their way.

// MakeDirectory makes a private directory and those above it, unless they are there.
func MakeDirectory(root *os.Root, name string) error {
	if name == "." {
		return nil
	}
	if err := MakeDirectory(root, path.Dir(name)); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		return nil
	} else if err == nil {
		_ = root.Remove(name) // if this fails, so does what follows
	}
	if err := root.Mkdir(name, 0o700); !errors.Is(err, fs.ErrExist) { // another run may have been quicker
		return err
	}
	return nil
}

// LeadsTo reports whether name is a symbolic link with that text.
func LeadsTo(root *os.Root, name, target string) bool {
	text, err := root.Readlink(name)
	return err == nil && text == target
}

// PutLink makes name a symbolic link.
func PutLink(root *os.Root, name, target string) error {
	if LeadsTo(root, name, target) {
		return nil
	}
	return put(root, name, func(temporary string) error { return root.Symlink(target, temporary) })
}

// PutFile makes name a private file with this content.
func PutFile(root *os.Root, name string, content []byte) error {
	return put(root, name, func(temporary string) error { return root.WriteFile(temporary, content, 0o600) })
}

// put puts what create makes in place of name, which is never missing meanwhile.
func put(root *os.Root, name string, create func(temporary string) error) error {
	temporary := ".new-" + rand.Text()
	if err := errors.Join(MakeDirectory(root, path.Dir(name)), create(temporary)); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		_ = root.RemoveAll(name) // if this fails, so does what follows
	}
	return root.Rename(temporary, name)
}
