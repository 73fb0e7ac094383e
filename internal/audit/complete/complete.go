// Package complete finds runs whose logs are missing: by their serial numbers, and by what syslog was sent.
package complete

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/serial"
	"ksupervise/internal/files"
)

// A Result says whether a set of logs is complete.
type Result struct {
	Complete bool `json:"complete"`
	Runs     int  `json:"runs"`
	// Missing are the runs of which there is no log.
	Missing []Gap `json:"missing,omitempty"`
	// Problems has a sentence for each gap, and for anything else that makes the set incomplete.
	Problems []string `json:"problems,omitempty"`
	// Limits has a sentence for each thing that could not be checked.
	Limits []string `json:"limits,omitempty"`
}

// A Gap is either some consecutive serial numbers, or one run that a witness saw.
type Gap struct {
	First int64      `json:"first,omitempty"`
	Last  int64      `json:"last,omitempty"`
	Run   audit.Text `json:"run,omitempty"`
	Host  audit.Text `json:"host,omitempty"`
	Dir   audit.Text `json:"dir"`
	// Text is the gap's sentence among the Problems.
	Text string `json:"-"`
}

// A Check gathers logs. Make it before the logs are listed, so that every run that it expects has one by then.
type Check struct {
	dirs     []string // the real paths of the directories that are checked
	counters []serial.Counter
	witness  *Witness

	series     map[audit.Text]*series
	present    map[audit.Text]bool // by run id
	doubted    []doubted
	unnumbered int
	problems   []string
	frozen     bool
}

// A series is the runs that one counter has numbered.
type series struct {
	key       string
	host, dir audit.Text
	runs      map[int64]run
	last      int64 // the highest number that must be there
	counted   bool  // last comes from the counter itself
}

// A doubted is what a log that cannot be believed says of itself.
type doubted struct {
	run audit.Text
	audit.Serial
	result audit.Integrity
}

type run struct {
	id      audit.Text
	started time.Time
}

// New returns a check of the logs in and below some directories. The witness may be nil.
func New(dirs []string, trust audit.Trust, witness *Witness) *Check {
	c := &Check{witness: witness, series: map[audit.Text]*series{}, present: map[audit.Text]bool{}}
	for _, dir := range dirs {
		dir, _ = filepath.Abs(dir)
		resolved, _ := filepath.EvalSymlinks(dir) // it may have been deleted
		c.dirs = append(c.dirs, dir, cmp.Or(resolved, dir))
	}
	trusted := map[string]bool{}
	for _, key := range trust.Keys {
		trusted[audit.Fingerprint(key)] = true
	}
	c.counters = slices.DeleteFunc(serial.Counters(dirs...), func(counter serial.Counter) bool { return !trusted[counter.Key] })
	return c
}

func (c *Check) covers(dir audit.Text) bool {
	return slices.ContainsFunc(c.dirs, func(checked string) bool { return files.Under(string(dir), checked) })
}

// Add takes a log that has been verified. One that is altered or untrusted is not missing, but leaves the set incomplete.
func (c *Check) Add(start *audit.Start, started time.Time, v audit.Verdict) {
	if v.ExitStatus() == 1 && start.Run != "" {
		c.doubted = append(c.doubted, doubted{start.Run, start.Serial, v.Result})
	}
	if v.ExitStatus() == 1 || v.Signed == 0 || c.present[start.Run] {
		return
	}
	if c.present[start.Run] = true; start.Serial.Series == "" {
		c.unnumbered++
		return
	}
	id, number := audit.Text(v.Key)+start.Serial.Series, start.Serial.Number
	s := c.series[id]
	if s == nil {
		s = &series{key: v.Key, host: start.Host, dir: start.Serial.Dir, runs: map[int64]run{}}
		c.series[id] = s
	}
	if other, taken := s.runs[number]; taken {
		c.problems = append(c.problems, fmt.Sprintf("Runs %.8s and %.8s both have the number %d, so their counter was set back, and a missing run may not show.", other.id, start.Run, number))
	}
	if s.runs[number] = (run{start.Run, started}); !c.frozen {
		s.last = max(s.last, number)
	}
}

