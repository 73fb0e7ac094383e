package helper

import (
	"os"
	"path/filepath"
	"syscall"
)

// OutputDir makes a new directory, named after kind, for results whose place
// the user left open. In sandbox mode it lies in the workspace's scratch
// directory and outlives the run; otherwise it lies in the temporary directory.
// For files that are removed again, use os.MkdirTemp.
func OutputDir(kind string) (string, error) {
	parent, err := outputParent()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "kernelcad-"+kind+"-")
}

// KeyedOutputDir is OutputDir, but gives a user the same directory for the same key.
// If somebody else has taken that name, it makes a new one.
func KeyedOutputDir(kind, key string) (string, error) {
	parent, err := outputParent()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, "kernelcad-"+kind+"-"+key)
	_ = os.Mkdir(dir, 0o700) // it may be there already
	var info syscall.Stat_t
	if syscall.Lstat(dir, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFDIR && int(info.Uid) == os.Geteuid() {
		return dir, nil
	}
	return OutputDir(kind)
}

func outputParent() (string, error) {
	parent := os.TempDir()
	if os.Getenv("KERNELCAD_SANDBOX") == "1" {
		parent = filepath.Join(os.Getenv("KERNELCAD_WORKSPACE"), ".kernelcad-sandbox", "out")
	}
	parent, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	return parent, os.MkdirAll(parent, 0o777)
}
