package restore

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/diff"
	"ksupervise/internal/audit/history"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/files"
	"ksupervise/tests/harness"
)

// eachSeed runs a test on workspaces that an earlier run has filled at random. KSUPERVISE_SEEDS sets the number of seeds.
func eachSeed(t *testing.T, useScratch func(seed uint64) bool, test func(t *testing.T, seed uint64, v *vandal)) {
	seeds, err := strconv.Atoi(os.Getenv("KSUPERVISE_SEEDS"))
	if err != nil {
		seeds = 40
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := workspace(t), rand.New(rand.NewPCG(seed, 1))
			harness.Must(t, os.Mkdir(w+"/.kernelcad-sandbox", 0o755))
			earlier := newVandal(t, w, random, useScratch(seed))
			for range 60 {
				earlier.change()
			}
			earlier.closeAll()
			earlier.end()
			v := newVandal(t, w, random, useScratch(seed))
			t.Cleanup(func() {
				if t.Failed() && os.Getenv("KSUPERVISE_SEEDS") != "" {
					_, _ = audit.ReadEffects(v.log, v.Trust, func(r *audit.Record) error {
						fmt.Println(strings.ReplaceAll(review.Line(r)[32:], w, ""))
						return nil
					})
				}
			})
			test(t, seed, v)
		})
	}
}

// The summary, origin, diff and restore all agree with what really happened, through edits from outside, overlapping calls and kills.
func TestEveryViewAgreesWithWhatHappened(t *testing.T) {
	hasEdits := func(seed uint64) bool { return seed%2 == 1 }
	eachSeed(t, func(seed uint64) bool { return !hasEdits(seed) }, func(t *testing.T, seed uint64, v *vandal) {
		before, treeBefore := survey(t, v.w), listing(t, v.w)
		for range 70 {
			if v.change(); v.random.IntN(12) == 0 {
				v.nextCall()
			} else if hasEdits(seed) && v.random.IntN(4) == 0 {
				v.editByHand()
			}
		}
		isKilled := seed%8 >= 6
		if v.closeAll(); isKilled {
			v.kill()
		} else {
			v.end()
		}
		p := v.plan(0) // before a survey opens locked files, which moves their ctime
		after := survey(t, v.w)
		run, err := review.Load(v.log, v.Trust)
		harness.Must(t, err)
		v.checkSummary(run, before, after, isKilled)
		v.checkOrigins(after, isKilled)
		v.checkDiff(before, after)
		v.checkRestore(p, treeBefore, after)
	})
}

