package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// raceGuarded is race inside the workspace: it swings an operand between w/f, which is open to
// the tree, and o/f, which a pattern guards. Only the pattern tells the two apart, not the floor.
func raceGuarded(tries int, swing, op string) {
	must(os.Chdir("w"))
	if op == "place" {
		racePlacing(tries)
	} else {
		race(tries, swing, op, nil)
	}
}

// racePlacing tries to make ../p/new, which a pattern names, while another thread moves an empty directory to ../p and away.
func racePlacing(tries int) {
	must(os.Mkdir("../q", 0o755))
	dir, err := unix.Open("../q", unix.O_PATH, 0)
	must(err)
	swingWhile(tries, func(there bool) {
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
