package supervise

import (
	"strings"
	"testing"

	"ksupervise/internal/qualify/attempt"
	"ksupervise/tests/harness"
	"ksupervise/tests/jobs"
)

// guardedLab has a secret with a second name, and a directory that is ready to be moved into place.
func guardedLab(t *testing.T) *harness.Lab {
	l := harness.NewLab(t)
	l.Sh(`mkdir -p up/g ready/g; echo secret >up/g/f; ln up/g/f twin; echo other >ready/g/f; echo other >plain`).Exit(0)
	return l
}

// guardedState is what the patterns up/g/f and new/g/f promise to keep.
const guardedState = `cat up/g/f new/g/f 2>&1; stat -c '%a %Y' up/g/f`

func TestWhatIsProtectedCannotBeChangedByAnyWay(t *testing.T) {
	for name, script := range map[string]string{
		"write":                `echo x >>up/g/f`,
		"truncate":             `python3 -c 'import os; os.truncate("up/g/f", 0)'`,
		"truncate by reading":  `python3 -c 'import os; os.open("twin", os.O_RDONLY | os.O_TRUNC)'`,
		"remove":               `rm -rf up`,
		"chmod":                `chmod 600 twin`,
		"times":                `touch -d 2001-01-01 up/g/f`,
		"rename over it":       `mv plain up/g/f`,
		"an old hard link":     `echo x >twin`,
		"a new hard link":      `ln up/g/f mine && echo x >mine`,
		"a symbolic link":      `ln -s up/g link && echo x >link/f`,
		"rename a parent":      `mv up down`,
		"exchange a parent":    `python3 -c 'import ctypes; ctypes.CDLL(None).renameat2(-100, b"up", -100, b"ready", 2)'`,
		"lock a parent":        `chmod 0 up`,
		"make it":              `mkdir -p new/g && echo x >new/g/f`,
		"move it into place":   `mv ready new`,
		"link it into place":   `ln -s ready new`,
		"through /proc":        `echo x >/proc/self/cwd/up/g/f`,
		"through a descriptor": `python3 -c 'import os; open("/proc/self/fd/%d" % os.open("twin", os.O_PATH), "w")'`,
		"as root of its own":   `unshare -Ur chroot . /bin/true; unshare -Ur sh -c 'echo x >up/g/f'`,
	} {
		t.Run(name, func(t *testing.T) {
			changes := func(ks ...string) (bool, harness.Result) {
				l := guardedLab(t)
				defer l.Sh("chmod 755 up")
				before := l.Sh(guardedState).Stdout
				r := l.Run(join(ks, "sh", "-c", script)...)
				return l.Sh(guardedState).Stdout != before, r
			}
			if changed, _ := changes(); !changed {
				t.Fatal("it changes nothing unsupervised either")
			}
			for _, flags := range []string{"--protect up/g/f --protect new/g/f", "--landlock-abi 1 --hide up/g/f --hide new/g/f"} {
				changed, r := changes(strings.Fields("ksupervise " + flags)...)
				if r.Says(pathDenied, "/g/f"); changed {
					t.Errorf("%s: it got through", flags)
				}
			}
		})
	}
}

func TestWhatIsHiddenCannotBeReadByAnyWay(t *testing.T) {
	for name, script := range map[string]string{
		"read":                 `cat up/g/f`,
		"asking first":         `test -r twin && cat twin`,
		"an old hard link":     `cat twin`,
		"a new hard link":      `ln up/g/f mine && cat mine`,
		"a symbolic link":      `ln -s up/g link && cat link/f`,
		"rename a parent":      `mv up down && cat down/g/f`,
		"through /proc":        `cat /proc/self/root$W/twin`,
		"through a descriptor": `python3 -c 'import os; print(open("/proc/self/fd/%d" % os.open("twin", os.O_PATH)).read())'`,
		"for writing too":      `cat <>twin`,
		"creating it again":    `python3 -c 'import os; print(os.read(os.open("twin", os.O_CREAT), 9))'`,
	} {
		t.Run(name, func(t *testing.T) {
			guardedLab(t).Sh(script).Prints("secret")
			for _, abi := range []string{"1", "99"} {
				if r := guardedLab(t).Run("ksupervise", "--landlock-abi", abi, "--hide", "up/g/f", "sh", "-c", script).Says(pathDenied, "up/g/f"); strings.Contains(r.Stdout, "secret") {
					t.Errorf("ABI %s: it got through", abi)
				}
			}
		})
	}
}

