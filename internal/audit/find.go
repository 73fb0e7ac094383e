package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ErrNoLog says that a directory holds no log.
var ErrNoLog = errors.New("there is no audit log")

// Find returns the logs that args name, each once. An argument is a file; a directory,
// which stands for every *.jsonl in or below it; or the id of a run whose log is in dir,
// which may be empty.
func Find(args []string, dir string) ([]string, error) {
	var logs []string
	seen := map[string]bool{}
	for _, arg := range args {
		found, err := find(arg, dir)
		if err != nil {
			return nil, err
		}
		for _, path := range found {
			if absolute, _ := filepath.Abs(path); !seen[absolute] {
				seen[absolute], logs = true, append(logs, path)
			}
		}
	}
	return logs, nil
}

func find(arg, dir string) ([]string, error) {
	info, err := os.Stat(arg)
	if err == nil && !info.IsDir() {
		return []string{arg}, nil
	} else if err == nil {
		return below(arg)
	} else if logs := ofRun(arg, dir); len(logs) > 0 {
		return logs, nil
	}
	return nil, fmt.Errorf("cannot read the audit log %s: %w", arg, Cause(err))
}

// ofRun returns the logs in dir that are named after the run with that id, short or whole.
func ofRun(id, dir string) (logs []string) {
	short, _, _ := strings.Cut(strings.ToLower(id), "-")
	if len(short) != shortID || strings.Trim(id, "-0123456789abcdefABCDEF") != "" {
		return nil
	}
	// The error that matters is that id was not found. A collector's logs lie in HOST/UID.
	for _, pattern := range []string{"*-", "*/*/*-"} {
		found, _ := fs.Glob(os.DirFS(dir), pattern+short+extension)
		for _, name := range found {
			if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
				logs = append(logs, filepath.Join(dir, name))
			}
		}
	}
	return logs
}

// below returns the logs in and below dir by name, which puts those that
// ksupervise named in order of time. It returns all of them, or an error.
func below(dir string) ([]string, error) {
	var logs []string
	// The slash makes the walk follow dir if it is a link.
	err := filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.EqualFold(filepath.Ext(path), extension) {
			return err
		}
		// Opening a FIFO would block. A link that leads nowhere is kept, to be reported.
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
			logs = append(logs, path)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the audit logs: %w", err)
	} else if len(logs) == 0 {
		return nil, fmt.Errorf("%w (*%s) in %s", ErrNoLog, extension, dir)
	}
	slices.SortStableFunc(logs, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	return logs, nil
}

// Own returns the user's own logs in dir, which a site may have everyone share.
func Own(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list the audit logs: %w", err)
	}
	var logs []string
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() && filepath.Ext(entry.Name()) == extension && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() {
			logs = append(logs, filepath.Join(dir, entry.Name()))
		}
	}
	return logs, nil
}
