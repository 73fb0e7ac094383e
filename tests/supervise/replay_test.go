package supervise

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/audit/audittest"
	"ksupervise/tests/harness"
)

// A node is a file in a model of the workspace. Hard links share one.
type node struct {
	mode    fs.FileMode
	content string // or a link's text
	entries map[string]*node
}

// readModel describes a directory as it is now, but for the scratch directory.
func readModel(t *testing.T, name string, seen map[uint64]*node) *node {
	info, err := os.Lstat(name)
	harness.Must(t, err)
	inode := info.Sys().(*syscall.Stat_t).Ino
	if seen[inode] != nil {
		return seen[inode]
	}
	n := &node{mode: info.Mode(), entries: map[string]*node{}}
	seen[inode] = n
	switch {
	case info.IsDir():
		entries, err := os.ReadDir(name)
		harness.Must(t, err)
		for _, entry := range entries {
			if entry.Name() != ".kernelcad-sandbox" {
				n.entries[entry.Name()] = readModel(t, name+"/"+entry.Name(), seen)
			}
		}
	case info.Mode().IsRegular():
		content, err := os.ReadFile(name)
		harness.Must(t, err)
		n.content = string(content)
	default:
		n.content, _ = os.Readlink(name)
	}
	return n
}

// list returns a line for each name. Names of one file share a number.
func (n *node) list(name string, numbers map[*node]int) (lines []string) {
	if numbers[n] == 0 {
		numbers[n] = len(numbers) + 1
	}
	lines = []string{fmt.Sprintf("%s #%d %v %q", name, numbers[n], n.mode, n.content)}
	for _, entry := range slices.Sorted(maps.Keys(n.entries)) {
		lines = append(lines, n.entries[entry].list(name+"/"+entry, numbers)...)
	}
	return lines
}

// entry returns the entries of the directory that holds a path, which is relative to n, and its name there.
func (n *node) entry(name string) (map[string]*node, string) {
	for part := range strings.SplitSeq(path.Dir(name), "/") {
		if part != "." {
			if n = n.entries[part]; n == nil {
				return nil, ""
			}
		}
	}
	return n.entries, path.Base(name)
}

// apply makes one of the log's changes in the model. It fails if the change could not have worked there.
func (n *node) apply(e diag.Event, workspace string) error {
	dir, name := n.entry(strings.TrimPrefix(e.Path, workspace+"/"))
	file, mode := dir[name], fs.FileMode(e.Mode).Perm()
	if makes := e.Op == "create" || e.Op == "mkdir" || e.Op == "symlink"; dir == nil || makes != (file == nil) {
		return fmt.Errorf("%s %s does not fit", e.Op, e.Path)
	}
	switch e.Op {
	case "create":
		dir[name] = &node{mode: mode}
	case "mkdir":
		dir[name] = &node{mode: fs.ModeDir | mode, entries: map[string]*node{}}
	case "symlink":
		dir[name] = &node{mode: fs.ModeSymlink | 0o777, content: e.Target}
	case "remove":
		delete(dir, name)
	case "chmod":
		file.mode = file.mode.Type() | mode
	case "write", "truncate":
		if e.Truncates || e.Op == "truncate" {
			file.content = ""
		}
	case "link", "rename":
		toDir, toName := n.entry(strings.TrimPrefix(e.To, workspace+"/"))
		if toDir == nil {
			return fmt.Errorf("%s to %s does not fit", e.Op, e.To)
		}
		if replaced := toDir[toName]; e.Exchange {
			dir[name] = replaced
		} else if e.Op == "rename" && replaced != file { // renaming a file onto another name of itself does nothing
			delete(dir, name)
		}
		toDir[toName] = file
	default:
		return fmt.Errorf("the tracee made no %s", e.Op)
	}
	return nil
}

// replayChurn runs random changes, and says how the tree that the log predicts differs from the real one.
func replayChurn(t *testing.T, seed int, ks ...string) (l *harness.Lab, difference error) {
	l = harness.NewLab(t)
	l.Sh(`mkdir -p kept a/b; for f in kept/a kept/b a/x.key a/b/c b c; do echo $f >$f; done; ln kept/a alias; ln -s kept d`).Exit(0)
	predicted := readModel(t, l.W, map[uint64]*node{})
	l.Run(join(ks, "tracee", "churn", strconv.Itoa(seed))...).Exit(0)
	changes := audittest.SuccessfulChanges(t, onlyLog(l))
	if len(changes) < 50 {
		t.Fatalf("only %d changes were made", len(changes))
	}
	for _, change := range changes {
		if err := predicted.apply(change, l.W); err != nil {
			return l, err
		}
	}
	want, got := predicted.list("", map[*node]int{}), readModel(t, l.W, map[uint64]*node{}).list("", map[*node]int{})
	if !slices.Equal(want, got) {
		return l, fmt.Errorf("the log predicts\n%s\nand the tree is\n%s", strings.Join(want, "\n"), strings.Join(got, "\n"))
	}
	return l, nil
}

func TestReplayingTheLogGivesTheFinalTree(t *testing.T) {
	seed := 0
	atEachABI(t, func(t *testing.T, ks []string) {
		seed++
		if _, difference := replayChurn(t, seed, ks...); difference != nil {
			t.Errorf("seed %d: %v", seed, difference)
		}
		l, difference := replayChurn(t, seed, join(ks, "--quiet", "--protect", "/kept", "--hide", "*.key")...)
		if difference != nil {
			t.Errorf("seed %d, with patterns: %v", seed, difference)
		}
		l.Sh(`find kept -printf '%p %m\n' | sort; find . -name '*.key'; cat kept/a kept/b a/x.key`).
			Prints("kept 755\nkept/a 644\nkept/b 644\n./a/x.key\nkept/a\nkept/b\na/x.key\n")
	})
}

// Without notification the program makes its own opens, as every program did before the supervisor made them.
func TestReplayingFailsWhenOpensAreLetThrough(t *testing.T) {
	for seed := range 20 {
		if _, difference := replayChurn(t, seed, underAnotherListener("ksupervise", "--quiet", "--best-effort")...); difference != nil {
			return
		}
	}
	t.Error("the log stayed true, so the test of replaying shows nothing")
}
