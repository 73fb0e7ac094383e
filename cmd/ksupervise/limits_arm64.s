#include "go_asm.h"
#include "textflag.h"

#define SYS_write 64
#define SYS_exit 93
#define SYS_getrlimit 163
#define SYS_clone 220
#define SYS_wait4 260

// LIMIT puts a soft limit into R9.
#define LIMIT(resource) \
	MOVD $-1, R9; \
	MOVD $·limit(SB), R1; \
	MOVD R9, (R1); \
	MOVD $resource, R0; \
	MOVD $SYS_getrlimit, R8; \
	SVC; \
	MOVD (R1), R9

// checkLimits leaves the stack as the kernel made it. See limits.go.
TEXT ·checkLimits(SB), NOSPLIT|NOFRAME, $0
	MOVD $·lowMemory(SB), R12
	LIMIT(2)                  // RLIMIT_DATA
	CMP  $const_leastData, R9
	BLO  refuse
	LIMIT(9)                  // RLIMIT_AS
	CMP  $const_leastSpace, R9
	BLO  refuse
	CMP  $const_partialSpace, R9
	BLS  processes
	CMP  $const_enoughSpace, R9
	BLO  refuse

processes:
	MOVD (RSP), R9 // argc
	CMP  $1, R9
	BEQ  start
	LIMIT(6)                    // RLIMIT_NPROC
	CMP $const_fewProcesses, R9
	BHI start

	// Each child ends at once, and counts against the limit until it has been waited for.
	MOVD $const_spareThreads, R13

fork:
	MOVD $0x4100, R0    // CLONE_VM | CLONE_VFORK, and no signal at its end
	MOVD $0, R1
	MOVD $SYS_clone, R8
	SVC
	CMP  $0, R0
	BEQ  exit
	BLT  wait
	SUBS $1, R13
	BNE  fork

wait:
	MOVD $-1, R0
	MOVD $0, R1
	MOVD $0x80000000, R2 // __WCLONE: only such children
	MOVD $0, R3
	MOVD $SYS_wait4, R8
	SVC
	CMP  $0, R0
	BGT  wait
	MOVD $·lowProcesses(SB), R12
	CBNZ R13, refuse

start:
	JMP _rt0_arm64_linux(SB)

refuse:
	MOVD $2, R0
	MOVD 0(R12), R1
	MOVD 8(R12), R2
	MOVD $SYS_write, R8
	SVC

exit:
	MOVD $125, R0
	MOVD $SYS_exit, R8
	SVC
	B    exit
