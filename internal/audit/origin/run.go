package origin

import (
	"slices"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/review"
)

// A run is a log that has just been read and verified.
type run struct {
	start   audit.Start
	verdict audit.Verdict
	history *history.History // of the records that a trusted key has signed
	doubted []audit.Text     // the hashes of outputs in the other records
}

func load(path string, trust audit.Trust) (*run, error) {
	r := &run{history: history.New(0)}
	// The first pass says how much can be believed, and the second that the file stayed the same.
	first, err := audit.ReadFile(path, trust, nil)
	if err != nil {
		return nil, err
	}
	believed := first.Result == audit.Intact || first.Result == audit.Unsealed
	if believed {
		trust.Head = first.Head
	}
	r.verdict, err = audit.ReadEffects(path, trust, func(record *audit.Record) error {
		if record.Event == audit.RunStart {
			r.start = record.Start
		}
		if believed && record.Seq <= first.Signed {
			r.history.Take(record)
		} else if record.Event == audit.Output && len(r.doubted) < maxDoubted {
			r.doubted = append(r.doubted, record.SHA256)
		}
		return nil
	})
	if r.history.Finish(); r.verdict.ExitStatus() == 1 {
		r.history = history.New(0)
	}
	return r, err
}

// find returns the versions with that hash in a log, the last first.
func (s *search) find(log *index.Log, sha256 audit.Text) (findings []*Finding, err error) {
	r := s.loaded[log.File]
	if r == nil {
		if r, err = load(string(log.File), s.trust); err != nil {
			return nil, err
		} else if len(s.loaded) >= maxLoaded {
			clear(s.loaded)
		}
		s.loaded[log.File] = r
	}
	if slices.Contains(r.doubted, sha256) && !slices.Contains(s.Unbelieved, r.verdict) {
		s.Unbelieved = append(s.Unbelieved, r.verdict)
	}
	if limit := log.File.String() + " is too large to be searched to its end."; r.history.Cut && !slices.Contains(s.Limits, limit) {
		s.Limits = append(s.Limits, limit)
	}
	for _, v := range slices.Backward(r.history.Versions) {
		if v.SHA256 == sha256 {
			findings = append(findings, &Finding{
				Version: v, Run: r.start.Run, Log: log.File, Integrity: r.verdict.Result, User: review.User(&r.start), Host: r.start.Host,
				Command: review.CommandLine(r.start.Argv, r.start.ArgvCut), Workspace: r.start.Policy.Workspace, Limits: append(history.Limits(&r.start), v.Limits()...), run: r,
			})
		}
	}
	return findings, nil
}
