// Package wall confines the processes that act for the tree. It is the second wall: whatever
// the supervisor decides, the kernel keeps it from opening, making or removing a file outside the policy.
//
// It does not bound modes, owners, times and attributes; looking a file up; patterns; /proc;
// terminals; or the network, which includes Unix sockets before Landlock ABI 9.
package wall

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/creds"
	"ksupervise/supervisor/internal/landlock"
	"ksupervise/supervisor/internal/wake"
	"ksupervise/supervisor/machine"
)

// A Wall is the Landlock rules for a process that is yet to start. It must stay open while that process runs.
type Wall struct {
	ruleset *landlock.Ruleset // nil if the machine cannot have one
	// Privileged lets a process of root's keep the few capabilities that the supervisor needs.
	Privileged bool
}

// ReadOnly returns a wall that lets a process read the given paths, as far as they exist, and change nothing.
func ReadOnly(m machine.Machine, paths []string) (*Wall, error) {
	if !m.HasFloor() {
		return &Wall{}, nil
	}
	return build(m, func(r *landlock.Ruleset) error {
		for _, name := range paths {
			if resolved, err := filepath.EvalSymlinks(name); err == nil {
				r.AllowIfThere(resolved, landlock.Read)
			}
		}
		return nil
	})
}

// Around returns the wall around a policy. streams may be opened again in their modes, and lockFile for writing.
func Around(rules *decide.Rules, m machine.Machine, streams decide.Streams, lockFile string) (*Wall, error) {
	if !m.HasWall() {
		return &Wall{}, nil
	}
	return build(m, func(r *landlock.Ruleset) error {
		const device = landlock.ReadFile | landlock.Write | landlock.DeviceIoctl
		for kind, rights := range map[decide.RootKind]landlock.Rights{
			decide.Implicit: landlock.Read, decide.Readable: landlock.Read | landlock.DeviceIoctl, decide.Device: device,
			decide.Private: landlock.Everything, decide.Writable: landlock.Everything,
		} {
			for _, root := range rules.Roots.All(kind) {
				// A root that somebody has removed since the start must not stand in the way of a grant.
				if err := r.Allow(root, rights); err != nil && (len(rules.Granted) == 0 || slices.Contains(rules.Granted, root)) {
					return err
				}
			}
		}
		for _, e := range rules.Exceptions {
			if path.IsAbs(e.Socket) { // its server may make it anew
				r.AllowIfThere(path.Dir(e.Socket), landlock.ConnectUnix)
			}
		}
		r.AllowIfThere("/dev/pts", device)
		r.AllowIfThere(lockFile, landlock.ReadFile|landlock.Write)
		return errors.Join(r.Allow("/proc", landlock.OnProcesses()), r.AllowStreams(streams, true))
	})
}

func build(m machine.Machine, fill func(*landlock.Ruleset) error) (*Wall, error) {
	r, err := landlock.New(m.LandlockABI, landlock.MayConnect)
	if err != nil {
		return nil, fmt.Errorf("making the Landlock rules: %w", err)
	}
	self, err := unix.Open("/proc/self/exe", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(r.AllowDescriptor(self, landlock.Read), fill(r))
		unix.Close(self)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return &Wall{ruleset: r}, nil
}

// Start starts this same program behind the wall. Landlock confines one thread and what that
// starts, so a thread of ours confines itself, starts the process, and has ended when Start returns.
func (w *Wall) Start(argv []string, attributes *os.ProcAttr) (process *os.Process, err error) {
	wake.OnSpareThread(func() {
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			err = fmt.Errorf("setting no_new_privs: %w", err)
		} else if err = creds.Drop(w.Privileged); err != nil {
			err = fmt.Errorf("dropping capabilities: %w", err)
		} else if err = w.ruleset.Enforce(); err == nil {
			process, err = os.StartProcess("/proc/self/exe", argv, attributes)
		}
	})
	return process, err
}

// Close releases the rules.
func (w *Wall) Close() { w.ruleset.Close() }
