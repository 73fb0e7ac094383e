package protect

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/gitdir"
	"ksupervise/internal/files"
)

// Writes through an open descriptor are not supervised. So git is only ever given a
// file that no process has open for writing, and that has no other name.

// readInPlace is the reader for a file of a directory that is a git directory already.
func readInPlace(name string, accept func([]byte) *Finding) *Finding {
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && !info.Mode().IsRegular() {
		return &Finding{Cause: GitInPlace, Path: name}
	}
	text, err := gitdir.ReadFile(name)
	if err != nil {
		return &Finding{Cause: GitUnjudged, Path: name, Detail: err.Error()}
	}
	return accept(text)
}

// seal is the reader for a file that git will use next. If someone could still write
// to it, a new file with the bytes that were accepted takes its name.
func seal(name string, accept func([]byte) *Finding) *Finding {
	var stat unix.Stat_t
	closed := unix.Lstat(name, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 1 && hasNoWriter(name)
	return readInPlace(name, func(text []byte) *Finding {
		if f := accept(text); f != nil || closed {
			return f
		}
		if err := files.Replace(name, text, fs.FileMode(stat.Mode).Perm()); err != nil {
			return &Finding{Cause: GitUnjudged, Path: name, Detail: err.Error()}
		}
		return nil
	})
}

// hasNoWriter reports whether the kernel vouches that no descriptor or mapping can write to a file.
func hasNoWriter(name string) bool {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return tryLease(fd) == nil
}

// tryLease fails with EAGAIN if the file is open for writing, and in other ways where leases do not work.
func tryLease(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return err
}

// A diversion is a configuration that a program writes in place. It writes to draft, a file without a name.
type diversion struct {
	path        string
	real, draft *os.File
}

type diversions struct {
	any     atomic.Bool
	mu      sync.Mutex
	open    []diversion
	refused []*Finding
}

// maxDiversions bounds the descriptors that are held for them.
const maxDiversions = 32

// Divert is told of a regular file that has just been made at name and opened as fd, before the program has that.
// It returns the descriptor that the program gets, and owns fd if that is another or if it fails.
//
// For commondir and a configuration it is another. The former is given the only content that is
// allowed. The latter stays empty until Settle has judged what the program wrote.
func (g *Guard) Divert(name string, fd int) (int, error) {
	e := entryAt(name)
	pinned := e.name == "commondir" && gitdir.MayBeLinked(e.dir) && !g.spares(name)
	if !pinned && (!slices.Contains(gitdir.ConfigNames, e.name) || g.inGitDirectory(e.dir, &Finding{Path: name}) == nil) {
		return fd, nil
	}
	defer unix.Close(fd)
	real, err := os.OpenFile(ownDescriptor(fd), os.O_WRONLY, 0) // the program may have asked only to read
	if err != nil {
		return -1, err
	}
	given, draft, err := newDraft(e.dir, fd)
	if err == nil && !pinned {
		g.Settle(g.diverted.add(diversion{name, real, draft}) > maxDiversions)
		return given, nil
	}
	if err == nil {
		draft.Close()
		_, err = real.WriteString(gitdir.CommonDir)
	}
	if err = errors.Join(err, real.Close()); err != nil {
		unix.Close(given)
		return -1, err
	}
	return given, nil
}

func ownDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// newDraft makes a file without a name in dir, with the mode of like. It opens it for the program, and for us to read.
func newDraft(dir string, like int) (given int, draft *os.File, err error) {
	made, err := os.CreateTemp(dir, ".draft-")
	if err != nil {
		return -1, nil, err
	}
	defer made.Close()
	defer os.Remove(made.Name())
	if draft, err = os.Open(ownDescriptor(int(made.Fd()))); err != nil {
		return -1, nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(like, &stat) == nil {
		_ = made.Chmod(fs.FileMode(stat.Mode).Perm()) // some file systems have no modes
	}
	if given, err = unix.FcntlInt(made.Fd(), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		draft.Close()
	}
	return given, draft, err
}

func (d *diversions) add(more diversion) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.any.Store(true)
	d.open = append(d.open, more)
	return len(d.open)
}

// Unsettled reports whether Settle or Refused has something to do.
func (g *Guard) Unsettled() bool { return g.diverted.any.Load() }

// Settle judges each diverted configuration that its program has closed, or with final all of them, and installs those that are harmless.
func (g *Guard) Settle(final bool) {
	d := &g.diverted
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = slices.DeleteFunc(d.open, func(one diversion) bool {
		info, err := one.draft.Stat()
		lease := tryLease(int(one.draft.Fd()))
		// Without leases, as on NFS, a draft counts as finished once it holds something.
		if !final && (errors.Is(lease, unix.EAGAIN) && !onNFS(one.draft) || lease != nil && err == nil && info.Size() == 0) {
			return false
		}
		if f := g.install(one); f != nil {
			d.refused = append(d.refused, f)
		}
		return true
	})
	d.any.Store(len(d.open)+len(d.refused) > 0)
}

// onNFS reports whether f lies on NFS, which answers EAGAIN to a lease that the server has not granted.
func onNFS(f *os.File) bool {
	var s unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &s) == nil && s.Type == unix.NFS_SUPER_MAGIC
}

// Refused returns, once, why diverted configurations were left empty.
func (g *Guard) Refused() (found []*Finding) {
	d := &g.diverted
	d.mu.Lock()
	defer d.mu.Unlock()
	found, d.refused = d.refused, nil
	d.any.Store(len(d.open) > 0)
	return found
}

func (g *Guard) install(d diversion) *Finding {
	defer d.draft.Close()
	defer d.real.Close()
	const limit = 4 << 20
	text, err := io.ReadAll(io.LimitReader(d.draft, limit))
	if err == nil {
		if f := g.judgeConfig(text, nil, d.path); f != nil {
			return f
		}
		_, err = d.real.Write(text)
	}
	if err != nil {
		return &Finding{Cause: GitUnjudged, Path: d.path, Detail: err.Error()}
	}
	if info, err := d.draft.Stat(); err == nil && info.Mode()&0o400 != 0 {
		_ = d.real.Chmod(info.Mode().Perm()) // as cp -p has set it
	}
	return nil
}
