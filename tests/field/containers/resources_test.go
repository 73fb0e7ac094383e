//go:build field

package containers

import (
	"testing"

	"ksupervise/tests/harness"
)

// No GPU is needed: /dev/random stands in for one, in a /dev that is put together as an engine does it.
func TestADeviceIsPassedWithWrite(t *testing.T) {
	l := harness.NewLab(t)
	l.Write("use.py", `import fcntl, os
RNDGETENTCNT = 0x80045200
fcntl.ioctl(os.open("/dev/gpu/card0", os.O_RDWR), RNDGETENTCNT, bytes(4))
print("the driver answered")`)
	run := func(command string) harness.Result {
		return l.Run("unshare", "-Urm", "sh", "-ec", `mount -t tmpfs dev $O; cd $O; mkdir gpu shm pts; touch null urandom gpu/card0
			mount --bind /dev/null null; mount --bind /dev/urandom urandom; mount --bind /dev/random gpu/card0
			mount --rbind $O /dev; cd $W; `+command)
	}
	run("python3 use.py").Exit(0).Prints("answered")
	run("ksupervise python3 use.py").Exit(1).Says("cli.sandbox-path-denied", "/dev/gpu/card0")
	for _, flags := range []string{"--write /dev/gpu/card0", "--write /dev/gpu", "--watch strict --write /dev/gpu/card0"} {
		run("ksupervise " + flags + " python3 use.py").Exit(0).Prints("answered").NoAlarm()
	}
}

func TestLimitsSetInsideBindTheTreeAlone(t *testing.T) {
	l := harness.NewLab(t)
	const allocate = `python3 -c 'bytearray(300 << 20)'`
	l.Sh("ksupervise " + allocate).Exit(0)
	l.Sh("ksupervise prlimit --as=200000000 " + allocate).Exit(1).Says("MemoryError").NoAlarm()
	l.Sh("ksupervise prlimit --fsize=100 sh -c 'head -c 200 /dev/zero >large'; wc -c <large").Prints("100\n").NoAlarm()
	l.Run("ksupervise", "audit", "verify").Exit(0)
}
