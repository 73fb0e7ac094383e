package session

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"ksupervise/decide/policy"

	"golang.org/x/sys/unix"
)

// linkHome makes the roots that lie in the real home appear in the tree's, as
// symbolic links. It returns a warning for each that cannot.
func (s *scratch) linkHome(p *policy.Policy) (warnings []string) {
	links := p.HomeLinks()
	if len(links) == 0 {
		return nil
	}
	// Runs may share a workspace. Each holds this lock, so that only the last one removes its links.
	if s.linkLock, _ = s.workspace.Open(scratchName); s.linkLock != nil {
		for try := 0; try < 100 && errors.Is(unix.Flock(int(s.linkLock.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK); try++ {
			time.Sleep(10 * time.Millisecond)
		}
	}
	s.links = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(links)) { // a directory comes before what it holds
		if err := s.link(strings.TrimPrefix(name, p.Workspace+"/"), links[name]); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s does not appear in the sandbox's home: %v", links[name], err))
		}
	}
	return warnings
}

// link makes name, relative to the workspace, lead to target. A directory that an
// earlier run has made there stays, and gets a link for each of the target's entries.
func (s *scratch) link(name, target string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if s.links[dir] != "" {
			return nil // it shows through that link
		}
	}
	top, err := s.workspace.Stat(".")
	if err != nil {
		return err
	}
	for i := range name {
		if name[i] == '/' {
			if err := s.ensureDirectory(top, name[:i]); err != nil {
				return err
			}
		}
	}
	if err = s.workspace.Symlink(target, name); errors.Is(err, fs.ErrExist) && s.leadsTo(name, target) {
		err = nil
	}
	if err == nil {
		s.links[name] = target
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	entries, err := os.ReadDir(target)
	if info, _ := s.workspace.Lstat(name); err != nil || info == nil || !info.IsDir() {
		return fmt.Errorf("%s is in the way; remove it", name)
	}
	for _, entry := range entries {
		if failure := s.link(name+"/"+entry.Name(), target+"/"+entry.Name()); err == nil {
			err = failure
		}
	}
	return err
}

func (s *scratch) leadsTo(name, target string) bool {
	text, err := s.workspace.Readlink(name)
	return err == nil && text == target
}

// unlinkHome removes the links, unless another run may be using them. One that stays opens nothing by itself.
func (s *scratch) unlinkHome() {
	if s.linkLock == nil {
		return
	}
	defer s.linkLock.Close()
	if unix.Flock(int(s.linkLock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return
	}
	for name, target := range s.links {
		// The tree may have put a link of its own on the way, to make us remove something else.
		if s.leadsTo(name, target) && s.isPlainPath(path.Dir(name)) {
			_ = s.workspace.Remove(name)
		}
	}
}

// isPlainPath reports whether dir and all above it are directories, and none a link.
func (s *scratch) isPlainPath(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := s.workspace.Lstat(dir); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}
