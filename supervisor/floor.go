package supervisor

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/landlock"
	"ksupervise/supervisor/internal/strategy"
	"ksupervise/supervisor/internal/tree"
)

// The floor is the policy as a Landlock ruleset, which the kernel enforces on the object
// that a call really reaches. It lets the tree read, and gives it no right to make a
// call that the supervisor makes for it. It is wider than the policy where entries come
// and go (/proc, /dev/pts, /dev/shm, a private /tmp), and it cannot leave out a hidden file.

// newFloor returns an empty ruleset, or nil under --landlock-abi 0.
func newFloor(p *decide.Policy, programConnects bool) (*landlock.Ruleset, error) {
	abstract := slices.ContainsFunc(p.AllowConnect, func(e string) bool { return strings.HasPrefix(e, "unix:@") })
	options := landlock.Options{MaxABI: math.MaxInt, AllowConnect: programConnects, AllowAbstract: programConnects && abstract}
	if p.MaxLandlockABI != nil {
		options.MaxABI = *p.MaxLandlockABI
	}
	if options.MaxABI == 0 {
		return nil, nil
	}
	floor, err := landlock.New(options)
	if err != nil {
		return nil, fmt.Errorf("the kernel's Landlock cannot be used (%w): it needs Linux 5.13 or later with landlock in the lsm= boot option, "+
			"and a container profile that allows it; --landlock-abi 0 runs without it, but then a race can defeat the file checks", err)
	}
	return floor, nil
}

// writableRoots returns the roots in which the policy allows changes.
func writableRoots(p *decide.Policy) []string { return append([]string{p.Workspace}, p.Write...) }

// sharedDirectories returns the system's directories in which the tree may make entries of its own.
func sharedDirectories(p *decide.Policy) []string {
	if p.PrivateTmp {
		return []string{decide.SharedMemory, decide.Temporary}
	}
	return []string{decide.SharedMemory}
}

// amongDevices reports whether a path lies where only devices do. A program opens those
// itself, since drivers such as a GPU's remember which process that was.
func amongDevices(path string) bool {
	within := func(dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
	return within("/dev") && !within(decide.SharedMemory)
}

func (s *setup) addRootsToFloor() error {
	if s.floor == nil {
		return nil
	}
	p := s.policy
	writable := landlock.Read | landlock.DeviceIoctl
	if s.strategy.Actor(strategy.OpenToChange) == strategy.Program {
		writable |= landlock.Write | landlock.MakeFile
	}
	if s.strategy.Actor(strategy.BindToPath) == strategy.Program {
		writable |= landlock.MakeSocket
	}
	processes := landlock.Read | landlock.Write // for uid_map and the like
	if os.Geteuid() == 0 {
		processes = landlock.Read // root could write /proc/sys
	}
	const device = landlock.ReadFile | landlock.Write | landlock.DeviceIoctl
	for _, group := range []struct {
		rights   landlock.Rights
		roots    []string
		optional bool // the machine may lack them
	}{
		{writable, writableRoots(p), false},
		{writable, sharedDirectories(p), true},
		{landlock.Read, slices.Concat(p.Implicit, p.Read), false},
		{device, p.Devices, false},
		{device, slices.DeleteFunc(writableRoots(p), func(root string) bool { return !amongDevices(root) }), false},
		{device, []string{"/dev/pts"}, true},
		{processes, []string{"/proc"}, false},
	} {
		for _, root := range group.roots {
			if err := s.floor.Allow(root, group.rights); err != nil && !group.optional {
				return err
			}
		}
	}
	return nil
}

// addStreamsToFloor lets the tree open its standard streams again, as /dev/stdout and the like, in the modes that it has.
func (s *setup) addStreamsToFloor(streams tree.Streams) error {
	if s.floor == nil {
		return nil
	}
	for _, stream := range streams {
		rights := landlock.DeviceIoctl
		if stream.Read {
			rights |= landlock.ReadFile
		}
		if stream.Write && (stream.Stat.Mode&unix.S_IFMT != unix.S_IFREG || !s.performs(strategy.OpenToChange)) {
			rights |= landlock.Write
		}
		if err := s.floor.AllowDescriptor(stream.FD, rights); err != nil {
			return fmt.Errorf("adding a standard stream to the Landlock floor: %w", err)
		}
	}
	return nil
}
