// Package queue is a reviewer's list of work. It joins what each log shows with what is known from
// outside it: who has signed it off, which programs the site knows, and which runs are missing.
package queue

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/complete"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/signoff"
)

// A Source says which logs are under review, and what they are judged by.
type Source struct {
	List func() ([]string, error)
	// Dirs are the directories of which List gives every log. Only there can a run be missing.
	Dirs []string

	Trust      audit.Trust
	Signers    *signoff.Signers
	SignOffDir string // empty: the one beside each log
	Known      KnownPrograms
	Witness    *complete.Witness // may be nil

	Index *index.Index
	// Done and Total count the logs that have been read, and that are to be.
	Done, Total atomic.Int64
}

// A Queue is the state of a review at one moment.
type Queue struct {
	*Source
	// Items are the gaps, and then the logs, oldest first.
	Items []*Item
	Logs  []*index.Log
	// Completeness is nil if there are no Dirs.
	Completeness *complete.Result

	book      *signoff.Book
	dirs      map[string]string // for the sign-offs, by the directory of a log
	witnessed map[audit.Text]audit.Verdict
}

// Empty returns a queue that knows nothing from outside the logs that it describes.
func Empty() *Queue { return &Queue{Source: new(Source), book: new(signoff.Book)} }

// Load reads all the logs, through the index.
func (s *Source) Load() (*Queue, error) {
	q := &Queue{Source: s, dirs: map[string]string{}, witnessed: map[audit.Text]audit.Verdict{}}
	paths, err := q.gather(func(paths []string, check *complete.Check) {
		s.Done.Store(0)
		s.Total.Store(int64(len(paths)))
		for i, log := range s.Index.Read(paths, s.Trust, &s.Done) {
			if log.Err != nil {
				log = index.Unreadable(paths[i], log.Err)
			}
			if q.Logs = append(q.Logs, log); s.Witness == nil {
				check.Add(&audit.Start{Run: log.Run, Host: log.Host, Serial: log.Serial}, log.Started, log.Verdict)
			}
		}
		if s.Witness != nil {
			q.verify(paths, check)
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(q.Logs, func(a, b *index.Log) int { return a.Started.Compare(b.Started) })
	if err := q.openBook(paths); err != nil {
		return nil, err
	}
	q.Items = q.Gaps()
	for _, log := range q.Logs {
		q.Items = append(q.Items, q.Describe(log))
	}
	return q, nil
}

// Prepare returns a queue without items, for one who reads each log anyway and then calls Describe.
func (s *Source) Prepare() (*Queue, error) {
	q := &Queue{Source: s, dirs: map[string]string{}, witnessed: map[audit.Text]audit.Verdict{}}
	paths, err := q.gather(func(paths []string, check *complete.Check) {
		if len(s.Dirs) > 0 || s.Witness != nil {
			q.verify(paths, check)
		}
	})
	if err != nil {
		return nil, err
	}
	return q, q.openBook(paths)
}

// gather has read take each log once, and finds the missing runs. It lists the logs
// a second time before it believes in a gap, since runs go on starting.
func (q *Queue) gather(read func(paths []string, check *complete.Check)) (all []string, err error) {
	check, seen := complete.New(q.Dirs, q.Trust, q.Witness), map[string]bool{}
	for range 2 {
		paths, err := q.List()
		if err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return seen[path] })
		for _, path := range paths {
			seen[path], all = true, append(all, path)
		}
		if read(paths, check); len(q.Dirs) == 0 {
			break
		}
		check.Freeze()
		if q.Completeness = new(check.Result()); len(q.Completeness.Missing) == 0 {
			break
		}
	}
	return all, nil
}

// verify has the check read each log itself, which is how it compares one with the witness.
func (q *Queue) verify(paths []string, check *complete.Check) {
	for _, path := range paths {
		if v, err := check.Read(path, q.Trust); err == nil && q.Witness != nil && v.Result == audit.Altered {
			q.witnessed[audit.Text(path)] = v
		}
	}
}

func (q *Queue) signOffDir(log string) string {
	if dir, known := q.dirs[filepath.Dir(log)]; known {
		return dir
	}
	return cmp.Or(q.SignOffDir, signoff.DirFor(filepath.Dir(log)))
}

func (q *Queue) openBook(logs []string) (err error) {
	for _, log := range logs {
		q.dirs[filepath.Dir(log)] = q.signOffDir(log)
	}
	dirs := slices.Collect(maps.Values(q.dirs))
	for _, dir := range q.Dirs {
		dirs = append(dirs, cmp.Or(q.SignOffDir, signoff.DirFor(dir)))
	}
	slices.Sort(dirs)
	q.Index.WithVerified(func(verified map[string]bool) { q.book, err = signoff.Open(slices.Compact(dirs), q.Signers, verified) })
	return err
}

// Warnings has a sentence for each sign-off that does not count.
func (q *Queue) Warnings() []string { return q.book.Problems }

// Doubts has a sentence for each reason, other than a gap, to doubt that all runs are here.
func (q *Queue) Doubts() []string {
	if q.Completeness == nil {
		return nil
	}
	problems := slices.DeleteFunc(slices.Clone(q.Completeness.Problems), func(problem string) bool {
		return slices.ContainsFunc(q.Completeness.Missing, func(gap complete.Gap) bool { return gap.Text == problem })
	})
	return append(problems, q.Completeness.Limits...)
}

// Sign signs off the items as they were when the queue was loaded, and returns the sign-off's file.
func (q *Queue) Sign(items []*Item, key *signoff.Key, meaning signoff.Meaning, comment string) (string, error) {
	var subjects []signoff.Subject
	var dirs []string
	for _, item := range items {
		name := cmp.Or(item.ShortID, item.File)
		switch {
		case item.Verdict.Running:
			return "", fmt.Errorf("run %s is still going, so it cannot be signed off yet", name)
		case !item.Signable():
			return "", fmt.Errorf("%s cannot be read, so it cannot be signed off", name)
		case meaning == signoff.Approved && item.IsGap():
			return "", errors.New("missing runs cannot be approved; sign them off as reviewed or rejected")
		case meaning == signoff.Approved && item.Verdict.ExitStatus() == 1:
			return "", fmt.Errorf("%s cannot be approved, since its log is %s; sign it off as reviewed or rejected", name, review.IntegrityConcern(item.Verdict)[0].Detail)
		}
		if subjects = append(subjects, item.Subject); !slices.Contains(dirs, item.signOffDir) {
			dirs = append(dirs, item.signOffDir)
		}
	}
	if len(items) == 0 {
		return "", errors.New("no run is chosen, so nothing was signed")
	}
	return q.Signers.Sign(key, meaning, comment, subjects, dirs)
}
