package supervise

import (
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

// What a run must not do to the programs beside it: other runs, and the user's shell.

func TestLinesOfRunsThatShareAPipeAreNotMixed(t *testing.T) {
	newLab(t).Sh(`
say() { ksupervise python3 -ISc "import os
for i in range(5000): os.write(1, b'$1' * 99 + b'\n')"; }
{ say a & say b; wait; } | python3 -ISc "import sys, time
lines = []
for i, line in enumerate(sys.stdin):
    lines.append(line)
    if i % 100 == 0: time.sleep(0.005)
print(len(lines), 'lines of', len(set(lines)), 'kinds')"`).Exit(0).Prints("10000 lines of 2 kinds")
}

func TestAStoppedRunHoldsUpNoOtherInItsWorkspace(t *testing.T) {
	l := newLab(t)
	term := newTerminal(l)
	term.enter("ksupervise sh -c '(trap \"\" TSTP; while [ ! -e end ]; do echo >>f; done) & echo re\"\"ady; wait'\n", "ready")
	harness.Eventually(t, "a file", func() bool { return l.Exists("f") })
	term.enter("\x1a", "")
	harness.Eventually(t, "Stopped", func() bool { return strings.Contains(term.text(), "Stopped") })
	l.Run("ksupervise", "touch", "end").Exit(0).NoAlarm()
	term.enter("fg; echo status $?\n", "status 0")
}

func TestABackgroundRunCannotTakeTheTerminalFromAPIDNamespace(t *testing.T) {
	l := newLab(t)
	l.Write("take.py", `import os, signal
signal.signal(signal.SIGTTOU, signal.SIG_IGN); os.setpgid(0, 0)
try: os.tcsetpgrp(0, os.getpid()); print("it was", "taken")
except PermissionError: print("it was", "kept")`)
	newTerminal(l).enter("ksupervise unshare -Urpf python3 take.py &\n", "it was kept")
	newTerminal(l).enter("unshare -Urpf python3 take.py &\n", "it was taken")
}

func TestTheSharedMemoryOfAKilledRunIsFreedByALaterOne(t *testing.T) {
	newLab(t).Sh(`
start() { ksupervise sh -c "echo x >/dev/shm/f; cd /dev/shm; /bin/pwd -P >$W/$1; exec sleep 300" >/dev/null 2>&1 & until [ -s $1 ]; do sleep 0.01; done; }
start living; living=$!
start killed; test -e $(cat killed)/f && echo made; kill -9 $!; wait $!
for i in $(seq 100); do test -e $(cat killed) && ksupervise sleep 0.05; done
test -e $(cat killed) || echo freed; test -e $(cat living)/f && echo spared; kill $living; wait`).Prints("made", "freed", "spared")
}
