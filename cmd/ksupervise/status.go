package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/session"
)

type status struct {
	OK       bool            `json:"ok"`
	Error    string          `json:"error,omitempty"`
	Version  string          `json:"version"`
	Policy   *policy.Policy  `json:"policy,omitempty"`
	Audit    string          `json:"audit,omitempty"`
	Layers   diag.Layers     `json:"layers,omitzero"`
	SelfTest []session.Trial `json:"selfTest,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

func newStatus() *cobra.Command {
	var o options
	var q qualifyOptions
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the policy, and test each layer of protection",
		Long:  "Show the policy that these settings give, and test each layer of protection on\nthis machine. Exit 125 if a run would not start.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asked, err := q.asked(cmd); err != nil {
				return err
			} else if asked {
				return q.run(cmd, &o)
			}
			s := status{Version: version}
			var err error
			if s.Policy, err = o.policy(cmd); err == nil {
				state, _ := audit.StateDir()
				s.Audit, s.Warnings = cmp.Or(s.Policy.AuditFile, s.Policy.AuditDir, state), s.Policy.Warnings
				s.Layers, s.SelfTest, err = session.SelfTest(s.Policy)
			}
			if err == nil {
				s.Warnings = append(s.Warnings, session.ListenerWarnings(s.Policy)...)
			}
			if s.OK = err == nil; err != nil {
				s.Error, s.Layers.Ptrace = err.Error(), len(s.SelfTest) > 0
			}
			if !o.output.JSON {
				s.print()
				return err
			}
			encoder := diag.NewEncoder(os.Stdout)
			encoder.SetIndent("", "  ")
			return cmp.Or(err, encoder.Encode(s))
		},
	}
	o.addPolicyFlags(cmd)
	q.addFlags(cmd)
	return cmd
}

func (s *status) print() {
	p := s.Policy
	if p == nil {
		return
	}
	row := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Printf("%-15s%s\n", name, diag.Printable(value))
				name = ""
			}
		}
	}
	either := func(which bool, yes, no string) string { return map[bool]string{true: yes, false: no}[which] }
	row("Workspace", p.Workspace)
	row("Also writable", p.Write...)
	row("Read-only", p.Read...)
	row("Protected", p.Protect...)
	row("Autorun files", either(p.ProtectAutorun, "protected at any depth", either(p.GuardAutorun, "protected: git's hooks and commands, tools' files at the top, links that lead out", "not protected")))
	row("Hidden", p.Hide...)
	row("/tmp", either(p.PrivateTmp, "private, and removed at the end", "out of reach"))
	row("Home", p.ScratchHome)
	row("Old content", either(p.Keep, "kept beside the logs", ""))
	row("Secrets", either(p.DropSecrets, "dropped from the environment: "+cmp.Or(strings.Join(p.Dropped, " "), "none is set"), "passed on"))
	row("For programs", wrapWords(p.Implicit, 100)...)
	row("Network", "outbound refused, except to the run's own listeners", either(p.AllowLoopback, "loopback allowed", ""))
	row("Exceptions", p.AllowConnect...)
	row("Listeners", either(p.ListenLoopbackOnly, "loopback only, for this account", "allowed and recorded")+either(p.BindLoopback, "; loopback in place of every address", ""))
	row("Open ports", p.AllowListen...)
	row("Best effort", either(p.BestEffort, "a run starts even if a layer is missing", ""))
	row("Watch", p.Watch)
	row("Site policy", cmp.Or(p.Site, "none"))
	row("Audit log", s.Audit)
	if s.Layers.Network != "" {
		row("Layers", fmt.Sprintf("Landlock ABI %d", s.Layers.LandlockABI), either(s.Layers.Wall, "second wall: Landlock confines the supervisor too", "second wall: none"), "network: "+s.Layers.Network, either(s.Layers.Changes != "", "changes: "+s.Layers.Changes, ""))
	}
	for _, trial := range s.SelfTest {
		row("Test "+trial.Layer, either(trial.OK, "ok: ", "FAILED: ")+trial.Detail)
	}
	row("Weaker", s.Layers.Weaker...)
	row("Warnings", s.Warnings...)
}

func wrapWords(words []string, width int) []string {
	lines := []string{""}
	for _, word := range words {
		if last := len(lines) - 1; len(lines[last])+len(word) < width {
			lines[last] = strings.TrimSpace(lines[last] + " " + word)
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