func (v *vandal) checkSummary(run *review.Run, before, after map[string]entry, isKilled bool) {
	rows, moved := map[string]*review.Change{}, []string{}
	for _, c := range run.Changes.Rows {
		name := strings.TrimPrefix(string(c.Path), v.w)
		now, isThere := after[name]
		if rows[name] = c; c.From != "" || c.MovedTo != "" || c.Outcome == history.WasUnknown || c.Lost != "" && !before[name].isFile() {
			moved = append(moved, name)
		}
		switch {
		case c.Outcome == history.WasUnknown && isKilled || c.Outside != nil:
		case c.State == audit.StateAbsent && isThere && !files.UnderAny(filepath.Dir(name), moved) && c.Outcome != history.WasTemporary && c.Lost == "":
			v.t.Errorf("the summary has %q as %s, and it is there", name, c.Outcome)
		case c.State != audit.StateAbsent && !isThere:
			v.t.Errorf("the summary has %q as %s, and it is not there", name, c.Outcome)
		case c.SHA256 != "" && c.SHA256 != audit.HashOf([]byte(now.content)) && !isKilled:
			v.t.Errorf("the summary has another hash for %q", name)
		}
	}
	if len(v.edits) == 0 && len(run.OutsideEdits.Rows) > 0 || len(v.edits) > 0 && len(run.OutsideEdits.Rows) == 0 && !isKilled {
		v.t.Errorf("there were %d edits from outside, and the summary has %d", len(v.edits), len(run.OutsideEdits.Rows))
	}
	for name, now := range after {
		if now.isFile() && now.content != before[name].content && rows[name] == nil && !files.UnderAny(name, moved) && !isKilled && !v.truth[now.Ino].replaced {
			v.t.Errorf("%q has changed, and the summary does not say so", name)
		}
	}
	for name, old := range before {
		t := v.truth[old.Ino]
		if !old.isFile() || old.Nlink > 1 || t.replaced {
			continue
		}
		isLost := t.emptied || !slices.ContainsFunc(slices.Collect(maps.Values(after)), func(e entry) bool { return e.Ino == old.Ino })
		i := slices.IndexFunc(run.Changes.Rows, func(c *review.Change) bool {
			return c.Lost != "" && (string(c.Path) == v.w+name && c.MovedTo == "" && c.Lost != "overwritten" || c.Lost == "overwritten" && (string(c.Path) == v.w+name || string(c.From) == v.w+name && c.MovedTo == ""))
		})
		isUnknown := isKilled && slices.ContainsFunc(run.Changes.Rows, func(c *review.Change) bool { return c.Outcome == history.WasUnknown })
		if isLost != (i >= 0) && !isUnknown && (isLost || rows[name] == nil || rows[name].From == "") {
			v.t.Errorf("%q: destroyed is %v, and the summary says otherwise:\n%s", name, isLost, run.Summary())
		} else if isLost && i >= 0 && !run.Changes.Rows[i].Restorable {
			v.t.Errorf("%q: %s", name, run.Changes.Rows[i].NotRestorable)
		}
	}
}

func (v *vandal) checkOrigins(after map[string]entry, isKilled bool) {
	h := v.kept(0).History
	for name, now := range after {
		if !now.isFile() || v.truth[now.Ino] == nil {
			continue
		}
		t, sum := v.truth[now.Ino], audit.HashOf([]byte(now.content))
		i := slices.IndexFunc(h.Versions, func(version *history.Version) bool { return version.SHA256 == sum && version.Role == history.Made })
		switch isOurs := t.written && !t.edited; {
		case i >= 0 && !isOurs:
			v.t.Errorf("the run is named as the maker of %q: %+v", name, t)
		case i < 0 && isOurs && !isKilled && !t.replaced:
			v.t.Errorf("the run wrote %q, and is not named as its maker", name)
		case i >= 0 && t.call != 0 && !slices.Contains(h.Versions[i].Calls, t.call) && !v.useScratch:
			v.t.Errorf("call %d wrote %q, not one of %v", t.call, name, h.Versions[i].Calls)
		case i >= 0 && len(h.Sources(h.Versions[i]).Calls) > 1:
			v.t.Errorf("several calls are named as the maker of %q", name)
		}
	}
}

// checkDiff has git apply the diff to a copy of the files as they were. Only a file that was edited by hand may then differ.
func (v *vandal) checkDiff(before, after map[string]entry) {
	k, copied := v.kept(0), workspace(v.t)
	var patch strings.Builder
	for _, pair := range diff.PairsToApply(k) {
		text, err := diff.Text(k, pair)
		harness.Must(v.t, err)
		if !strings.Contains(text, "\nFiles ") || len(v.edits) == 0 {
			patch.WriteString(text)
		} else {
			return // a large file that was edited since cannot be shown
		}
	}
	for name, e := range before {
		if e.isFile() {
			put(v.t, copied, map[string]string{name: e.content})
		} else if e.Mode&unix.S_IFMT == unix.S_IFLNK {
			harness.Must(v.t, os.MkdirAll(filepath.Dir(copied+name), 0o755))
			harness.Must(v.t, os.Symlink(e.content, copied+name))
		}
	}
	git := exec.Command("git", "apply", "--allow-empty", "--whitespace=nowarn")
	git.Dir, git.Stdin, git.Env = copied, strings.NewReader(patch.String()), []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(copied)}
	if out, err := git.CombinedOutput(); err != nil {
		v.t.Errorf("%v: %s\n%s", err, out, regexp.MustCompile(`\.{9,}`).ReplaceAllString(patch.String(), "…"))
		return
	}
	patched := survey(v.t, copied)
	names := maps.Clone(patched)
	maps.Copy(names, after)
	for name := range names {
		if t := v.truth[after[name].Ino]; patched[name].content != after[name].content && (!after[name].isFile() || t == nil || !t.edited) {
			v.t.Errorf("the patch gives %q %.40q, not %.40q", name, patched[name].content, after[name].content)
		}
	}
}

