package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

// A Store is the kept content of one run, as `audit prune` sees it.
type Store struct {
	Dir   audit.Text `json:"store"`
	Log   audit.Text `json:"log"`
	Bytes int64      `json:"bytes"`

	modified time.Time // of the log, or of the store if its log is gone
}

// Ended returns when the run ended, for a rule that setting a file's time must not get round.
func (s Store) Ended() time.Time {
	ended := s.modified
	_, _ = audit.ReadFile(string(s.Log), audit.Trust{}, func(r *audit.Record) error { // a log that is gone has no say
		if r.Time.After(ended) {
			ended = r.Time
		}
		return nil
	})
	return ended
}

// Old returns the user's stores in or below a directory, or that of one log, whose runs ended before a time.
func Old(place string, before time.Time) (stores []Store, err error) {
	if info, err := os.Stat(place); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", place, audit.Cause(err))
	} else if !info.IsDir() {
		return appendIfOld(nil, Of(place), before), nil
	}
	// The slash makes the walk follow place if it is a link.
	err = filepath.WalkDir(place+"/", func(name string, entry fs.DirEntry, err error) error {
		if name = filepath.Clean(name); err != nil || !entry.IsDir() || !strings.HasSuffix(name, suffix) {
			return err
		}
		stores = appendIfOld(stores, name, before)
		return fs.SkipDir
	})
	return stores, err
}

func appendIfOld(stores []Store, dir string, before time.Time) []Store {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || os.Getuid() != 0 && int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return stores
	}
	stem := strings.TrimSuffix(dir, suffix)
	store := Store{Dir: audit.Text(dir), Log: audit.Text(stem + ".jsonl"), modified: info.ModTime()}
	for _, name := range []string{stem + ".jsonl", stem} {
		if log, err := os.Open(name); err == nil {
			running := errors.Is(unix.Flock(int(log.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
			info, err := log.Stat()
			if _ = log.Close(); running || err != nil {
				return stores
			}
			store.Log, store.modified = audit.Text(name), info.ModTime()
			break
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || !isStoreFile(entry.Name()) {
			return stores // it only has a store's name
		}
		store.Bytes += info.Size()
	}
	if err != nil || !store.modified.Before(before) {
		return stores
	}
	return append(stores, store)
}

// isStoreFile also knows the files of the first stores: "part", and those named by a hash.
func isStoreFile(name string) bool {
	return name == packName || name == "part" || name == heartbeatName || strings.HasPrefix(name, pinPrefix) || isHash(name)
}

// Remove deletes the store.
func (s Store) Remove() error { return os.RemoveAll(string(s.Dir)) }
