package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/files"
	"ksupervise/internal/grant"
	"ksupervise/internal/session"
)

// maxReason is the length of the longest reason for a grant, in bytes.
const maxReason = 2000

func newGrant() *cobra.Command {
	var read, write, connect []string
	var reason string
	cmd := &cobra.Command{
		Use:   "grant [RUN] --read PATH | --write PATH | --allow-connect ADDRESS --reason TEXT",
		Short: "Allow a running run one more path or address",
		Long: `Widen a run that is going on, at once and until it ends. The log says who
gave the grant, and why. The site's ceiling, --protect and --hide still hold.

RUN is the id that a refusal's hint gives. Without it, the grant goes to your
run in the workspace that holds the current directory.

The exit status is 0 if all was granted, and 125 if not.`,
		Example:               `  ksupervise grant --read /srv/vendor/motor.step --reason "the vendor's model for CR-114"`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if session.Supervised() {
				return errors.New("a grant cannot come from inside a run; ask the user to give it in another terminal")
			}
			request, err := newRequest(reason, read, write, connect)
			if err != nil {
				return err
			}
			run, err := chooseRun(args)
			if err != nil {
				return err
			}
			return sendRequest(cmd, run, request)
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&read, "read", nil, "a `PATH` that the run may also read (repeatable)")
	f.StringArrayVar(&write, "write", nil, "a `PATH` that it may also read and write (repeatable)")
	f.StringArrayVar(&connect, "allow-connect", nil, "an `ADDRESS` that it may connect to: HOST:PORT, IP[/BITS]:PORT or unix:PATH (repeatable)")
	f.StringVar(&reason, "reason", "", "why, as `TEXT` for the audit log (required)")
	return cmd
}

func newRequest(reason string, read, write, connect []string) (grant.Request, error) {
	r := grant.Request{Reason: strings.TrimSpace(reason), Login: loginName()}
	here, err := os.Getwd()
	complete := func(path string) string { // without cleaning it, which would misread "link/.."
		if home := os.Getenv("HOME"); home != "" && strings.HasPrefix(path+"/", "~/") {
			return home + path[1:]
		} else if filepath.IsAbs(path) {
			return path
		}
		return here + "/" + path
	}
	for _, path := range read {
		r.Grants = append(r.Grants, diag.Grant{Setting: "read", Value: complete(path)})
	}
	for _, path := range write {
		r.Grants = append(r.Grants, diag.Grant{Setting: "write", Value: complete(path)})
	}
	for _, address := range connect {
		if path, ok := strings.CutPrefix(address, "unix:"); ok && path != "" && path[0] != '@' {
			address = "unix:" + complete(path)
		}
		r.Grants = append(r.Grants, diag.Grant{Setting: "allow-connect", Value: address})
	}
	switch {
	case len(r.Grants) == 0:
		err = errors.New("nothing to grant; give --read, --write or --allow-connect")
	case slices.Contains(slices.Concat(read, write, connect), ""):
		err = errors.New("a path or address is empty")
	case r.Reason == "":
		err = errors.New("say why, for the audit log, with --reason TEXT")
	case len(r.Reason) > maxReason:
		err = fmt.Errorf("--reason is longer than %d bytes", maxReason)
	}
	return r, err
}

// loginName returns the user who logged in, if that is not the one whose account is in use.
func loginName() string {
	text, _ := os.ReadFile("/proc/self/loginuid")
	if uid, err := strconv.ParseInt(string(text), 10, 32); err != nil || int(uid) == os.Getuid() { // unset is 2^32-1
		return ""
	}
	if account, err := user.LookupId(string(text)); err == nil {
		return account.Username
	}
	return "uid " + string(text)
}

// chooseRun returns the run that args name, or else the one in the nearest workspace above the current directory.
func chooseRun(args []string) (*grant.Run, error) {
	state, err := audit.StateDir()
	if err != nil {
		return nil, err
	}
	all, err := grant.Running(state)
	if err != nil {
		return nil, err
	}
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	var fitting []grant.Run
	for _, run := range all {
		switch {
		case len(args) > 0:
			if strings.HasPrefix(strings.ToLower(args[0]), run.ID) {
				return &run, nil
			}
		case !files.Under(here, run.Workspace):
		case len(fitting) == 0 || len(run.Workspace) > len(fitting[0].Workspace):
			fitting = []grant.Run{run}
		case run.Workspace == fitting[0].Workspace:
			fitting = append(fitting, run)
		}
	}
	problem := "no run is going on in " + here
	switch {
	case len(fitting) == 1:
		return &fitting[0], nil
	case len(fitting) > 1:
		problem, all = "several runs are going on in "+fitting[0].Workspace, fitting
	case len(args) > 0:
		problem = "no run " + args[0] + " of yours is going on on this machine"
	}
	if len(all) == 0 {
		return nil, errors.New(problem + "; nothing was granted")
	}
	complain(errors.New(problem + "; nothing was granted. Name one of these, as in `ksupervise grant " + all[0].ID + " …`:"))
	for _, run := range all {
		fmt.Fprintln(os.Stderr, diag.Printable(fmt.Sprintf("  %s  since %s  in %s  %s", run.ID, run.Started.Format("Jan 2 15:04"), run.Workspace, run.Command)))
	}
	return nil, exitError(session.StatusFailed)
}

func sendRequest(cmd *cobra.Command, run *grant.Run, request grant.Request) error {
	answer, err := run.Send(request)
	if errors.Is(err, grant.ErrStopped) {
		fmt.Fprintf(cmd.OutOrStdout(), "The run %s is stopped. It takes the grant when it goes on, as after fg, if its policy allows that.\n", run.ID)
		return nil
	} else if err != nil {
		return err
	}
	for _, g := range answer.Given {
		fmt.Fprintln(cmd.OutOrStdout(), diag.Printable(fmt.Sprintf("Granted %s to the run %s (%s), until it ends.", g.Flag(), run.ID, run.Command)))
	}
	if slices.ContainsFunc(answer.Given, func(g diag.Grant) bool { return g.Setting != "allow-connect" && mayHoldProgram(g.Value) }) {
		fmt.Fprintln(cmd.OutOrStdout(), "A program there can be read, but not run. To run it, give the same flag to the next run.")
	}
	if answer.Failure != "" {
		return errors.New("not granted: " + answer.Failure)
	}
	return nil
}

func mayHoldProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 != 0
}
