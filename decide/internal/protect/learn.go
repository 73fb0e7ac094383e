package protect

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/gitdir"
	"ksupervise/decide/internal/reopen"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/internal/autorun"
	"ksupervise/internal/files"
	"ksupervise/internal/pathpattern"
)

// knowledge is what a Guard has learnt. Guard.mu protects it.
type knowledge struct {
	index *Index // nil until the first change
	tools *List
	lists map[string]*List // by their patterns
	// seen are the directories that have been looked at for a repository, as have all above them.
	// It is true for those where no pattern can match, which spares most changes the matching.
	seen map[string]bool
	// learnt are the directories in which a repository was found.
	learnt map[location]bool
	// unsearched are the directories in which search goes on.
	unsearched []string
	// relativeHooks are the relative hook directories of all repositories, and indirect the tops
	// that a file or link could join to any repository. Each is guarded below each.
	relativeHooks, indirect []string
	// unknown are the tops of repositories with configuration that could not be read.
	unknown []string
	// configs has the paths of the configurations that have several names.
	configs map[files.ID]string
}

// A location is a directory under one path.
type location struct {
	path string
	id   files.ID
}

const (
	// maxSeen bounds the memory for seen.
	maxSeen = 1 << 16
	// A repository may take hooks or configuration from outside its own top, where a change would not make us learn
	// of it. So the first change searches this many directories, nearest first, and this many entries of each.
	firstSearch, firstSearchEntries = 200, 500
)

func (g *Guard) hasSeen(dir string) bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	_, seen := g.seen[dir]
	return seen
}

func (g *Guard) forgetDirectories() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.seen)
}

