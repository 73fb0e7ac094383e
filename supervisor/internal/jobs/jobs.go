// Package jobs makes the supervisor stand in for the command towards its parent:
// signals are passed on, and when job control stops the command, the supervisor stops too.
package jobs

import (
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/wake"
)

const (
	// duplicateWindow is how soon after the original a relayed copy of a signal is taken for the same one.
	duplicateWindow = 250 * time.Millisecond
	// stopDelay lets the other tracees run their handlers for Ctrl-Z before the supervisor stops serving them.
	stopDelay = 100 * time.Millisecond
)

var relayed = []unix.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGXCPU,
	unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT,
}

// Control is the job control of one run. It belongs to the trace thread.
type Control struct {
	// Command is the command's process: 0 before it starts and after it ends.
	Command int
	// Post runs a function on the trace thread.
	Post func(func())
	// Quietly runs a function at a moment when the supervisor may safely be stopped.
	Quietly func(func())

	deliveries [32]delivery  // the latest of each signal to the command
	askedStop  time.Time     // when the supervisor itself got a signal to stop
	stopped    unix.Signal   // what has stopped the command; 0 while it runs
	begun      bool          // the stub has become the command
	early      []unix.Signal // what came before that
}

type delivery struct {
	at      time.Time
	relayed bool
}

// Catch catches the signals that are to be passed on, and returns where they arrive.
func Catch() <-chan os.Signal {
	signals := make(chan os.Signal, 32)
	ignored := proc.Status(os.Getpid()).Signals("SigIgn")
	for _, sig := range relayed {
		if !ignored.Has(sig) { // as under nohup, which the command then inherits
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// Relay passes the signals from Catch on to the command, until stop is called.
func (c *Control) Relay(signals <-chan os.Signal) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case sig := <-signals:
				c.Post(func() { c.relay(sig.(unix.Signal)) })
			case <-done:
				return
			}
		}
	}()
	// The signals stay caught, so that a late one cannot cut the audit log short.
	return func() { close(done) }
}

func isTerminalStop(sig unix.Signal) bool {
	return sig == unix.SIGTSTP || sig == unix.SIGTTIN || sig == unix.SIGTTOU
}

func (c *Control) relay(sig unix.Signal) {
	switch {
	case isTerminalStop(sig):
		c.askedStop = time.Now()
	case !c.begun && sig != unix.SIGCONT: // one of the stub's threads could take it, and end at exec
		c.early = append(c.early, sig)
		return
	}
	already := isTerminalStop(sig) && c.stopped != 0 || sig == unix.SIGCONT && c.stopped == 0
	if c.Command != 0 && !already {
		_ = unix.Kill(c.Command, sig)
	}
}

// Begin is called when the stub has become the command. It passes on the signals that waited for that.
func (c *Control) Begin() {
	if c.begun {
		return
	}
	c.begun, c.deliveries = true, [32]delivery{}
	for _, sig := range c.early {
		c.relay(sig)
	}
}

// IsDuplicate reports whether a signal that the command is about to get from outside
// the tree is the second of a pair. One that is sent to the whole process group, as
// Ctrl-C is, reaches the command twice: directly, and relayed.
func (c *Control) IsDuplicate(sig unix.Signal, sender int) bool {
	if !slices.Contains(relayed, sig) {
		return false
	}
	last, this := c.deliveries[sig], delivery{time.Now(), sender == os.Getpid()}
	if last.relayed != this.relayed && this.at.Sub(last.at) < duplicateWindow {
		c.deliveries[sig] = delivery{}
		return true
	}
	c.deliveries[sig] = this
	return false
}

// Stopped stops the supervisor too if job control has stopped the command, so that the
// shell sees it. A plain SIGSTOP is left alone: a tracee may be about to undo it.
func (c *Control) Stopped(pid int, sig unix.Signal) {
	if pid != c.Command || c.stopped != 0 {
		return
	}
	c.stopped = sig
	time.AfterFunc(stopDelay, func() {
		c.Post(func() {
			asked := time.Since(c.askedStop) < stopDelay+time.Second
			if c.stopped != 0 && (asked || isTerminalStop(c.stopped) && hasTerminal()) {
				c.askedStop = time.Time{}
				c.Quietly(func() { stopSelf(c.stopped) })
			}
		})
	})
}

// Continued notes that a process runs again.
func (c *Control) Continued(pid int) {
	if pid == c.Command {
		c.stopped = 0
	}
}

func hasTerminal() bool {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return err == nil && unix.Close(fd) == nil
}

// stopSelf returns when the process has been continued.
func stopSelf(sig unix.Signal) {
	var caught wake.Action
	if wake.SwapAction(sig, &wake.Action{}, &caught) == nil { // SIGSTOP has no handler to take away
		defer func() { _ = wake.SwapAction(sig, &caught, nil) }()
	}
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
}
