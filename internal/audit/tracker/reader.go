package tracker

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
)

// maxHeldSize is the largest file that is hashed while a change waits.
const maxHeldSize = 256 << 20

var (
	errTooDeep  = errors.New("it lies deeper than a path can name")
	errHeldSize = errors.New("it was about to be changed, and is larger than 256 MiB")
)

// found is what lies at a path.
type found struct {
	audit.Content
	link     string
	version  hashing.Version // of a regular file
	unsteady bool            // the file had another version by the time it was hashed
}

func fileAt(version hashing.Version) found {
	return found{Content: audit.Content{State: audit.StateFile, Size: &version.Size}, version: version}
}

func (f found) id() fileID { return fileID{f.version.Device, f.version.Inode} }

func (f found) sameContent(other found) bool {
	if f.SHA256 == "" || other.SHA256 == "" {
		f.version.Changed = other.version.Changed // that also moves with a new name or mode
		return f.State == other.State && f.link == other.link && f.version == other.version
	}
	return f.SHA256 == other.SHA256
}

// A reader looks at files for one goroutine. It keeps the last directory open, for paths that come in order.
type reader struct {
	roots  roots
	hasher *hashing.Hasher
	dir    string
	fd     int
	err    error // of opening dir
}

func (t *Tracker) newReader() *reader { return &reader{roots: t.roots, hasher: t.Budget.NewHasher()} }

func (r *reader) close() {
	if r.dir != "" && r.err == nil {
		unix.Close(r.fd)
	}
}

// locate returns the directory that holds path, and the name there.
func (r *reader) locate(path string) (dir int, name string, err error) {
	if r.hasher.Late() {
		return 0, "", hashing.ErrNoTime
	} else if tooDeep(path) {
		return 0, "", errTooDeep
	} else if root := r.roots.holding(path); root != nil && root.path == path && root.fd >= 0 {
		return root.fd, ".", nil
	}
	if parent := filepath.Dir(path); parent != r.dir {
		r.close()
		r.dir = parent
		r.fd, r.err = r.roots.openDirectory(parent)
	}
	return r.fd, filepath.Base(path), r.err
}

// tooDeep reports whether path has the "…" that stands for directories past
// PATH_MAX. One that comes sooner than they can begin is a real name.
func tooDeep(path string) bool {
	const soonest = unix.PathMax - unix.NAME_MAX - 16
	return len(path) > soonest && strings.Contains(path[soonest:]+"/", "/…/")
}

// examine returns what is at path, without a hash.
func (r *reader) examine(path string) found {
	var st unix.Stat_t
	dir, name, err := r.locate(path)
	if err == nil {
		err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	switch {
	case err != nil:
		return unreachable(err)
	case st.Mode&unix.S_IFMT == unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, _ := unix.Readlinkat(dir, name, target)
		return found{Content: audit.Content{State: audit.StateLink}, link: string(target[:max(n, 0)])}
	case strings.HasPrefix(path, "/proc/"):
		return found{Content: audit.Content{State: audit.StateSpecial}}
	}
	return byMode(st.Mode, hashing.VersionOf(&st))
}

func byMode(mode uint32, version hashing.Version) found {
	state := audit.Text(audit.StateSpecial)
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return fileAt(version)
	case unix.S_IFDIR:
		state = audit.StateDirectory
	case unix.S_IFLNK:
		state = audit.StateLink
	case 0:
		state = audit.StateAbsent
	}
	return found{Content: audit.Content{State: state}}
}

func isAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG)
}

func unreachable(err error) found {
	if isAbsent(err) {
		return found{Content: audit.Content{State: audit.StateAbsent}}
	}
	return found{Content: audit.Content{State: audit.StateUnknown, Unhashed: audit.Text(err.Error())}}
}

// hash adds its hash to a regular file that has none, provided that path still holds that version.
func (r *reader) hash(path string, f *found) {
	if f.State != audit.StateFile || f.SHA256 != "" {
		return
	}
	dir, name, err := r.locate(path)
	if err == nil {
		err = r.hashAt(dir, name, unix.O_NOFOLLOW, f)
	}
	f.noteFailure(err)
}

func (r *reader) hashAt(dir int, name string, flags int, f *found) error {
	flags |= unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(dir, name, flags|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) { // only its owner can read a file without moving its time of access
		fd, err = unix.Openat(dir, name, flags, 0)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	f.SHA256, err = r.hasher.Sum(fd, f.version)
	return err
}

func (f *found) noteFailure(err error) {
	if isAbsent(err) || errors.Is(err, unix.ELOOP) {
		err = hashing.ErrUnsteady
	}
	if err != nil {
		f.Unhashed, f.unsteady = audit.Text(err.Error()), errors.Is(err, hashing.ErrUnsteady)
	}
}

// A heldFile is an operand of a change, which the supervisor holds open meanwhile.
type heldFile struct {
	path, held string
	state      diag.FileState
}

// examineHeld returns what an operand is, with its hash.
func (r *reader) examineHeld(h heldFile) found {
	f := byMode(h.state.Mode, hashing.VersionFrom(h.state))
	if f.version.Size > maxHeldSize {
		f.noteFailure(errHeldSize)
	} else if f.State == audit.StateFile {
		f.noteFailure(r.hashAt(unix.AT_FDCWD, h.held, 0, &f))
	}
	return f
}
