package decide

import (
	"bytes"
	"encoding/binary"
	"os"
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
		found := p.findOutside(name)
		if found == "" {
			continue
		}
		// A virtual environment's interpreter is a link to that of another prefix.
		target := locateRoot(found).Path
		roots = slices.Concat(roots, []string{found}, p.prefix(path.Dir(found)), p.prefix(path.Dir(target)))
	}
	return roots
}

// findOutside looks a program up on PATH, past any in the workspace, such as a virtual environment's.
func (p *Policy) findOutside(name string) string {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			candidates = append(candidates, dir+"/"+name)
		}
	}
	for _, found := range candidates {
		if name != "" && path.IsAbs(found) && unix.Access(found, unix.X_OK) == nil && !p.Writable(found) {
			return found
		}
	}
	return ""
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

// Interpreter returns the program that a script's first line or a program's ELF header names, or "".
func Interpreter(script string) string {
	fd, err := unix.Open(script, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var head [2048]byte
	n, _ := unix.Pread(fd, head[:], 0)
	if bytes.HasPrefix(head[:], []byte("\x7fELF\x02\x01")) {
		return loader(head[:])
	}
	line, _, _ := bytes.Cut(head[:max(n, 0)], []byte("\n"))
	if rest, ok := bytes.CutPrefix(line, []byte("#!")); ok {
		if words := bytes.Fields(rest); len(words) > 0 {
			return string(words[0])
		}
	}
	return ""
}

// loader finds PT_INTERP in the start of a 64-bit ELF file, where linkers put it.
func loader(head []byte) string {
	const entrySize, interpreter = 56, 3
	order, size := binary.LittleEndian, uint64(len(head))
	at := order.Uint64(head[32:])
	for count := order.Uint16(head[56:]); count > 0 && at < size-entrySize; count, at = count-1, at+entrySize {
		if offset := order.Uint64(head[at+8:]); order.Uint32(head[at:]) == interpreter && offset < size {
			if name, _, whole := bytes.Cut(head[offset:], []byte{0}); whole {
				return string(name)
			}
		}
	}
	return ""
}
