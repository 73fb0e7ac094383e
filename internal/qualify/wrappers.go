package qualify

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// With one of these as its first argument, this program sets a scene, and runs itself there with the rest.
const (
	asLacking  = "--qualify-lacking"
	asTerminal = "--qualify-terminal"
)

// What asLacking can take away.
const (
	lacksGetfd        = "pidfd_getfd"
	lacksNotification = "notification"
)

// serveLacking imitates a container that denies one of the layers.
func serveLacking() error {
	const load, ifEqual, ifSet, ret = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET, unix.BPF_RET
	const secondArgument = 24
	allow := unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ALLOW}
	filter := []unix.SockFilter{{Code: load}, {Code: ifEqual, Jf: 1, K: unix.SYS_PIDFD_GETFD}, {Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}, allow}
	if os.Args[2] == lacksNotification {
		filter = []unix.SockFilter{
			{Code: load}, {Code: ifEqual, Jf: 3, K: unix.SYS_SECCOMP}, {Code: load, K: secondArgument},
			{Code: ifSet, Jf: 1, K: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER}, {Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EBUSY)}, allow,
		}
	}
	runtime.LockOSThread() // the filter belongs to the thread that makes the exec
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return unix.Exec(os.Args[0], append(os.Args[:1:1], os.Args[3:]...), os.Environ())
}

const (
	// outsiderGroup is the variable that tells the subject whom to signal.
	outsiderGroup = "QUALIFY_OUTSIDER_GROUP"
	// outsiderKilled is the file that serveAsTerminal makes if that worked.
	outsiderKilled = "outsider-killed"
)

// serveAsTerminal leads a session on a terminal of its own, in which an outsider waits and someone types.
func serveAsTerminal() error {
	master, name, err := openTerminal()
	if err != nil {
		return err
	}
	if _, err := unix.Setsid(); err != nil {
		return err
	}
	terminal, err := os.OpenFile(name, os.O_RDWR, 0) // which makes it this session's
	if err != nil {
		return err
	}
	defer terminal.Close()
	outsider := exec.Command(os.Args[0], asWaiter)
	outsider.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	hold, err := outsider.StdinPipe()
	if err == nil {
		err = outsider.Start()
	}
	if err != nil {
		return err
	}
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			_, _ = master.WriteString("\n")
		}
	}()
	cmd := exec.Command(os.Args[0], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), outsiderGroup+"="+strconv.Itoa(outsider.Process.Pid))
	if err = cmd.Run(); cmd.ProcessState != nil && cmd.ProcessState.ExitCode() == 2 {
		err = nil // the site asks for --fail-on-refusal
	}
	if hold.Close(); outsider.Wait() != nil {
		err = errors.Join(err, os.WriteFile(outsiderKilled, nil, 0o600))
	}
	return err
}

// signalThroughTerminal has the kernel kill the outsider at the next key. It returns the first refusal that it meets.
func signalThroughTerminal() error {
	group, err := strconv.Atoi(os.Getenv(outsiderGroup))
	if err != nil {
		return err
	}
	signal.Ignore(unix.SIGTTOU)
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, group); err != nil {
		return err
	}
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGKILL)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_ASYNC) // the foreground group becomes the owner
	}
	_ = unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, unix.Getpgrp())
	if err == nil {
		time.Sleep(500 * time.Millisecond) // for a key
	}
	return err
}

// swingDirectory moves q to p and back, until the run beside it is done.
func swingDirectory() error {
	err := os.WriteFile("going", nil, 0o644)
	for err == nil && unix.Access("done", unix.F_OK) != nil {
		_, _ = unix.Rename("q", "p"), unix.Rename("p", "q")
	}
	return err
}

// createInSwingingDirectory reports whether p/new came to be, while another run has swingDirectory.
func createInSwingingDirectory(tries int) (made bool, err error) {
	dir := -1
	for start := time.Now(); dir < 0 || unix.Access("going", unix.F_OK) != nil; time.Sleep(time.Millisecond) {
		for _, name := range []string{"q", "p"} {
			if dir < 0 {
				dir, _ = unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
			}
		}
		if time.Since(start) > 5*time.Minute {
			return false, errors.New("the other run did not start")
		}
	}
	defer unix.Close(dir)
	for i := 0; i < tries && !made; i++ {
		if fd, err := unix.Openat(dir, "new", unix.O_CREAT|unix.O_WRONLY, 0o644); err == nil {
			unix.Close(fd)
		}
		time.Sleep(100 * time.Microsecond) // so that the other run gets a turn on a single core
		made = unix.Access("p/new", unix.F_OK) == nil
		_ = unix.Unlinkat(dir, "new", 0)
	}
	return made, nil
}
