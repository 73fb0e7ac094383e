package session

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"syscall"

	"ksupervise/decide/policy"

	"golang.org/x/sys/unix"
)

// scratchName is the directory in the workspace for temporary files, and for kernelcad's
// cache, settings and results. It can be deleted between runs.
const scratchName = policy.Scratch

// maxTemp is the longest TMPDIR under which Chromium's socket still fits into a Unix address.
const maxTemp = 62

// A scratch is the directories that a command gets for itself.
type scratch struct {
	home *scratchHome
	// workspace confines us, whatever links are planted.
	workspace *os.Root
	temp      string // this run's own, relative to the workspace
	alias     string // a short link to temp, if one is needed
}

func newScratch(p *policy.Policy) (*scratch, error) {
	workspace, err := os.OpenRoot(p.Workspace)
	if err != nil {
		return nil, err
	}
	s := &scratch{workspace: workspace, temp: scratchName + "/tmp/" + strconv.FormatUint(rand.Uint64N(1<<40), 36)}
	if err := s.make(); err != nil {
		return nil, fmt.Errorf("cannot set up %s/%s (%w); the workspace must be writable, and that directory can safely be deleted", p.Workspace, scratchName, err)
	}
	if s.home, err = newScratchHome(p); err != nil {
		return nil, err
	}
	if temp := path.Join(p.Workspace, s.temp); len(temp) > maxTemp {
		// Without the link only programs that put sockets there suffer, and they say so.
		for _, parent := range []string{"/tmp", os.TempDir()} {
			if dir, err := os.MkdirTemp(parent, "ksupervise-"); err == nil {
				s.alias = dir + "/tmp"
				if err := os.Symlink(temp, s.alias); err != nil {
					s.tidy()
					return nil, err
				}
				break
			}
		}
	}
	return s, nil
}

func (s *scratch) make() error {
	top, err := s.workspace.Stat(".")
	if err != nil {
		return err
	}
	for _, dir := range []string{"", "tmp", "cache", "config"} {
		if err := s.ensureDirectory(top, path.Join(scratchName, dir)); err != nil {
			return err
		}
	}
	ignore, err := s.workspace.OpenFile(scratchName+"/.gitignore", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err == nil {
		_, err = ignore.WriteString("*\n")
		err = errors.Join(err, ignore.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.workspace.Mkdir(s.temp, 0o700)
}

// ensureDirectory makes dir if it is missing, and accepts no link in its place.
func (s *scratch) ensureDirectory(workspace fs.FileInfo, dir string) error {
	info, err := s.workspace.Lstat(dir)
	if err != nil {
		return s.mkdirLike(workspace, dir)
	} else if !info.IsDir() {
		return fmt.Errorf("%s is a link or a file", dir)
	}
	return nil
}

// mkdirLike makes a directory that whoever can write the workspace can write, so
// that a run by root or by a colleague does not lock the next user out.
func (s *scratch) mkdirLike(workspace fs.FileInfo, name string) error {
	if err := s.workspace.Mkdir(name, 0o700); errors.Is(err, fs.ErrExist) {
		return nil // another run has just made it
	} else if err != nil {
		return err
	}
	dir, err := s.workspace.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some file systems have neither owners nor modes, and only root can give a directory away.
	owner := workspace.Sys().(*syscall.Stat_t)
	if dir.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = dir.Chown(-1, int(owner.Gid))
	}
	if workspace.Mode()&0o022 != 0 {
		_ = dir.Chmod(workspace.Mode())
	}
	return nil
}

// tidy keeps the run's temporary directory unless it is empty: tools put their default outputs there.
func (s *scratch) tidy() {
	s.home.close()
	_ = s.workspace.Remove(s.temp)
	_ = s.workspace.Close()
	if s.alias != "" {
		_, _ = os.Remove(s.alias), os.Remove(path.Dir(s.alias))
	}
}
