package syscalls

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func path(name int) Operand    { return Operand{None, name} }
func at(dir, name int) Operand { return Operand{dir, name} }
func fd(n int) Operand         { return Operand{n, None} }

func is(arg int, values ...uint32) Test { return Test{Arg: arg, Values: values} }
func has(arg int, bits uint32) Test     { return Test{Arg: arg, Bits: bits} }
func set(arg int) Test                  { return Test{Arg: arg} }

// file is a row whose first operand is a file. The arguments after it start at Value.
func file(name string, class Class, op string, operand Operand, flags int) Call {
	return Call{Name: name, Class: class, Op: op, Path: operand, Flags: flags, Value: max(operand.Dir, operand.Name) + 1}
}

func noFollow(c Call) Call            { c.NoFollow = true; return c }
func to(c Call, other Operand) Call   { c.Other = other; return c }
func when(c Call, tests ...Test) Call { c.When = tests; return c }

func plain(name string, class Class, value int) Call {
	return Call{Name: name, Class: class, Flags: None, Value: value}
}

func forbid(name, reason string, tests ...Test) Call {
	return Call{Name: name, Class: Forbidden, Reason: reason, When: tests}
}

// The ioctl requests that x/sys does not name.
const (
	fsSetFlags32   = 0x40046602
	fsSetVersion   = 0x40087602
	ext4SetVersion = 0x40086604
	fsSetXattr     = 0x401c5820
	fioSetOwn      = 0x8901
)

// btrfsSubvolumes are the requests that make, remove or unlock a subvolume, which Landlock does not see.
var btrfsSubvolumes = []uint32{0x50009401, 0x5000940e, 0x5000940f, 0x50009417, 0x50009418, 0x5000943f, 0x4008941a}

// RoutingOptions are the socket options, by level, that would send packets to
// somewhere other than the address that connect was given.
var RoutingOptions = map[uint32][]uint32{
	unix.SOL_SOCKET: {unix.SO_BINDTODEVICE, unix.SO_BINDTOIFINDEX},
	unix.SOL_IP:     {unix.IP_OPTIONS, unix.IP_ADD_MEMBERSHIP, unix.IP_ADD_SOURCE_MEMBERSHIP, unix.MCAST_JOIN_GROUP, unix.MCAST_JOIN_SOURCE_GROUP},
	unix.SOL_IPV6: {unix.IPV6_RTHDR, unix.IPV6_2292PKTOPTIONS, unix.IPV6_JOIN_GROUP, unix.IPV6_JOIN_ANYCAST,
		unix.MCAST_JOIN_GROUP, unix.MCAST_JOIN_SOURCE_GROUP},
}