// learnAround learns the repositories that hold e. If e has the name of a hook, it learns all that the roots hold.
func (g *Guard) learnAround(e entry) *Finding {
	if g.hasSeen(e.dir) && !gitdir.IsHook(e.name) {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.index == nil {
		g.begin()
	}
	if gitdir.IsHook(e.name) {
		g.searchAll()
	}
	return g.see(e.dir)
}

// begin guards what Autorun names.
func (g *Guard) begin() {
	g.knowledge = knowledge{
		index: newIndex(Roots{Writable: g.Roots}), lists: map[string]*List{}, seen: map[string]bool{}, learnt: map[location]bool{},
		unsearched: slices.Clone(g.Roots), configs: map[files.ID]string{},
	}
	for _, root := range g.Roots {
		g.guardTools(root)
	}
	g.guardPlaces(g.Users)
	for _, r := range g.Known {
		g.learn(r)
	}
	if g.search(firstSearch, firstSearchEntries); g.Strict {
		g.searchAll()
	}
}

// see learns the repositories that start in dir and above it.
func (g *Guard) see(dir string) *Finding {
	if _, seen := g.seen[dir]; seen || dir == "/" {
		return nil
	}
	if f := g.see(path.Dir(dir)); f != nil {
		return f
	}
	if files.UnderAny(dir, g.Roots) && !tooDeep(dir) {
		// If the run has closed a directory above, it must not work unseen in one that it holds open.
		if err := g.lookAt(dir); err != nil {
			return &Finding{Cause: Unreadable, Path: dir}
		}
	}
	if len(g.seen) >= maxSeen {
		clear(g.seen)
	}
	at, _ := g.index.locate(dir, pathpattern.Directory)
	g.seen[dir] = at.node == nil && at.cursors == nil
	return nil
}

// tooDeep reports whether the files of a repository in dir could not be looked at by their paths.
func tooDeep(dir string) bool {
	return len(dir) >= unix.PathMax-len("/.git/config.worktree") || strings.Contains(dir+"/", "/"+elided+"/")
}

func (g *Guard) lookAt(dir string) error {
	if id, _ := roots.Identify(dir); g.learnt[location{dir, id}] {
		return nil
	}
	found, err := gitdir.Find(dir, g.Home)
	for _, r := range found {
		g.learn(r)
	}
	return err
}

func (g *Guard) searchAll() { g.search(math.MaxInt, -1) }

// search looks for repositories in up to limit more directories. It reads that many entries of each, or all for -1.
func (g *Guard) search(limit, entriesOfEach int) {
	var unfinished []string
	for ; limit > 0 && len(g.unsearched) > 0; limit-- {
		name := g.unsearched[0]
		g.unsearched = g.unsearched[1:]
		fd, err := reopen.At(unix.AT_FDCWD, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW)
		if err != nil {
			continue
		}
		dir := os.NewFile(uintptr(fd), name)
		entries, _ := dir.ReadDir(entriesOfEach) // see finds what this misses
		dir.Close()
		shape, hasGit := shapeOf(entries)
		if len(entries) == entriesOfEach {
			unfinished = append(unfinished, name)
		} else if hasGit || shape.Complete() {
			_ = g.lookAt(name)
		}
		for _, e := range entries {
			inner := name + "/" + e.Name()
			if e.IsDir() && !g.Strict && resolve.IsSlowMount(inner) { // if it hangs, that must not hold up changes elsewhere
				continue
			}
			if e.IsDir() && len(entries) != entriesOfEach && inner != g.Scratch && (!shape.Complete() || e.Name() != "objects" && e.Name() != "refs") {
				g.unsearched = append(g.unsearched, inner)
			}
		}
	}
	g.unsearched = append(g.unsearched, unfinished...)
}

// shapeOf returns the shape of a directory with these entries, and whether one is .git.
func shapeOf(entries []fs.DirEntry) (shape gitdir.Shape, hasGit bool) {
	for _, e := range entries {
		name := pathpattern.Fold(e.Name())
		shape, hasGit = shape|gitdir.Part(name), hasGit || name == ".git"
	}
	return shape, hasGit
}

// learn guards what git and other tools would take from a repository.
func (g *Guard) learn(r gitdir.Repository) {
	id, _ := roots.Identify(r.Top)
	g.learnt[location{r.Top, id}] = true
	if r.Indirect {
		g.addIndirect(r.Top)
	}
	for _, base := range append([]string{r.Top}, r.Dirs...) {
		for _, hooks := range slices.Concat(g.Users.Hooks, r.Hooks) {
			g.guardHooks(base, hooks)
		}
	}
	for _, hooks := range r.Hooks {
		g.addRelativeHooks(hooks)
	}
	g.guardPlaces(gitdir.Places{Included: r.Included})
	if r.Unknown || g.Users.Unknown {
		g.unknown = append(g.unknown, r.Top)
	}
	if g.own.isFresh(id) || len(r.Dirs) == 0 && !r.Unknown {
		return
	}
	for _, dir := range r.Dirs {
		g.guardGitDirectory(dir)
	}
	if !slices.Contains(r.Dirs, r.Top) {
		g.guardTools(r.Top)
		if r.Indirect && (g.Strict || slices.Contains(g.Roots, r.Top)) {
			g.guard(r.Top, "/.git", "!/.git/")
		}
	}
}

// guardGitDirectory adds what its shape does not show: where links among its hooks and configuration lead, and their other names.
func (g *Guard) guardGitDirectory(dir string) {
	g.guard(dir, "/hooks/*", "!/hooks/*.sample")
	for _, name := range gitdir.ConfigNames {
		var stat unix.Stat_t
		switch {
		case unix.Lstat(dir+"/"+name, &stat) != nil:
		case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
			g.guard(dir, "/"+name)
		case stat.Nlink > 1:
			g.configs[files.IDOf(&stat)] = dir + "/" + name
		}
	}
}

func (g *Guard) otherNameOfConfig(o *resolve.Object) *Finding {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if config := g.configs[files.IDOf(&o.Stat)]; config != "" {
		if id, _ := roots.Identify(config); id == files.IDOf(&o.Stat) {
			return g.unlessSpared(&Finding{Cause: GitInPlace, Path: config})
		}
	}
	return nil
}

func (g *Guard) guardTools(top string) {
	if g.Strict || !g.IsProject(top) {
		return
	}
	if g.tools == nil {
		g.tools = g.list(autorun.AtTop())
	}
	g.start(top, g.tools)
}

func (g *Guard) guardPlaces(p gitdir.Places) {
	for _, hooks := range p.Hooks {
		if path.IsAbs(hooks) {
			g.guardHooks("/", hooks)
		}
	}
	for _, file := range p.Included {
		if dir, pattern, ok := g.anchor(file); ok {
			g.guard(dir, pattern)
		}
	}
}

// guardHooks guards the hooks in a directory, whose path starts at base if it is relative.
func (g *Guard) guardHooks(base, hooks string) {
	dir, pattern, ok := g.anchor(gitdir.From(base, hooks))
	switch {
	case !ok:
	case g.Strict && !files.Under(base, path.Clean(gitdir.From(base, hooks))):
		g.guard(dir, pattern+"/*", "!"+pattern+"/*.sample")
	default:
		g.guard(dir, pattern+"/{"+strings.Join(gitdir.HookNames, ",")+"}")
	}
}

// anchor cuts a path into a directory without links and a pattern for the rest. It reports
// false if the run can change neither that file nor the way there.
func (g *Guard) anchor(name string) (dir, pattern string, ok bool) {
	if !slices.ContainsFunc(way(name, resolve.Locate(name)), func(step string) bool { return files.UnderAny(step, g.Roots) }) {
		return "", "", false
	}
	dir = "/"
	if i := strings.LastIndex(name+"/", "/../"); i >= 0 {
		dir, name = resolve.Locate(name[:i+3]).Path, name[i+3:]
	}
	name = path.Join(dir, name)
	dir = "/"
	for _, root := range g.Roots {
		if files.Under(name, root) {
			dir = root
		}
	}
	return dir, strings.TrimSuffix(pathpattern.Quote(path.Clean("/"+name[len(dir):])), "/"), true
}

func (g *Guard) addIndirect(top string) {
	if !slices.Contains(g.indirect, top) {
		g.indirect = append(g.indirect, top)
		for _, hooks := range g.relativeHooks {
			g.guardHooks(top, hooks)
		}
	}
}

func (g *Guard) addRelativeHooks(hooks string) {
	if !path.IsAbs(hooks) && !slices.Contains(g.relativeHooks, hooks) {
		g.relativeHooks = append(g.relativeHooks, hooks)
		for _, top := range g.indirect {
			g.guardHooks(top, hooks)
		}
	}
}

// unknownHook returns a finding if a file with the name of a hook lies where we could not learn which directory holds them.
func (g *Guard) unknownHook(name string) *Finding {
	if files.UnderAny(name, g.unknown) {
		return g.unlessSpared(&Finding{Cause: GitHook, Path: name})
	}
	return nil
}

// newTop judges that git may come to start in the directory that is now at dir and will be at top, and guards
// the hooks that it would find there. indirect says that it could belong to any repository.
func (g *Guard) newTop(dir, top string, indirect bool) *Finding {
	g.mu.Lock()
	defer g.mu.Unlock()
	relative := slices.DeleteFunc(slices.Clone(g.Users.Hooks), path.IsAbs)
	if indirect {
		relative = append(relative, g.relativeHooks...)
	}
	for _, hooks := range relative {
		for _, name := range gitdir.HookNames {
			now, then := dir+"/"+hooks+"/"+name, path.Join(top, hooks, name)
			if !files.Under(then, top) {
				now = then
			}
			if _, err := os.Lstat(now); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) && !g.spares(then) {
				return &Finding{Cause: GitHook, Path: then}
			}
		}
	}
	for _, hooks := range relative {
		g.guardHooks(top, hooks)
	}
	if indirect {
		g.addIndirect(top)
	}
	return nil
}

