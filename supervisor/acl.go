package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// An access control list (ACL) can take permissions away as chmod does, so a change of one is judged as a chmod to the mode that is found here.

// isAccessList reports whether an extended attribute is a file's ACL. A default ACL concerns only files made later.
func isAccessList(name string) bool {
	return strings.HasPrefix(name, "system.") && !strings.HasSuffix(name, "_default")
}

// modeAfterAccessList returns the permissions that a file is sure to keep if its ACL gets this value. nil removes it.
func modeAfterAccessList(t *target, name string, value []byte) uint32 {
	present := make([]byte, maxAttribute)
	size, err := unix.Getxattr(t.held(), name, present)
	hasNone := errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP)
	switch {
	case value == nil && hasNone, err == nil && bytes.Equal(present[:size], value): // nothing changes
		return t.Stat.Mode
	case hasNone && name == "system.posix_acl_access":
		return modeOfACL(value)
	}
	return 0 // no mode can say what each user who is named in the present ACL would keep
}

// modeOfACL returns the permissions that everybody in each class is sure to have once a POSIX ACL is set. cp -a sets modes that way.
func modeOfACL(acl []byte) uint32 {
	const header, entrySize = 4, 8
	const owner, namedUser, group, namedGroup, mask, other = 0x01, 0x02, 0x04, 0x08, 0x10, 0x20
	mode, hasNames := uint32(0o777), false
	for at := header; at+entrySize <= len(acl); at += entrySize {
		lacks := uint32(^acl[at+2] & 7)
		switch tag := binary.LittleEndian.Uint16(acl[at:]); {
		case tag == owner:
			mode &^= lacks << 6
		case tag == namedUser, tag == namedGroup, tag == mask && hasNames: // whoever is named was of the group or of the others
			mode, hasNames = mode&^(lacks<<3|lacks), true
		case tag == group, tag == mask:
			mode &^= lacks << 3
		case tag == other:
			mode &^= lacks
		}
	}
	return mode
}