// judged has a row for each call that the supervisor looks at.
func judged() []Call {
	routing := slices.Concat(RoutingOptions[unix.SOL_SOCKET], RoutingOptions[unix.SOL_IP], RoutingOptions[unix.SOL_IPV6])
	return []Call{
		file("open", Open, "", path(0), 1),
		file("openat", Open, "", at(0, 1), 2),
		file("creat", Open, "", path(0), None),
		file("execve", Exec, "exec", path(0), None),
		file("execveat", Exec, "exec", at(0, 1), 4),

		file("stat", Look, "stat", path(0), None),
		noFollow(file("lstat", Look, "stat", path(0), None)),
		file("newfstatat", Look, "stat", at(0, 1), 3),
		file("statx", Look, "stat", at(0, 1), 2),
		file("statfs", Look, "stat", path(0), None),
		file("access", Look, "access", path(0), None),
		file("faccessat", Look, "access", at(0, 1), None),
		file("faccessat2", Look, "access", at(0, 1), 3),
		noFollow(file("readlink", Look, "stat", path(0), None)),
		noFollow(file("readlinkat", Look, "stat", at(0, 1), None)),
		file("getxattr", Look, "stat", path(0), None),
		noFollow(file("lgetxattr", Look, "stat", path(0), None)),
		file("listxattr", Look, "stat", path(0), None),
		noFollow(file("llistxattr", Look, "stat", path(0), None)),
		file("chdir", Look, "chdir", path(0), None),
		file("chroot", Look, "chdir", path(0), None),
		file("inotify_add_watch", Watch, "watch", path(1), None),

		file("mkdir", Create, "mkdir", path(0), None),
		file("mkdirat", Create, "mkdir", at(0, 1), None),
		file("mknod", Create, "mknod", path(0), None),
		file("mknodat", Create, "mknod", at(0, 1), None),
		file("symlink", Create, "symlink", path(1), None),
		file("symlinkat", Create, "symlink", at(1, 2), None),
		file("unlink", Remove, "remove", path(0), None),
		file("unlinkat", Remove, "remove", at(0, 1), None),
		file("rmdir", Remove, "remove", path(0), None),
		to(file("rename", Rename, "rename", path(0), None), path(1)),
		to(file("renameat", Rename, "rename", at(0, 1), None), at(2, 3)),
		to(file("renameat2", Rename, "rename", at(0, 1), 4), at(2, 3)),
		to(file("link", Link, "link", path(0), None), path(1)),
		to(file("linkat", Link, "link", at(0, 1), 4), at(2, 3)),

		file("truncate", Alter, "truncate", path(0), None),
		file("chmod", Alter, "chmod", path(0), None),
		file("fchmod", Alter, "chmod", fd(0), None),
		file("fchmodat", Alter, "chmod", at(0, 1), None),
		file("fchmodat2", Alter, "chmod", at(0, 1), 3),
		file("chown", Alter, "chown", path(0), None),
		noFollow(file("lchown", Alter, "chown", path(0), None)),
		file("fchown", Alter, "chown", fd(0), None),
		file("fchownat", Alter, "chown", at(0, 1), 4),
		file("utime", Alter, "utimes", path(0), None),
		file("utimes", Alter, "utimes", path(0), None),
		file("futimesat", Alter, "utimes", at(0, 1), None),
		file("utimensat", Alter, "utimes", at(0, 1), 3),
		file("setxattr", Alter, "xattr", path(0), None),
		noFollow(file("lsetxattr", Alter, "xattr", path(0), None)),
		file("fsetxattr", Alter, "xattr", fd(0), None),
		file("removexattr", Alter, "xattr", path(0), None),
		noFollow(file("lremovexattr", Alter, "xattr", path(0), None)),
		file("fremovexattr", Alter, "xattr", fd(0), None),

		plain("socket", Socket, None),
		plain("socketpair", Socket, None),
		plain("connect", Connect, None),
		plain("bind", Bind, None),
		plain("listen", Listen, None),
		when(Call{Name: "sendto", Class: Send, Flags: 3}, set(4), has(3, unix.MSG_FASTOPEN)),
		{Name: "sendmsg", Class: Send, Flags: 2},
		{Name: "sendmmsg", Class: Send, Flags: 3},
		when(plain("setsockopt", SocketOption, None), is(2, routing...)),

		plain("kill", Signal, 0),
		plain("tkill", Signal, 0),
		plain("tgkill", Signal, 0),
		plain("rt_sigqueueinfo", Signal, 0),
		plain("rt_tgsigqueueinfo", Signal, 0),
		plain("pidfd_send_signal", Signal, None),
		plain("pidfd_open", Process, 0),
		when(plain("prlimit64", Process, 0), set(0)),
		when(plain("sched_setaffinity", Process, 0), set(0)),
		when(plain("sched_setattr", Process, 0), set(0)),
		when(plain("sched_setparam", Process, 0), set(0)),
		when(plain("sched_setscheduler", Process, 0), set(0)),
		when(plain("migrate_pages", Process, 0), set(0)),
		when(plain("move_pages", Process, 0), set(0)),
		when(plain("get_robust_list", Process, 0), set(0)),
		when(plain("setpgid", Process, 1), set(1)),
		plain("setpriority", Process, 1),
		plain("ioprio_set", Process, 1),
		when(plain("prctl", Control, 0), is(0, unix.PR_SET_DUMPABLE, PrivatePrctl)),
		when(plain("fcntl", Control, 1), is(1, unix.F_SETOWN, unix.F_SETOWN_EX)),

		{Name: "shmget", Class: IPC, Op: "shm", Flags: 2},
		{Name: "semget", Class: IPC, Op: "sem", Flags: 2},
		{Name: "msgget", Class: IPC, Op: "msg", Flags: 1},
		{Name: "shmat", Class: IPC, Op: "shm", Flags: None},
		{Name: "shmctl", Class: IPC, Op: "shm", Flags: None, Value: 1},
		{Name: "semop", Class: IPC, Op: "sem", Flags: None},
		{Name: "semtimedop", Class: IPC, Op: "sem", Flags: None},
		{Name: "semctl", Class: IPC, Op: "sem", Flags: None, Value: 2},
		{Name: "msgsnd", Class: IPC, Op: "msg", Flags: None},
		{Name: "msgrcv", Class: IPC, Op: "msg", Flags: None},
		{Name: "msgctl", Class: IPC, Op: "msg", Flags: None, Value: 1},

		forbid("clone", "an untraced child would leave the supervised tree", has(0, unix.CLONE_UNTRACED)),
		forbid("seccomp", "a seccomp listener would answer calls ahead of the supervisor", has(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
		forbid("ioctl", "this request types into a terminal, aims signals, or changes a file behind the floor's back",
			is(1, unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCCONS, unix.TIOCSETD, fioSetOwn, unix.SIOCSPGRP,
				unix.FS_IOC_SETFLAGS, fsSetFlags32, fsSetXattr, fsSetVersion, ext4SetVersion,
				unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY),
			is(1, btrfsSubvolumes...)),
	}
}

// forbidden has the calls that are always refused, under their reasons.
var forbidden = map[string]string{
	"the supervisor already traces this process, so debuggers and tracers cannot run under it": `ptrace`,
	"it reaches into another process": `process_vm_readv process_vm_writev pidfd_getfd process_madvise process_mrelease kcmp perf_event_open`,
	"mounts would change what a path means, so containers and other sandboxes cannot run inside": `
		mount umount2 pivot_root open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick mount_setattr setns`,
	"it reaches files without a path that could be judged":                   `open_by_handle_at fanotify_init fanotify_mark`,
	"keyrings and message queues are shared with processes outside the tree": `add_key request_key keyctl mq_open mq_unlink`,
	"it administers the machine": `
		acct bpf clock_settime settimeofday delete_module finit_module init_module ioperm iopl kexec_file_load kexec_load
		quotactl quotactl_fd reboot setdomainname sethostname swapoff swapon syslog vhangup`,
}

// absent are calls whose operands lie in memory or bypass the filter, and that
// programs do without on older kernels; then those that Linux no longer has.
const absent = `
	io_uring_setup io_uring_enter io_uring_register openat2 clone3 userfaultfd name_to_handle_at statmount listmount listns
	setxattrat getxattrat listxattrat removexattrat file_getattr file_setattr
	uselib ustat sysfs _sysctl create_module get_kernel_syms query_module nfsservctl getpmsg putpmsg afs_syscall tuxcall
	security vserver lookup_dcookie epoll_ctl_old epoll_wait_old`

// free are calls on the process itself, or on descriptors that it was allowed to get.
const free = `
	read write close fstat poll lseek pread64 pwrite64 readv writev pipe pipe2 select pselect6 ppoll dup dup2 dup3 sendfile
	flock fsync fdatasync ftruncate getdents getdents64 getcwd fchdir umask fstatfs sync syncfs readahead fgetxattr flistxattr
	fadvise64 splice tee vmsplice sync_file_range fallocate preadv pwritev preadv2 pwritev2 copy_file_range close_range cachestat
	io_setup io_destroy io_getevents io_submit io_cancel io_pgetevents memfd_create memfd_secret
	epoll_create epoll_create1 epoll_wait epoll_ctl epoll_pwait epoll_pwait2 eventfd eventfd2 signalfd signalfd4
	inotify_init inotify_init1 inotify_rm_watch mq_timedsend mq_timedreceive mq_notify mq_getsetattr shmdt
	accept accept4 recvfrom recvmsg recvmmsg shutdown getsockname getpeername getsockopt
	mmap mprotect munmap brk mremap msync mincore madvise mlock mlock2 munlock mlockall munlockall remap_file_pages mseal
	mbind set_mempolicy get_mempolicy set_mempolicy_home_node membarrier pkey_mprotect pkey_alloc pkey_free map_shadow_stack
	rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack pause restart_syscall
	nanosleep getitimer setitimer alarm time times gettimeofday clock_gettime clock_getres clock_nanosleep adjtimex clock_adjtime
	timer_create timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime timerfd_gettime
	fork vfork exit exit_group wait4 waitid unshare setsid getsid getpgid getpgrp getpid getppid gettid set_tid_address
	getuid getgid geteuid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid setresgid
	setfsuid setfsgid setgroups capget capset getrlimit setrlimit getrusage getpriority ioprio_get
	sched_yield sched_getparam sched_getscheduler sched_getaffinity sched_getattr sched_get_priority_max
	sched_get_priority_min sched_rr_get_interval futex futex_waitv futex_wake futex_wait futex_requeue set_robust_list
	rseq rseq_slice_yield getcpu uname sysinfo getrandom personality arch_prctl modify_ldt set_thread_area get_thread_area
	uretprobe uprobe landlock_create_ruleset landlock_add_rule landlock_restrict_self
	lsm_get_self_attr lsm_set_self_attr lsm_list_modules`

func eachRow(visit func(Call)) {
	for _, c := range judged() {
		visit(c)
	}
	add := func(names string, class Class, reason string) {
		for name := range strings.FieldsSeq(names) {
			visit(Call{Name: name, Class: class, Reason: reason})
		}
	}
	for reason, names := range forbidden {
		add(names, Forbidden, reason)
	}
	add(absent, Absent, "")
	add(free, Free, "")
}
