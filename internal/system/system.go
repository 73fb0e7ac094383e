// Package system asks the machine's own programs, such as git and getent, on behalf of a process
// that is not confined.
//
// PATH and LD_LIBRARY_PATH often name a directory that a supervised run can write, such as a
// project's virtual environment. So these programs are found, and run, without either.
package system

import (
	"context"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// programDirectories are where a distribution or an administrator installs programs. The last two are those of NixOS and Guix.
const programDirectories = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin:/run/current-system/profile/bin"

// Command prepares one of the system's programs. It starts in /, and of our variables it gets
// only those named in pass. If the system has no such program, running it fails with exec.ErrNotFound.
func Command(ctx context.Context, pass []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/usr/bin/"+program, args...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + programDirectories, "LC_ALL=C"}
	for _, name := range pass {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for dir := range strings.SplitSeq(programDirectories, ":") {
		if cmd.Path = dir + "/" + program; unix.Access(cmd.Path, unix.X_OK) == nil {
			return cmd
		}
	}
	cmd.Err = &exec.Error{Name: program, Err: exec.ErrNotFound}
	return cmd
}
