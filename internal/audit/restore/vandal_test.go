package restore

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/tests/harness"
)

// A vandal makes random changes, to so few names that they keep meeting. It knows what really happened to each file.
type vandal struct {
	*run
	random     *rand.Rand
	useScratch bool
	held       []*os.File
	flying     []int
	calls      int
	truth      map[uint64]*truth // by inode
	edits      []string          // the texts that were written from outside
}

type truth struct {
	written, emptied bool
	call             int  // that last wrote it
	edited           bool // it holds text from outside
	replaced         bool // it was replaced from outside, or is the replacement
}

func newVandal(t *testing.T, w string, random *rand.Rand, useScratch bool) *vandal {
	v := &vandal{run: start(t, w), random: random, useScratch: useScratch, truth: map[uint64]*truth{}}
	t.Cleanup(v.closeAll)
	harness.Must(t, view.Walk(w, func(name string, _ fs.FileMode) error {
		o, err := view.Stat(name)
		if err == nil && o.IsFile() {
			v.hold(name, o.Inode)
		}
		return err
	}))
	return v
}

func (v *vandal) closeAll() {
	for _, file := range v.held {
		_ = file.Close()
	}
	v.held = nil
}

func (v *vandal) about(name string) *truth { return v.hold(name, audittest.State(name).Inode) }

// hold returns the truth about a file. The file is held from now on, so that no other gets its number.
func (v *vandal) hold(name string, inode uint64) *truth {
	if v.truth[inode] == nil {
		v.truth[inode] = new(truth)
		o, err := view.Look(name)
		harness.Must(v.t, err)
		v.t.Cleanup(o.Close)
	}
	return v.truth[inode]
}

// name returns a path that leads through no link, as the supervisor's do.
func (v *vandal) name() string {
	name := v.w
	if v.useScratch && v.random.IntN(12) == 0 {
		name += "/.kernelcad-sandbox"
	}
	for range 3 {
		name += "/" + []string{"a", "b", "c", "d\xff\n"}[v.random.IntN(4)]
		if audittest.State(name).Mode&unix.S_IFMT != unix.S_IFDIR || v.random.IntN(4) == 0 {
			break
		}
	}
	return name
}

// text returns a line that no other file has.
func (v *vandal) text() string {
	text := fmt.Sprintf("caf\xe9 %x", v.random.Uint64())
	if v.random.IntN(8) == 0 {
		text = large(text)
	}
	return text + "\n"
}

func (v *vandal) wrote(t *truth) {
	if t.written, t.call = true, 0; len(v.flying) > 0 {
		t.call = v.flying[v.random.IntN(len(v.flying))]
	}
}

func (v *vandal) write(name string, flags int) {
	e, hold := audittest.Change("create", name), v.random.IntN(5) == 0
	if audittest.State(name).Mode != 0 {
		e.Op, e.Truncates = "write", flags == os.O_TRUNC
	}
	var file *os.File
	v.Do(e, func() (err error) {
		file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND|flags, 0o644)
		return err
	})
	if file == nil {
		return
	}
	t := v.about(name)
	if v.wrote(t); e.Truncates {
		t.emptied, t.edited = true, false
	}
	_, err := file.WriteString(v.text())
	if harness.Must(v.t, err); hold {
		v.held = append(v.held, file)
	} else {
		harness.Must(v.t, file.Close())
	}
}

func (v *vandal) useHeld() {
	i := v.random.IntN(len(v.held))
	var st unix.Stat_t
	_, err := v.held[i].WriteString(v.text())
	harness.Must(v.t, errors.Join(err, unix.Fstat(int(v.held[i].Fd()), &st)))
	if v.wrote(v.truth[st.Ino]); v.random.IntN(3) == 0 {
		harness.Must(v.t, v.held[i].Close())
		v.held = slices.Delete(v.held, i, i+1)
	}
}

