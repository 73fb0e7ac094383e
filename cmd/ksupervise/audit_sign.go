package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/pages"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/recorder"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/signoff"
)

// signer holds the flags that say who signs.
type signer struct{ keyFile, name string }

func (s *signer) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.keyFile, "ssh-key", "", "sign with the SSH key in this `FILE`; a public key, if an agent holds the private one")
	cmd.Flags().StringVar(&s.name, "name", "", "your `NAME` among the signers (default: the first that they have for the key)")
}

func newAuditSign() *cobra.Command {
	r := &reviewer{everyRun: true}
	cmd := &cobra.Command{
		Use:   "sign LOG… --meaning MEANING --ssh-key FILE",
		Short: "Sign runs off as reviewed, approved or rejected",
		Long: "Sign runs off with your SSH key. The sign-off holds your name, its meaning, the time, the comment and each log's last hash,\n" +
			"so a log that changes is unsigned again. A directory stands for all its runs that pass the filters, apart from those still going.",
		Example: `  ksupervise audit sign 3f2a91c0 --meaning approved --comment "CR-17 checked" --ssh-key ~/.ssh/id_ed25519`,
	}
	var (
		refs   references
		filter queue.Filter
		who    signer
	)
	meaningText := cmd.Flags().String("meaning", "", "what you say of the runs, as a `MEANING`: reviewed, approved or rejected")
	comment := cmd.Flags().String("comment", "", "a `TEXT` that is signed too; a rejection needs one")
	missing := cmd.Flags().Bool("missing", false, "sign off the gaps among a directory's runs, and not the runs")
	who.addFlags(cmd)
	refs.addFlags(cmd)
	addFilterFlags(cmd, &filter)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || *meaningText == "" || who.keyFile == "" {
			return errors.New("name the runs, the meaning and your key, as in `ksupervise audit sign 3f2a91c0 --meaning reviewed --ssh-key ~/.ssh/id_ed25519`")
		}
		return nil
	}
	return r.withJSON(r.addJobFlag(cmd), func() error {
		meaning, err := signoff.ParseMeaning(*meaningText)
		if err != nil {
			return err
		}
		q, items, err := r.loadQueue(cmd.Flags().Args(), &refs, filter)
		if err != nil {
			return err
		}
		items = slices.DeleteFunc(items, func(item *queue.Item) bool {
			if item.Verdict.Running && len(q.Dirs) > 0 && !*missing {
				r.say("ksupervise: run %s is still going, and is left out", item.ShortID)
				return true
			}
			return item.IsGap() != *missing
		})
		key, err := q.Signers.Identify(who.keyFile, who.name, recorder.User())
		if err != nil {
			return err
		}
		file, err := q.Sign(items, key, meaning, *comment)
		if err != nil {
			return err
		}
		own := len(slices.DeleteFunc(slices.Clone(items), func(item *queue.Item) bool { return !signoff.IsOwnRun(key.Name, key.Account, item.Who) }))
		if own > 0 {
			r.say("ksupervise: %d of these runs are your own, and their sign-off is marked so", own)
		}
		what := map[bool]string{false: "run", true: "gap"}[*missing]
		return r.print(map[string]any{"file": audit.Text(file), "name": key.Name, "meaning": meaning, "runs": len(items), "ownRuns": own}, func() string {
			return fmt.Sprintf("Signed off %s as %s, in the name of %s: %s\n", review.Count(len(items), what), meaning, key.Name, audit.Text(file))
		})
	})
}

func newAuditReview() *cobra.Command {
	r := &reviewer{everyRun: true}
	cmd := &cobra.Command{
		Use:   "review [LOG…]",
		Short: "Review runs and sign them off, in a browser",
		Long: "Serve the reviewer's pages until Ctrl-C: what needs attention, a search by file, each run and tool call, and signing.\n" +
			"They are on loopback, for your account only. Open the address that is printed.",
		Example: "  ksupervise audit review --ssh-key ~/.ssh/id_ed25519 /var/lib/ksupervise-collector",
	}
	var (
		refs references
		who  signer
	)
	port := cmd.Flags().Uint16("port", 0, "listen on this `PORT`, as for ssh -L (default: any free one)")
	who.addFlags(cmd)
	refs.addFlags(cmd)
	return r.withJSON(r.addJobFlag(cmd), func() error {
		source, err := r.source(cmd.Flags().Args(), &refs)
		if err != nil {
			return err
		}
		var key *signoff.Key
		if who.keyFile != "" {
			if key, err = source.Signers.Identify(who.keyFile, who.name, recorder.User()); err != nil {
				return err
			}
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, unix.SIGTERM)
		defer stop()
		server, err := pages.Listen(source, key, int(*port))
		if err != nil {
			return err
		} else if err := r.print(map[string]any{"url": server.URL()}, func() string { return server.URL() + "\n" }); err != nil {
			return err
		}
		r.say("Open that address in your browser. Ctrl-C ends the review.")
		return server.Serve(ctx)
	})
}

// signedRun reads a run's log again, and returns it with its sign-offs and the programs that nobody vouches for.
func (r *reviewer) signedRun(log string, refs *references) (*review.Run, *queue.Item, []review.UserProgram, error) {
	one := &reviewer{trust: r.trust, logs: []string{log}}
	source, err := one.source(nil, refs)
	if err != nil {
		return nil, nil, nil, err
	}
	q, err := source.Prepare()
	if err != nil {
		return nil, nil, nil, err
	}
	r.warnOfSignOffs(q)
	run, err := review.LoadOutline(log, r.trust, func(*audit.Record) {})
	if err != nil {
		return nil, nil, nil, err
	}
	return run, q.Describe(index.Of(run)), source.Known.Unknown(run.UserPrograms()), nil
}
