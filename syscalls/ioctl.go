package syscalls

import "golang.org/x/sys/unix"

// refusedIoctls is a deny-list: every request that is not here goes to the kernel unjudged.
//
// An ioctl acts on a descriptor that the tree was allowed to open, and drivers have
// thousands of them, so an allow-list would break terminals, GPUs and file cloning. The
// rule for this list: a request is refused if, without privilege, it reaches beyond its
// descriptor, or changes a file through a descriptor that is open only for reading.
var refusedIoctls = []struct {
	name    string
	request uint32
}{
	// They type into a terminal, which the user's shell would then run, or take it over.
	{"TIOCSTI", unix.TIOCSTI},
	{"TIOCLINUX", unix.TIOCLINUX},
	{"TIOCCONS", unix.TIOCCONS},
	{"TIOCSETD", unix.TIOCSETD},

	// They name the receiver of a socket's signals in memory, where it could change after the check.
	{"FIOSETOWN", 0x8901},
	{"SIOCSPGRP", unix.SIOCSPGRP},

	// They change a file's flags, version or protection.
	{"FS_IOC_SETFLAGS", unix.FS_IOC_SETFLAGS},
	{"FS_IOC32_SETFLAGS", 0x40046602},
	{"FS_IOC_FSSETXATTR", 0x401c5820},
	{"FS_IOC_SETVERSION", 0x40087602},
	{"EXT4_IOC_SETVERSION", 0x40086604},
	{"FS_IOC_ENABLE_VERITY", unix.FS_IOC_ENABLE_VERITY},
	{"FS_IOC_SET_ENCRYPTION_POLICY", unix.FS_IOC_SET_ENCRYPTION_POLICY},

	// They make, remove or unlock a btrfs subvolume, which Landlock does not check.
	{"BTRFS_IOC_SNAP_CREATE", 0x50009401},
	{"BTRFS_IOC_SUBVOL_CREATE", 0x5000940e},
	{"BTRFS_IOC_SNAP_DESTROY", 0x5000940f},
	{"BTRFS_IOC_SNAP_CREATE_V2", 0x50009417},
	{"BTRFS_IOC_SUBVOL_CREATE_V2", 0x50009418},
	{"BTRFS_IOC_SNAP_DESTROY_V2", 0x5000943f},
	{"BTRFS_IOC_SUBVOL_SETFLAGS", 0x4008941a},
}

func refusedIoctlRequests() []uint32 {
	requests := make([]uint32, len(refusedIoctls))
	for i, ioctl := range refusedIoctls {
		requests[i] = ioctl.request
	}
	return requests
}
