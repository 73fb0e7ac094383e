// Package gitdir knows what git takes for a git directory, and which of the files there make it run commands.
//
// It leaves the reading of configuration to git itself.
package gitdir

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Shape says which of the entries that make a git directory a directory has. Their types do
// not count: git accepts a program in place of a directory, and follows links.
type Shape uint8

const (
	head Shape = 1 << iota
	objects
	refs
	worktrees
	commondir
)

var parts = []string{"HEAD", "objects", "refs", "worktrees", "commondir"}

// Part returns what an entry of this name, in lower case, adds to a shape.
func Part(name string) Shape {
	switch name {
	case "head":
		return head
	case "objects":
		return objects
	case "refs":
		return refs
	case "worktrees":
		return worktrees
	case "commondir":
		return commondir
	}
	return 0
}

// ShapeOf returns the shape of the directory dir. It fails if it cannot tell.
func ShapeOf(dir string) (s Shape, err error) {
	for i, name := range parts {
		there, err := Exists(dir + "/" + name)
		if err != nil {
			return 0, err
		} else if there {
			s |= 1 << i
		}
	}
	return s, nil
}

// Exists reports whether there is an entry of that name. It fails if it cannot tell.
func Exists(name string) (bool, error) {
	var stat unix.Stat_t
	err := unix.Lstat(name, &stat)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return false, nil
	}
	return err == nil, err
}

// Main reports whether git may take hooks and configuration from the directory. It does
// so without a HEAD there, if it comes from one of the directories under worktrees.
func (s Shape) Main() bool { return s&objects != 0 && s&refs != 0 && s&(head|worktrees) != 0 }

// Linked reports whether the directory is that of a linked work tree, whose file commondir names the main one.
func (s Shape) Linked() bool { return s&head != 0 && s&commondir != 0 }

// Complete reports whether it is a git directory of either kind.
func (s Shape) Complete() bool { return s.Main() || s.Linked() }

// CommonDir is what git writes into commondir.
const CommonDir = "../..\n"

// MayBeLinked reports whether dir lies where git puts the directory of a linked work tree.
// CommonDir then leads to a directory that has "worktrees", which Main counts on.
func MayBeLinked(dir string) bool {
	return path.Base(path.Dir(dir)) == "worktrees" && !strings.EqualFold(path.Base(dir), ".git")
}

// ConfigNames are the files of a git directory that hold configuration.
var ConfigNames = []string{"config", "config.worktree"}

// HookNames are those of githooks(5).
var HookNames = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update reference-transaction
	push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman p4-changelist p4-prepare-changelist p4-post-changelist
	p4-pre-submit post-index-change`)

// IsHook reports whether git runs a file of this name, in lower case, when it lies among the hooks.
func IsHook(name string) bool { return slices.Contains(HookNames, name) }

// IsSample reports whether name is that of an example, which git copies among the hooks and never runs.
func IsSample(name string) bool { return strings.HasSuffix(name, ".sample") }
