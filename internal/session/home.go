package session

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"ksupervise/decide/policy"
	"ksupervise/internal/files"
)

// A scratch home that no run has used for unusedFor is removed. A run shows that it is going every touchEvery.
const (
	unusedFor  = 30 * 24 * time.Hour
	touchEvery = time.Hour
)

// A scratchHome is the directory that the command has for its home. Runs under one policy share it,
// also from several machines. They all want the same links in it, so none is ever taken away, and no lock is needed.
type scratchHome struct {
	policy.ScratchHome
	// root confines us, whatever links a run has planted.
	root  *os.Root
	inUse *time.Ticker
}

func newScratchHome(p *policy.Policy) (h *scratchHome, err error) {
	h = &scratchHome{ScratchHome: p.PlanHome()}
	if _, err := os.Lstat(p.ScratchHome); err != nil && !h.Temporary {
		go removeUnusedHomes(path.Dir(p.ScratchHome))
	}
	if err = os.MkdirAll(p.ScratchHome, 0o700); err == nil {
		_ = os.Chmod(p.ScratchHome, 0o700) // a run may have opened it to others, or closed it to us
		h.root, err = os.OpenRoot(p.ScratchHome)
	}
	if err == nil {
		h.touch()
		err = h.fill()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot set up the command's home directory %s (%w); it can safely be deleted", p.ScratchHome, err)
	}
	h.inUse = time.NewTicker(touchEvery)
	go func() {
		for range h.inUse.C {
			h.touch()
		}
	}()
	return h, nil
}

func (h *scratchHome) touch() { _ = os.Chtimes(h.root.Name(), time.Time{}, time.Now()) }

func (h *scratchHome) fill() error {
	var linked []string
	for _, name := range slices.Sorted(maps.Keys(h.Links)) { // a directory comes before what it holds
		if !files.UnderAny(name, linked) {
			if err := files.PutLink(h.root, name, h.Links[name]); err != nil {
				return err
			}
			linked = append(linked, name)
		}
	}
	for _, dir := range h.Directories {
		if !files.UnderAny(dir, linked) {
			if err := files.MakeDirectory(h.root, dir); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(h.Files, func(name string, _ []byte) bool { return files.UnderAny(name, linked) })
	return h.copySettings()
}

// copySettings writes the user's settings if they have changed since the last run. Otherwise what a run has added to them stays.
func (h *scratchHome) copySettings() error {
	const stamp = ".settings-copied" // a link, whose text is their hash
	sum := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, h.Files)))
	for name, content := range h.Files {
		if _, err := h.root.Lstat(name); err != nil || !files.LeadsTo(h.root, stamp, sum) {
			if err := files.PutFile(h.root, name, content); err != nil {
				return err
			}
		}
	}
	if len(h.Files) == 0 {
		return nil
	}
	return files.PutLink(h.root, stamp, sum)
}

func (h *scratchHome) close() {
	h.inUse.Stop()
	h.touch()
	if _ = h.root.Close(); h.Temporary {
		removeAll(h.root.Name())
	}
}

// removeUnusedHomes may be cut short by the end of the run, so it first gives each a name that no run will use.
func removeUnusedHomes(homes string) {
	const doomed = ".unused"
	entries, _ := os.ReadDir(homes)
	for _, entry := range entries {
		name := homes + "/" + entry.Name()
		if strings.HasSuffix(name, doomed) {
			removeAll(name)
		} else if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unusedFor && os.Rename(name, name+doomed) == nil {
			removeAll(name + doomed)
		}
	}
}

// removeAll also removes directories that are read-only, as those of Go's modules are.
func removeAll(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
