package recorder

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

// maxScript is the size of the largest script that gets a hash. The run waits for it.
const maxScript = 16 << 20

// origin appends whether root installed what a stopped process has just started: the program, and the
// script if the kernel started the program for one. A script's name says nothing of what it does.
func (f fields) origin(e *diag.Event, workspace string) fields {
	process := "/proc/" + strconv.Itoa(e.PID)
	f = f.flag("userProgram", !isInstalled(process+"/exe") || files.Under(e.Exe, workspace))
	script := scriptOf(process, e)
	if script == "" {
		return f
	}
	path := script
	if !filepath.IsAbs(path) {
		path = process + "/cwd/" + script
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return f.text("script", script)
	}
	defer file.Close()
	held := "/proc/self/fd/" + strconv.Itoa(int(file.Fd()))
	if resolved, err := os.Readlink(held); err == nil {
		script = resolved
	}
	if isInstalled(held) && !files.Under(script, workspace) {
		return f
	}
	f = f.text("script", script)
	hash := sha256.New()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxScript {
		return f
	} else if _, err := io.Copy(hash, io.LimitReader(file, maxScript)); err != nil {
		return f
	}
	return f.text("scriptSha256", hex.EncodeToString(hash.Sum(nil)))
}

// isInstalled reports whether only root can have written the file.
func isInstalled(path string) bool {
	var st unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_UID|unix.STATX_GID|unix.STATX_MODE, &st) == nil &&
		st.Uid == rootIDs().Uid && st.Mode&0o002 == 0 && (st.Gid == rootIDs().Gid || st.Mode&0o020 == 0)
}

// rootIDs has the numbers by which this process sees root. In a user namespace they are not 0, but those of /usr.
var rootIDs = sync.OnceValue(func() (system unix.Stat_t) {
	if unix.Stat("/usr", &system) != nil || int(system.Uid) == os.Geteuid() {
		return unix.Stat_t{}
	}
	return system
})

// scriptOf returns the script for which the kernel has started an interpreter, or "". The kernel then names
// the process after the script, and puts the script's path after the interpreter's and its one option.
func scriptOf(process string, e *diag.Event) string {
	if len(e.Argv) < 2 {
		return ""
	}
	name, _ := os.ReadFile(process + "/comm")
	isNamedAfter := func(path string) bool {
		base := filepath.Base(path)
		return base[:min(len(base), 15)] == string(bytes.TrimSuffix(name, []byte("\n")))
	}
	for _, arg := range e.Argv[1:min(len(e.Argv), 3)] {
		if isNamedAfter(arg) && beginsAsScript(process, arg) {
			return arg
		}
	}
	return ""
}

// beginsAsScript tells a script from an argument that merely has the program's.
func beginsAsScript(process, path string) bool {
	if !filepath.IsAbs(path) {
		path = process + "/cwd/" + path
	}
	return string(files.FirstBytes(path, 2)) == "#!"
}

// standardInput says what can feed the run through its standard input, or returns "" if nothing can.
func standardInput() string {
	var st unix.Stat_t
	if unix.Fstat(0, &st) != nil {
		return ""
	}
	switch kind := st.Mode & unix.S_IFMT; {
	case kind == unix.S_IFIFO:
		return "pipe"
	case kind == unix.S_IFSOCK:
		return "socket"
	case kind == unix.S_IFREG:
		return "file"
	case term.IsTerminal(0):
		return "terminal"
	}
	return ""
}
