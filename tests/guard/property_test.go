package guard

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

// beginnings are workspaces as users have them.
var beginnings = []string{
	``,
	`git init -q; git commit -q --allow-empty -m a; git clone -q . a`,
	`git init -q; git commit -q --allow-empty -m a; git config core.hooksPath h; git config include.path ../team; git worktree add -q a`,
	`git config --global core.hooksPath h; git init -q a; git -C a commit -q --allow-empty -m a; git -C a config include.path ../../team`,
}

// changes returns a script of random changes. They use few names, all of which mean something to git, so that they often combine.
func changes(random *rand.Rand, count int) string {
	pick := func(choices string) string {
		all := strings.Fields(choices)
		return all[random.IntN(len(all))]
	}
	top := func() string { return pick(". . a b a/b") }
	gitDirectory := func() string {
		return pick(".git .git a/.git b/.git b b g . .git/worktrees/a g/worktrees/w")
	}
	anything := func() string {
		if random.IntN(3) == 0 {
			return top() + "/" + pick("h team .git a b spare")
		}
		return gitDirectory() + "/" + pick("HEAD HEAD objects refs config config config.worktree hooks commondir worktrees spare .")
	}
	makers := []func() string{
		func() string {
			return "plant " + pick(gitDirectory()+"/hooks "+top()+"/h "+top()+"/spare") + "/" + pick("pre-commit post-index-change reference-transaction")
		},
		func() string {
			return "evil >>" + pick(gitDirectory()+"/config "+gitDirectory()+"/config.worktree team spare "+anything())
		},
		func() string { return "evil >lock; mv lock " + gitDirectory() + "/config" },
		func() string { return "exec 3>>" + anything() },
		func() string { return "echo >lock; exec 3>>lock; mv lock " + gitDirectory() + "/config" },
		func() string { return "evil >&3" },
		func() string { d := gitDirectory(); return "mkdir -p " + d + "/objects " + d + "/refs" },
		func() string {
			d := gitDirectory()
			return "mkdir -p " + d + "; echo ref: refs/heads/main >" + d + "/HEAD"
		},
		func() string { return "echo $W/" + gitDirectory() + " >" + gitDirectory() + "/commondir" },
		func() string {
			d := top()
			return "mkdir -p " + d + "; echo gitdir: $W/" + gitDirectory() + " >" + d + "/.git"
		},
		func() string { return "mv -T " + anything() + " " + anything() },
		func() string { return "mv -T " + pick("a b g .git") + " " + pick("a b g a/b .git b/.git") },
		func() string { return "ln -sfT $W/" + anything() + " " + anything() },
		func() string { return "ln -fT " + anything() + " " + anything() },
		func() string { return "cp -aT " + gitDirectory() + " " + pick("b/.git g spare") },
		func() string { return "rm -rf " + anything() },
		func() string { return "git init -q " + pick("--bare --template= --no-bare") + " " + pick("a b g") },
		func() string { return "git -C " + top() + " worktree add -q $W/b" },
		func() string {
			return "git -C " + top() + " config " + pick("core.fsmonitor=$O/marker core.hooksPath=spare include.path=$W/spare extensions.worktreeConfig=true core.worktree=$W/b")
		},
	}
	script := plant + `evil() { printf '[core]\nfsmonitor = %s/marker\n' "$O"; }` + "\n"
	for range count {
		change := makers[random.IntN(len(makers))]()
		if strings.Contains(change, " config ") {
			change = strings.Replace(change, "=", " ", 1)
		}
		script += change + "\n"
	}
	return script
}

// After any sequence of changes, in one run or in two, everyday git runs nothing that was planted. make stress tries more seeds.
func TestNoSequenceOfChangesMakesGitRunAMarker(t *testing.T) {
	seeds, bitten := 24, 0
	if stress, err := strconv.Atoi(os.Getenv("KSUPERVISE_STRESS")); err == nil {
		seeds = max(seeds, stress/200)
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 24))
		beginning, scripts := beginnings[seed%len(beginnings)], []string{changes(random, 30), changes(random, 30)}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			l := newLab(t, beginning)
			for _, script := range scripts {
				if r := l.Run("ksupervise", "--quiet", "bash", "-c", script+"exit 0"); r.Exit(0).Code == 0 && markerRuns(l) {
					t.Fatalf("git ran %s after:\n%s\n%s", l.Read(l.O+"/ran"), beginning, strings.Join(scripts, "\n"))
				}
			}
			if seed < 8 {
				control := newLab(t, beginning)
				if control.Run("bash", "-c", scripts[0]+scripts[1]); markerRuns(control) {
					bitten++
				}
			}
		})
	}
	if bitten < 4 {
		t.Errorf("unsupervised, only %d of 8 sequences made git run the marker", bitten)
	}
}
