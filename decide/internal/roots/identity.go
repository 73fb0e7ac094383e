package roots

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"ksupervise/internal/mounts"
)

// An ID is the same for every name of a file: its hard links, and bind mounts of it.
type ID struct{ Device, Inode uint64 }

// IDOf returns the identity in a stat result.
func IDOf(s *unix.Stat_t) ID { return ID{s.Dev, s.Ino} }

// Identify returns the identity of the file at name. It asks no server and starts no automount.
func Identify(name string) (id ID, ok bool) {
	var s unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, name, unix.AT_STATX_DONT_SYNC|unix.AT_NO_AUTOMOUNT, unix.STATX_INO, &s)
	return ID{unix.Mkdev(s.Dev_major, s.Dev_minor), s.Ino}, err == nil
}

// Lineage returns name and the directories above it, as far as they exist, by identity.
func Lineage(name string) map[ID]string {
	lineage := map[ID]string{}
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
	ID   ID
}

// Entrances returns those of the given roots.
func Entrances(roots []string) ([]Entrance, error) {
	table, err := mounts.Table()
	if err != nil {
		return nil, err
	}
	names := slices.Clone(roots)
	for _, m := range table {
		if WithinAny(m.Point, roots) && !slices.Contains(roots, m.Point) {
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