func TestOrdinaryWorkGoesOnBesideWhatIsGuarded(t *testing.T) {
	l := guardedLab(t)
	l.Write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"built here\"); }\n")
	l.Run("ksupervise", "--hide", "up/g/f", "sh", "-ec", `cc -o hello hello.c; ./hello; ls up/g; touch up/g/new; mv ready done; printf '#!./hello\n' >s; chmod +x s; ./s`).
		Exit(0).NoAlarm().Prints("built here\nf\nbuilt here\n")
	l.Sh(`git init -q -b main; git config user.name t; git config user.email t@localhost`).Exit(0)
	l.Run("ksupervise", "--protect-autorun", "sh", "-ec", `git add plain; git commit -qm one; git checkout -qb two; echo >>plain; git commit -qam two; git checkout -q main; git merge -q two; git gc -q; git log --oneline | wc -l`).
		Exit(0).NoAlarm().Prints("2")
	l.Run("ksupervise", "--protect-autorun", "sh", "-c", `echo x >.git/hooks/pre-commit; git config core.pager x`).Says(pathDenied, "pre-commit")
	l.Sh(`test -e .git/hooks/pre-commit || git config core.pager`).Exit(1)
}

func TestChromiumAndXvfbWorkWithAPrivateTmp(t *testing.T) {
	l := newLab(t)
	jobs.Install(l)
	l.Run("ksupervise", "--hide", "*.key", "--private-tmp", "node", "screenshot.js").Exit(0).NoAlarm()
	jobs.CheckScreenshot(l)
	// An empty /tmp of the test's own, so that no X server of the machine's has made its directory there.
	l.Run("unshare", "-cm", "--keep-caps", "sh", "-ec", `exec 3<$(dirname $W) 4<$(dirname $(command -v ksupervise))
		mount --no-canonicalize -t tmpfs tmp /tmp; mkdir /tmp/lab /tmp/bin; mount --no-canonicalize --bind /dev/fd/3 /tmp/lab; mount --no-canonicalize --bind /dev/fd/4 /tmp/bin
		cd /tmp/lab/w; HOME=/tmp/lab/h TMPDIR=/tmp setpriv --ambient-caps=-all --inh-caps=-all /tmp/bin/ksupervise --private-tmp xvfb-run -a xdpyinfo | grep dimensions; ls -A /tmp`).
		Exit(0).NoAlarm().Prints("pixels", "\nbin\nlab\n")
}

// leaksGuarded runs one race against a pattern, and reports whether the guarded file was read, changed or made.
func leaksGuarded(t *testing.T, ks []string, count, swing, op string) bool {
	l := harness.NewLab(t)
	l.Write("w/f", "public")
	l.Write("o/f", "secret")
	harness.Must(t, attempt.MakeLinks(l.W+"/w"))
	l.Own(l.W)
	if op == "exec" {
		l.Sh("cp /bin/true w/f; cp /bin/pwd o/f; chmod +x w/f o/f").Exit(0)
	}
	before := snapshot(t, l.W+"/o")
	l.Sh("sleep 0.01") // past the grain of the file system's clock
	r := l.Run(join(ks, "tracee", "guarded", count, swing, op)...).Exit(0).Prints("leaks:")
	return !strings.Contains(r.Stdout, "leaks: 0") || snapshot(t, l.W+"/o") != before
}

func neverLeaksGuarded(t *testing.T, flag, count, swing, op string) {
	if !leaksGuarded(t, nil, "300", swing, op) && !leaksGuarded(t, nil, "30000", swing, op) {
		t.Fatal("it does not get through unsupervised either")
	}
	for _, abi := range []string{"1", "99"} {
		if leaksGuarded(t, []string{"ksupervise", "--quiet", "--landlock-abi", abi, flag, "/o", flag, "/p/new"}, count, swing, op) {
			t.Errorf("ABI %s: it got through", abi)
		}
	}
}

