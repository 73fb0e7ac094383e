#include "go_asm.h"
#include "textflag.h"

#define SYS_write 1
#define SYS_clone 56
#define SYS_exit 60
#define SYS_wait4 61
#define SYS_getrlimit 97

// LIMIT puts a soft limit into BX.
#define LIMIT(resource) \
	MOVQ $-1, ·limit(SB); \
	MOVL $resource, DI; \
	LEAQ ·limit(SB), SI; \
	MOVL $SYS_getrlimit, AX; \
	SYSCALL; \
	MOVQ ·limit(SB), BX

// checkLimits leaves the stack as the kernel made it. See limits.go.
TEXT ·checkLimits(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·lowMemory(SB), R12
	LIMIT(2)                 // RLIMIT_DATA
	CMPQ BX, $const_leastData
	JB   refuse
	LIMIT(9)                 // RLIMIT_AS
	CMPQ BX, $const_leastSpace
	JB   refuse
	CMPQ BX, $const_partialSpace
	JBE  processes
	CMPQ BX, $const_enoughSpace
	JB   refuse

processes:
	CMPQ 0(SP), $1 // argc
	JE   start
	LIMIT(6)                     // RLIMIT_NPROC
	CMPQ BX, $const_fewProcesses
	JA   start

	// Each child ends at once, and counts against the limit until it has been waited for.
	MOVL $const_spareThreads, R13

fork:
	MOVL  $0x4100, DI    // CLONE_VM | CLONE_VFORK, and no signal at its end
	XORL  SI, SI
	MOVL  $SYS_clone, AX
	SYSCALL
	TESTQ AX, AX
	JZ    exit
	JS    wait
	DECL  R13
	JNZ   fork

wait:
	MOVQ  $-1, DI
	XORL  SI, SI
	MOVL  $0x80000000, DX // __WCLONE: only such children
	XORL  R10, R10
	MOVL  $SYS_wait4, AX
	SYSCALL
	TESTQ AX, AX
	JG    wait
	LEAQ  ·lowProcesses(SB), R12
	TESTL R13, R13
	JNZ   refuse

start:
	JMP _rt0_amd64_linux(SB)

refuse:
	MOVL $2, DI
	MOVQ 0(R12), SI
	MOVQ 8(R12), DX
	MOVL $SYS_write, AX
	SYSCALL

exit:
	MOVL $125, DI
	MOVL $SYS_exit, AX
	SYSCALL
	JMP  exit
