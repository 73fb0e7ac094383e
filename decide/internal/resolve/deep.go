package resolve

import (
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel cannot name a file whose path is longer than PATH_MAX. What matters for
// the decision is the root that it lies in, so we name it by the deepest directory
// above it that has a name, followed by tooDeep.
const tooDeep = "/…"

const (
	// climbLasts is how long the result of a climb is believed. Without this memory, a program that descends
	// one level at a time would cost a climb at each level. A stale name is safe. The tree moves directories only
	// among its writable roots, so it still lies in one; where patterns apply, nothing this deep can be changed;
	// and what an outsider has moved out of the roots, the supervisor's own Landlock rules keep it from.
	climbLasts = time.Second
	// maxDeepNames bounds the memory. Forgetting a directory costs a climb; forgetting a file fails fchmod on it.
	maxDeepNames = 1024
)

// An identity tells files apart even if an inode number is used again.
type identity struct {
	major, minor uint32
	inode        uint64
	born         unix.StatxTimestamp
}

type rememberedName struct {
	name string
	at   time.Time // when the climb was made
}

var deepNames = struct {
	sync.Mutex // guards known
	known      map[identity]rememberedName
}{known: map[identity]rememberedName{}}

func identify(dirfd int, name string) (identity, error) {
	var s unix.Statx_t
	err := unix.Statx(dirfd, name, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &s)
	return identity{s.Dev_major, s.Dev_minor, s.Ino, s.Btime}, err
}

func recall(dirfd int, name string) (rememberedName, bool) {
	id, err := identify(dirfd, name)
	deepNames.Lock()
	defer deepNames.Unlock()
	remembered, ok := deepNames.known[id]
	return remembered, ok && err == nil
}

func remember(dirfd int, relative string, name rememberedName) {
	id, err := identify(dirfd, relative)
	deepNames.Lock()
	defer deepNames.Unlock()
	if len(deepNames.known) >= maxDeepNames {
		clear(deepNames.known)
	}
	if err == nil {
		deepNames.known[id] = name
	}
}

// rememberDeepFile keeps the path of a file that the kernel may be unable to name.
// Unlike a directory, a file has no ".." to climb when it is later given by descriptor.
func rememberDeepFile(o *Object) {
	if o.open && !o.Is(unix.S_IFDIR) && (len(o.Path) >= unix.PathMax-len(deleted) || strings.Contains(o.Path, tooDeep+"/")) {
		remember(o.FD, "", rememberedName{name: o.Path})
	}
}

// rememberDeepParent spares a program that goes up one level at a time a climb at each level.
func rememberDeepParent(dir *Object) {
	if !strings.HasSuffix(dir.Path, tooDeep) {
		return
	}
	if name, ok := recall(dir.FD, ""); ok {
		remember(dir.FD, "..", name)
	}
}

// deepName names an object that the kernel cannot.
func deepName(o *Object) (string, error) {
	if !o.Is(unix.S_IFDIR) {
		if file, ok := recall(o.FD, ""); ok {
			return file.name, nil
		}
		return "", unix.ENAMETOOLONG
	}
	for _, relative := range []string{"", ".."} {
		if dir, ok := recall(o.FD, relative); ok && time.Since(dir.at) < climbLasts {
			remember(o.FD, "", dir)
			return dir.name, nil
		}
	}
	above, err := climb(o.FD)
	if err != nil {
		return "", err
	}
	remember(o.FD, "", rememberedName{above + tooDeep, time.Now()})
	return above + tooDeep, nil
}

// climb returns the path of the deepest directory above dirfd that the kernel can
// name. It takes long strides, and halves them whenever one goes far enough.
func climb(dirfd int) (string, error) {
	at, err := unix.FcntlInt(uintptr(dirfd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer func() { unix.Close(at) }()
	for stride := 1024; ; {
		above, err := unix.Openat(at, strings.Repeat("../", stride), unix.O_PATH|unix.O_CLOEXEC, 0)
		name := ""
		if err == nil {
			if name, err = kernelName(above); errors.Is(err, unix.ENAMETOOLONG) {
				unix.Close(at)
				at = above
				continue
			}
			unix.Close(above)
		}
		if stride /= 2; stride == 0 {
			return name, err
		}
	}
}
