// Package origin finds, by content, the runs that made a file and those that made its inputs.
package origin

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/review"
)

const (
	// maxShown is how many of the runs that made the file itself, or only handled it, an answer has.
	maxShown = 5
	// maxFollowed bounds the inputs whose own origin is looked for.
	maxFollowed = 2000
	maxDepth    = 32
	maxDoubted  = 2000000
	// maxLoaded is how many logs are kept in memory at once.
	maxLoaded = 16
)

// An Answer says where a file came from.
type Answer struct {
	File   audit.Text `json:"file"`
	Size   int64      `json:"size"`
	SHA256 audit.Text `json:"sha256"`
	// Made has the newest runs that wrote this content. Seen has runs that only handled it, or in which somebody else had a hand in it.
	Made []*Finding `json:"made"`
	Seen []*Finding `json:"seen,omitempty"`
	// OlderLogs is how many more logs name the content, and were not read.
	OlderLogs int `json:"olderLogs,omitempty"`
	// Unbelieved are logs that name this content or an input's, but in no record that a trusted key has signed.
	Unbelieved []audit.Verdict `json:"unbelieved,omitempty"`
	Logs       int             `json:"logs"`
	Limits     []string        `json:"limits"`
}

// A Finding is a version of a file in the log of one run.
type Finding struct {
	*history.Version
	Run          audit.Text      `json:"run"`
	Log          audit.Text      `json:"log"`
	Integrity    audit.Integrity `json:"integrity"`
	User         audit.Text      `json:"user"`
	Host         audit.Text      `json:"host"`
	Command      audit.Text      `json:"command"`
	Workspace    audit.Text      `json:"workspace"`
	AgentCommand audit.Text      `json:"agentCommand,omitempty"`
	// ByAgent says that an agent wrote it by itself. Its inputs are then listed only if it is the file asked about.
	ByAgent       bool               `json:"byAgent,omitempty"`
	ToolCalls     []*history.Call    `json:"toolCalls,omitempty"`
	PossibleCalls []*history.Call    `json:"possibleCalls,omitempty"` // if the log does not say which call it was
	Programs      []*history.Program `json:"programs,omitempty"`
	Inputs        []*Input           `json:"inputs,omitempty"`
	Limits        []string           `json:"limits,omitempty"`

	run *run
}

// An Input is a file that a run read, and where that came from.
type Input struct {
	history.Input
	Origin *Finding `json:"origin,omitempty"`
	// Note says why there is no Origin, or what is odd about it.
	Note string `json:"note,omitempty"`
}

// HashFile returns an answer with only the file's size and hash. It counts the bytes read in done.
func HashFile(path string, done *atomic.Int64) (*Answer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", audit.Text(path), audit.Cause(err))
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(hash, counter{done}), file)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", audit.Text(path), audit.Cause(err))
	}
	return &Answer{File: audit.Text(path), Size: size, SHA256: audit.Text(hex.EncodeToString(hash.Sum(nil))), Made: []*Finding{}}, nil
}

type counter struct{ *atomic.Int64 }

func (c counter) Write(b []byte) (int, error) {
	c.Add(int64(len(b)))
	return len(b), nil
}

// A search reads and verifies each log that it answers from. The index only says which to read.
type search struct {
	*Answer
	holding  func(sha256 audit.Text) []*index.Log
	trust    audit.Trust
	loaded   map[audit.Text]*run
	followed map[versionKey]bool
	steps    int
}

// A versionKey is the same in two copies of one log.
type versionKey struct {
	run audit.Text
	seq int64
}

