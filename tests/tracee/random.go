package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// random prints the results of a seeded sequence of file operations, and the tree that they leave.
func random(seed int) {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	top, err := os.Getwd()
	must(err)
	deep := top + strings.Repeat("/p", 40) // so that ".." stays inside the workspace
	must(os.MkdirAll(deep, 0o755))
	must(os.Chdir(deep))
	pick := func(choices ...int) int { return choices[r.IntN(len(choices))] }
	name := func() string {
		parts := make([]string, pick(1, 1, 1, 1, 2, 2, 3))
		for i := range parts {
			parts[i] = []string{"a", "b", "c", "d", "e", "a", "b", "c", "d", "e", ".", ".."}[r.IntN(12)]
		}
		return []string{"", deep + "/"}[pick(0, 0, 0, 0, 1)] + strings.Join(parts, "/") + []string{"", "/"}[pick(0, 0, 0, 0, 0, 0, 1)]
	}
	held := []int{unix.AT_FDCWD, unix.AT_FDCWD, unix.AT_FDCWD, unix.AT_FDCWD, unix.AT_FDCWD, 999, 999}
	for i := range 2500 {
		dir, path, otherDir, other := pick(held...), name(), pick(held[:6]...), name()
		noFollow, mode := pick(0, unix.AT_SYMLINK_NOFOLLOW), uint32(pick(0o755, 0o755, 0o700, 0o750, 0o711, 0o555, 0o644))
		var detail any
		op := pick(0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
		switch op {
		case 0:
			flags := pick(unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_WRONLY|unix.O_TRUNC, unix.O_RDWR|unix.O_APPEND, unix.O_PATH) |
				pick(0, unix.O_CREAT, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL, unix.O_DIRECTORY) | pick(0, 0, unix.O_NOFOLLOW) | unix.O_NONBLOCK
			var fd int
			if fd, err = unix.Openat(dir, path, flags, mode); err == nil {
				_, _ = unix.Write(fd, []byte(path[len(path)-1:]))
				slot := pick(5, 6)
				unix.Close(held[slot])
				held[slot] = fd
			}
			detail = flags
		case 1:
			err = unix.Mkdirat(dir, path, mode|0o700)
		case 2:
			err = unix.Symlinkat(other, dir, path)
		case 3:
			err = unix.Unlinkat(dir, path, pick(0, 0, unix.AT_REMOVEDIR))
		case 4:
			err = unix.Renameat2(dir, path, otherDir, other, uint(pick(0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)))
		case 5:
			err = unix.Linkat(dir, path, otherDir, other, pick(0, unix.AT_SYMLINK_FOLLOW))
		case 6:
			var s unix.Stat_t
			err = unix.Fstatat(dir, path, &s, noFollow)
			detail = []any{s.Mode, s.Nlink}
		case 7:
			if strings.HasSuffix(strings.TrimRight(path, "/"), ".") {
				mode = 0o755 // or the run would lock itself out early
			}
			err = unix.Fchmodat(dir, path, mode, 0)
		case 8:
			err = unix.Fchownat(dir, path, pick(-1, os.Getuid(), 1), -1, noFollow)
		case 9:
			var s unix.Stat_t
			if err = unix.UtimesNanoAt(dir, path, []unix.Timespec{{Sec: 1}, {Sec: int64(i), Nsec: int64(pick(7, -5))}}, noFollow); err == nil {
				_ = unix.Fstatat(dir, path, &s, noFollow)
			}
			detail = s.Mtim
		case 10:
			err = unix.Truncate(path, int64(pick(0, 3, -1)))
		case 11:
			_, err = unix.Readlinkat(dir, path, make([]byte, 9))
		case 12:
			err = unix.Faccessat(dir, path, uint32(pick(unix.F_OK, unix.R_OK, unix.W_OK, unix.X_OK)), 0)
		case 13:
			err = []func(string, string, []byte, int) error{unix.Setxattr, unix.Lsetxattr}[pick(0, 1)](path, "user.k", []byte("v"), pick(0, unix.XATTR_CREATE))
		case 14:
			err = unix.Removexattr(path, "user.k")
		case 15:
			err = unix.Fchmod(pick(held[4:]...), mode|0o700)
		case 16:
			err = unix.Mknodat(dir, path, unix.S_IFIFO|mode, 0)
		}
		fmt.Println(strings.ReplaceAll(fmt.Sprintln(i, op, dir == unix.AT_FDCWD, path, other, detail, err), deep, "TOP"))
	}
	must(filepath.WalkDir(top+"/p", func(path string, _ fs.DirEntry, err error) error {
		var s unix.Stat_t
		statErr := unix.Lstat(path, &s)
		target, _ := os.Readlink(path)
		var content []byte
		if s.Mode&unix.S_IFMT == unix.S_IFREG {
			content, _ = os.ReadFile(path)
		}
		fmt.Println(strings.ReplaceAll(fmt.Sprintln(path, s.Mode, s.Nlink, target, string(content), err, statErr), top, "TOP"))
		return nil
	}))
}
