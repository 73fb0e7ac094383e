package session

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// killFollows is how long after SIGTERM or SIGHUP a SIGKILL is to be expected. Slurm waits 30 s.
const killFollows = time.Minute

// watchShutdown has the log sealed in a hurry if the tree ends soon after such a
// signal, or if one or Ctrl-C comes while outputs are being hashed. With a grace,
// it also ends the tree that long after the signal. The caller closes ended
// when the tree has ended. Signals are caught from here on, so the supervisor
// must already be passing them on.
func (s *Session) watchShutdown(grace time.Duration, ended <-chan struct{}) {
	signal.Notify(s.terminated, unix.SIGTERM)
	arrived := make(chan os.Signal, 3)
	for _, sig := range []os.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGINT} {
		if !signal.Ignored(sig) {
			signal.Notify(arrived, sig)
		}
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
