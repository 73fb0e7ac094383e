package helper

import (
	"os"
	"os/exec"
	"path/filepath"
)

// The programs that more than one package runs.
var (
	Chromium = Program{Name: "chromium", Setting: "KERNELCAD_CHROMIUM", Packages: "chromium"}
	FFmpeg   = Program{Name: "ffmpeg", Setting: "KERNELCAD_FFMPEG", Packages: "ffmpeg"}
	Gmsh     = Program{Name: "gmsh", Setting: "KERNELCAD_GMSH", Packages: "gmsh"}
	CalculiX = Program{Name: "ccx", Setting: "KERNELCAD_CCX", Packages: "calculix-ccx"}
	Git      = Program{Name: "git", Setting: "KERNELCAD_GIT", Packages: "git"}
)

// FindChromium is Chromium.Find, but also knows the browser's other names.
func FindChromium() (string, error) {
	path, err := Chromium.Find()
	if os.Getenv(Chromium.Setting) != "" {
		return path, err
	}
	for _, name := range []string{"chromium-browser", "google-chrome"} {
		if other, missing := (Program{Name: name}).Find(); err != nil && missing == nil {
			path, err = other, nil
		}
	}
	if err != nil {
		return "", err
	}
	// Debian's bin/chromium is a script that adds API keys, extensions and the flags in /etc/chromium.d.
	if script, err := filepath.EvalSymlinks(path); err == nil {
		if binary, err := exec.LookPath(filepath.Join(script, "../../lib/chromium/chromium")); err == nil {
			return binary, nil
		}
	}
	return path, nil
}
