package tracker

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxMoves bounds the renamed directories that are kept in memory.
const maxMoves = 4096

// moves are the directories that the run has renamed. All that lies in one counts as changed.
type moves struct {
	count    int
	latest   map[string]int // for each old and new name, the count when it was last part of a move
	forgot   int            // the count when latest was last emptied
	unlisted []*move
	atEnd    pathSet          // "INODE PATH" for each that is listed when the run ends
	failures map[string]error // the directories that could not be listed then
}

// A move is a directory that has arrived at path.
type move struct {
	path string
	// inode is set if the rename may have failed, and tells later whether it did:
	// mv first tries the name of the directory that it moves something into.
	inode uint64
	author
	due bool // the process that moved it has ended
}

func newMoves(spillDir string) moves {
	return moves{latest: map[string]int{}, atEnd: pathSet{dir: spillDir}, failures: map[string]error{}}
}

func (t *Tracker) noteMoves(c change) error {
	if c.op != "rename" {
		return nil
	}
	var err error
	if isDirectory(c.state) {
		err = t.noteMove(c, c.to, c.state.Inode)
	}
	if c.exchange && isDirectory(c.toState) {
		err = errors.Join(err, t.noteMove(c, c.path, c.toState.Inode))
	}
	return err
}

func (t *Tracker) noteMove(c change, arrival string, inode uint64) error {
	all := &t.moves
	if all.count++; len(all.latest) >= maxMoves {
		clear(all.latest)
		all.forgot = all.count
	}
	all.latest[c.path], all.latest[c.to] = all.count, all.count
	m := &move{path: arrival, author: c.author}
	if !c.certain {
		m.inode = inode
	}
	if len(all.unlisted) >= maxMoves || !t.lasts(arrival) {
		return t.listAtEnd(m)
	}
	all.unlisted = append(all.unlisted, m)
	return nil
}

func (t *Tracker) listAtEnd(m *move) error {
	if !isLoggable(m.path) {
		return nil
	}
	return t.moves.atEnd.add(fmt.Sprint(m.inode, " ", m.path))
}

// movedSince reports whether a directory above path was renamed after the run had made count moves.
func (t *Tracker) movedSince(path string, count int) bool {
	if t.moves.count == count {
		return false
	}
	for end := range len(path) {
		if path[end] == '/' && t.moves.latest[path[:end]] > count {
			return true
		}
	}
	return t.moves.forgot > count
}

// listMoves counts as changed what lies in the directories whose movers have ended, or in all.
func (t *Tracker) listMoves(r *reader, all bool) {
	var list []*move
	t.Locked(func() {
		list = slices.DeleteFunc(slices.Clone(t.moves.unlisted), func(m *move) bool { return !all && !m.due })
	})
	for _, m := range list {
		// One that cannot be listed now is tried again later.
		if t.listMove(r, m, walker{}) {
			t.Locked(func() {
				t.moves.unlisted = slices.DeleteFunc(t.moves.unlisted, func(other *move) bool { return other == m })
			})
		}
	}
}

// listRemainingMoves is listMoves for the end of the run.
func (t *Tracker) listRemainingMoves(r *reader) (complete bool) {
	complete = true
	w := walker{unlock: true, failed: func(path string, err error) {
		if len(t.moves.failures) < maxMoves {
			t.moves.failures[path] = fmt.Errorf("the directory could not be listed: %w", err)
		}
	}}
	for _, m := range t.moves.unlisted {
		complete = t.listMove(r, m, w) && complete
	}
	return t.moves.atEnd.drain(func(entry string) bool {
		number, path, _ := strings.Cut(entry, " ")
		inode, _ := strconv.ParseUint(number, 10, 64) // listAtEnd wrote it
		complete = t.listMove(r, &move{path: path, inode: inode}, w) && complete
		return true
	}) == nil && complete
}

func (t *Tracker) listMove(r *reader, m *move, w walker) (complete bool) {
	dir, err := t.roots.openDirectory(m.path)
	if err != nil {
		return isAbsent(err) || tooDeep(m.path)
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	if m.inode != 0 && unix.Fstat(dir, &st) == nil && st.Ino != m.inode {
		return true
	}
	w.visit = func(_ int, _, path string) (more bool) {
		t.Locked(func() {
			// A file that has been changed under its new name keeps that author.
			if o := t.outputs.followed[path]; o != nil && (t.outputs.unhashed[path] != nil || t.isSettled(path, o)) {
				o.due, more = o.due || o.pid == m.pid, true
			} else if more = t.touch(path, m.author) == nil; t.outputs.followed[path] != nil {
				t.outputs.followed[path].due = true
			}
		})
		return more && !r.hasher.Late()
	}
	return w.walk(dir, m.path)
}
