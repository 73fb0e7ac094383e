// Package serial numbers runs, so that a missing log shows as a gap.
//
// There is one counter for each key and directory of logs, whatever the host: each container has a name of its own.
// It lies in the user's state
// directory, so it also shows that the newest log, or the whole directory, is missing.
package serial

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"ksupervise/internal/audit"
)

// DirName is the name of the directory of counters, in a user's state directory and in a collector's directory.
const DirName = "serials"

const (
	lockSuffix = ".lock"
	staleAfter = 5 * time.Second
)

// maxCounter is the size past which a file is no counter.
const maxCounter = 64 << 10

// A Counter is the content of a counter's file. Number is that of the latest run.
type Counter struct {
	audit.Serial
	Key  string     `json:"key"`  // its fingerprint
	Host audit.Text `json:"host"` // on which the series began
}

func countersDir() (string, error) {
	state, err := audit.StateDir()
	return filepath.Join(state, DirName), err
}

// Next takes the next number for a log in dir. Other runs wait until done is
// called, which gives the number back unless the log was started.
func Next(key, dir string) (serial audit.Serial, done func(started bool), err error) {
	host, _ := os.Hostname() // only for people to read
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return serial, nil, err
	}
	counters, err := countersDir()
	if err == nil {
		err = os.MkdirAll(counters, 0o700)
	}
	if err != nil {
		return serial, nil, err
	}
	name := fmt.Sprintf("%.16x", sha256.Sum256([]byte(key+"\x00"+dir)))
	unlock, err := lock(filepath.Join(counters, name) + lockSuffix)
	if err != nil {
		return serial, nil, err
	}
	file, err := os.OpenFile(filepath.Join(counters, name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		unlock()
		return serial, nil, err
	}
	c, err := read(file)
	if err == nil && c.Series == "" {
		// A counter that is new, or was lost, begins a series of its own, so that no number is given twice.
		c = Counter{audit.Serial{Series: audit.Text(rand.Text()[:16]), Dir: audit.Text(dir)}, key, audit.Text(host)}
	}
	if c.Number++; err == nil {
		err = write(file, c)
	}
	if err != nil {
		defer unlock()
		return serial, nil, errors.Join(err, file.Close())
	}
	return c.Serial, func(started bool) {
		if c.Number--; !started {
			_ = write(file, c) // if this fails too, the number shows as a missing run
		}
		_ = file.Close()
		unlock()
	}, nil
}

// lock makes a file that only one run can have made. Unlike flock, that holds between the hosts of every
// network file system. One that is seen unchanged for staleAfter was left by a run that was killed.
func lock(name string) (unlock func(), err error) {
	var holder os.FileInfo
	for since, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			_ = file.Close()
			return func() { _ = os.Remove(name) }, nil // at worst the next run waits
		} else if !errors.Is(err, os.ErrExist) {
			return nil, err
		}
		if now, err := os.Lstat(name); err != nil || holder == nil || !now.ModTime().Equal(holder.ModTime()) {
			holder, since = now, time.Now()
		} else if time.Since(since) > staleAfter {
			if err := os.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
				return nil, err
			}
		}
		time.Sleep(pause/2 + mathrand.N(pause))
	}
}

// read gives the zero Counter for a file that is empty or damaged.
func read(file *os.File) (c Counter, err error) {
	text, err := io.ReadAll(io.LimitReader(file, maxCounter))
	if json.Unmarshal(text, &c) != nil || c.Number < 0 {
		c = Counter{}
	}
	return c, err
}

// write overwrites the file before it cuts it, so that a kill never leaves it empty.
func write(file *os.File, c Counter) error {
	text, err := json.Marshal(c)
	if err == nil {
		_, err = file.WriteAt(append(text, '\n'), 0)
	}
	if err == nil {
		err = file.Truncate(int64(len(text)) + 1)
	}
	return err
}

// Counters returns the user's counters, and those of collectors that keep their copies in one of dirs.
// Each run that they count has started its log, or is just doing so.
func Counters(dirs ...string) (all []Counter) {
	if own, err := countersDir(); err == nil {
		all = countersIn(own)
	}
	for _, dir := range dirs {
		all = append(all, countersIn(filepath.Join(dir, DirName))...)
	}
	return all
}

func countersIn(dir string) (all []Counter) {
	entries, _ := os.ReadDir(dir) // a reviewer need not have any
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			continue
		}
		if c, err := read(file); err == nil && c.Series != "" {
			all = append(all, c)
		}
		_ = file.Close()
		// The run that has the last number may still be starting its log.
		for start := time.Now(); time.Since(start) < staleAfter; time.Sleep(time.Millisecond) {
			if _, err := os.Lstat(file.Name() + lockSuffix); err != nil {
				break
			}
		}
	}
	return all
}
