package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/attest"
	"ksupervise/internal/audit/origin"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/review"
)

func newAuditAttest() *cobra.Command {
	r, file := &reviewer{everyRun: true}, ""
	cmd := &cobra.Command{
		Use:   "attest FILE [LOG…] -o OUT",
		Short: "Write a signed statement of where a file came from",
		Long: "Write a signed statement of the run that made FILE, with its programs and inputs, to send along with the file.\n" +
			"It is SLSA v1 provenance in a DSSE envelope, and has no absolute paths. `audit verify OUT FILE` checks it, and so does cosign.\n" +
			"Without a LOG, all your runs are searched, and the newest that made this content is taken.\n\n" +
			"Exit status: 0 written; 1 no intact log says that a run made the file.",
		Example: "  ksupervise audit attest part.step -o part.step.intoto.json",
	}
	output := cmd.Flags().StringP("output", "o", "", "write the attestation to `OUT`, or with - to stdout")
	keyFile := cmd.Flags().String("audit-key", "", "sign with the key in this `FILE` (default: your own)")
	withLogs := r.command(cmd, func() error { return r.attest(file, *output, *keyFile) }).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || *output == "" {
			return errors.New("name the file and the attestation, as in `ksupervise audit attest part.step -o part.step.intoto.json`")
		}
		if file = args[0]; *keyFile != "" && len(r.keyFiles) == 0 {
			r.keyFiles = []string{*keyFile}
		}
		return withLogs(cmd, args[1:])
	}
	return cmd
}

func (r *reviewer) attest(file, output, keyFile string) error {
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
	i := slices.IndexFunc(answer.Made, func(f *origin.Finding) bool { return f.Integrity == audit.Intact })
	if i < 0 {
		r.refuseToAttest(answer)
		return nil
	}
	statement, err := attest.New(answer, answer.Made[i], r.trust)
	if err != nil {
		return err
	}
	key, err := audit.SigningKey(keyFile)
	if err != nil {
		return err
	}
	text, err := attest.Sign(statement, key)
	if err != nil {
		return err
	}
	write := func(out io.Writer) error { _, err := out.Write(text); return err }
	for _, limit := range answer.Made[i].Limits {
		r.say("ksupervise: %s", limit)
	}
	if output == "-" {
		return write(r.out)
	} else if err := report.SaveAs("attestation", output, write); err != nil {
		return err
	}
	_, err = fmt.Fprintf(r.out, "Wrote %s: run %s made %s. Its recipient needs your public key, from `ksupervise audit key`.\n",
		audit.Text(output), review.ShortID(answer.Made[i].Run), answer.File)
	return err
}

func (r *reviewer) refuseToAttest(answer *origin.Answer) {
	for _, v := range answer.Unbelieved {
		r.tell(v)
	}
	for _, f := range answer.Made {
		r.say("ksupervise: %s names this content, but is %s: its run was killed, or is still going", f.Log, f.Integrity)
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
		v.Result, v.Explanation = "verified", fmt.Sprintf("%s is the file that run %s made on %s, signed with the trusted key %s", v.File, review.ShortID(v.Run), review.Stamp(run.StartedOn), signer)
		if found.SHA256 != v.SHA256 {
			v.Result, v.Explanation = "mismatch", fmt.Sprintf("%s is not the attested file: its sha256 is %s, not %s", v.File, found.SHA256, v.SHA256)
		}
	}
	if v.Result != "verified" {
		r.status = 1
	}
	return r.print(v, func() string { return fmt.Sprintf("%s: %s: %s\n", v.Attestation, v.Result, v.Explanation) })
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
