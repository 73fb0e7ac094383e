package keep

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

// A Store is the kept content of one run, as Prune sees it.
type Store struct {
	Dir   audit.Text `json:"store"`
	Bytes int64      `json:"bytes"`
}

// OldStores returns the user's stores in or below a directory, or that of one log, whose runs ended before a time.
func OldStores(place string, before time.Time) (stores []Store, err error) {
	if info, err := os.Stat(place); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", place, audit.Cause(err))
	} else if !info.IsDir() {
		return appendIfOld(nil, StoreOf(place), before), nil
	}
	// The slash makes the walk follow place if it is a link.
	err = filepath.WalkDir(place+"/", func(name string, entry fs.DirEntry, err error) error {
		if name = filepath.Clean(name); err != nil || !entry.IsDir() || !strings.HasSuffix(name, storeSuffix) {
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
	ended := info.ModTime()
	stem := strings.TrimSuffix(dir, storeSuffix)
	for _, name := range []string{stem + ".jsonl", stem} {
		if log, err := os.Open(name); err == nil {
			running := errors.Is(unix.Flock(int(log.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
			info, err := log.Stat()
			if _ = log.Close(); running || err != nil {
				return stores
			}
			ended = info.ModTime()
			break
		}
	}
	store := Store{Dir: audit.Text(dir)}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || !isStoreFile(entry.Name()) {
			return stores // it only has a store's name
		}
		store.Bytes += info.Size()
	}
	if err != nil || !ended.Before(before) {
		return stores
	}
	return append(stores, store)
}

func isStoreFile(name string) bool {
	return name == packName || name == partName || name == heartbeatName || len(name) == 64 && strings.Trim(name, "0123456789abcdef") == ""
}

// Remove deletes the store.
func (s Store) Remove() error { return os.RemoveAll(string(s.Dir)) }
