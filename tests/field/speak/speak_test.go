//go:build field

// Package speak checks with real programs that no result changes in silence, and that no harmless attempt raises an alarm.
package speak

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

// remedy finds what a hint or a note proposes.
var remedy = regexp.MustCompile(`--read [^\s)]*[^\s).]|--private-tmp|ASAN_OPTIONS=\S+`)

const (
	bore   = `echo 'module bore() { cylinder(d=2, h=30, center=true); }'`
	carve  = `openscad -q -o part.stl part.scad; grep -c facet part.stl`
	goFile = `mkdir -p $O/proxy/example.test/lib/@v $O/example.test/lib@v1.0.0; cd $O
		echo 'package lib; const N = 42' >example.test/lib@v1.0.0/lib.go; echo 'module example.test/lib' >proxy/example.test/lib/@v/v1.0.0.mod
		python3 -c 'import zipfile as z; a = z.ZipFile("proxy/example.test/lib/@v/v1.0.0.zip", "w"); a.write("example.test/lib@v1.0.0/lib.go"); a.close()'
		cd $W; echo 'package main; import "example.test/lib"; func main() { println(lib.N) }' >main.go; printf 'module m\nrequire example.test/lib v1.0.0\n' >go.mod
		GOFLAGS=-modcacherw GOPROXY=file://$O/proxy GONOSUMDB=* go mod tidy`
)

func TestEitherSilentAndEqualOrTheHintMakesItSo(t *testing.T) {
	goProgram, err := exec.LookPath("go")
	harness.Must(t, err)
	for name, c := range map[string]struct{ setUp, job, wantRemedy string }{
		"OpenSCAD, a library outside": {bore + ` >$O/lab.scad; echo "use <$O/lab.scad> difference() { cube(10); bore(); }" >part.scad`, carve, "/o/lab.scad"},
		"OpenSCAD, a library at home": {`d=~/.local/share/OpenSCAD/libraries; mkdir -p $d; ` + bore + ` >$d/lab.scad; echo "use <lab.scad> difference() { cube(10); bore(); }" >part.scad`,
			carve, "/OpenSCAD/libraries"},
		"git with LFS": {`git lfs install --skip-repo; git init -q; git lfs track '*.bin'; echo data >a.bin`, `git hash-object a.bin`, "/.gitconfig"},
		"Go's modules": {goFile, `GOPROXY=off go list -deps . >list; grep example list`, "/go/pkg/mod"},
		"javac":        {`echo 'class A { }' >A.java`, `javac A.java; cksum A.class`, ""},
		"Java's temporary files": {`echo 'class A { public static void main(String[] a) throws Exception { System.out.println(java.io.File.createTempFile("abc", null).delete()); } }' >A.java; javac A.java`,
			`java A`, "--private-tmp"},
		"matplotlib":       {``, `python3 -c 'import matplotlib.pyplot as p; p.plot([1, 2]); p.savefig("a.png")'; cksum a.png`, ""},
		"PrusaSlicer":      {`echo 'cube(5);' >c.scad; openscad -q -o c.stl c.scad`, `prusa-slicer -g c.stl -o c.gcode >/dev/null; grep 'filament used' c.gcode`, ""},
		"AddressSanitizer": {`echo 'int main() { return 0; }' >a.c; gcc -fsanitize=address a.c`, `./a.out; echo ran`, "detect_leaks=0"},
	} {
		t.Run(name, func(t *testing.T) {
			l := harness.NewLab(t)
			l.Env = append(l.Env, "PATH="+harness.Bin("")+":/usr/bin:/bin:"+filepath.Dir(goProgram))
			l.Env = append(l.Env, "GIT_CONFIG_NOSYSTEM=1") // or git would find the LFS filter in /etc
			l.Run("sh", "-ec", c.setUp).Exit(0)
			want := l.Run("sh", "-ec", c.job).Exit(0).Stdout
			run := func(variables, flags string) harness.Result {
				return l.Run(append(strings.Fields(variables+" ksupervise --fail-on-refusal "+flags), "sh", "-ec", c.job)...)
			}
			got := run("", "")
			if c.wantRemedy != "" {
				var variables, flags string
				for _, proposed := range remedy.FindAllString(got.Stderr, -1) {
					if strings.HasPrefix(proposed, "--") {
						flags += " " + proposed
					} else {
						variables = proposed
					}
				}
				if got.Stdout == want || !strings.Contains(variables+flags, c.wantRemedy) {
					t.Fatalf("want another result, and a hint with %s; got %q and %s", c.wantRemedy, got.Stdout, got.Stderr)
				}
				got = run(variables, flags)
			}
			if got.Exit(0); got.Stdout != want || strings.Contains(got.Stderr, "cli.sandbox-") {
				t.Errorf("got %q, want %q: %s", got.Stdout, want, got.Stderr)
			}
		})
	}
}
