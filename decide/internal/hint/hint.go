// Package hint finds the root that a program needs where an access was refused, and knows what must never be proposed.
package hint

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/resolve"
	"ksupervise/diag"
	"ksupervise/internal/files"
)

// codeExtensions are those of files that a program seldom needs only one of.
var codeExtensions = strings.Fields(".jar .class .so .a .h .hpp .py .pyc .pm .rb")

// ToRead returns the grants under which o could be read: first the one that covers all that the
// program is likely to need, last the narrowest.
func ToRead(o *resolve.Object, workspace string) (grants []diag.Grant) {
	if dir := gitDirectory(o.Path); dir != "" {
		if link, err := os.Lstat(workspace + "/.git"); err == nil && !link.IsDir() { // a submodule or a linked worktree, in which git commits
			grants = append(grants, diag.Grant{Setting: "write", Value: dir})
		}
		grants = append(grants, diag.Grant{Setting: "read", Value: dir})
	}
	if top := discover.InstallationOf(o.Path); top != "" && !files.Under(workspace, top) && !discover.HoldsCredentials(top) {
		grants = append(grants, diag.Grant{Setting: "read", Value: top})
	}
	isCode := slices.Contains(codeExtensions, path.Ext(o.Path)) || strings.Contains(path.Base(o.Path), ".so.")
	if dir := path.Dir(o.Path); isCode && slices.Contains([]string{"lib", "lib64", "libs", "jars", "include", "site-packages"}, path.Base(dir)) {
		grants = append(grants, diag.Grant{Setting: "read", Value: dir})
	}
	return append(grants, diag.Grant{Setting: "read", Value: o.Path})
}

// ToWrite is ToRead for changing o or, with changesName, for making or removing it.
func ToWrite(o *resolve.Object, changesName bool) (grants []diag.Grant) {
	if dir := gitDirectory(o.Path); dir != "" {
		grants = append(grants, diag.Grant{Setting: "write", Value: dir})
	}
	name := o.Path
	if changesName || o.Is(unix.S_IFLNK) || o.Err == unix.ENOENT {
		name = path.Dir(name)
	}
	return append(grants, diag.Grant{Setting: "write", Value: NearestExisting(name)})
}

// NearestExisting returns name if it exists, or else the nearest directory above it that does.
func NearestExisting(name string) string {
	for path.IsAbs(name) && name != "/" && !exists(name) {
		name = path.Dir(name)
	}
	return name
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// gitDirectory returns the repository that name is a part of, or "". That of a linked worktree lies inside the main one, which has its objects.
func gitDirectory(name string) string {
	for ; path.IsAbs(name) && name != "/"; name = path.Dir(name) {
		if exists(name+"/HEAD") && exists(name+"/objects") && exists(name+"/refs") {
			return name
		}
	}
	return ""
}

// callHints are for the forbidden system calls that an ordinary program can be told to do without.
var callHints = map[string]string{"clone": leakCheck, "ptrace": leakCheck}

const leakCheck = "If the program was built with AddressSanitizer or LeakSanitizer, this is its check for leaks: set ASAN_OPTIONS=detect_leaks=0 " +
	"or LSAN_OPTIONS=detect_leaks=0. Otherwise run this step outside the sandbox."

// ForCall returns the hint for a system call that is refused whatever it names.
func ForCall(call string) string {
	return cmp.Or(callHints[call], "No setting allows this. Run this step outside the sandbox, or use a mode of the program that does without it.")
}