func (v *vandal) change() {
	a, b := v.name(), v.name()
	var st unix.Stat_t
	if errors.Is(unix.Lstat(a, &st), unix.EACCES) || errors.Is(unix.Lstat(b, &st), unix.EACCES) {
		return // the supervisor could not resolve it either
	}
	kind := audittest.State(a).Mode & unix.S_IFMT
	switch n := v.random.IntN(24); {
	case n < 6 && (kind == 0 || kind == unix.S_IFREG):
		v.write(a, []int{os.O_TRUNC, 0}[n%2])
	case n < 7 && len(v.held) > 0:
		v.useHeld()
	case n < 10 && kind == 0:
		v.do("mkdir", a, "", func() error { return os.Mkdir(a, 0o755) })
	case kind == 0 && v.random.IntN(6) == 0:
		v.do("mknod", a, "", func() error { return unix.Mkfifo(a, 0o640) })
	case kind == 0 && v.random.IntN(4) == 0:
		v.do("symlink", a, "", func() error { return os.Symlink("to-"+filepath.Base(b), a) })
	case kind == 0:
	case n < 12:
		v.do("remove", a, "", func() error { return os.Remove(a) })
	case n < 17:
		v.do("rename", a, b, func() error { return unix.Rename(a, b) })
	case n < 18:
		e := audittest.Rename(a, b)
		e.Exchange = true
		v.Do(e, func() error { return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) })
	case n < 20 && kind == unix.S_IFREG:
		v.do("link", a, b, func() error { return os.Link(a, b) })
	case n < 22 && kind != unix.S_IFLNK:
		mode := []uint32{0o700, 0o755, 0o1777, 0o555, 0o750, 0}[v.random.IntN(6)]
		v.do("chmod", a, "", func() error { return unix.Chmod(a, mode) })
	case n < 23 && kind != unix.S_IFLNK:
		v.do("xattr", a, "", func() error { return unix.Setxattr(a, "user.note", fmt.Append(nil, v.random.IntN(9)), 0) })
	case kind == unix.S_IFREG:
		at := time.Unix(int64(1+v.random.IntN(1e6)), 0)
		v.do("utimes", a, "", func() error { return os.Chtimes(a, at, at) })
	}
	if v.random.IntN(40) == 0 {
		time.Sleep(12 * time.Millisecond) // the tracker's background work then meets the next changes
	}
}

// nextCall starts or ends a tool call. Up to three are in flight at once.
func (v *vandal) nextCall() {
	if i := v.random.IntN(3); i < len(v.flying) {
		v.call("end", v.flying[i])
		v.flying = slices.Delete(v.flying, i, i+1)
	} else {
		v.calls++
		v.call("start", v.calls)
		v.flying = append(v.flying, v.calls)
	}
}

// editByHand changes a file that the run has written, as somebody else would.
func (v *vandal) editByHand() {
	name := v.name()
	state := audittest.State(name)
	if state.Mode&unix.S_IFMT != unix.S_IFREG || state.Mode&0o600 != 0o600 || !v.about(name).written || v.about(name).edited {
		return
	}
	// A person is slower than the tracker: by now it has hashed the file, or watches it.
	if v.nextCall(); v.random.IntN(2) == 0 && len(v.held) == 0 {
		v.write(name, 0)
		sum := string(audit.HashOf([]byte(content(name, ""))))
		if len(v.held) > 0 {
			v.nextCall()
		}
		harness.Eventually(v.t, "the hash", func() bool { return strings.Contains(content(v.Path(), ""), sum) })
	}
	if v.timesHeld(state.Inode) > 1 {
		return // a close could then be the run's own, until the last one tells
	}
	text, old := fmt.Sprintf("by hand %x\n", v.random.Uint64()), v.about(name)
	if v.random.IntN(3) == 0 {
		if os.WriteFile(name+"~", []byte(content(name, "")+text), 0o644) != nil {
			return
		}
		harness.Must(v.t, os.Rename(name+"~", name))
		old.replaced, v.about(name).replaced = true, true
	} else {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
		harness.Must(v.t, err)
		_, err = file.WriteString(text)
		harness.Must(v.t, errors.Join(err, file.Close()))
	}
	if v.about(name).edited, v.edits = true, append(v.edits, text); len(v.held) > 0 {
		v.nextCall()
	}
}

func (v *vandal) timesHeld(inode uint64) (n int) {
	for _, file := range v.held {
		var st unix.Stat_t
		if harness.Must(v.t, unix.Fstat(int(file.Fd()), &st)); st.Ino == inode {
			n++
		}
	}
	return n
}
