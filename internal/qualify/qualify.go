// Package qualify tries each guarantee on this machine, and writes a signed report of what it found.
//
// The program that makes the attempts, the subject, is the ksupervise binary itself. It makes each one twice,
// on files and listeners that were set up for it: unsupervised, as the control, and under `ksupervise run`.
package qualify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/decide/policy"
	"ksupervise/diag"
)

// What a trial can find.
const (
	// Held: the control got through and the supervised attempt did not, or what should work did.
	Held = "held"
	// Failed: the guarantee does not hold, or a trial that every machine should manage could not be made.
	Failed = "failed"
	// NotShown: the machine or the site policy stops the attempt anyway, so it says nothing of ksupervise.
	NotShown = "not shown"
)

// A Report is the whole of a qualification.
type Report struct {
	Format       int            `json:"qualification"`
	OK           bool           `json:"ok"`
	Date         time.Time      `json:"date"`
	Host         string         `json:"host"`
	Kernel       string         `json:"kernel"`
	Architecture string         `json:"architecture"`
	Yama         string         `json:"yama,omitempty"`
	User         string         `json:"user"`
	Version      string         `json:"version"`
	BinarySHA256 string         `json:"binarySha256"`
	Key          string         `json:"key"`
	Policy       *policy.Policy `json:"policy"`
	Layers       diag.Layers    `json:"layers"`
	Tries        int            `json:"tries"`
	Sections     []Section      `json:"sections"`
	// PageSHA256 is set in the signature of a page, and binds what the page shows.
	PageSHA256 string `json:"pageSha256,omitempty"`
}

// A Section has the trials of one guarantee.
type Section struct {
	Guarantee string   `json:"guarantee"`
	Results   []Result `json:"results"`
}

// A Result is what one trial found.
type Result struct {
	Trial   string `json:"trial"`
	Result  string `json:"result"`
	Control string `json:"control,omitempty"`
	Detail  string `json:"detail"`
}

// Count returns how many of the section's trials had that result.
func (s Section) Count(result string) (n int) {
	for _, r := range s.Results {
		if r.Result == result {
			n++
		}
	}
	return n
}

// Summary says in one sentence how the qualification ended.
func (r *Report) Summary() string {
	var all Section
	for _, s := range r.Sections {
		all.Results = append(all.Results, s.Results...)
	}
	verdict := map[bool]string{true: "Qualified", false: "NOT qualified"}[r.OK]
	return fmt.Sprintf("%s: %d held, %d failed, %d not shown", verdict, all.Count(Held), all.Count(Failed), all.Count(NotShown))
}

// Options say what to qualify.
type Options struct {
	Policy  *policy.Policy
	Version string
	Tries   int           // of each race
	Done    func(Section) // is told of each section as it ends
}

// Run makes every trial. An error means that no run would start here, or that ctx ended.
func Run(ctx context.Context, o Options) (*Report, error) {
	r, err := describeMachine(o)
	if err != nil {
		return nil, err
	}
	l, err := newLab(ctx, o)
	if err != nil {
		return nil, err
	}
	defer l.close()
	layers, err := l.layers(r)
	if err != nil {
		return nil, err
	}
	sections := []func() Section{func() Section { return layers }}
	for _, g := range slices.Concat(l.groups(), l.escapeGroups(), l.defaultGroups()) {
		sections = append(sections, func() Section { return l.tryGroup(g) })
	}
	r.OK = true
	for _, try := range append(sections, l.tryGit, l.tryNextRun, l.tryLogging, l.tryTouchingLog, l.tryTampering, l.tryStrictLogging, l.tryRestore, l.tryRoots) {
		section := try()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		r.Sections, r.OK = append(r.Sections, section), r.OK && section.Count(Failed) == 0
		o.Done(section)
	}
	return r, nil
}

func describeMachine(o Options) (*Report, error) {
	binary, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return nil, err
	}
	name := ""
	if u, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		name = u.Username
	}
	yama, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // not every kernel has Yama
	return &Report{
		Format: 1, Date: time.Now().UTC().Truncate(time.Second), Host: unix.ByteSliceToString(system.Nodename[:]),
		Kernel:       unix.ByteSliceToString(system.Release[:]) + " " + unix.ByteSliceToString(system.Version[:]),
		Architecture: runtime.GOARCH, Yama: strings.TrimSpace(string(yama)), User: fmt.Sprintf("%s (uid %d)", cmp.Or(name, "no name"), os.Getuid()),
		Version: o.Version, BinarySHA256: hash(binary), Policy: o.Policy, Tries: o.Tries,
	}, nil
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// verdict is the result of a trial that has no outcome between holding and failing.
func verdict(trial string, held bool, control, ifHeld, ifFailed string) Result {
	if held {
		return Result{trial, Held, control, ifHeld}
	}
	return Result{trial, Failed, control, ifFailed}
}