// markFresh takes note that the run has made dir the top of a work tree, or a git directory.
func (g *Guard) markFresh(dir string) {
	if id, ok := roots.Identify(dir); ok {
		g.own.fresh.Store(id, true)
	}
}

func (o *ownWork) isFresh(id files.ID) bool {
	_, fresh := o.fresh.Load(id)
	return fresh
}

// guard makes patterns start at dir.
func (g *Guard) guard(dir string, patterns ...string) { g.start(dir, g.list(patterns)) }

func (g *Guard) list(patterns []string) *List {
	key := strings.Join(patterns, "\n")
	if g.lists[key] == nil {
		l := &List{Patterns: patterns, Autorun: true, Except: g.Except}
		if g.Strict {
			l.Setting = "--protect-autorun"
		}
		if l.compile(g.Roots) != nil { // a path with a line break: no pattern can name it, so guard all that it could be
			l.Patterns = []string{"*"}
			_ = l.compile(g.Roots)
		}
		g.lists[key] = l
	}
	return g.lists[key]
}

func (g *Guard) start(dir string, l *List) {
	if c := (cursor{l, l.start}); g.index.startAt(dir, c) {
		clear(g.seen)
		_ = (&scanner{Index: g.index, pending: []task{{dir, []cursor{c}}}, lenient: true}).finish() // a lenient one does not fail
	}
}
