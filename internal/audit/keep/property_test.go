package keep

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

// A vandal makes random changes, to so few names that they keep meeting.
type vandal struct {
	*run
	random *rand.Rand
	held   []*os.File
}

// name returns a path that leads through no link, as the supervisor's do.
func (v *vandal) name() string {
	name := v.w
	if v.random.IntN(15) == 0 {
		name += "/.kernelcad-sandbox"
	}
	for range 3 {
		name += "/" + []string{"a", "b", "c", "d\xff\n"}[v.random.IntN(4)]
		if stateOf(name).Mode&unix.S_IFMT != unix.S_IFDIR || v.random.IntN(4) == 0 {
			break
		}
	}
	return name
}

func (v *vandal) content() []byte {
	text := strconv.Itoa(v.random.IntN(4))
	if v.random.IntN(5) == 0 {
		text = large(text)
	}
	return []byte(text)
}

func (v *vandal) change() {
	a, b := v.name(), v.name()
	kind := stateOf(a).Mode & unix.S_IFMT
	switch n := v.random.IntN(20); {
	case n < 5 && (kind == 0 || kind == unix.S_IFREG):
		flags, data, hold := []int{os.O_TRUNC, os.O_APPEND}[n%2], v.content(), v.random.IntN(5) == 0
		v.do("write", a, "", func() error {
			file, err := os.OpenFile(a, os.O_WRONLY|os.O_CREATE|flags, 0o644)
			if _, _ = file.Write(data); err == nil && hold {
				v.held = append(v.held, file)
				v.open.Store(stateOf(a).Inode, true)
				return nil
			}
			return file.Close()
		})
	case n < 6 && len(v.held) > 0:
		_, _ = v.held[v.random.IntN(len(v.held))].Write(v.content())
	case n < 8:
		v.do("mkdir", a, "", func() error { return os.Mkdir(a, 0o755) })
	case n < 11:
		v.do("remove", a, "", func() error { return os.Remove(a) })
	case n < 14:
		v.do("rename", a, b, func() error { return unix.Rename(a, b) })
	case n < 15:
		harness.Must(v.t, v.try(diag.Event{Op: "rename", Path: a, To: b, Exchange: true}, func() error {
			return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
		}))
	case n < 17 && kind == unix.S_IFREG:
		v.do("link", a, b, func() error { return os.Link(a, b) })
	case n < 17 && v.random.IntN(3) == 0:
		v.do("mknod", a, "", func() error { return unix.Mkfifo(a, 0o640) })
	case n < 17:
		v.do("symlink", a, "", func() error { return os.Symlink(filepath.Base(b), a) })
	case n < 19 && kind != unix.S_IFLNK:
		mode := []uint32{0o700, 0o755, 0o1777, 0o555, 0o750, 0}[v.random.IntN(6)]
		v.do("chmod", a, "", func() error { return unix.Chmod(a, mode) })
	case kind == unix.S_IFREG:
		at := time.Unix(int64(1+v.random.IntN(1e6)), 0)
		v.do("utimes", a, "", func() error { return os.Chtimes(a, at, at) })
	}
}

func newVandal(t *testing.T, w string, random *rand.Rand, changes int) *vandal {
	v := &vandal{run: start(t, w, DefaultLimits), random: random}
	t.Cleanup(func() {
		for _, file := range v.held {
			_ = file.Close()
		}
	})
	for range changes {
		v.change()
	}
	return v
}

// firstName is the part of a listing that shows hard links. Once a restore has replaced
// a file, the restore of an earlier call cannot find it, to link a removed name to it again.
var firstName = regexp.MustCompile(`(?m) "[^"]*"$`)

// KSUPERVISE_SEEDS sets the number of seeds.
func TestRestoreGivesBackTheTreeExactly(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("KSUPERVISE_SEEDS"))
	if err != nil {
		seeds = 40
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := workspace(t), rand.New(rand.NewPCG(seed, 1))
			harness.Must(t, os.Mkdir(w+"/.kernelcad-sandbox", 0o755))
			newVandal(t, w, random, 60).end()
			trees := []string{listing(t, w)}
			v := newVandal(t, w, random, 0)
			for call := 1; call <= 3; call++ {
				v.call("start", call)
				for range 20 {
					v.change()
				}
				if seed%4 != 3 || call < 3 {
					v.call("end", call)
				}
				trees = append(trees, listing(t, w))
			}
			switch seed % 4 {
			case 0:
				h := v.end()
				undo := restore(t, h, Request{})
				wantTree(t, w, "restored", trees[0])
				if again := plan(t, h, Request{}); len(again.Steps) > 0 {
					t.Errorf("a second restore would %s %s", again.Steps[0].Action(), again.Steps[0].Path)
				}
				restore(t, undo, Request{})
				wantTree(t, w, "the restore restored", trees[3])
			case 1:
				for call, h := 3, v.end(); call > 0; call-- {
					restore(t, h, Request{Call: call})
					if got, want := listing(t, w), trees[call-1]; call == 3 {
						wantTree(t, w, "the last call restored", want)
					} else if firstName.ReplaceAllString(got, "") != firstName.ReplaceAllString(want, "") {
						t.Fatalf("call %d restored:\n%s\nwant:\n%s", call, got, want)
					}
				}
			case 2:
				h := v.end()
				for range 2 {
					_ = plan(t, h, Request{}).Apply(&failingLog{newLog(t, w), random.IntN(12)})
				}
				restore(t, h, Request{})
				wantTree(t, w, "restored after interruptions", trees[0])
			case 3:
				restore(t, v.kill(), Request{})
				wantTree(t, w, "restored after kill -9", trees[0])
			}
		})
	}
}
