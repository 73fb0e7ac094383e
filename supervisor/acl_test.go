package supervisor

import (
	"encoding/binary"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func aclOf(entries ...[3]uint32) []byte {
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range entries { // tag, permissions, id
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, e[0]|e[1]<<16), e[2])
	}
	return acl
}

// The kernel is the oracle: modeOfACL must never promise a permission that setting the ACL takes away.
func FuzzModeOfACL(f *testing.F) {
	const none = ^uint32(0)
	f.Add(aclOf([3]uint32{1, 7, none}, [3]uint32{4, 5, none}, [3]uint32{32, 0, none}))
	f.Add(aclOf([3]uint32{1, 7, none}, [3]uint32{2, 0, 1234}, [3]uint32{4, 5, none}, [3]uint32{16, 4, none}, [3]uint32{32, 5, none}))
	f.Add([]byte{2, 0, 0, 0, 1})
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, acl []byte) {
		promised := modeOfACL(acl)
		defer func() { _ = os.Chmod(dir, 0o700) }()
		var after unix.Stat_t
		if len(acl) > 4 && unix.Setxattr(dir, "system.posix_acl_access", acl, 0) == nil && unix.Stat(dir, &after) == nil && promised&^after.Mode != 0 {
			t.Errorf("promised %o, and the kernel gives %o", promised, after.Mode&0o777)
		}
	})
}
