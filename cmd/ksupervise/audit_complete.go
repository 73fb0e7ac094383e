package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/attest"
	"ksupervise/internal/audit/complete"
	"ksupervise/internal/qualify"
)

// extendVerify adds to verify the checks that are not about single logs: of a whole directory, and of an attestation.
func (r *reviewer) extendVerify(cmd *cobra.Command) *cobra.Command {
	cmd.Use = "verify [LOG… | --complete [DIR…] | ATTESTATION [FILE] | REPORT…]"
	cmd.Long += "\n\nWith --complete or --witness, the status is also 1 if a run is missing from the directories, or if that cannot be told.\n" +
		"Given an attestation, verify checks its signature and the file, which it looks for beside the attestation unless you name it.\n" +
		"Given reports of `status --qualify`, it checks their signatures; the status is also 1 if one says that the machine did not qualify."
	whole := cmd.Flags().Bool("complete", false, "also fail if a run is missing, going by serial numbers")
	witnesses := cmd.Flags().StringArray("witness", nil, "as --complete, and compare with the heads in this syslog or journal `FILE` (repeats)")
	verifyLogs := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		*whole = *whole || len(*witnesses) > 0
		envelope := slices.IndexFunc(args, attest.IsEnvelope)
		switch {
		case slices.ContainsFunc(args, qualify.IsReport):
			return r.verifyQualifications(cmd, args)
		case !*whole && envelope < 0:
			return verifyLogs(cmd, args)
		case cmd.Flags().Changed("head"):
			return errors.New("--head belongs to one log, not to a directory or an attestation")
		case envelope >= 0 && (*whole || len(args) > 2):
			return errors.New("an attestation is checked by itself, as in `ksupervise audit verify ATTESTATION FILE`")
		}
		r.open(cmd)
		if r.trust, err = audit.LoadTrust(r.keyFiles); err != nil {
			return err
		}
		if *whole {
			err = r.verifyComplete(args, *witnesses)
		} else {
			err = r.verifyAttestation(args[envelope], append(args, "")[1-envelope])
		}
		if err = cmp.Or(err, r.out.Flush()); err == nil && r.status != 0 {
			return exitError(r.status)
		}
		return err
	}
	return cmd
}

func (r *reviewer) verifyComplete(args, witnesses []string) (err error) {
	var witness *complete.Witness
	if len(witnesses) > 0 {
		if witness, err = complete.ReadWitness(witnesses); err != nil {
			return err
		}
	}
	dirs := args
	if len(args) == 0 {
		own, err := r.logDir()
		if err != nil {
			return err
		}
		dirs = []string{own}
	}
	result, err := r.checkComplete(dirs, len(args) == 0 && r.dir == "", witness, r.printVerdict)
	if err != nil {
		return err
	}
	if !result.Complete {
		r.status = 1
	}
	return r.print(result, result.String)
}

// checkComplete reads all logs in dirs, and gives visit what reading each gave.
func (r *reviewer) checkComplete(dirs []string, onlyOwn bool, witness *complete.Witness, visit func(string, audit.Verdict, error) error) (result complete.Result, err error) {
	check, read := complete.New(dirs, r.trust, witness), map[string]bool{}
	for range 2 { // see Freeze
		if r.logs, err = listForCompleteness(dirs, onlyOwn); err != nil {
			return result, err
		}
		for i, path := range r.logs {
			if read[path] {
				continue
			}
			read[path] = true
			stop := r.showReading(i)
			v, err := check.Read(path, r.trust)
			stop()
			if err := visit(path, v, err); err != nil {
				return result, err
			}
		}
		if check.Freeze(); check.Result().Complete {
			break
		}
	}
	return check.Result(), nil
}

// listForCompleteness differs from findLogs in that a directory may have no log left.
func listForCompleteness(dirs []string, onlyOwn bool) (logs []string, err error) {
	if onlyOwn {
		return audit.Own(dirs[0])
	}
	for _, dir := range dirs {
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("cannot read the directory of logs %s: %w", dir, audit.Cause(err))
		}
		found, err := audit.Find([]string{dir}, "")
		if err != nil && !errors.Is(err, audit.ErrNoLog) {
			return nil, err
		}
		logs = append(logs, found...)
	}
	return logs, nil
}
