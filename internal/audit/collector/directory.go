package collector

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
)

// The collector's group may read all that it writes, apart from the key. Others may read nothing.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// New prepares a collector's directory and key. It sets the process's umask.
func New(c Config) (s *Server, err error) {
	unix.Umask(0o027)
	s = &Server{Config: c, accounts: map[uint32]*account{}}
	if s.host, err = os.Hostname(); err != nil || !isPlainName(s.host) {
		return nil, fmt.Errorf("the host's name, %q, cannot be the name of a directory", s.host)
	}
	if s.Dir, err = ownDirectory(c.Dir); err != nil {
		return nil, fmt.Errorf("cannot collect into %s: %w", c.Dir, audit.Cause(err))
	}
	if s.key, _, err = audit.MakeKey(cmp.Or(c.KeyFile, filepath.Join(s.Dir, "collector.key"))); err != nil {
		return nil, err
	}
	if err := s.layOut(); err != nil {
		return nil, fmt.Errorf("cannot collect into %s: %w", c.Dir, err)
	}
	return s, nil
}

// ownDirectory makes dir if need be, demands that it is out of the users' reach, and returns its real path.
func ownDirectory(dir string) (string, error) {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	} else if int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", errors.New("it belongs to another account, which could change the copies")
	} else if info.Mode()&0o027 != 0 {
		return "", errors.New("other accounts could read or change the copies; give it the mode 2750, and the reviewers' group")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// layOut makes what the directory holds besides runs.
func (s *Server) layOut() (err error) {
	if err := os.MkdirAll(s.hostDir(), dirMode); err != nil {
		return err
	}
	if s.lock, err = os.OpenFile(filepath.Join(s.hostDir(), "lock"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	} else if errors.Is(unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return fmt.Errorf("another collector of the host %s is using it", s.host)
	}
	// Reviewers add their sign-offs here, and cannot remove each other's. A chmod could lose the set-group-ID bit.
	unix.Umask(0)
	err = os.Mkdir(filepath.Join(s.Dir, audit.SignOffsDir), 0o770|fs.ModeSticky)
	if unix.Umask(0o027); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	public := filepath.Join(s.Dir, audit.CollectorKeyFile)
	if text, _ := os.ReadFile(public); len(text) == 0 {
		if err := os.WriteFile(public, []byte(audit.PublicPEM(s.Key())), fileMode); err != nil {
			return err
		}
	}
	s.numbers, err = s.openNumbering()
	return err
}

// Listen returns the socket at path, to which every user may connect. If systemd has passed one, it is that.
func Listen(path string) (*net.UnixListener, error) {
	if os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid()) && os.Getenv("LISTEN_FDS") == "1" {
		passed := os.NewFile(3, "the socket from systemd")
		defer passed.Close()
		listener, _ := net.FileListener(passed)
		if ours, ok := listener.(*net.UnixListener); ok && ours.Addr().String() == path {
			return ours, nil
		}
		return nil, fmt.Errorf("the socket that systemd passed is not %s", path)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if other, err := net.Dial("unix", path); errors.Is(err, unix.ECONNREFUSED) {
			_ = os.Remove(path) // left by a collector that was killed
		} else if err == nil {
			_ = other.Close()
		}
	}
	defer unix.Umask(unix.Umask(0o111))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", path, err)
	}
	return listener, nil
}
