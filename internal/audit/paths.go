package audit

import (
	"cmp"
	"path/filepath"
	"strings"

	"ksupervise/internal/autorun"
	"ksupervise/internal/files"
)

const (
	// scratchDir is the directory of a workspace that holds temporary files and caches.
	scratchDir = ".kernelcad-sandbox"
	// ResultsDir is where in it kernelcad puts the results for which it was given no place.
	ResultsDir = scratchDir + "/out"
)

// Roots are the places that a run was given.
type Roots struct {
	Writable    []string // the workspace first
	Readable    []string
	ScratchHome string
}

// Roots returns the roots that a policy gives.
func (p *Policy) Roots() Roots {
	roots := Roots{Writable: []string{string(p.Workspace)}, ScratchHome: string(p.ScratchHome)}
	for _, root := range p.Write {
		roots.Writable = append(roots.Writable, string(root))
	}
	for _, root := range p.Read {
		roots.Readable = append(roots.Readable, string(root))
	}
	return roots
}

// Holding returns the outermost writable root that is or holds a path, or "".
func (r Roots) Holding(path string) (outermost string) {
	for _, root := range r.Writable {
		if files.Under(path, root) && (outermost == "" || len(root) < len(outermost)) {
			outermost = root
		}
	}
	return outermost
}

// Lasts reports whether people will look at a path after the run: it lies in a writable root, and is no scratch file.
func (r Roots) Lasts(path string) bool { return r.Holding(path) != "" && !r.IsScratch(path) }

// IsScratch reports whether a path is of no interest once a run is over: a device, an entry of /proc or
// of the run's own /tmp or home, or a file in the workspace's scratch directory other than a result.
func (r Roots) IsScratch(path string) bool {
	switch {
	case files.Under(path, r.ScratchHome):
		return true
	case len(r.Writable) > 0 && files.Under(path, r.Writable[0]):
		path = strings.TrimPrefix(path[len(r.Writable[0]):], "/")
		return files.Under(path, scratchDir) && !files.Under(path, ResultsDir)
	case files.Under(path, "/tmp") || files.Under(path, "/dev/shm"):
		return !files.UnderAny(path, r.Writable) && !files.UnderAny(path, r.Readable)
	}
	return files.Under(path, "/dev") || files.Under(path, "/proc")
}

// WhyFlagged says how the file at a path may lead to code that runs later, unsupervised, or returns "".
// Where its root lies is no reason.
func (r Roots) WhyFlagged(path string) string {
	if r.IsScratch(path) {
		return ""
	}
	root := cmp.Or(r.Holding(path), "/")
	if len(r.Writable) > 0 && files.Under(path, r.Writable[0]) {
		root = r.Writable[0]
	}
	return autorun.Why(filepath.Base(root) + path[len(root):])
}
