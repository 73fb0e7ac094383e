//go:build compat

package compat

// intended gives, for each test that ends differently when confined, the part of the policy that it meets.
var intended = map[string]string{
	"TestEvalSymlinks":                 listsAncestor,
	"TestChdirAndGetwd":                listsAncestor,
	"test_os.Pep383Tests.test_listdir": listsAncestor,
	"TestDoubleCloseError":             listsAncestor,
	"TestFileReadDir":                  listsAncestor,
	"TestFileReaddir":                  listsAncestor,
	"TestFileReaddirnames":             listsAncestor,
	"TestRemoveAllNoFcntl":             "runs strace",
	"TestPidFDClone3":                  "clone3 is absent",
	"TestUnshareUidGidMapping":         "mounts",
	"TestSCMCredentials":               "a datagram pair is a SEQPACKET pair",
}

const listsAncestor = "opens or lists /, /etc or /tmp"
