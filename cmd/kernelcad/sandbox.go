package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/decide/advice"
	"ksupervise/decide/policy"
	"ksupervise/diag"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/mcpserver/wrap"
)

func init() { commands = append(commands, newSandboxCommand) }

func newSandboxCommand() *cobra.Command {
	status := &cobra.Command{Use: "status", Short: "Say whether sandbox mode is on, and what it enforces", Args: cobra.NoArgs, RunE: sandboxStatus}
	check := &cobra.Command{Use: "check <path>", Short: "Ask whether a path is allowed; exit 2 if it is not", Args: asInUsage, RunE: sandboxCheck}
	check.Flags().Bool("write", false, "ask about writing, not reading")
	addJSONFlag(status)
	addJSONFlag(check)
	return group("sandbox", "Show what sandbox mode enforces", status, check)
}

func sandboxStatus(cmd *cobra.Command, _ []string) error {
	network := fields{"outbound": "allowed", "loopback": "allowed"}
	status := fields{
		"enabled": guard != nil, "network": network, "telemetry": "per-user-setting", "docs": wrap.Docs,
		"diagnostics": []string{diag.PathDenied, diag.NetworkDenied, diag.CommandRefused},
	}
	lines := [][2]string{{"sandbox", "off (turn it on with --sandbox or " + policy.EnvSandbox + "=1)"}}
	if guard != nil {
		p, source := guard.Policy, "env"
		if sandboxByFlag(cmd) {
			source = "flag"
		}
		network["outbound"] = "refused"
		loopback := "allowed"
		if !p.AllowLoopback {
			loopback = "refused"
		}
		network["loopback"], network["allowConnect"] = loopback, p.AllowConnect
		tmp, cache, config := os.TempDir(), os.Getenv("KERNELCAD_CACHE_DIR"), os.Getenv("KERNELCAD_CONFIG_HOME")
		if resolved, err := filepath.EvalSymlinks(tmp); err == nil { // a long one is reached by a short link
			tmp = resolved
		}
		readOnly := slices.Concat(p.Read, p.Implicit)
		status["source"], status["workspaceRoot"], status["telemetry"] = source, p.Workspace, "forced-off"
		status["scratch"] = fields{"tmp": tmp, "cache": cache, "config": config}
		status["readOnlyRoots"], status["writableRoots"] = readOnly, p.Write
		status["protect"], status["hide"] = append([]string{}, p.Protect...), append([]string{}, p.Hide...)
		status["protectAutorun"], status["privateTmp"], status["watch"] = p.ProtectAutorun, p.PrivateTmp, p.Watch
		ifOn := func(on bool, text string) string { return map[bool]string{true: text}[on] }
		lines = [][2]string{
			{"sandbox", "on (" + source + ")"}, {"workspace", p.Workspace}, {"also writable", strings.Join(p.Write, " ")},
			{"protected", strings.Join(p.Protect, " ")}, {"autorun files", ifOn(p.GuardAutorun, "protected")},
			{"hidden", strings.Join(p.Hide, " ")}, {"/tmp", ifOn(p.PrivateTmp, "private")},
			{"scratch tmp", tmp}, {"scratch cache", cache}, {"scratch config", config},
			{"network", "refused"}, {"loopback", loopback}, {"exceptions", strings.Join(p.AllowConnect, " ")},
			{"telemetry", "forced off"}, {"read-only", strings.Join(readOnly, " ")},
		}
	}
	if wantsJSON(cmd) {
		return printJSON(cmd, status)
	}
	for _, line := range lines {
		if line[1] != "" {
			printLine(cmd, "%s: %s", line[0], line[1])
		}
	}
	return nil
}

func sandboxCheck(cmd *cobra.Command, args []string) (err error) {
	write, access := cmd.Flag("write").Value.String() == "true", "read"
	if write {
		access = "write"
	}
	answer := advice.Answer{Allowed: true, Reason: "sandbox mode is off"}
	if guard != nil {
		answer, err = guard.Check(args[0], write)
	} else {
		answer.Resolved, err = filepath.Abs(sandbox.Expand(args[0]))
	}
	switch {
	case err != nil:
		return err
	case wantsJSON(cmd):
		err = printJSONLine(cmd, struct {
			Sandbox bool   `json:"sandbox"`
			Access  string `json:"access"`
			advice.Answer
		}{guard != nil, access, answer})
	case !answer.Allowed:
		printLine(cmd, "REFUSED to %s %s: %s. %s", access, answer.Resolved, answer.Reason, answer.Hint)
	case guard == nil:
		printLine(cmd, "allowed to %s %s: %s", access, answer.Resolved, answer.Reason)
	default:
		printLine(cmd, "allowed to %s %s", access, answer.Resolved)
	}
	if err == nil && !answer.Allowed {
		return exitStatus(2)
	}
	return err
}
