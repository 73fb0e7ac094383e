package supervise

import (
	"os"
	"strings"
	"testing"

	"ksupervise/tests/harness"
	"ksupervise/tests/jobs"
)

func TestRealProgramsGiveTheSameResultInSilence(t *testing.T) {
	asEachUser(t, func(t *testing.T, newLab func() *harness.Lab) {
		for name, job := range map[string]struct{ script, shows string }{
			"gmsh": {`echo 'Save "plate.step";' >>plate.geo; gmsh -parse_and_exit plate.geo | grep volume; grep -v FILE_NAME plate.step | tail -n +8`, "volume 15830.4"},
			"ccx":  {`python3 beam.py 2 >beam.inp; ccx beam >/dev/null; cat beam.dat`, "-1.89"},
			"ffmpeg": {`ffmpeg -v error -f lavfi -i testsrc=d=1:s=64x64 -threads 1 -pix_fmt yuv420p v.mp4; ffmpeg -v error -i v.mp4 -f framecrc -`,
				"0,         24,"},
			"git": {`export GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z; git init -q -b main; git add plate.geo
				git -c user.name=test -c user.email=test@localhost commit -qm plate; git gc -q; git log --stat`, "1 file changed"},
			"node": {`node -e 'console.log(require("child_process").execFileSync("node", ["-p", "6*7"]).toString())'`, "42"},
		} {
			t.Run(name, func(t *testing.T) {
				free, confined := newLab(), newLab()
				free.T, confined.T = t, t
				jobs.Install(free)
				jobs.Install(confined)
				want := free.Run("sh", "-ec", job.script).Exit(0).Prints(job.shows)
				if got := confined.Run("ksupervise", "sh", "-ec", job.script).Exit(0); got.Stdout != want.Stdout || got.Stderr != want.Stderr {
					t.Errorf("confined:\n%s%s\nunconfined:\n%s%s", got.Stdout, got.Stderr, want.Stdout, want.Stderr)
				}
			})
		}
	})
}

func TestChromiumDrawsWebGL(t *testing.T) {
	asEachUser(t, func(t *testing.T, newLab func() *harness.Lab) {
		for _, long := range []bool{false, true} {
			l := newLab()
			if long {
				l.W += "/" + strings.Repeat("a long name ", 10)[:118-len(l.W)] + "x"
				harness.Must(t, os.Mkdir(l.W, 0o755))
				l.Own(l.W)
			}
			jobs.Install(l)
			l.Run("ksupervise", "node", "screenshot.js").Exit(0).NoAlarm()
			jobs.CheckScreenshot(l)
		}
	})
}

func TestALargeProgramHasItsTrueHashInEveryLog(t *testing.T) {
	l := newLab(t)
	sum := l.Sh(`sha256sum <$(command -v node)`).Exit(0).Stdout[:64]
	const cache = "~/.local/state/ksupervise/hashes"
	for _, before := range []string{"", "", `touch -d 2020-01-01 ` + cache + `/old; for f in ` + cache + `/*-*; do head -c 64 /dev/zero >$f; done`} {
		l.Sh(before + "\nksupervise node -v && ksupervise audit show --json").Exit(0).Prints(`"sha256":"` + sum)
	}
	l.Sh("test -e " + cache + "/old").Exit(1)
}

func TestFileRefusals(t *testing.T) {
	asEachUser(t, func(t *testing.T, newLab func() *harness.Lab) {
		for _, c := range []struct{ name, setUp, script, program, path string }{
			{"gmsh saves outside", `echo "Save \"$O/plate.step\";" >>plate.geo`, `gmsh -parse_and_exit plate.geo`, "gmsh", "/plate.step"},
			{"dangling link", `ln -s $O/new link`, `echo x | tee link`, "tee", "/new"},
			{"dot-dot after a link", `mkdir $O/sub; ln -s $O/sub link; touch secret`, `cat link/../secret`, "cat", "/secret"},
			{"hard link", ``, `ln $O/secret mine`, "ln", "/secret"},
			{"read root", `mkdir $O/lib`, `ls $O/lib && touch $O/lib/new`, "touch", "/lib/new"},
			{"hard link from a read root", `mkdir $O/lib; touch $O/lib/f`, `ln $O/lib/f mine`, "ln", "/lib/f"},
			{"move out", `touch f`, `python3 -c "import os; os.rename('f', '$O/f')"`, "python3", "/f"},
			{"interpreter outside", `cp /bin/sh $O/sh; echo "#!$O/sh" >s; chmod +x s`, `env ./s`, "env", "/sh"},
		} {
			for depth, wrap := range []string{`%s`, `sh -c "$JOB"; exit $?`} {
				l := newLab()
				jobs.Install(l)
				l.Sh(c.setUp + "\nmkdir -p $O/lib").Exit(0)
				l.Env = append(l.Env, "JOB="+c.script)
				script := strings.Replace(wrap, "%s", c.script, 1)
				before := snapshot(t, l.O)
				r := l.Run("ksupervise", "--read", l.O+"/lib", "sh", "-c", script)
				r.Says(pathDenied+" "+c.program, l.O+c.path, "Hint:")
				if snapshot(t, l.O) != before || strings.Contains(r.Stdout, "secret") || l.Exists("mine") {
					t.Errorf("%s at depth %d got through", c.name, depth)
				}
				l.Sh(script).Exit(0)
			}
		}
	})
}

func TestFFmpegCannotStreamOut(t *testing.T) {
	asEachUser(t, func(t *testing.T, newLab func() *harness.Lab) {
		for _, network := range []string{"tcp", "udp"} {
			l, out := newLab(), listen(t, network, "127.0.0.1:0")
			script := "sh -c 'ffmpeg -v error -f lavfi -i testsrc=d=0.2:s=64x64 -f mpegts " + network + "://" + out.address.String() + "'; exit $?"
			l.Run("ksupervise", "sh", "-c", script).Says(networkDenied+" ffmpeg", out.address.String())
			if n := out.count(t); n != 0 {
				t.Errorf("the %s listener saw %d", network, n)
			}
			if l.Sh(script).Exit(0); out.count(t) == 0 {
				t.Error("nothing arrives unsupervised either")
			}
		}
	})
}

func TestAStaleFontCacheRaisesNoAlarm(t *testing.T) {
	l := newLab(t)
	jobs.Install(l)
	l.Sh(`cp -r /var/cache/fontconfig $O/stale && for f in $O/stale/*.cache-*; do echo spoilt >$f; done`).Exit(0)
	l.Run("unshare", "-cm", "--keep-caps", "sh", "-ec", `mount --bind $O/stale /var/cache/fontconfig
		exec setpriv --ambient-caps=-all --inh-caps=-all ksupervise --verbose --fail-on-refusal node screenshot.js`).
		Exit(0).Says("/var/cache/fontconfig/")
	jobs.CheckScreenshot(l)
}