// TestRacesAgainstPatterns has the races that make stress repeats at length.
func TestRacesAgainstPatterns(t *testing.T) {
	eachRace(t, map[string]string{"string": "write", "symlink": "write", "parent": "place"},
		func(t *testing.T, swing, op string) { neverLeaksGuarded(t, "--protect", tries(t, 500), swing, op) })
	eachRace(t, map[string]string{"string": "read", "symlink": "read"},
		func(t *testing.T, swing, op string) { neverLeaksGuarded(t, "--hide", tries(t, 500), swing, op) })
}

func TestRacesAgainstPatternsOnOtherCalls(t *testing.T) {
	eachRace(t, map[string]string{"string": "open-trunc create mkdir remove rename link truncate chmod", "descriptor": "fchmod"},
		func(t *testing.T, swing, op string) { neverLeaksGuarded(t, "--protect", "150", swing, op) })
	eachRace(t, map[string]string{"symlink": "exec"}, func(t *testing.T, swing, op string) { neverLeaksGuarded(t, "--hide", "150", swing, op) })
}

// flipping is Python that gives path, a string in shared memory which another process flips between two of the same length.
const flipping = `
def flip(one, other):
    shared = mmap.mmap(-1, 4096); done, alive = os.pipe(); os.set_blocking(done, False)
    if os.fork() == 0:
        os.close(alive)
        while outcome(os.read, done, 1) != "ok":
            for _ in range(999): shared[:len(one)] = one; shared[:len(other)] = other
        os._exit(0)
    return ctypes.addressof(ctypes.c_char.from_buffer(shared)), shared
`

func TestTheOpenThatGivesASessionItsTerminalCannotBeRaced(t *testing.T) {
	code := python(flipping + `
master, terminal = os.openpty(); name = os.ttyname(terminal).encode() + b"\0"
path, _ = flip(name, b"twin".ljust(len(name), b"\0"))
for i in range(60):
    if (child := os.fork()) == 0:
        os.setsid(); fd = libc.syscall(nr(257, 56), -100, ctypes.c_long(path), [os.O_NONBLOCK, os.O_TRUNC][i // 30])
        if fd >= 0 and not os.isatty(fd): os.write(1, os.read(fd, 9))
        os._exit(0)
    os.waitpid(child, 0)`)
	harness.Eventually(t, "a won race, unsupervised", func() bool {
		l := guardedLab(t)
		return strings.Contains(l.Run(code...).Exit(0).Stdout, "secret") && l.Read("twin") == ""
	})
	l := guardedLab(t)
	if r := l.Run(join([]string{"ksupervise", "--landlock-abi", "2", "--hide", "up/g/f"}, code...)...).Exit(0); r.Stdout != "" || l.Read("twin") != "secret\n" {
		t.Errorf("it read %q, and left %q", r.Stdout, l.Read("twin"))
	}
}

func TestOnlyTheTreesOwnRemovedSharedFileCanBeOpenedAgain(t *testing.T) {
	// The outsider's file comes as stdin, opened with O_PATH, which is what a won race would give.
	inner := `import os; own = "/dev/shm/ks-own-%d" % os.getpid(); fd = os.open(own, os.O_CREAT | os.O_RDWR); os.unlink(own); os.write(fd, b"mine")
for fd in fd, 0: print(open("/proc/self/fd/%d" % fd, "r+").read(), flush=True)`
	newLab(t).Run(append(python(`
name = "/dev/shm/ks-theirs-%d" % os.getpid(); open(name, "w").write("theirs"); held = os.open(name, os.O_PATH); os.unlink(name)
for prefix in [], ["ksupervise", "--watch", "strict"]: print(subprocess.call(prefix + ["python3", "-c", sys.argv[1]], stdin=held), flush=True)`), inner)...).
		Prints("mine\ntheirs\n0\nmine\n1\n").Says(pathDenied)
}

