package queue

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/origin"
)

// The bounds of one search.
const (
	maxSearchedLogs = 200
	maxFoundFiles   = 20
	maxEarlier      = 10
	maxComparedSize = 256 << 20
)

// A Search is the files whose name or hash matches some text, the last changed first.
type Search struct {
	Files []*FoundFile
	// Cut says that more files or older runs match.
	Cut bool
	// Unbelieved are logs that match, but are altered or untrusted.
	Unbelieved []*Item
}

// A FoundFile is a path, and what the last run that matched left there.
type FoundFile struct {
	Path audit.Text
	audit.Content
	Time    time.Time
	Last    *Item
	Outside bool // that run found this as somebody else's edit
	// Made is the making of that content, and Maker its run. Both are nil if no log here shows it.
	Made  *origin.Finding
	Maker *Item
	// Now is the hash of the file at that path now, if this account can read one.
	Now     audit.Text
	Earlier []*Item // other runs that changed the path, newest first
}

// Search finds files by a part of their path, or by the first 8 or more digits of their SHA-256.
func (q *Queue) Search(text string) (*Search, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	hash := strings.TrimSuffix(strings.TrimSpace(strings.TrimLeft(strings.TrimPrefix(text, "sha256"), ":")), "…")
	if len(hash) < 8 || strings.Trim(hash, "0123456789abcdef") != "" {
		hash = ""
	}
	s, byPath, items, searched := new(Search), map[audit.Text]*FoundFile{}, map[audit.Text]*Item{}, 0
	for _, item := range q.Items {
		items[item.File] = item
	}
	for _, log := range slices.Backward(q.Logs) {
		if text == "" || !log.MayName(text) && (hash == "" || !log.MayHold(hash)) {
			continue
		} else if searched++; searched > maxSearchedLogs {
			s.Cut = true
			break
		}
		found, believed, err := q.lastStates(log, text, hash)
		if item := items[log.File]; err != nil || !believed || item.Verdict.ExitStatus() == 1 {
			s.Unbelieved = append(s.Unbelieved, item)
			continue
		}
		for path, f := range found {
			f.Last = items[log.File]
			byPath[path] = later(byPath[path], f)
		}
	}
	s.Files = slices.SortedFunc(maps.Values(byPath), func(a, b *FoundFile) int { return b.Time.Compare(a.Time) })
	if len(s.Files) > maxFoundFiles {
		s.Files, s.Cut = s.Files[:maxFoundFiles], true
	}
	for _, f := range s.Files {
		if err := q.findMaker(f, items); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// later returns the later of two states of a path, of which the first may be nil. Runs overlap, so their order does not tell.
func later(known, other *FoundFile) *FoundFile {
	if known == nil {
		return other
	} else if other.Time.After(known.Time) {
		other.Earlier = append([]*Item{known.Last}, known.Earlier...)
		return other
	} else if len(known.Earlier) < maxEarlier {
		known.Earlier = append(known.Earlier, other.Last)
	}
	return known
}

// lastStates returns the last matching state of each path, going by the records that a log has signed.
func (q *Queue) lastStates(log *index.Log, text, hash string) (found map[audit.Text]*FoundFile, believed bool, err error) {
	h := history.New(0)
	v, err := audit.ReadEffects(string(log.File), q.Trust, func(r *audit.Record) error {
		if r.Seq <= log.Verdict.Signed {
			h.Take(r)
		}
		return nil
	})
	h.Finish()
	found = map[audit.Text]*FoundFile{}
	named := func(path audit.Text) bool {
		return strings.Contains(strings.ToLower(string(path)), text) && !h.Roots.IsScratch(string(path))
	}
	for _, version := range h.Versions {
		if named(version.Path) || hash != "" && strings.HasPrefix(string(version.SHA256), hash) {
			found[version.Path] = &FoundFile{Path: version.Path, Content: version.Content, Time: version.Time, Outside: version.Role == history.Outside}
		}
	}
	for _, fate := range h.Fates() {
		switch last := found[fate.Path]; {
		case !named(fate.Path) || fate.State == audit.StateDirectory || fate.Outside != nil && last != nil:
		case fate.Outcome == history.WasTemporary:
			delete(found, fate.Path)
		case last == nil || last.SHA256 != fate.SHA256: // it was removed, or has no hash
			found[fate.Path] = &FoundFile{Path: fate.Path, Content: fate.Content, Time: cmp.Or(last, &FoundFile{Time: cmp.Or(fate.First, h.Last)}).Time}
		}
	}
	return found, v.ExitStatus() != 1, err
}

// findMaker goes by content, so it also finds the run that made a file which a later one only moved.
func (q *Queue) findMaker(f *FoundFile, items map[audit.Text]*Item) error {
	if info, err := os.Lstat(string(f.Path)); err == nil && info.Mode().IsRegular() && info.Size() <= maxComparedSize {
		if now, err := origin.HashFile(string(f.Path), new(atomic.Int64)); err == nil {
			f.Now = now.SHA256
		}
	}
	if f.SHA256 == "" || f.Size == nil || f.Outside {
		return nil
	}
	// The last run comes first: others may have made the same content since, elsewhere.
	for _, among := range []func(*index.Log) bool{
		func(log *index.Log) bool { return log.File == f.Last.File },
		func(log *index.Log) bool {
			return log.Started.Before(f.Time) && items[log.File].Verdict.ExitStatus() != 1
		},
	} {
		answer := &origin.Answer{Size: *f.Size, SHA256: f.SHA256}
		logs := slices.DeleteFunc(slices.Clone(q.Logs), func(log *index.Log) bool { return !log.MayHold(string(f.SHA256)) || !among(log) })
		if err := answer.Search(logs, q.Trust); err != nil {
			return err
		}
		for _, made := range answer.Made {
			if f.Made == nil || made.Path == f.Path && f.Made.Path != f.Path {
				f.Made, f.Maker = made, items[made.Log]
			}
		}
		if f.Made != nil {
			break
		}
	}
	return nil
}
