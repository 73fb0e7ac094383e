package roots

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
	"ksupervise/internal/mounts"
)

// Identify returns the identity of the file at name. It asks no server and starts no automount.
func Identify(name string) (id files.ID, ok bool) {
	var s unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, name, unix.AT_STATX_DONT_SYNC|unix.AT_NO_AUTOMOUNT, unix.STATX_INO, &s)
	return files.ID{Device: unix.Mkdev(s.Dev_major, s.Dev_minor), Inode: s.Ino}, err == nil
}

// Lineage returns name and the directories above it, as far as they exist, by identity.
func Lineage(name string) map[files.ID]string {
	lineage := map[files.ID]string{}
	for ; path.IsAbs(name); name = path.Dir(name) {
		if id, ok := Identify(name); ok {
			lineage[id] = name
		}
		if name == "/" {
			break
		}
	}
	return lineage
}

// An Entrance is a root, or a mount point inside one. Through a bind mount it
// may show a directory that has quite another name elsewhere.
type Entrance struct {
	Path string
	ID   files.ID
}

// Entrances returns those of the given roots.
func Entrances(roots []string) ([]Entrance, error) {
	table, err := mounts.Table()
	if err != nil {
		return nil, err
	}
	names := slices.Clone(roots)
	for _, m := range table {
		if files.UnderAny(m.Point, roots) && !slices.Contains(roots, m.Point) {
			names = append(names, m.Point)
		}
	}
	var entrances []Entrance
	for _, name := range names {
		if id, ok := Identify(name); ok { // what we cannot reach, the tree cannot either
			entrances = append(entrances, Entrance{name, id})
		}
	}
	return entrances, nil
}
