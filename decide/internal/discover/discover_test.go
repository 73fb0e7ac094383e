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

// A system is a directory that stands for /.
type system struct {
	*testing.T
	top string
}

func (s system) write(content string, names ...string) {
	for _, name := range names {
		harness.Must(s, errors.Join(os.MkdirAll(path.Dir(s.top+name), 0o755), os.WriteFile(s.top+name, []byte(content), 0o644)))
	}
}

func (s system) expectSettings(want string) {
	s.Helper()
	for range 2 { // the second answer comes from the cache
		finder := settingsFinder{top: s.top, covered: func(string) bool { return false }}
		if got := strings.ReplaceAll(strings.Join(finder.roots(s.top), " "), s.top, ""); got != want {
			s.Errorf("got %s, want %s", got, want)
		}
	}
	time.Sleep(20 * time.Millisecond) // a ctime has the resolution of the kernel's tick
}

func TestWhatAPackageShippedIsReadable(t *testing.T) {
	s := system{t, resolve.Locate(t.TempDir()).Path}
	status := "Package: p\nConffiles:\n"
	for name := range strings.FieldsSeq("toolrc edited closed whole/a whole/sub/b mixed/a apt/a") {
		s.write(name, "/etc/"+name)
		status += fmt.Sprintf(" %s/etc/%s %x\n", s.top, name, md5.Sum([]byte(name)))
	}
	s.write(status+"Description: x\n "+s.top+fmt.Sprintf("/etc/local %x\n", md5.Sum(nil)), dpkgDatabase)
	s.write("", "/etc/local")
	s.write("token", "/etc/edited", "/etc/mixed/password")
	harness.Must(t, os.Chmod(s.top+"/etc/closed", 0o600))
	s.expectSettings("/etc/mixed/a /etc/toolrc /etc/whole")
	s.write("token", "/etc/whole/sub/password")
	s.expectSettings("/etc/mixed/a /etc/toolrc /etc/whole/a /etc/whole/sub/b")
	s.write("token", "/etc/whole/sub/b")
	s.expectSettings("/etc/mixed/a /etc/toolrc /etc/whole/a")
}

func TestAProgramsSettingsAreReadableWithoutDpkg(t *testing.T) {
	s := system{t, resolve.Locate(t.TempDir()).Path}
	s.write("", "/usr/lib64/R/x", "/usr/share/texmf/x", "/usr/share/server/x", "/usr/lib/systemd/system/server.service", "/usr/share/git/x")
	s.write("a = b", "/etc/R/Renviron", "/etc/java/java-17/conf/security/java.security", "/etc/texmf/web2c/texmf.cnf", "/var/lib/texmf/web2c/a.fmt",
		"/etc/server/settings", "/etc/site/settings", "/etc/site.conf", "/var/lib/git/project/HEAD")
	harness.Must(t, os.Mkdir(s.top+"/etc/empty", 0o755))
	s.expectSettings("/etc/R /etc/empty /etc/java /etc/texmf /var/lib/texmf")

	s.write("CRAN_TOKEN=abc", "/etc/R/Renviron.site")
	s.write("abc", "/etc/texmf/server.key", "/etc/empty/new", "/var/lib/texmf/secrets/a")
	s.write("\x00", "/etc/texmf/store")
	s.expectSettings("/etc/R/Renviron /etc/java /etc/texmf/web2c /var/lib/texmf/web2c")
	s.write("url = https://me:pw@lab.test", "/etc/R/Renviron")
	s.expectSettings("/etc/java /etc/texmf/web2c /var/lib/texmf/web2c")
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