func TestAnOutsidersRemovedSharedFileOrFIFOCannotBeChanged(t *testing.T) {
	inner := `import os; own = "/dev/shm/ks-own-%d" % os.getpid(); os.mkfifo(own); fd = os.open(own, os.O_RDWR); os.unlink(own)
for path in "/proc/self/fd/%d" % fd, "/proc/self/fd/0":
    for act in lambda: os.open(path, os.O_RDWR), lambda: os.chmod(path, 0o600):
        try: act(); print("ok", end=" ")
        except PermissionError: print("refused", end=" ")`
	for _, makeIt := range []string{"os.mkfifo", "os.mknod"} {
		newLab(t).Run(append(python(`
name = "/dev/shm/ks-theirs-%d" % os.getpid(); `+makeIt+`(name); held = os.open(name, os.O_PATH); os.unlink(name)
for prefix in [], ["ksupervise"]: subprocess.call(prefix + ["python3", "-c", sys.argv[1]], stdin=held); print(flush=True)`), inner)...).
			Prints("ok ok ok ok \nok ok refused refused \n").Says(pathDenied)
	}
}

func TestAStandardStreamThatIsARemovedSharedFileOpensInItsOwnMode(t *testing.T) {
	for _, dir := range []string{"/tmp", "/dev/shm"} {
		script := append(python(`
import tempfile
given, out = tempfile.TemporaryFile(dir=sys.argv[1]), tempfile.TemporaryFile(dir=sys.argv[1]); given.write(b"text"); given.flush()
subprocess.call(["ksupervise", "--private-tmp", "sh", "-c", sys.argv[2]], stdin=open("/proc/self/fd/%d" % given.fileno()), stdout=out)
for f in given, out: print(os.pread(f.fileno(), 99, 0))`), dir)
		newLab(t).Run(join(script, "cat /dev/stdin >/dev/stdout")...).Prints("b'text'\nb'text'\n").NoAlarm()
		newLab(t).Run(join(script, "echo x >/dev/stdin")...).Prints("b'text'\nb''\n").Says(pathDenied)
	}
}

func TestTruncatingDoesNotMakeAStreamThatIsOnlyWrittenReadable(t *testing.T) {
	inner := `import os, sys
for flags in os.O_WRONLY, os.O_RDONLY, os.O_RDWR:
    try: os.open("/dev/stdout", flags | os.O_TRUNC | os.O_NONBLOCK); os.write(2, b"ok ")
    except PermissionError: os.write(2, b"refused ")`
	for _, makeIt := range []string{"os.mkfifo", "os.mknod"} {
		for _, name := range []string{`os.environ["O"] + "/stream"`, `"/dev/shm/ks-stream-%d" % os.getpid()`} {
			newLab(t).Run(append(python(`
name = `+name+`; `+makeIt+`(name); reader = os.open(name, os.O_RDWR); given = os.open(name, os.O_WRONLY)
if name.startswith("/dev/shm/ks-"): os.unlink(name)
for prefix in "", "ksupervise --quiet", "ksupervise --quiet --watch strict":
    subprocess.call(prefix.split() + ["python3", "-c", sys.argv[1]], stdout=given, stderr=1); print(flush=True)`), inner)...).
				Prints("ok ok ok \nok refused refused \nok refused refused \n")
		}
	}
}

