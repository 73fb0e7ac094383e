package audit

import "strings"

const (
	// scratchDir is the directory of a workspace that holds temporary files and caches.
	scratchDir = ".kernelcad-sandbox"
	// ResultsDir is where in it kernelcad puts the results for which it was given no place.
	ResultsDir = scratchDir + "/out"
)

// Within reports whether path is dir, or lies below it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// IsScratch reports whether path is of no interest once a run is over: a device, an
// entry of /proc, or a file in the workspace's scratch directory other than a result.
func IsScratch(workspace, path string) bool {
	if workspace != "" && Within(path, workspace) {
		path = strings.TrimPrefix(path[len(workspace):], "/")
	}
	return Within(path, scratchDir) && !Within(path, ResultsDir) || Within(path, "/dev") || Within(path, "/proc")
}
