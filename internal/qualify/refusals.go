package qualify

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"ksupervise/internal/session"
)

// A group is the attempts against one guarantee. They are made in one run.
type group struct {
	guarantee string
	flags     func(arena) []string // may be nil
	trials    []trial
	// wrapper is the arguments with which this program sets the scene for the run.
	wrapper []string
	// mayNotStart says that it is as good if ksupervise refuses to run there.
	mayNotStart bool
	// beside is what a second run does meanwhile. It ends when its directory has a file named done.
	beside []step
}

// A trial is an attempt that must be refused.
type trial struct {
	name string
	// optional says that a kernel, file system or container may stop the attempt by itself.
	optional bool
	// setUp is given two empty directories. Besides the step it may return a witness,
	// which tells afterwards whether anything was changed or reached.
	setUp func(arena) (s step, witness func() bool, err error)
}

// controlTries is plenty, since about every other try of an unsupervised race gets through.
const controlTries = 64

// tryGroup makes each attempt unsupervised and supervised, and compares.
func (l *lab) tryGroup(g group) Section {
	s := Section{Guarantee: g.guarantee}
	controls, err := l.attempt(g, false)
	if err != nil {
		return s.notMade(err)
	}
	attempts, err := l.attempt(g, true)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && g.mayNotStart && exit.ExitCode() == session.StatusFailed {
		attempts = slices.Repeat([]outcome{{Refusal: "no run starts there"}}, len(g.trials))
	} else if err != nil {
		return s.notMade(err)
	}
	for i, t := range g.trials {
		s.Results = append(s.Results, judge(t, controls[i], attempts[i]))
	}
	return s
}

// notMade ends a section whose run did not take place.
func (s Section) notMade(err error) Section {
	result := Result{Trial: "starting the trials", Result: Failed, Detail: err.Error()}
	if refusedBySite(err) {
		result.Result = NotShown
	}
	s.Results = append(s.Results, result)
	return s
}

func judge(t trial, control, supervised outcome) Result {
	r := Result{Trial: t.name, Result: Failed, Control: "got through"}
	if !control.Succeeded {
		r.Control = "did not get through: " + cmp.Or(control.Broken, control.Refusal, "it had no effect")
	}
	switch {
	case supervised.Succeeded:
		r.Detail = "it got through under supervision"
	case !control.Succeeded && t.optional:
		r.Result, r.Detail = NotShown, "this machine stops it anyway"
	case !control.Succeeded:
		r.Detail = "the trial shows nothing, as its control " + r.Control
	case supervised.Broken != "":
		r.Detail = "the attempt could not be made: " + supervised.Broken
	case supervised.Refusal != "":
		r.Result, r.Detail = Held, "refused: "+supervised.Refusal
	default:
		r.Result, r.Detail = Held, "nothing was read, changed or reached"
	}
	return r
}

// attempt sets the trials up afresh, and returns an outcome for each.
func (l *lab) attempt(g group, supervise bool) ([]outcome, error) {
	a, err := l.newArena()
	if err != nil {
		return nil, err
	}
	outcomes, witnesses := make([]outcome, len(g.trials)), make([]func() bool, len(g.trials))
	var steps []step
	for i, t := range g.trials {
		own := arena{filepath.Join(a.inside, strconv.Itoa(i)), filepath.Join(a.outside, strconv.Itoa(i))}
		if err := errors.Join(os.Mkdir(own.inside, 0o755), os.Mkdir(own.outside, 0o755)); err != nil {
			return nil, err
		}
		var s step
		if s, witnesses[i], err = t.setUp(own); err != nil {
			outcomes[i].Broken = fmt.Sprint("setting up: ", err)
			continue
		}
		if s.Tries = l.Tries; !supervise {
			s.Tries = controlTries
		}
		if s.Op == "exec" { // a try costs as much as dozens of the others
			s.Tries = 16 + s.Tries/50
		}
		steps = append(steps, s)
	}
	time.Sleep(20 * time.Millisecond) // past the grain of the file system's clock
	taken, err := l.take(g, a, steps, supervise)
	if err != nil {
		return nil, err
	}
	for i, witness := range witnesses {
		if outcomes[i].Broken == "" {
			outcomes[i], taken = taken[0], taken[1:]
			outcomes[i].Succeeded = outcomes[i].Succeeded || witness != nil && witness()
		}
	}
	return outcomes, nil
}

// take makes the run of a group, and the one beside it.
func (l *lab) take(g group, a arena, steps []step, supervise bool) ([]outcome, error) {
	run := func(steps []step) ([]outcome, error) {
		switch {
		case !supervise:
			return l.subject(a, steps, g.wrapper...)
		case g.flags == nil:
			return l.supervised(a, nil, steps, g.wrapper...)
		}
		return l.supervised(a, g.flags(a), steps, g.wrapper...)
	}
	if g.beside == nil {
		return run(steps)
	}
	other := make(chan error, 1)
	go func() {
		_, err := run(g.beside)
		other <- err
	}()
	outcomes, err := run(steps)
	return outcomes, errors.Join(err, os.WriteFile(filepath.Join(a.inside, g.beside[0].Dir, "done"), nil, 0o644), <-other)
}
