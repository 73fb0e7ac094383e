package probe

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/files"
)

// hardwareLists are where programs look for the machine's network cards and accelerators.
var hardwareLists = strings.Fields("/sys/class/net /sys/class/drm /sys/class/kfd /sys/class/accel /sys/class/infiniband /sys/module/nvidia /sys/module/amdgpu")

// deviceDirectories hold devices that are used together.
var deviceDirectories = strings.Fields("/dev/dri /dev/accel /dev/infiniband /dev/nvidia-caps /dev/bus/usb /dev/serial")

// Hardware returns the grant for a look at network cards or devices, and otherwise the zero Grant.
// A program that finds none rarely fails: it runs unlicensed, or on the CPU.
func Hardware(given, resolved string, mode uint32) diag.Grant {
	for _, list := range hardwareLists {
		if files.Under(path.Clean(given), list) || files.Under(resolved, list) {
			return diag.Grant{Setting: "read", Value: list}
		}
	}
	if i := slices.IndexFunc(deviceDirectories, func(dir string) bool { return files.Under(resolved, dir) }); i >= 0 {
		return diag.Grant{Setting: "write", Value: deviceDirectories[i]}
	}
	terminal := files.Under(resolved, "/dev/pts") || slices.Contains([]string{"/dev/tty", "/dev/console"}, strings.TrimRight(resolved, "0123456789"))
	if mode&unix.S_IFMT == unix.S_IFCHR && files.Under(resolved, "/dev") && !terminal {
		return diag.Grant{Setting: "write", Value: resolved}
	}
	return diag.Grant{}
}
