package mounts

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseReadsPointTypeAndDevice(t *testing.T) {
	table := Parse("1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:309 /x /a\\040-\\040b\\134 rw shared:1 master:2 - 9p share rw\n")
	if want := []Mount{{1, unix.Mkdev(8, 1), "/", "/", "ext4"}, {2, unix.Mkdev(0, 309), "/x", `/a - b\`, "9p"}}; !slices.Equal(table, want) {
		t.Errorf("got %v", table)
	}
}

func TestTableHasProcUnderTheDeviceThatStatGives(t *testing.T) {
	var proc unix.Stat_t
	if err := unix.Stat("/proc", &proc); err != nil {
		t.Fatal(err)
	}
	for range 2 { // the second answer is the remembered one
		table, err := Table()
		if !slices.ContainsFunc(table, func(m Mount) bool { return m.Point == "/proc" && m.Type == "proc" && m.Device == proc.Dev }) {
			t.Errorf("got %v, %v", table, err)
		}
	}
}
