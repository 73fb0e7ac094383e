package helper

import (
	"os"
	"path/filepath"
)

// OutputDir makes a new directory, named after kind, for results whose place
// the user left open. In sandbox mode it lies in the workspace's scratch
// directory and outlives the run; otherwise it lies in the temporary directory.
// For files that are removed again, use os.MkdirTemp.
func OutputDir(kind string) (string, error) {
	parent := os.TempDir()
	if os.Getenv("KERNELCAD_SANDBOX") == "1" {
		parent = filepath.Join(os.Getenv("KERNELCAD_WORKSPACE"), ".kernelcad-sandbox", "out")
	}
	parent, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "kernelcad-"+kind+"-")
}
