package discover

import (
	"crypto/md5"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Unprivileged(m) }

func TestAWorkspaceUnderASystemRootLeavesItsOtherDirectoriesReadable(t *testing.T) {
	usr := resolve.Locate(t.TempDir()).Path
	harness.Must(t, errors.Join(os.MkdirAll(usr+"/src/app", 0o755), os.Mkdir(usr+"/src/other", 0o755), os.Mkdir(usr+"/lib", 0o755)))
	f := Finder{Roots: roots.NewSet(), Workspace: usr + "/src/app"}
	if f.addSystem(usr); !slices.Equal(f.Implicit, []string{usr + "/lib"}) {
		t.Errorf("roots: %v", f.Implicit)
	}
}

func TestOnlyWhatAPackageShippedIsReadable(t *testing.T) {
	dir := resolve.Locate(t.TempDir()).Path
	write := func(name, content string) {
		harness.Must(t, errors.Join(os.MkdirAll(path.Dir(dir+"/etc/"+name), 0o755), os.WriteFile(dir+"/etc/"+name, []byte(content), 0o644)))
	}
	status := "Package: p\nConffiles:\n"
	for name := range strings.FieldsSeq("toolrc edited closed whole/a whole/sub/b mixed/a apt/a") {
		write(name, name)
		status += fmt.Sprintf(" %s/etc/%s %x\n", dir, name, md5.Sum([]byte(name)))
	}
	write("../status", status+"Description: x\n "+dir+fmt.Sprintf("/etc/local %x\n", md5.Sum(nil)))
	write("local", "")
	write("edited", "token")
	write("mixed/password", "token")
	harness.Must(t, os.Chmod(dir+"/etc/closed", 0o600))
	expect := func(want string) {
		t.Helper()
		for range 2 { // the second answer comes from the cache
			c := packageConfig{etc: dir + "/etc", database: dir + "/status", covered: func(string) bool { return false }}
			if got := strings.ReplaceAll(strings.Join(c.roots(dir), " "), dir+"/etc/", ""); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		time.Sleep(20 * time.Millisecond) // a ctime has the resolution of the kernel's tick
	}
	expect("mixed/a toolrc whole")
	write("whole/sub/password", "token")
	expect("mixed/a toolrc whole/a whole/sub/b")
	write("whole/sub/b", "token")
	expect("mixed/a toolrc whole/a")
}

func TestLocateAgreesWithTheResolver(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, errors.Join(os.MkdirAll(dir+"/d/closed", 0o755), os.WriteFile(dir+"/d/f", nil, 0o644), os.Chmod(dir+"/d/closed", 0),
		os.Symlink("d", dir+"/link"), os.Symlink("f", dir+"/d/twin"), os.Symlink("absent", dir+"/d/dangling")))
	var f Finder
	for _, name := range strings.Fields("d d/f d/twin d/dangling d/absent d/absent/x d/f/x d/closed/x d/../d/f d/ link link/f link/twin link/absent") {
		got, want := f.locate(dir+"/"+name), resolve.Locate(dir+"/"+name)
		if got.Path != want.Path || got.Err != want.Err || got.Stat.Ino != want.Stat.Ino || !slices.Equal(got.Links, want.Links) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
