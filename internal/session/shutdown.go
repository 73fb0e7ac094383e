package session

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// killFollows is how long after SIGTERM or SIGHUP a SIGKILL is to be expected. Slurm waits 30 s.
const killFollows = time.Minute

// catchEndings keeps the signals that ask for an end from ending this process, and returns where they arrive.
func catchEndings() chan os.Signal {
	arrived := make(chan os.Signal, 3)
	for _, sig := range []os.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGINT} {
		if !signal.Ignored(sig) {
			signal.Notify(arrived, sig)
		}
	}
	return arrived
}

// watchShutdown has the log sealed in a hurry if the tree ends soon after such a
// signal, or if one or Ctrl-C comes while outputs are being hashed. With a grace,
// it also ends the tree that long after the signal. The caller closes ended
// when the tree has ended. The supervisor must already be passing signals on.
func (s *Session) watchShutdown(grace time.Duration, ended <-chan struct{}) {
	signal.Notify(s.terminated, unix.SIGTERM)
	arrived := s.endings
	select {
	case early := <-arrived: // the supervisor may have missed it
		_ = unix.Kill(os.Getpid(), early.(unix.Signal))
	default:
	}
	go func() {
		defer s.log.Hurry()
		var asked time.Time
		for {
			select {
			case sig := <-arrived:
				if sig == unix.SIGINT {
					continue
				}
				if asked = time.Now(); grace > 0 {
					time.AfterFunc(grace, s.Kill)
					return
				}
			case <-ended:
				if time.Since(asked) > killFollows {
					<-arrived
				}
				return
			}
		}
	}()
}
