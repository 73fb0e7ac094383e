//go:build field

// Package storage puts a workspace and a home on the file systems that labs have. It needs root and a loop device.
package storage

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise") }

// onImage mounts a new file system of kind $1 at $2, where only this process and its children
// see it, and runs the script $4 there as the user $3.
const onImage = `PATH=$PATH:/usr/sbin:/sbin; truncate -s 320M "$2.img"; mkfs.$1 -q "$2.img" >/dev/null; mount -o loop "$2.img" "$2"
	cd "$2"; mkdir w h; chown $3 w h; cd w
	exec setpriv --reuid $3 --regid $3 --clear-groups env HOME="$2/h" sh -ec "$4"`

const job = `stat -fc %T .; echo secret >~/secret; mkdir d; seq 100000 >d/old; echo 1 >guarded; before=$(cksum d/old)
	ksupervise --fail-on-refusal --keep sh -ec 'cp --reflink=always d/old copy; echo new >d/old; mv d e; ln copy twin; rm -r e'
	ksupervise audit restore; [ "$(cksum d/old)" = "$before" ] && echo restored
	ksupervise --quiet --protect guarded sh -c 'cat ~/../../../../secret; echo 2 >guarded' 2>/dev/null || echo "refused, still $(cat guarded)"
	ksupervise audit verify --complete`

func TestOnFileSystemsWithReflinks(t *testing.T) {
	for _, kind := range []string{"xfs", "btrfs"} {
		t.Run(kind, func(t *testing.T) {
			l := harness.NewLab(t)
			cmd := exec.Command("unshare", "--mount", "sh", "-ec", onImage, "sh", kind, l.O, strconv.Itoa(harness.Nobody), job)
			cmd.Env = l.Env
			if r := l.Finish(cmd).Exit(0).Prints(kind+"\n", "restored\n", "refused, still 1\n", "intact"); strings.Contains(r.Stdout, "secret\n") {
				t.Error("it read a file outside")
			}
		})
	}
}
