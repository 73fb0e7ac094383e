package protect

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/reopen"
)

// plainFirstLine matches a script's first line that names an interpreter, and at most a short option such as -e.
var plainFirstLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^#![ \t]*\S*(/env\s+[\w.-]+|\s+-[a-zA-Z]{1,3})?\s*$`)
})

// refuseTellingScript fails if a hidden file is an executable script with more than that in its first line. The program
// makes an exec itself, and if it wins a race there, the kernel puts the line into the interpreter's arguments.
func refuseTellingScript(parent int, name, full string, stat *unix.Stat_t) error {
	if stat.Mode&0o111 == 0 {
		return nil
	}
	var head [256]byte // all that the kernel reads
	fd, err := reopen.At(parent, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err == nil {
		_, err = unix.Pread(fd, head[:], 0)
		unix.Close(fd)
	}
	if err != nil && unix.Faccessat(parent, name, unix.X_OK, 0) != nil { // the tree cannot run it either
		return nil
	}
	line, _, _ := bytes.Cut(bytes.TrimRight(head[:], "\x00"), []byte("\n"))
	if err != nil || bytes.HasPrefix(line, []byte("#!")) && !plainFirstLine().Match(line) {
		return fmt.Errorf("%s cannot be hidden while it is executable, because trying to run it could show its first line; run chmod a-x on it, or leave it out of the pattern", full)
	}
	return nil
}
