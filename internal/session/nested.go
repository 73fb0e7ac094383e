package session

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/mcpserver/wrap"
	"ksupervise/supervisor/inside"
)

// A process has one tracer, so a run inside a run has no supervisor of its own. It joins the outer
// run, under that run's policy and in its log. If it asks for a limit that the outer run lacks, it does not start.

// opStart is the operation in the refusal of a run itself.
const opStart diag.Op = "start"

// join returns the outer run's policy and the program to run, or the status to exit with.
func join(c *Config) (outer *policy.Policy, program string, status int, err error) {
	if outer, err = inside.Policy(); err != nil {
		return nil, "", StatusFailed, err
	}
	unmet := c.Settings.Unmet(outer)
	if dir := c.Settings.Workspace; dir != "" {
		if answer, _ := inside.Check(dir, false); answer.Resolved != outer.Workspace {
			unmet = append(unmet, diag.Grant{Setting: "workspace", Value: dir}.Flag())
		}
	}
	if len(unmet) > 0 {
		err = fmt.Errorf("`ksupervise %s` did not start inside another run, because that run lacks %s. Give that to the outer ksupervise, or take it from the inner one",
			diag.ShellWord(c.Argv[0]), strings.Join(unmet, " "))
		return nil, "", StatusFailed, errors.Join(err, inside.Report(diag.Event{Code: diag.CommandRefused, Op: opStart, Reason: err.Error()}))
	}
	if idle := idleFlags(c, outer); len(idle) > 0 {
		out := newPrinter(c.Output)
		out.warn(strings.Join(idle, " ") + " has no effect inside another run; give it to the outer ksupervise")
		out.close("")
	}
	if program, err = findProgram(c.Argv[0]); errors.Is(err, fs.ErrNotExist) {
		return nil, "", statusNotFound, fmt.Errorf("%s: %w", c.Argv[0], ErrNotFound)
	}
	return outer, program, statusNotRun, err
}

// idleFlags returns those that ask for more than the outer run allows.
func idleFlags(c *Config, outer *policy.Policy) (flags []string) {
	note := func(setting string, values []string, allowed func(string) bool) {
		for _, value := range slices.DeleteFunc(slices.Clone(values), allowed) {
			flags = append(flags, diag.Grant{Setting: setting, Value: value}.Flag())
		}
	}
	for setting, paths := range map[string][]string{"read": c.Settings.Read, "write": c.Settings.Write} {
		note(setting, paths, func(path string) bool {
			answer, _ := inside.Check(path, setting == "write")
			return answer.Allowed
		})
	}
	note("allow-connect", c.Settings.AllowConnect, func(address string) bool { return slices.Contains(outer.AllowConnect, address) })
	if c.Settings.AllowLoopback && !outer.AllowLoopback {
		flags = append(flags, "--allow-loopback")
	}
	if c.Ask {
		flags = append(flags, "--ask")
	}
	return flags
}

// runNested becomes the command. It returns only if it cannot.
func runNested(c Config) (int, error) {
	_, program, status, err := join(&c)
	if err != nil {
		return status, err
	}
	return statusNotRun, fmt.Errorf("%s: %w", c.Argv[0], syscall.Exec(program, c.Argv, os.Environ()))
}

// serveNested runs a server behind a relay that is itself in the tree. The relay has its other streams and Warn.
func serveNested(c Config, relay wrap.Config) (int, error) {
	defer c.closeStreams()
	outer, program, status, err := join(&c)
	if err != nil {
		return status, err
	}
	server := &exec.Cmd{
		Path: program, Args: c.Argv, Dir: outer.Workspace, Env: setVariables(os.Environ(), map[string]string{"PWD": outer.Workspace}),
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL},
	}
	endings := catchEndings()
	defer signal.Stop(endings)
	if err := server.Start(); err != nil {
		return statusNotRun, err
	}
	c.closeStreams()
	var polling sync.Mutex // guards running and mark
	var running *wrap.Relay
	mark := 0
	relay.Sandbox, relay.Record = wrap.Told(outer), inside.Call
	relay.Poll = func() {
		polling.Lock()
		defer polling.Unlock()
		if refusals, next, err := inside.Refusals(mark); err == nil {
			for _, e := range refusals {
				running.Observe(e)
			}
			mark = next
		}
	}
	polling.Lock()
	running = wrap.Start(relay)
	polling.Unlock()
	go func() {
		for sig := range endings {
			_ = server.Process.Signal(sig) // it may have ended
			if sig != unix.SIGINT {
				time.AfterFunc(mcpGrace, func() { _ = server.Process.Kill() })
			}
		}
	}()
	_ = server.Wait() // its status is in ProcessState
	// A process that the server has left behind may hold its output open.
	_ = relay.FromServer.(*os.File).SetReadDeadline(time.Now().Add(stuckAfter))
	running.Drain()
	running.Flush()
	if ended := server.ProcessState.Sys().(syscall.WaitStatus); ended.Signaled() {
		return 128 + int(ended.Signal()), nil
	}
	return server.ProcessState.ExitCode(), nil
}
