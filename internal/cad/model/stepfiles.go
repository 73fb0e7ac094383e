package model

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/internal/cad/stepfile"
)

// Limits on the files that one STEP file leads to. Their sizes together are limited by assetLimit.
const (
	stepFileLimit    = 5000
	stepNestingLimit = 32
)

// A stepSet is a STEP file with all that it refers to. OpenCASCADE would open those by itself,
// unchecked, and pass over missing ones. So we read them, and hand it copies that name only each other.
type stepSet struct {
	name   string   // of the first file, for messages
	digest string   // of the first file as it was read
	files  [][]byte // file i is called occt.STEPName(i)
	unread []string // the paths of documents that are not named like STEP files
}

// key depends on the content of all the files.
func (s *stepSet) key() string {
	sum := sha256.New()
	for _, file := range s.files {
		fmt.Fprintf(sum, "%x", sha256.Sum256(file))
	}
	return fmt.Sprintf("step-%x", sum.Sum(nil))
}

// A stepLoader reads a stepSet.
type stepLoader struct {
	stepSet
	b       *builder
	code    string         // of its errors
	indexes map[string]int // of the files, by their real paths
	open    []string       // the real paths of the files that lead to the current one
	size    int
}

// loadSTEP reads a file that has been checked already, and checks and reads those that it refers to.
func (b *builder) loadSTEP(file, code string) (*stepSet, error) {
	l := &stepLoader{stepSet: stepSet{name: file}, b: b, code: code, indexes: map[string]int{}}
	_, err := l.load(file)
	return &l.stepSet, err
}

func (l *stepLoader) failure(hint, format string, args ...any) error {
	return diag.New(l.code, "Cannot read "+fmt.Sprintf(format, args...)+".", hint)
}

// load returns the index of the file in the set.
func (l *stepLoader) load(file string) (int, error) {
	resolved, err := filepath.EvalSymlinks(file)
	if err != nil {
		resolved = file // reading it will say why
	}
	index, known := l.indexes[resolved]
	switch {
	case slices.Contains(l.open, resolved):
		return 0, l.failure("Export it again.", "%s: its references to other files form a cycle, which leads back to %s", l.name, file)
	case known:
		return index, nil
	case len(l.files) == stepFileLimit || len(l.open) == stepNestingLimit:
		return 0, l.failure("Export it as one file.", "%s: it refers to more than %d files, or more than %d deep", l.name, stepFileLimit, stepNestingLimit)
	}
	data, err := readFile(l.b.ctx, file, assetLimit)
	if err != nil {
		return 0, err
	}
	if l.size += len(data); l.size > assetLimit {
		return 0, l.failure("", "%s: with the files that it refers to, it is larger than %d MiB", l.name, assetLimit>>20)
	}
	parsed, err := stepfile.Parse(l.b.ctx, decode(data))
	if l.b.ctx.Err() != nil {
		return 0, Diagnose(l.b.ctx.Err())
	} else if err != nil {
		return 0, l.failure("Copy or export it again.", "%s: %v", file, err)
	}
	if index = len(l.files); index == 0 {
		l.digest = fmt.Sprintf("%x", sha256.Sum256(data))
	}
	l.files, l.indexes[resolved], l.open = append(l.files, nil), index, append(l.open, resolved)
	names, err := l.follow(file, parsed.Documents)
	l.files[index], l.open = parsed.Renamed(names), l.open[:len(l.open)-1]
	return index, err
}

// stepName matches the name of a STEP file, or one without extension.
var stepName = regexp.MustCompile(`(?i)(\.(stp|step|p21)(\.\d+)?|(^|[/\\])[^./\\]+)$`)

