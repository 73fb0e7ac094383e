package tracker

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/hashing"
)

const (
	// maxInputs bounds the inputs that wait for their hash, and those that are remembered.
	maxInputs = 20000
	// maxSums bounds the hashes that are kept in case the run reads those files.
	maxSums = 4096
	// maxEditedSize is the largest file that is hashed before the run first edits it in place.
	maxEditedSize = 4 << 20
	// inputsRest keeps a run that reads without a pause from being interrupted by many small rounds of hashing.
	inputsRest = 100 * time.Millisecond
)

// inputs are the versions of files that the run has read. They are hashed only once it has an output.
type inputs struct {
	wanted   bool
	last     int
	numbers  map[hashing.Version]int
	unhashed map[hashing.Version]*input
	skipped  bool // there were too many
	sums     map[hashing.Version]audit.Text
	job      job
}

type input struct {
	number  int
	path    string
	version hashing.Version
	own     bool // the run wrote it, so nothing is lost if the run changes it again
}

func newInputs() inputs {
	return inputs{numbers: map[hashing.Version]int{}, unhashed: map[hashing.Version]*input{}, sums: map[hashing.Version]audit.Text{}}
}

// Read takes an allowed read, and returns the number of that version of the file, or 0 if it is no input.
func (t *Tracker) Read(e *diag.Event) int {
	if !isRegular(e.State) || e.Op != "read" && e.Op != "exec" || !isLoggable(e.Path) || audit.IsScratch(t.Workspace, e.Path) {
		return 0
	}
	all, version := &t.inputs, hashing.VersionFrom(e.State)
	if number := all.numbers[version]; number != 0 {
		return number
	} else if len(all.unhashed) >= maxInputs {
		all.skipped = true
		return 0
	}
	if len(all.numbers) >= maxInputs {
		clear(all.numbers)
		for version, in := range all.unhashed {
			all.numbers[version] = in.number
		}
	}
	all.last++
	own := t.outputs.unhashed[e.Path] != nil && all.sums[version] == ""
	all.numbers[version], all.unhashed[version] = all.last, &input{all.last, e.Path, version, own}
	if all.wanted {
		t.wantInputs()
	}
	return all.last
}

// wantInputs notes that the run has an output.
func (t *Tracker) wantInputs() {
	if t.inputs.wanted = true; len(t.inputs.unhashed) > 0 {
		t.ask(&t.inputs.job, func() time.Duration {
			t.hashInputs()
			return inputsRest
		})
	}
}

// remember keeps a hash, so that the same version need not be read again.
func (all *inputs) remember(f found) {
	if len(all.sums) >= maxSums {
		clear(all.sums)
	}
	if f.SHA256 != "" {
		all.sums[f.version] = f.SHA256
	}
}

// hashInputs logs the inputs that have no record yet, if the run has an output.
func (t *Tracker) hashInputs() {
	var list []*input
	t.Locked(func() {
		if t.inputs.wanted {
			list = slices.Collect(maps.Values(t.inputs.unhashed))
		}
	})
	slices.SortFunc(list, func(a, b *input) int { return a.number - b.number })
	r := t.newReader()
	defer r.close()
	for _, in := range list {
		t.hashInput(r, in)
	}
}

func (t *Tracker) hashInput(r *reader, in *input) {
	f, waits := fileAt(in.version), false
	t.Locked(func() { waits, f.SHA256 = t.inputs.unhashed[in.version] == in, t.inputs.sums[in.version] })
	if waits {
		r.hash(in.path, &f)
		t.Locked(func() { t.logInput(in, f) })
	}
}

func (t *Tracker) logInput(in *input, f found) {
	if t.inputs.unhashed[in.version] != in {
		return
	}
	delete(t.inputs.unhashed, in.version)
	if f.State = ""; f.unsteady {
		f.Unhashed = "it changed between the read and the hash"
	}
	if f.SHA256 != "" || !in.own {
		t.Log(Finding{Kind: audit.Input, Input: in.number, Path: in.path, Content: f.Content})
	}
}

// inputsAtRisk returns the hashing that must be done before e changes the file f.
func (t *Tracker) inputsAtRisk(e *diag.Event, f heldFile) (jobs []func(*reader)) {
	if isDirectory(f.state) && e.Op == "rename" {
		for _, in := range t.inputs.unhashed {
			if !in.own && in.version.Size <= maxHeldSize && audit.Within(in.path, f.path) {
				jobs = append(jobs, func(r *reader) { t.hashInput(r, in) })
			}
		}
	}
	if !isRegular(f.state) {
		return jobs
	}
	version := hashing.VersionFrom(f.state)
	in := t.inputs.unhashed[version]
	// An open for both reading and writing is announced before its read is.
	editsInPlace := e.Op == "write" && !e.Truncates && version.Size <= maxEditedSize &&
		t.outputs.followed[f.path] == nil && t.outputs.size <= outputBudget && t.lasts(f.path)
	if t.inputs.sums[version] != "" && in == nil || !editsInPlace && (in == nil || in.own) {
		return nil
	}
	return append(jobs, func(r *reader) {
		before := r.examineHeld(f)
		t.Locked(func() {
			if t.inputs.remember(before); in != nil {
				t.logInput(in, before)
			}
		})
	})
}

func (t *Tracker) finishInputs() {
	if t.hashInputs(); t.inputs.wanted && t.inputs.skipped {
		t.notice(fmt.Sprintf("some files that the run read have no hash: more than %d were waiting for one", maxInputs))
	}
}
