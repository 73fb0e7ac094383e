package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/attest"
	"ksupervise/internal/audit/origin"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/signoff"
)

func newAuditAttest() *cobra.Command {
	r, file := &reviewer{everyRun: true}, ""
	cmd := &cobra.Command{
		Use:   "attest FILE [LOG…] -o OUT",
		Short: "Write a signed statement of where a file came from",
		Long: "Write a signed statement of the run that made FILE, with its programs and inputs, to send along with the file.\n" +
			"It is SLSA v1 provenance in a DSSE envelope, with the run's reason and sign-offs, and has no absolute paths.\n" +
			"`audit verify OUT FILE` checks it, and so does cosign.\n" +
			"Without a LOG, all your runs are searched, and the newest that made this content is taken.\n\n" +
			"Exit status: 0 written; 1 no intact log says that a run made the file, or that run lacks what --require asks for.",
		Example: "  ksupervise audit attest part.step -o part.step.intoto.json",
	}
	var o attestOptions
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "write the attestation to `OUT`, or with - to stdout")
	cmd.Flags().StringVar(&o.keyFile, "audit-key", "", "sign with the key in this `FILE` (default: your own)")
	cmd.Flags().BoolVar(&o.bundle, "bundle", false, "write a Sigstore bundle, for cosign's --bundle, and not a bare envelope")
	cmd.Flags().StringVar(&o.require, "require", "", "attest only a run in this `STATE`: approved, or approved-by-another than its own user")
	o.addFlags(cmd)
	withLogs := r.command(cmd, func() error { return r.attest(file, &o) }).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || o.output == "" {
			return errors.New("name the file and the attestation, as in `ksupervise audit attest part.step -o part.step.intoto.json`")
		}
		if o.require = strings.ToLower(o.require); cmd.Flags().Changed("require") && o.require != "approved" && o.require != "approved-by-another" {
			return fmt.Errorf("--require %q is neither approved nor approved-by-another", o.require)
		}
		if file = args[0]; o.keyFile != "" && len(r.keyFiles) == 0 {
			r.keyFiles = []string{o.keyFile}
			if _, err := os.Stat(audit.SiteCollectorKey); err == nil {
				r.keyFiles = append(r.keyFiles, audit.SiteCollectorKey)
			}
		}
		return withLogs(cmd, args[1:])
	}
	return cmd
}

type attestOptions struct {
	output, keyFile, require string
	bundle                   bool
	references
}

func (r *reviewer) attest(file string, o *attestOptions) error {
	output := o.output
	attested, _ := os.Stat(file) // hashing it reports an error
	if replaced, err := os.Stat(output); err == nil && os.SameFile(attested, replaced) {
		return fmt.Errorf("the attestation would replace %s itself; name another file with -o", file)
	}
	answer, err := hashWithProgress(file)
	if err != nil {
		return err
	}
	logs, err := r.indexed()
	if err == nil {
		err = answer.Search(logs, r.trust)
	}
	if err != nil {
		return err
	}
	r.status = 0
	statement, limits, err := r.statement(answer, o)
	if statement == nil {
		return err
	}
	key, err := audit.SigningKey(o.keyFile)
	if err != nil {
		return err
	}
	text, err := attest.Sign(statement, key)
	if err == nil && o.bundle {
		text, err = attest.Bundle(text, audit.PublicKey(key))
	}
	if err != nil {
		return err
	}
	write := func(out io.Writer) error { _, err := out.Write(text); return err }
	for _, limit := range limits {
		r.say("ksupervise: %s", limit)
	}
	if output == "-" {
		return write(r.out)
	} else if err := report.SaveAs("attestation", output, write); err != nil {
		return err
	}
	_, err = fmt.Fprintf(r.out, "Wrote %s: run %s made %s. Its recipient needs your public key, from `ksupervise audit key`.\n",
		audit.Text(output), review.ShortID(statement.Predicate.RunDetails.Metadata.InvocationID), answer.File)
	return err
}

