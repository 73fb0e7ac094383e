package stub

import "syscall"

const sysSeccomp = syscall.SYS_SECCOMP