func (v *vandal) checkRestore(p *Plan, treeBefore string, after map[string]entry) {
	treeAfter := listing(v.t, v.w)
	if len(p.Impossible) > 0 || len(p.Conflicts) > 0 && len(v.edits) == 0 {
		v.t.Fatalf("conflicts: %v; impossible: %v", p.Conflicts, p.Impossible)
	}
	for _, s := range p.Steps {
		isEdited := slices.ContainsFunc(v.edits, func(text string) bool {
			return strings.Contains(after[strings.TrimPrefix(s.now.Path, v.w)].content, text)
		})
		if isEdited && s.now.IsFile() && !slices.ContainsFunc(p.Conflicts, func(c Problem) bool { return c.Path == p.Path(s) }) {
			v.t.Errorf("a restore would lose the edit of %q", s.now.Path)
		}
	}
	undo := v.apply(p)
	wantTree(v.t, v.w, "restored", treeBefore)
	if again := v.plan(0); !again.IsEmpty() {
		v.t.Errorf("a second restore would %s %s", again.Steps[0].Action(), again.Path(again.Steps[0]))
	}
	undo.restore(0)
	wantTree(v.t, v.w, "the restore restored", treeAfter)
}

// firstName is the part of a listing that shows hard links. Once a restore has replaced
// a file, the restore of an earlier call cannot find it, to link a removed name to it again.
var firstName = regexp.MustCompile(`(?m) "[^"]*"$`)

func TestRestoreInPartsGivesBackTheTree(t *testing.T) {
	eachSeed(t, func(uint64) bool { return true }, func(t *testing.T, seed uint64, v *vandal) {
		trees := []string{listing(t, v.w)}
		for call := 1; call <= 3; call++ {
			v.call("start", call)
			for range 20 {
				v.change()
			}
			if seed%4 != 3 || call < 3 {
				v.call("end", call)
				trees = append(trees, listing(t, v.w))
			}
		}
		if v.closeAll(); seed%4 == 3 {
			v.kill()
		} else {
			v.end()
		}
		switch seed % 4 {
		case 0: // call by call
			for call := 3; call > 0; call-- {
				v.restore(call)
				if got, want := listing(t, v.w), trees[call-1]; call == 3 {
					wantTree(t, v.w, "the last call restored", want)
				} else if firstName.ReplaceAllString(got, "") != firstName.ReplaceAllString(want, "") {
					t.Fatalf("call %d restored:\n%s\nwant:\n%s", call, got, want)
				}
			}
			return
		case 1: // a path, and then the rest
			if steps := v.plan(0).Steps; len(steps) > 0 {
				v.restore(0, strings.TrimPrefix(steps[v.random.IntN(len(steps))].From(), v.w))
			}
		default: // interrupted twice
			for range 2 {
				_ = v.plan(0).Apply(&failingLog{v.startRestore(), v.random.IntN(80)})
			}
		}
		v.restore(0)
		if got := listing(t, v.w); seed%4 != 1 || firstName.ReplaceAllString(got, "") != firstName.ReplaceAllString(trees[0], "") {
			wantTree(t, v.w, "restored", trees[0])
		}
	})
}
