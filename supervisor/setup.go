package supervisor

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"golang.org/x/net/bpf"

	"ksupervise/decide"
	"ksupervise/diag"
	"ksupervise/supervisor/internal/landlock"
	"ksupervise/supervisor/internal/notify"
	"ksupervise/supervisor/internal/sockets"
	"ksupervise/supervisor/internal/strategy"
	"ksupervise/syscalls"
)

// A setup is what follows from the policy and the machine. It does not change during a run.
type setup struct {
	policy       *decide.Policy
	strategy     strategy.Choice
	floor        *landlock.Ruleset // nil under --landlock-abi 0
	notification notify.Support
	routing      syscalls.Routing

	// Both start in the background; calling one waits for its result.
	filter    func() ([]syscall.SockFilter, error)
	fillFloor func() error
}

func newSetup(policy *decide.Policy) (*setup, error) {
	if err := checkNeededCalls(); err != nil {
		return nil, err
	}
	s := &setup{policy: policy, notification: notify.Probe()}
	// Linux 5.19 brought both, so imitating an older Landlock imitates that kernel's notification too.
	if limit := policy.MaxLandlockABI; limit != nil && *limit == 1 {
		s.notification.Undisturbed = false
	}
	s.routing = syscalls.Routing{
		SkipReads:     policy.Watch == decide.WatchChanges,
		NotifyChanges: s.notification.Missing == nil,
		NotifyReads:   policy.Watch == decide.WatchStrict,
	}
	s.filter = sync.OnceValues(s.assembleFilter)
	go func() { _, _ = s.filter() }()

	cannotCopy := sockets.CanCopy()
	var err error
	if s.floor, err = newFloor(policy, cannotCopy != nil); err != nil {
		return nil, err
	}
	s.strategy = strategy.Choose(strategy.Machine{
		LandlockABI: s.landlockABI(),
		Holds: map[strategy.Condition]bool{
			strategy.Notification: s.notification.Missing == nil,
			strategy.CopySockets:  cannotCopy == nil,
			strategy.Strict:       policy.Watch == decide.WatchStrict,
			strategy.Protecting:   policy.Protects(),
			strategy.Hiding:       len(policy.Hide) > 0,
		},
		WhyNot: map[strategy.Condition]error{strategy.Notification: s.notification.Missing, strategy.CopySockets: cannotCopy},
	})
	if err := s.checkSettings(); err != nil {
		s.floor.Close()
		return nil, err
	}
	s.fillFloor = sync.OnceValue(s.addRootsToFloor)
	go func() { _ = s.fillFloor() }()
	return s, nil
}

func (s *setup) close() {
	_ = s.fillFloor() // it must not go on with a closed descriptor
	s.floor.Close()
}

func (s *setup) landlockABI() int {
	if s.floor == nil {
		return 0
	}
	return s.floor.ABI
}

// performs reports whether the supervisor makes an operation's calls itself.
func (s *setup) performs(o strategy.Operation) bool {
	return s.strategy.Actor(o) == strategy.Supervisor
}

// refuses reports whether an operation cannot be made safe in this run.
func (s *setup) refuses(o strategy.Operation) bool { return s.strategy.Actor(o) == strategy.Nobody }

// checkSettings refuses a setting whose promise this machine cannot keep.
func (s *setup) checkSettings() error {
	p := s.policy
	if s.landlockABI() < p.MinLandlockABI {
		return fmt.Errorf("this kernel gives Landlock ABI %d, and the site policy %s demands %d; use a newer kernel", s.landlockABI(), p.Site, p.MinLandlockABI)
	}
	if s.floor == nil && p.Watch == decide.WatchChanges {
		return errors.New("--watch changes leaves reads to the floor, and --landlock-abi 0 removes the floor; leave one out")
	}
	for _, setting := range []struct {
		flag string
		on   bool
	}{
		{"--hide", len(p.Hide) > 0}, {"--private-tmp", p.PrivateTmp}, {"--watch strict", p.Watch == decide.WatchStrict},
		{"--protect", len(p.Protect) > 0}, {"--protect-autorun", p.ProtectAutorun}, {"--keep", p.Keep},
	} {
		switch {
		case setting.on && !s.performs(strategy.OpenToChange):
			return fmt.Errorf("%s needs the supervisor to make every change, and that needs seccomp notification: %w", setting.flag, s.notification.Missing)
		case setting.on && s.floor == nil:
			return fmt.Errorf("%s needs the floor, and --landlock-abi 0 removes it; leave one out", setting.flag)
		}
	}
	return nil
}

func (s *setup) layers() diag.Layers {
	l := diag.Layers{
		Ptrace: true, LandlockABI: s.landlockABI(), Network: "checked only", Changes: "checked only",
		Watch: s.policy.Watch, Weaker: s.strategy.Weaker(),
	}
	if s.performs(strategy.Connect) {
		l.Network = "enforced"
	}
	if s.performs(strategy.OpenToChange) && s.floor != nil {
		l.Changes = "performed"
	}
	if s.floor != nil && s.floor.ABI < s.floor.Reported {
		l.Weaker = append(l.Weaker, fmt.Sprintf("the kernel reports Landlock ABI %d but accepts only %d", s.floor.Reported, s.floor.ABI))
	}
	l.Surprises = l.Weaker
	if s.routing.SkipReads {
		l.Weaker = append(l.Weaker, "watch changes: reads are left to the floor, and neither explained nor recorded; "+
			"any file can be looked up, and /proc, /dev/shm and /dev/pts can be read as far as the user may")
	}
	return l
}

func (s *setup) assembleFilter() ([]syscall.SockFilter, error) {
	program, err := s.routing.Filter()
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(program)
	filter := make([]syscall.SockFilter, len(raw))
	for i, r := range raw {
		filter[i] = syscall.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	return filter, err
}
