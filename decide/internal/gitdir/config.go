package gitdir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/reopen"
	"ksupervise/internal/system"
)

// An Entry is one setting. Git gives the section and the last part of Key in lower case.
type Entry struct{ Key, Value string }

// maxFile bounds what is read of one of git's files.
const maxFile = 4 << 20

// gitTimeLimit ends a git that hangs, as on an included FIFO.
const gitTimeLimit = time.Minute

// ReadFile returns the content of one of git's small files. It refuses anything but a regular file.
func ReadFile(name string) ([]byte, error) {
	if info, err := os.Stat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is no regular file")
	}
	fd, err := reopen.At(unix.AT_FDCWD, name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), name)
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(text) > maxFile {
		return nil, errors.New("it is larger than 4 MiB")
	}
	return text, err
}

// Entries has git read the text of a configuration. It follows no include.
func Entries(text []byte) ([]Entry, error) {
	if len(text) == 0 {
		return nil, nil
	}
	return askGit(nil, text, "--file", "-", "--no-includes", "--list")
}

// askGit runs git config with only the variables in env, so that no other configuration counts.
func askGit(env []string, input []byte, args ...string) (entries []Entry, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeLimit)
	defer cancel()
	git := system.Command(ctx, nil, "git", append([]string{"config", "-z"}, args...)...)
	var complaint bytes.Buffer
	git.Env = append(append(git.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_DIR=/dev/null"), env...)
	git.Stdin, git.Stderr = bytes.NewReader(input), &complaint
	out, err := git.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 && complaint.Len() == 0 {
		return nil, nil // no key matched
	} else if ok {
		return nil, fmt.Errorf("git says: %.200s", strings.TrimSpace(complaint.String()))
	} else if err != nil {
		return nil, err
	}
	for item := range strings.SplitSeq(string(out), "\x00") {
		if key, value, _ := strings.Cut(item, "\n"); key != "" {
			entries = append(entries, Entry{key, value})
		}
	}
	return entries, nil
}
