package supervisor

import (
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// echoWindow is how soon after the original a relayed copy of a signal is taken for the same one.
	echoWindow = 250 * time.Millisecond
	// stopDelay lets the other tracees run their handlers for Ctrl-Z before the supervisor stops serving them.
	stopDelay = 100 * time.Millisecond
)

var relayed = []unix.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGXCPU,
	unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT,
}

// jobControl makes the supervisor stand in for the command towards its parent. It belongs to the trace thread.
type jobControl struct {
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

// relaySignals passes the supervisor's signals on to the command, until the result is called.
func (s *Supervisor) relaySignals() (stop func()) {
	signals := make(chan os.Signal, 32)
	ignored := readStatus(os.Getpid()).mask("SigIgn")
	for _, sig := range relayed {
		if ignored&(1<<(sig-1)) == 0 { // as under nohup, which the command then inherits
			signal.Notify(signals, sig)
		}
	}
	done := make(chan struct{})
	go func() {
		for {
			select {
			case sig := <-signals:
				s.mail.post(func() { s.relay(sig.(unix.Signal)) })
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

func (s *Supervisor) relay(sig unix.Signal) {
	switch {
	case isTerminalStop(sig):
		s.jobs.askedStop = time.Now()
	case !s.jobs.begun && sig != unix.SIGCONT: // one of the stub's threads could take it, and end at exec
		s.jobs.early = append(s.jobs.early, sig)
		return
	}
	already := isTerminalStop(sig) && s.jobs.stopped != 0 || sig == unix.SIGCONT && s.jobs.stopped == 0
	if s.tree.main != 0 && !already {
		_ = unix.Kill(s.tree.main, sig)
	}
}

// begin passes on the signals that waited for the command.
func (s *Supervisor) begin() {
	s.jobs.begun, s.jobs.deliveries = true, [32]delivery{}
	for _, sig := range s.jobs.early {
		s.relay(sig)
	}
}

// isEcho reports whether a signal that t is about to get is the second of a pair.
// One sent to the whole process group, as Ctrl-C is, reaches the command twice:
// directly, and relayed.
func (s *Supervisor) isEcho(t *task, sig unix.Signal) bool {
	if t.pid != s.tree.main || !slices.Contains(relayed, sig) {
		return false
	}
	sender := t.sender()
	if s.tree.tasks[sender] != nil {
		return false
	}
	last, this := s.jobs.deliveries[sig], delivery{time.Now(), sender == os.Getpid()}
	if last.relayed != this.relayed && this.at.Sub(last.at) < echoWindow {
		s.jobs.deliveries[sig] = delivery{}
		return true
	}
	s.jobs.deliveries[sig] = this
	return false
}

// groupStopped stops the supervisor too if job control stopped the command, so that
// the shell sees it. A plain SIGSTOP is left alone: a tracee may be about to undo it.
func (s *Supervisor) groupStopped(t *task, sig unix.Signal) {
	if t.pid != s.tree.main || s.jobs.stopped != 0 {
		return
	}
	s.jobs.stopped = sig
	time.AfterFunc(stopDelay, func() {
		s.mail.post(func() {
			asked := time.Since(s.jobs.askedStop) < stopDelay+time.Second
			if s.jobs.stopped != 0 && (asked || isTerminalStop(s.jobs.stopped) && hasTerminal()) {
				s.jobs.askedStop = time.Time{}
				stopSelf(s.jobs.stopped)
			}
		})
	})
}

func (s *Supervisor) continued(t *task) {
	if t.pid == s.tree.main {
		s.jobs.stopped = 0
	}
}

func hasTerminal() bool {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return err == nil && unix.Close(fd) == nil
}

// stopSelf returns when the process has been continued.
func stopSelf(sig unix.Signal) {
	var caught sigaction
	if swapAction(sig, &sigaction{}, &caught) == nil { // SIGSTOP has no handler to take away
		defer func() { _ = swapAction(sig, &caught, nil) }()
	}
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
}
