//go:build compat

// Package compat runs test suites that others wrote, confined and unconfined, and compares them.
package compat

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

// compare runs argv unconfined, confined, and with --watch strict, each in a lab that prepare fills, and reads the verdicts with pattern.
func compare(t *testing.T, prepare func(*harness.Lab), pattern *regexp.Regexp, flags []string, argv ...string) {
	run := func(t *testing.T, prefix ...string) (verdicts map[string]string, output string) {
		l := harness.NewLab(t)
		prepare(l)
		l.Own(l.W)
		output = l.Run(slices.Concat([]string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, prefix, argv)...).Stdout
		verdicts = map[string]string{}
		for _, m := range pattern.FindAllStringSubmatch(output, -1) {
			verdicts[m[pattern.SubexpIndex("name")]] = m[pattern.SubexpIndex("verdict")]
		}
		return verdicts, output
	}
	unconfined, _ := run(t)
	for _, watch := range []string{"all", "strict"} {
		t.Run(watch, func(t *testing.T) {
			confined, output := run(t, slices.Concat([]string{"ksupervise", "--quiet", "--watch", watch}, flags, []string{"--"})...)
			report(t, [2]map[string]string{unconfined, confined}, output)
		})
	}
}

// report fails the test where the verdicts differ without a reason. output is that of the confined run.
func report(t *testing.T, verdicts [2]map[string]string, output string) {
	same, passed := 0, 0
	var expected []string
	for _, name := range slices.Sorted(maps.Keys(verdicts[0])) {
		free, confined := verdicts[0][name], verdicts[1][name]
		if free == "PASS" || free == "ok" {
			passed++
		}
		top, _, _ := strings.Cut(name, "/")
		switch reason := intended[top]; {
		case free == confined:
			same++
		case reason != "":
			expected = append(expected, name)
		default:
			t.Errorf("%s: %q unconfined, %q confined", name, free, confined)
		}
	}
	if passed == 0 || t.Failed() {
		kept := filepath.Join(harness.Repo("bin"), strings.ReplaceAll(t.Name(), "/", "-")+".log")
		harness.Must(t, errors.Join(os.MkdirAll(filepath.Dir(kept), 0o755), os.WriteFile(kept, []byte(output), 0o644)))
		t.Error("the confined output is in", kept)
	}
	t.Logf("%d tests, %d pass unconfined, %d end the same, %d differ as intended: %v", len(verdicts[0]), passed, same, len(expected), expected)
}

func TestGo(t *testing.T) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	harness.Must(t, err)
	goroot := strings.TrimSpace(string(root))
	for _, pkg := range []string{"os", "os/exec", "path/filepath", "syscall"} {
		t.Run(pkg, func(t *testing.T) {
			t.Parallel()
			binary := harness.Bin(path.Base(pkg) + ".test")
			if output, err := exec.Command("go", "test", "-c", "-o", binary, pkg).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			compare(t, func(l *harness.Lab) {
				harness.Must(t, exec.Command("cp", "-RL", "--no-preserve=mode", goroot+"/src/"+strings.Split(pkg, "/")[0], l.W).Run())
				l.Env = append(l.Env, "GOROOT="+goroot)
			}, regexp.MustCompile(`--- (?P<verdict>PASS|FAIL|SKIP): (?P<name>\S+)`), []string{"--read", goroot},
				"env", "-C", pkg, binary, "-test.v", "-test.timeout=450s")
		})
	}
}

func TestCPython(t *testing.T) {
	pattern := regexp.MustCompile(`(?ms)^test\w* \(test\.(?P<name>[\w.]+)\).*? \.\.\. .*?(?P<verdict>\bok$|FAIL$|ERROR$|skipped|expected failure)`)
	for _, suite := range []string{"test_os", "test_shutil", "test_posix", "test_subprocess", "test_signal"} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			compare(t, func(*harness.Lab) {}, pattern, nil, "python3", "-m", "test", "-v", suite)
		})
	}
}