// Search completes the answer from the logs.
func (a *Answer) Search(logs []*index.Log, trust audit.Trust) error {
	s := search{Answer: a, holding: index.ByHash(logs), trust: trust, loaded: map[audit.Text]*run{}, followed: map[versionKey]bool{}}
	a.Logs = len(logs)
	a.Limits = []string{"What a run read is a candidate, not proof of use. A program may also use what it read in an earlier tool call, system files, its input stream and the network."}
	if a.Size == 0 {
		a.Limits = []string{"The file is empty, so its content does not tell it from any other empty file."}
		return nil
	}
	candidates := s.holding(a.SHA256)
	slices.SortStableFunc(candidates, func(a, b *index.Log) int { return b.Started.Compare(a.Started) })
	for _, log := range candidates {
		if len(a.Made) >= maxShown {
			a.OlderLogs++
			continue
		}
		findings, err := s.find(log, a.SHA256)
		if err != nil {
			return err
		}
		for _, f := range findings {
			if f.Role == history.Made && len(a.Made) < maxShown && s.first(f) {
				a.Made = append(a.Made, f)
			} else if f.Role != history.Made && len(a.Seen) < maxShown && s.first(f) {
				a.Seen = append(a.Seen, f)
			}
		}
	}
	for _, f := range a.Made {
		if err := s.addSources(f, 1); err != nil {
			return err
		}
	}
	return nil
}

// first reports whether the answer does not have f yet.
func (s *search) first(f *Finding) bool {
	key := versionKey{f.Run, f.Seq}
	defer func() { s.followed[key] = true }()
	return !s.followed[key]
}

func (s *search) addSources(f *Finding, depth int) error {
	sources := f.run.history.Sources(f.Version)
	f.ToolCalls, f.PossibleCalls, f.Programs, f.run = sources.Calls, sources.PossibleCalls, sources.Programs, nil
	if f.AgentCommand, f.ByAgent = sources.Command, sources.ByAgent; f.ByAgent && depth > 1 {
		return nil // all that the agent had read would be a candidate
	}
	for _, read := range sources.Inputs {
		in := &Input{Input: read}
		f.Inputs = append(f.Inputs, in)
		if err := s.follow(in, f, depth); err != nil {
			return err
		}
	}
	return nil
}

// follow finds the origin of an input of reader.
func (s *search) follow(in *Input, reader *Finding, depth int) error {
	if in.SHA256 == "" || in.Size != nil && *in.Size == 0 {
		return nil
	} else if s.steps++; s.steps > maxFollowed || depth > maxDepth {
		in.Note = "not followed: the chain is too long"
		return nil
	}
	origin, err := s.nearest(in, reader)
	switch {
	case origin == nil:
		in.Note = "no log here made it"
	case !s.first(origin):
		in.Note = fmt.Sprintf("its origin is run %s, shown elsewhere in this answer", review.ShortID(origin.Run))
	case origin.Role != history.Made:
		in.Origin = origin
	default:
		if in.Origin = origin; origin.Run != reader.Run && origin.Time.After(in.Read) {
			in.Note = "logged later than the read: the same content was made again, or the clocks differ"
		}
		return s.addSources(origin, depth+1)
	}
	return err
}

// nearest returns the last making of an input's content before it was read, or else the first after.
func (s *search) nearest(in *Input, reader *Finding) (best *Finding, err error) {
	logs := s.holding(in.SHA256)
	// The reader's own run comes first, then those that began before the read, then the later ones.
	distance := func(log *index.Log) (group int, gap time.Duration) {
		if gap = in.Read.Sub(log.Started); log.Run == reader.Run {
			return 0, 0
		} else if gap >= 0 {
			return 1, gap
		}
		return 2, -gap
	}
	slices.SortStableFunc(logs, func(a, b *index.Log) int {
		groupA, gapA := distance(a)
		groupB, gapB := distance(b)
		return cmp.Or(groupA-groupB, cmp.Compare(gapA, gapB))
	})
	for _, log := range logs {
		findings, err := s.find(log, in.SHA256)
		if err != nil {
			return nil, err
		}
		for _, f := range findings {
			// In one run a file may get its record after it was read, but never under another name.
			laterCopy := f.Run == reader.Run && f.Time.After(in.Read) && f.Path != in.Path
			if f.Role != history.Handled && !laterCopy && (f.Run != reader.Run || f.Seq != reader.Seq) {
				return f, nil
			}
		}
	}
	return nil, nil
}
