package decide

import (
	"bytes"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// installations returns what program, its interpreter, and the Node and Python
// first on PATH need to read of themselves. It believes nothing that the tree
// could have written.
func (p *Policy) installations(program string) []string {
	var roots []string
	programs := []string{program, "node", "python3", "python"}
	if program != "" && !p.Writable(program) {
		roots = npmPackage(locateRoot(program).Path)
		programs = append(programs, Interpreter(program))
	}
	for _, name := range programs {
		found, err := exec.LookPath(name)
		if err == nil {
			found, err = filepath.Abs(found)
		}
		if err != nil || p.Writable(found) {
			continue
		}
		// A virtual environment's interpreter is a link to that of another prefix.
		target := locateRoot(found).Path
		roots = slices.Concat(roots, []string{found}, p.prefix(path.Dir(found)), p.prefix(path.Dir(target)))
	}
	return roots
}

// prefix returns the parts of the Node or Python installation whose programs are in bin.
func (p *Policy) prefix(bin string) []string {
	top := path.Dir(bin)
	has := func(name string) bool { return unix.Access(top+"/"+name, unix.F_OK) == nil }
	if _, kind := p.rootOf(top); kind != 0 {
		return nil
	}
	if path.Base(bin) == "shims" && has("versions") { // pyenv
		return []string{top}
	}
	libraries, _ := os.ReadDir(top + "/lib")
	marked := slices.ContainsFunc(libraries, func(e os.DirEntry) bool { return e.Name() == "node_modules" || strings.HasPrefix(e.Name(), "python3") })
	if path.Base(bin) != "bin" || !marked {
		return nil
	}
	parts := []string{bin, top + "/lib", top + "/lib64", top + "/pyvenv.cfg"}
	if p.exposed(top) == "" { // ~/.local/share is no part of an installation
		parts = append(parts, top+"/libexec", top+"/include", top+"/share", top+"/ssl/openssl.cnf")
	}
	if has("pyvenv.cfg") {
		config, _ := readSmall(top + "/pyvenv.cfg")
		for line := range strings.Lines(string(config)) {
			if home, ok := strings.CutPrefix(strings.TrimSpace(line), "home = "); ok {
				parts = append(parts, home, path.Dir(home)+"/lib")
			}
		}
	}
	return parts
}

// npmPackage returns the package that holds a script, or the outermost node_modules that it lies in.
func npmPackage(script string) []string {
	if outer, _, ok := strings.Cut(script, "/node_modules/"); ok {
		return []string{outer + "/node_modules"}
	}
	if !strings.HasSuffix(script, "js") {
		return nil
	}
	for dir := path.Dir(script); path.IsAbs(dir) && dir != "/"; dir = path.Dir(dir) {
		if unix.Access(dir+"/package.json", unix.F_OK) == nil {
			return []string{dir}
		}
	}
	return nil
}

// Interpreter returns the program that a script's first line names, or "".
func Interpreter(script string) string {
	fd, err := unix.Open(script, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var head [256]byte
	n, _ := unix.Pread(fd, head[:], 0)
	line, _, _ := bytes.Cut(head[:max(n, 0)], []byte("\n"))
	if rest, ok := bytes.CutPrefix(line, []byte("#!")); ok {
		if words := bytes.Fields(rest); len(words) > 0 {
			return string(words[0])
		}
	}
	return ""
}
