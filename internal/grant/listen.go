package grant

import (
	"bufio"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Listener takes the requests for one run.
type Listener struct {
	dir  string
	bell *os.File
	done chan struct{}
}

// Listen makes a run known. It calls answer for one request at a time, with the name of who has made it.
func Listen(stateDir string, run Run, answer func(r Request, who string) Answer) (*Listener, error) {
	l := &Listener{dir: filepath.Join(hostDir(stateDir), run.ID), done: make(chan struct{})}
	err := os.MkdirAll(l.dir, 0o700)
	if err == nil {
		err = unix.Mkfifo(l.dir+"/"+bellFile, 0o600)
	}
	if err == nil {
		l.bell, err = os.OpenFile(l.dir+"/"+bellFile, os.O_RDWR, 0) // as its own writer, it never sees an end
	}
	if err == nil {
		err = save(l.dir+"/"+descriptionFile, nil, strconv.Itoa(run.PID), run.Workspace, run.Command)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(l.dir))
	}
	go func() {
		defer close(l.done)
		for names := bufio.NewScanner(l.bell); names.Scan(); {
			file := filepath.Join(l.dir, filepath.Base(names.Text()))
			var r Request
			// Whoever removes a request has it: we to answer it, or its maker to withdraw it.
			if info, err := load(file, &r.Grants, &r.Reason, &r.Login); err == nil && os.Remove(file) == nil {
				a := answer(r, who(info.Sys().(*syscall.Stat_t).Uid, r.Login))
				_ = save(file+answerSuffix, a.Given, a.Failure) // its maker says if none comes
			}
		}
	}()
	return l, nil
}

// Close takes no more requests, and waits for one that is being answered.
func (l *Listener) Close() {
	_ = l.bell.Close()
	<-l.done
	_ = os.RemoveAll(l.dir)
}

func who(uid uint32, login string) string {
	name := "uid " + strconv.Itoa(int(uid))
	if account, err := user.LookupId(strconv.Itoa(int(uid))); err == nil {
		name = account.Username + " (" + name + ")"
	}
	if login != "" {
		name += ", logged in as " + login
	}
	return name
}
