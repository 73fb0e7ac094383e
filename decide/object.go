package decide

import (
	"ksupervise/decide/internal/resolve"
)

// A View is the file system as one thread sees it: its working directory,
// descriptors, root and /proc/self. It is looked at through /proc, with the
// caller's permissions.
type View struct {
	PID, TID int
	// Chrooted says that the thread's root may differ from the caller's.
	Chrooted bool
	// Quick takes the fast paths that go by a directory's name. If the directory is
	// replaced at that moment, the object may be its successor's.
	Quick bool
	// Cwd, if set, is the name of the working directory, which spares Quick asking for it.
	Cwd string
	// NoWait ends a walk with EAGAIN where it would enter a file system that can hang, such as NFS or FUSE.
	NoWait bool
	// Tree says whose links under /proc/PID may be followed.
	Tree Tree
}

// An Object is what a path leads to. The zero Object holds no descriptor.
//
//   - Path is absolute and free of links. If the walk failed, it is where the walk stopped,
//     joined with the rest unless that has a "..". A pipe or socket has the kernel's name for it.
//   - Err is what the kernel would say of the path; 0 means that the object exists.
//   - Stat describes it, and FD is an O_PATH descriptor for it, if it exists. Whatever
//     happens to the path afterwards, FD stays the object that was judged.
//   - NoWait says that the View has NoWait, and that a file system which can hang is mounted.
type Object resolve.Object

// Exists reports whether the walk reached something.
func (o *Object) Exists() bool { return (*resolve.Object)(o).Exists() }

// Is reports whether the object exists and has a type such as unix.S_IFDIR.
func (o *Object) Is(format uint32) bool { return (*resolve.Object)(o).Is(format) }

// Close releases the descriptor.
func (o *Object) Close() { (*resolve.Object)(o).Close() }

// Resolve walks name as the kernel would for the thread, from its descriptor
// dirfd or from unix.AT_FDCWD. An empty name is dirfd itself. With follow, a last
// link is followed even if it dangles. The caller closes the result.
//
// It fails, with no Path, only where it cannot tell where the walk starts.
func (v View) Resolve(dirfd int, name string, follow bool) Object {
	return Object(v.walker().Resolve(dirfd, name, follow))
}

// Entry is Resolve for a call that makes or removes a name. It also returns the
// directory that holds the name, and the name with any slashes after it. A link
// with a slash after it is not followed. There is no directory if the path ends in
// a link of /proc. The caller closes both objects.
func (v View) Entry(dirfd int, name string, follow bool) (dir Object, last string, o Object) {
	parent, last, entry := v.walker().Entry(dirfd, name, follow)
	return Object(parent), last, Object(entry)
}

func (v View) walker() resolve.Walker {
	return resolve.Walker{PID: v.PID, TID: v.TID, Chrooted: v.Chrooted, ByName: v.Quick, Cwd: v.Cwd, NoWait: v.NoWait, Processes: v.Tree}
}
