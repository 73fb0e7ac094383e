package restore

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
)

// ErrReplaced says that another directory has taken the name of a run's workspace.
var ErrReplaced = errors.New("is not the directory that the run worked in: that was removed or renamed, and another has its name")

// StartOf returns the first record of a log, unverified, or nil if the file is none.
func StartOf(log string) (start *audit.Record) {
	if info, err := os.Stat(log); err == nil && info.Mode().IsRegular() {
		_, _ = audit.ReadFile(log, audit.Trust{}, func(r *audit.Record) error {
			start = r
			return errors.New("enough")
		})
	}
	return start
}

// around returns the current directory and those above it, the nearest first.
func around() (dirs []*disk.Object) {
	here, err := filepath.Abs(".")
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	for ; err == nil && here != "/"; here = filepath.Dir(here) {
		if o, err := (disk.View{}).Stat(here); err == nil {
			dirs = append(dirs, o)
		}
	}
	return dirs
}

// isWorkspace reports whether a directory is the one that a run worked in. Without the time of
// its birth, its number counts only under the same name or on the same device.
func isWorkspace(o *disk.Object, start *audit.Start) bool {
	id, sameName := start.WorkspaceID, o.Path == string(start.Policy.Workspace)
	if id == nil {
		return sameName && o.IsDir()
	}
	return id.SameInode(&o.Snapshot) && (sameName || id.Device == o.Device || id.Born != 0 && o.Born != 0)
}

// Workspace returns where a run's workspace is now: under its name, or else here or above.
// With ErrReplaced it returns the name all the same.
func Workspace(start *audit.Start) (string, error) {
	name, dirs := string(start.Policy.Workspace), around()
	named, err := view.Stat(name)
	if err == nil {
		dirs = slices.Insert(dirs, 0, named)
	}
	if i := slices.IndexFunc(dirs, func(o *disk.Object) bool { return isWorkspace(o, start) }); i >= 0 {
		return dirs[i].Path, nil
	} else if err != nil {
		return name, fmt.Errorf("cannot read %w", err)
	} else if named.IsDir() {
		return name, fmt.Errorf("%s %w", name, ErrReplaced)
	}
	return name, fmt.Errorf("%s, where the run worked, is no longer a directory, or is reached through a link; if it was renamed, go there and try again", name)
}

// Latest returns the log of the latest run in the nearest workspace that holds the current directory, or "".
// Serial numbers say which run is the latest. The clock decides only between runs that were counted apart.
func Latest(logs []string) string {
	type candidate struct {
		log     string
		number  int64
		started time.Time
	}
	dirs := around()
	best, latest := 2*len(dirs), map[audit.Text]candidate{}
	for _, log := range logs {
		start := StartOf(log)
		if start == nil {
			continue
		}
		// A run in another directory of the same name comes second. Its restore says that the workspace was replaced.
		rank := 2 * slices.IndexFunc(dirs, func(o *disk.Object) bool { return isWorkspace(o, &start.Start) })
		if rank < 0 {
			rank = 2*slices.IndexFunc(dirs, func(o *disk.Object) bool { return o.Path == string(start.Policy.Workspace) }) + 1
		}
		if rank < 0 || rank > best {
			continue
		} else if rank < best {
			best, latest = rank, map[audit.Text]candidate{}
		}
		if series := cmp.Or(start.Serial.Series, audit.Text(log)); start.Serial.Number >= latest[series].number {
			latest[series] = candidate{log, start.Serial.Number, start.Time}
		}
	}
	var found candidate
	for _, c := range latest {
		if found.log == "" || c.started.After(found.started) {
			found = c
		}
	}
	return found.log
}