// follow loads the documents of a file, and returns the names of their copies.
func (l *stepLoader) follow(file string, documents []*stepfile.Document) (map[*stepfile.Document]string, error) {
	dir, _ := filepath.Split(file)
	names := map[*stepfile.Document]string{}
	for _, d := range documents {
		found, err := l.find(dir, d.Names)
		switch {
		case err != nil:
			return nil, err
		case found != "":
			index, err := l.load(found)
			if err != nil {
				return nil, err
			}
			names[d] = occt.STEPName(index)
		case stepName.MatchString(d.Names[0]) && path.Ext(d.Names[0]) != "":
			return nil, l.failure("Put that file beside it, or export the assembly as one file.", "%s: it refers to the file %.200q, which is missing", file, d.Names[0])
		default:
			l.unread = append(l.unread, beside(dir, d.Names[0]))
		}
	}
	return names, nil
}

// find returns the path of the first name that is a STEP file's and exists, or "". It looks at no path before that is checked.
func (l *stepLoader) find(dir string, names []string) (string, error) {
	for _, name := range names {
		if !stepName.MatchString(name) || sandbox.IsRemote(name) && path.Ext(name) == "" { // such as a web page
			continue
		}
		file := beside(dir, name)
		if err := l.b.check(file); err != nil {
			return "", err
		}
		if info, err := os.Stat(file); err == nil && !info.IsDir() || errors.Is(err, fs.ErrPermission) {
			return file, nil
		}
		if other := inOtherCase(file, l.b.check); other != "" {
			return other, l.b.check(other)
		}
	}
	return "", l.b.ctx.Err()
}

var windowsRoot = regexp.MustCompile(`^([A-Za-z]:|//)`)

// beside returns the path of a file that is named by one in dir. Of a path on a Windows drive or share, only the file's name is of use here.
func beside(dir, name string) string {
	name = strings.ReplaceAll(name, `\`, "/")
	switch {
	case windowsRoot.MatchString(name):
		return dir + path.Base(name)
	case path.IsAbs(name) || sandbox.IsRemote(name):
		return name
	case dir == "":
		return "./" + name // a leading ~ is no home directory here
	}
	return dir + name
}

// inOtherCase returns the one file whose name differs only in letter case, which Windows would open, or "".
func inOtherCase(file string, check func(string) error) string {
	dir, name := filepath.Split(file)
	if check(dir+".") != nil {
		return ""
	}
	entries, _ := os.ReadDir(dir + ".") // without a list there is no such file
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() || !strings.EqualFold(e.Name(), name) })
	if len(entries) != 1 {
		return ""
	}
	return dir + entries[0].Name()
}

// check asks whether a path may be read.
func (s *session) check(path string) error {
	if s.options.Check == nil {
		return nil
	}
	return s.options.Check(path)
}

// readSTEP returns at least one solid, or fails with code. The warnings say what was left out.
func (b *builder) readSTEP(set *stepSet, code string) (products []occt.Product, warnings []string) {
	if b.Err() != nil {
		return nil, nil
	}
	var content occt.STEPContent
	read := b.Try(func() { content = b.ReadSTEP(set.files) })
	switch {
	case b.Err() != nil && Diagnose(b.Err()).Code == helper.Failed && strings.Contains(b.Err().Error(), "crashed"):
		b.Work = b.kernel.Work(b.ctx)
		b.fail(code, "Export it again, or in smaller pieces.", "Cannot read %s: the STEP file is damaged in a way that makes OpenCASCADE crash, or needs more than its memory.", set.name)
	case len(set.unread) > 0 && (content.Products == nil || content.EmptyParts > 0):
		for _, path := range set.unread {
			b.Fail(b.check(path))
		}
		b.fail(code, "Export the assembly as one file, or with its parts as STEP files.",
			"Cannot read %s: a part has no geometry, and the file refers to %.200q, which is missing or not named like a STEP file.", set.name, set.unread[0])
	case !read || content.Products == nil:
		b.fail(code, "Surfaces and curves alone are not supported.", "Cannot read %s: the STEP file is damaged, or holds no solid.", set.name)
	}
	if content.EmptyParts > 0 {
		warnings = append(warnings, fmt.Sprintf("Parts of %s that have no faces were left out: %d.", set.name, content.EmptyParts))
	}
	if content.LooseFaces > 0 {
		warnings = append(warnings, fmt.Sprintf("Faces of %s that belong to no solid were left out: %d.", set.name, content.LooseFaces))
	}
	return content.Products, warnings
}
