package session

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/agent"
	"ksupervise/internal/agent/relay"
	"ksupervise/supervisor/keeper"
	"ksupervise/supervisor/machine"
	"ksupervise/supervisor/wall"
)

// An agentRun is what the run of a whole agent has beyond any other. This file starts it; agentoutput.go tells of its refusals.
type agentRun struct {
	plan  *agent.Plan
	relay *relay.Relay
	wall  *wall.Wall // the relay's
	agentOutput
}

// RunAgent is Run for a whole agent. It sets c.Argv itself.
func RunAgent(c Config, plan *agent.Plan) (int, error) {
	for _, name := range plan.KeyVariables() {
		_ = os.Unsetenv(name) // it fails only for a name that no variable has
	}
	c.Argv, c.agent = append([]string{plan.Profile.Program}, plan.Args...), &agentRun{plan: plan}
	c.Settings = c.Settings.Over(policy.Settings{Keep: true})
	defer c.agent.close()
	return Run(c)
}

// widen returns p with what the agent reads beside it, as far as the site allows. It fails if the model or its key must not be used under p.
func (a *agentRun) widen(c *Config, p *policy.Policy, program string) (*policy.Policy, error) {
	port := a.plan.URL.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[a.plan.URL.Scheme]
	}
	if model := net.JoinHostPort(a.plan.URL.Hostname(), port); !p.Permits(diag.Grant{Setting: "allow-connect", Value: model}) {
		return nil, fmt.Errorf("the site policy %s does not allow connections to the model at %s", p.Site, model)
	}
	var left []string
	settings := c.Settings
	settings.Read = slices.Clone(settings.Read)
	for _, name := range append(a.plan.Read(), ownPrograms()...) {
		if p.Readable(name) {
			continue
		} else if p.Permits(diag.Grant{Setting: "read", Value: name}) {
			settings.Read = append(settings.Read, name)
		} else {
			left = append(left, "the site policy keeps "+a.plan.Profile.Name+" from reading "+name)
		}
	}
	p, err := NewPolicy(settings, program)
	if err != nil {
		return nil, err
	}
	p.Warnings = append(p.Warnings, left...)
	return p, a.checkKeyIsSafe(p)
}

// ownPrograms returns this program and the kernelcad beside it, which `kernelcad install` names in an agent's settings.
func ownPrograms() []string {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	kernelcad := filepath.Join(filepath.Dir(self), "kernelcad")
	if _, err := os.Stat(kernelcad); err != nil {
		return []string{self}
	}
	return []string{self, kernelcad}
}

func (a *agentRun) checkKeyIsSafe(p *policy.Policy) error {
	for _, file := range a.plan.Trusted() {
		if p.Writable(file) {
			return fmt.Errorf("the sandbox could change %s, which says where the model's key is sent; keep it out of the workspace and of --write", file)
		}
	}
	for _, file := range a.plan.KeyFiles() {
		if p.Readable(file) {
			return fmt.Errorf("the sandbox could read %s, which holds the model's key; give a narrower --read", file)
		}
	}
	return nil
}

// startRelay comes before the supervisor's start, which must know the relay's address.
func (a *agentRun) startRelay(s *Session, m machine.Machine) (err error) {
	a.relay, err = relay.Start(relay.Config{
		URL: a.plan.URL, Key: a.plan.Key, Header: a.plan.Header,
		Start: func(readable, argv []string, attributes *os.ProcAttr) (_ *os.Process, err error) {
			if a.wall, err = wall.ReadOnly(m, readable); err != nil {
				return nil, err
			}
			return a.wall.Start(argv, attributes)
		},
	})
	if err == nil {
		s.places.Agent = decide.Agent{Relay: a.relay.Address, Launches: a.plan.Profile.Launches}
	}
	return err
}

// begin fills the agent's home, completes its command, and lets the relay take requests. If that fails, the run does not start.
func (a *agentRun) begin(s *Session, command *keeper.Command, out *printer) {
	program, _ := filepath.EvalSymlinks(command.Path) // it has been found
	args, variables, err := a.plan.Start(agent.Place{
		Program: program, Workspace: s.Policy.Workspace, Home: s.Policy.ScratchHome, Scratch: policy.Scratch, Relay: a.relay.URL, Token: a.relay.Token,
	})
	if err != nil {
		s.supervisor.Kill(err)
		return
	}
	// An agent talks to the terminal multiplexer that these name, which would run commands outside the sandbox for it.
	command.Env = setVariables(command.Env, map[string]string{"TMUX": "", "TMUX_PANE": "", "STY": "", "ZELLIJ": ""})
	command.Argv, command.Env = append(command.Argv[:1:1], args...), setVariables(command.Env, variables)
	out.toModel = a.tell
	a.relay.Serve(s.Record, s.supervisor.Kill)
}

// end comes when the tree is gone, and before the log is sealed.
func (a *agentRun) end(s *Session, out *printer) {
	out.release()
	if fault := a.relay.Close(); fault != "" {
		out.warn("the last request to the model at " + a.plan.URL.Host + " failed: " + fault)
	}
	if note := a.closingNote(s.log.ShortID()); note != "" {
		out.say("note", diag.Info, note)
	}
}

func (a *agentRun) close() {
	if a.relay != nil {
		a.relay.Close()
	}
	if a.wall != nil {
		a.wall.Close()
	}
}

// ErrNestedAgent is why an agent does not start inside a run.
var ErrNestedAgent = errors.New("an agent cannot be started inside another run, since its relay needs the network and the key")
