package report

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/internal/files"
)

// Save makes the file at path from what write writes, whole or not at all, and missing directories.
// Reports often go into a workspace, so it follows no link that a run may have left at path.
func Save(path string, write func(io.Writer) error) error { return SaveAs("report", path, write) }

// SaveAs is Save for another kind of document, which its errors name.
func SaveAs(kind, path string, write func(io.Writer) error) error {
	err := mayReplace(path)
	if err == nil {
		err = replace(path, write)
	}
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return fmt.Errorf("cannot write the %s %s: %w", kind, path, err)
	}
	return nil
}

func mayReplace(path string) error {
	info, err := os.Lstat(path)
	if strings.HasSuffix(path, "/") {
		return errors.New("it is a directory; name a file, or - for stdout")
	} else if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return errors.New("it is a directory, link or device; name a file, or - for stdout")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, _ := bufio.NewReader(file).Peek(16) // a shorter file is neither
	if bytes.Contains(start, []byte(`{"seq":`)) || bytes.Contains(start, []byte("-----BEGIN")) {
		return errors.New("that would replace an audit log or a key; name another file")
	}
	return nil
}

func replace(path string, write func(io.Writer) error) error {
	dir, _ := filepath.Split(path)
	if err := os.MkdirAll(cmp.Or(dir, "."), 0o777); err != nil {
		return err
	}
	return files.ReplaceBy(path, 0o666, func(file *os.File) error {
		if old, err := os.Lstat(path); err == nil {
			_ = file.Chmod(old.Mode().Perm()) // some file systems have no modes
		}
		out := bufio.NewWriter(file)
		return cmp.Or(write(out), out.Flush())
	})
}
