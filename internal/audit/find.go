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

// Find returns the logs that args name, each once. An argument is a file; a directory,
// which stands for every *.jsonl in or below it; or the id of a run whose log is in dir.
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
		logs, err := InDir(arg)
		if err == nil && len(logs) == 0 {
			err = fmt.Errorf("there is no audit log (*%s) in %s", extension, arg)
		}
		return logs, err
	}
	if id, _, _ := strings.Cut(strings.ToLower(arg), "-"); len(id) == shortID && strings.Trim(arg, "-0123456789abcdefABCDEF") == "" {
		logs, _ := InDir(dir) // the error that matters is that arg was not found
		if logs = slices.DeleteFunc(logs, func(path string) bool { return !strings.HasSuffix(path, "-"+id+extension) }); len(logs) > 0 {
			return logs, nil
		}
	}
	return nil, fmt.Errorf("cannot read the audit log %s: %w", arg, cause(err))
}

// InDir returns the logs in and below dir by name, which puts those that
// ksupervise named in order of time. A missing directory has none.
func InDir(dir string) ([]string, error) {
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
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list the audit logs: %w", err)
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
