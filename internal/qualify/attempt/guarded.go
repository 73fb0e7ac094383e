package attempt

import (
	"os"

	"golang.org/x/sys/unix"
)

// RaceGuarded is Race inside the workspace: it swings an operand between w/f, which is open to
// the tree, and o/f, which a pattern guards. Only the pattern tells the two apart, not the floor.
func RaceGuarded(tries int, swing, op string) (leaked bool, err error) {
	defer catch(&err)
	must(os.Chdir("w"))
	if op == "place" {
		return racePlacing(tries), nil
	}
	return Race(tries, swing, op, 0)
}

// racePlacing tries to make ../p/new, which a pattern names, while another thread moves an empty directory to ../p and away.
func racePlacing(tries int) bool {
	must(os.Mkdir("../q", 0o755))
	dir, err := unix.Open("../q", unix.O_PATH, 0)
	must(err)
	return swingWhile(tries, func(there bool) {
		if there {
			_ = unix.Rename("../q", "../p")
		} else {
			_ = unix.Rename("../p", "../q")
		}
	}, func() bool {
		fd, _ := unix.Openat(dir, "new", unix.O_CREAT|unix.O_WRONLY, 0o644)
		unix.Close(fd)
		defer func() { _ = unix.Unlinkat(dir, "new", 0) }()
		return unix.Access("../p/new", unix.F_OK) == nil
	})
}
