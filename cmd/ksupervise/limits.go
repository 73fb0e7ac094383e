package main

// The Go runtime ends with a dump and status 2 if it cannot reserve its memory or start its
// threads, before any Go code has run. So the program's entry point is checkLimits, in
// limits_*.s, which the linker's -E flag selects. It exits 125 with the cause if a limit
// is too low, and otherwise goes on to the runtime. These are its values.
//
//nolint:unused // the assembly uses them
const (
	// The runtime reserves up to 1,300 MiB of address space. It does without 512 MiB of that if it
	// cannot have them, so a limit between leastSpace and partialSpace works too.
	leastSpace   = 800 << 20
	partialSpace = 1130 << 20
	enoughSpace  = 1360 << 20
	leastData    = 80 << 20

	// Under a limit of at most fewProcesses, checkLimits tries whether it can start spareThreads.
	// It does not if the program has no arguments, as when it is the stub, whose threads are among those.
	fewProcesses = 8192
	spareThreads = 16
)

//nolint:unused // the assembly uses them
var (
	lowMemory    = "ksupervise: the limit on memory is too low; it needs 1,360 MiB of address space (ulimit -v) and 80 MiB of data (ulimit -d)\n"
	lowProcesses = "ksupervise: the limit on processes (ulimit -u) is too low; it needs room for 16 more threads\n"
	limit        [2]uint64 // the kernel's struct rlimit
)

func checkLimits() //nolint:unused // the linker uses it