// statement describes the newest run that made the file, has an intact log, and is as approved
// as is required. It also returns the limits to tell of. If there is no such run, it says why and returns nil.
func (r *reviewer) statement(answer *origin.Answer, o *attestOptions) (*attest.Statement, []string, error) {
	var unapproved []string
	for _, made := range answer.Made {
		if made.Integrity != audit.Intact {
			continue
		}
		run, item, unknown, err := r.signedRun(string(made.Log), &o.references)
		if err != nil {
			return nil, nil, err
		} else if item.Integrity != audit.Intact {
			r.tell(item.Verdict)
			continue
		} else if why := signoff.CheckApproved(item.SignOffs, o.require == "approved-by-another"); why != nil && o.require != "" {
			unapproved = append(unapproved, fmt.Sprintf("run %s made %s, but %v", item.ShortID, answer.File, why))
			continue
		}
		trust := r.trust
		trust.Head = item.Verdict.Head // that of the log which was signed off
		statement, err := attest.New(answer, made, trust)
		if err != nil {
			return nil, nil, err
		}
		return statement, slices.Concat(made.Limits, statement.AddReview(run, item.SignOffs, unknown)), nil
	}
	if len(unapproved) > 0 {
		r.refuse("%s; nothing was written", strings.Join(unapproved, "; "))
	} else {
		r.refuseToAttest(answer)
	}
	return nil, nil, nil
}

func (r *reviewer) refuseToAttest(answer *origin.Answer) {
	for _, v := range answer.Unbelieved {
		r.tell(v)
	}
	for _, f := range answer.Made {
		if f.Integrity != audit.Intact {
			r.say("ksupervise: %s names this content, but is %s: its run was killed, or is still going", f.Log, f.Integrity)
		}
	}
	r.refuse("no intact log says that a run made %s, so nothing was written; `ksupervise audit origin` tells what the logs know of it", answer.File)
}

// An attestationVerdict is what verify prints of an attestation.
type attestationVerdict struct {
	Attestation audit.Text `json:"attestation"`
	File        audit.Text `json:"file,omitempty"`
	Result      string     `json:"result"` // verified, mismatch or untrusted
	Key         string     `json:"key,omitempty"`
	Run         audit.Text `json:"run,omitempty"`
	SHA256      audit.Text `json:"sha256,omitempty"` // as attested
	Explanation string     `json:"explanation"`
	Review      []string   `json:"review,omitempty"` // of a verified one: its reason, sign-offs and limits
}

// verifyAttestation checks an envelope against the file, or against the one that it names if file is empty.
func (r *reviewer) verifyAttestation(envelope, file string) error {
	v := attestationVerdict{Attestation: audit.Text(envelope), Result: "untrusted", Explanation: attest.ErrUntrusted.Error()}
	statement, signer, err := attest.Open(envelope, r.trust.Keys)
	if err != nil && !errors.Is(err, attest.ErrUntrusted) {
		return err
	} else if err == nil {
		subject, run := statement.Subject[0], statement.Predicate.RunDetails.Metadata
		if file == "" {
			if file, err = findSubject(envelope, subject.Name); err != nil {
				return err
			}
		}
		found, err := hashWithProgress(file)
		if err != nil {
			return err
		}
		v.File, v.Key, v.Run, v.SHA256 = audit.Text(file), signer, run.InvocationID, subject.Digest["sha256"]
		v.Result, v.Explanation = "verified", fmt.Sprintf("%s is the file that run %s made on %s, signed with the trusted key %s", v.File, review.ShortID(v.Run), review.Stamp(run.FinishedOn), signer)
		if found.SHA256 != v.SHA256 {
			v.Result, v.Explanation = "mismatch", fmt.Sprintf("%s is not the attested file: its sha256 is %s, not %s", v.File, found.SHA256, v.SHA256)
		} else {
			v.Review = statement.Review()
		}
	}
	if v.Result != "verified" {
		r.status = 1
	}
	return r.print(v, func() string {
		return strings.Join(append([]string{fmt.Sprintf("%s: %s: %s", v.Attestation, v.Result, v.Explanation)}, v.Review...), "\n  ") + "\n"
	})
}

// findSubject looks for the attested file beside its envelope, and then from here.
func findSubject(envelope, name string) (string, error) {
	for _, dir := range []string{filepath.Dir(envelope), "."} {
		for _, candidate := range []string{name, filepath.Base(name)} {
			if info, err := os.Stat(filepath.Join(dir, candidate)); err == nil && info.Mode().IsRegular() && filepath.IsLocal(candidate) {
				return filepath.Join(dir, candidate), nil
			}
		}
	}
	return "", fmt.Errorf("%s attests %s, which is not beside it: name the file too", envelope, name)
}