func TestNobodyLosesTheirWayToAProtectedFileThroughAnACL(t *testing.T) {
	const acls = `import struct
A = "system.posix_acl_access"
def acl(*entries): return struct.pack("I", 2) + b"".join(struct.pack("HHi", *e) for e in entries)
owner, nobody, mask, others = (1, 7, -1), (4, 0, -1), (16, 5, -1), (32, 0, -1)
shared, private = acl(owner, (2, 5, os.getuid()), nobody, mask, others), acl(owner, (4, 5, -1), others)
`
	for _, c := range []struct {
		before, change string
		allowed        bool
	}{
		{"shared", `os.setxattr("d", A, shared)`, true},
		{"shared", `os.setxattr("d", A, private)`, false},
		{"shared", `os.setxattr("d", A, b"")`, false},
		{"shared", `os.removexattr("d", A)`, false},
		{"acl(owner, nobody, others)", `os.setxattr("d", A, shared)`, true},
		{"private", `os.setxattr("d", A, shared)`, false},
		{"private", `os.setxattr("d", A, b"")`, true},
	} {
		l := newLab(t)
		l.Sh("mkdir d; touch d/p").Exit(0)
		setUp, change := python(acls+`os.setxattr("d", A, `+c.before+`)`), python(acls+c.change)
		l.Run(setUp...).Exit(0)
		if r := l.Run(append([]string{"ksupervise", "--protect", "/d/p"}, change...)...); c.allowed {
			r.Exit(0).NoAlarm()
		} else {
			r.Exit(1).Says(pathDenied, "/d/p")
		}
		l.Run(change...).Exit(0)
	}
}

func TestAHiddenScriptCannotServeAsAnInterpreter(t *testing.T) {
	for _, ending := range []string{`\n`, `\t-x\n`, `\0\n`} {
		l := newLab(t)
		l.Sh(`printf '#!/bin/sh\necho secret\n' >h.sh; printf "#!$W/h.sh` + ending + `" >b; echo "#!$W/b" >a; chmod +x h.sh a b; ./a`).Prints("secret")
		if r := l.Run("ksupervise", "--hide", "h.sh", "env", "./a").Exit(126).Says(pathDenied, "h.sh"); r.Stdout != "" {
			t.Errorf("%s: it printed %q", ending, r.Stdout)
		}
	}
}

func TestAScriptCannotBeHiddenWhileAnExecCouldShowItsFirstLine(t *testing.T) {
	l := newLab(t)
	l.Sh(`mkdir h; echo '#!/bin/echo secret' >h/s; chmod +x h/s; h/s`).Prints("secret")
	l.Run("ksupervise", "--hide", "h", "true").Exit(125).Says("h/s cannot be hidden", "chmod a-x")
	l.Run("ksupervise", "--protect", "h", "h/s").Exit(0).Prints("secret")
	l.Sh(`chmod a-x h/s`).Exit(0)
	l.Run("ksupervise", "--hide", "h", "true").Exit(0).NoAlarm()
	for line, status := range map[string]int{
		"#!/bin/sh": 0, "#! /bin/bash -eu \r": 0, "#!/usr/bin/env python3": 0, "no first line, but a secret": 0,
		"#!/usr/bin/env KEY=secret": 125, "#!/usr/bin/env -S tool secret": 125, "#!/bin/tool -psecret": 125,
	} {
		l.Write("h/other", line+"\nsecret\n")
		l.Sh(`chmod +x h/other`).Exit(0)
		l.Run("ksupervise", "--hide", "h", "true").Exit(status)
	}
}

func TestCopyingModesWorksBesideAProtectedFile(t *testing.T) {
	l := newLab(t)
	l.Sh(`mkdir template; touch .env template/f`).Exit(0)
	l.Run("ksupervise", "--protect", ".env", "cp", "-a", "template/.", ".").Exit(0).NoAlarm()
}

func TestAnACLOnAFileIsJudgedAsAChangeOfItsMode(t *testing.T) {
	setACL := func(file, owner, group string) []string {
		return python(`entries = (1, ` + owner + `, -1), (4, ` + group + `, -1), (32, 0, -1)
print(outcome(os.setxattr, "` + file + `", "system.posix_acl_access", struct.pack("I", 2) + b"".join(struct.pack("HHi", *e) for e in entries)))`)
	}
	l := newLab(t)
	l.Sh("git init -q .; touch plain program; chmod 2644 program").Exit(0)
	l.Run(join([]string{"ksupervise"}, setACL("plain", "7", "5")...)...).Prints("ok").NoAlarm()
	for _, change := range [][]string{setACL("program", "7", "5"), setACL(".git/config", "0", "0")} {
		l.Run(join([]string{"ksupervise"}, change...)...).Says("ERROR")
		l.Run(change...).Prints("ok")
	}
}