// Freeze says that logs added from now on may fill gaps, but open none. A listing of a
// directory can miss a log that is made meanwhile and yet show a later one; a second listing has it.
func (c *Check) Freeze() { c.frozen = true }

// Result returns what is missing from the logs added so far.
func (c *Check) Result() Result {
	r := Result{Runs: len(c.present), Problems: slices.Clone(c.problems)}
	for _, counter := range c.counters {
		id := audit.Text(counter.Key) + counter.Series
		if c.series[id] == nil && c.covers(counter.Dir) {
			c.series[id] = &series{key: counter.Key, host: counter.Host, dir: counter.Dir, runs: map[int64]run{}}
		}
		if s := c.series[id]; s != nil {
			s.last, s.counted = max(s.last, counter.Number), true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.series)) {
		s := c.series[id]
		taken := maps.Clone(s.runs)
		for _, d := range c.doubted {
			if _, isThere := taken[d.Number]; !isThere && audit.Text(s.key)+d.Series == id && d.Number > 0 && d.Number <= s.last {
				taken[d.Number] = run{id: d.run}
				r.Problems = append(r.Problems, fmt.Sprintf("Run number %d of %s has no log that can be believed: the one that says so is %s.", d.Number, s.name(), d.result))
			}
		}
		s.findGaps(&r, taken)
		if !s.counted && c.witness == nil {
			r.Limits = append(r.Limits, fmt.Sprintf("A run after number %d of %s would not be missed: its counter is not here. --witness can tell.", s.last, s.name()))
		}
	}
	witnessed := c.witness != nil && c.compareWithWitness(&r)
	if len(r.Problems) == 0 && slices.ContainsFunc(c.doubted, func(d doubted) bool { return !c.present[d.run] }) {
		r.Problems = append(r.Problems, "Some logs here cannot be believed.")
	}
	if c.unnumbered > 0 {
		r.Limits = append(r.Limits, fmt.Sprintf("%d of the logs have no serial number, so only a witness can tell whether one like them is missing.", c.unnumbered))
	}
	if len(c.series) == 0 && !witnessed {
		r.Problems = append(r.Problems, "No log here is numbered or witnessed, so it cannot be told whether one is missing.")
	}
	r.Complete = len(r.Problems) == 0
	return r
}

func (s *series) name() string {
	return fmt.Sprintf("%s (key %s, counted on %s)", s.dir, s.key, s.host)
}

func (s *series) findGaps(r *Result, taken map[int64]run) {
	previous := int64(0)
	numbers := slices.DeleteFunc(slices.Sorted(maps.Keys(taken)), func(n int64) bool { return n > s.last })
	for _, number := range append(numbers, s.last+1) {
		if number > previous+1 {
			text := fmt.Sprintf("Run number %d of %s is missing", number-1, s.name())
			if number > previous+2 {
				text = fmt.Sprintf("Runs number %d to %d of %s are missing", previous+1, number-1, s.name())
			}
			var neighbours []string
			for i, n := range []int64{previous, number} {
				if neighbour, ok := s.runs[n]; ok {
					neighbours = append(neighbours, fmt.Sprintf("%s %.8s (%s UTC)", []string{"after", "before"}[i], neighbour.id, neighbour.started.UTC().Format(time.DateTime)))
				}
			}
			if len(neighbours) > 0 {
				text += ": " + strings.Join(neighbours, " and ")
			}
			r.Missing, r.Problems = append(r.Missing, Gap{First: previous + 1, Last: number - 1, Host: s.host, Dir: s.dir, Text: text + "."}), append(r.Problems, text+".")
		}
		previous = number
	}
}

// String returns the result as lines for a terminal.
func (r Result) String() string {
	var text strings.Builder
	for _, problem := range r.Problems {
		text.WriteString("incomplete: " + problem + "\n")
	}
	if r.Complete {
		fmt.Fprintf(&text, "complete: no gap in the runs here (%d)\n", r.Runs)
	}
	for _, limit := range r.Limits {
		text.WriteString("note: " + limit + "\n")
	}
	return text.String()
}
