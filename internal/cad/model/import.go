package model

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
	"ksupervise/internal/mesh"
)

// imported makes the shape of a STEP, BREP or STL file.
func (b *builder) imported(n *script.Node) (s occt.Shape) {
	data := b.assets[n.Asset]
	var solids []occt.Shape
	switch n.Op {
	case "stl":
		return b.readSTL(data, n)
	case "brep":
		if !b.Try(func() { solids = b.Solids(b.ReadBREP(data)) }) || solids == nil {
			b.fail(badImport, "", "The file is no BREP file, or holds no solid.")
		}
	default:
		products := b.readSTEP(data, "the file", badImport)
		for i, p := range products {
			if n.Solid == "" || n.Solid == p.Name || n.Solid == strconv.Itoa(i) {
				solids = append(solids, p.Shape)
			}
		}
		if solids == nil {
			b.fail(script.InvalidArgs, "kernelcad inspect step lists their indexes and names.", "None of the file's %d solids is %q.", len(products), n.Solid)
		}
	}
	if s = b.Compound(solids...); b.Volume(s) <= 0 {
		b.fail(badImport, "Repair it in the program that wrote it.", "The file's solid is inside out or has no volume.")
	} else if !b.Valid(s) {
		b.warn(n, badImport, "Features on it may fail. Repair it in the program that wrote it.", "OpenCASCADE finds faults in the file's solid.")
	}
	return s
}

// readSTEP returns at least one solid, or fails with code.
func (b *builder) readSTEP(data []byte, name, code string) (products []occt.Product) {
	data = bytes.TrimSpace(decode(data))
	switch missing := dangling(data); {
	case !bytes.Contains(data[:min(len(data), 4096)], []byte("ISO-10303-21")):
		b.fail(code, "", "Cannot read %s: it is no STEP file.", name)
	case !bytes.Contains(data, []byte("END-ISO-10303-21")):
		b.fail(code, "Copy or export it again.", "Cannot read %s: the STEP file is cut short.", name)
	case missing != "":
		b.fail(code, "Copy or export it again.", "Cannot read %s: the STEP file is damaged. It refers to #%s, which it does not define.", name, missing)
	case !b.Try(func() { products = b.ReadSTEP(data) }) || products == nil:
		b.fail(code, "Surfaces and curves alone are not supported.", "Cannot read %s: the STEP file is damaged, or holds no solid.", name)
	}
	return products
}

// dangling returns the number of an entity that a STEP file uses but lacks.
// OpenCASCADE would leave out whatever depends on it, and read the rest.
func dangling(data []byte) string {
	defined, used := map[string]bool{"0": true}, []string{} // some writers put #0 for "none"
	skip := func(end string) { _, data, _ = bytes.Cut(data, []byte(end)) }
	for len(data) > 0 {
		c := data[0]
		switch data = data[1:]; {
		case c == '\'':
			skip("'")
		case c == '/' && bytes.HasPrefix(data, []byte("*")):
			skip("*/")
		case c == '#':
			rest := bytes.TrimLeft(data, "0123456789")
			if id := string(data[:len(data)-len(rest)]); bytes.HasPrefix(bytes.TrimSpace(rest), []byte("=")) {
				defined[id] = true
			} else if id != "" && !defined[id] {
				used = append(used, id)
			}
		}
	}
	if i := slices.IndexFunc(used, func(id string) bool { return !defined[id] }); i >= 0 {
		return used[i]
	}
	return ""
}

// readSTL makes a solid of each closed surface; one that faces inward is a cavity.
func (b *builder) readSTL(data []byte, n *script.Node) occt.Shape {
	m, err := meshfile.ReadSTL(data, n.Amount, n.Limit)
	if err != nil {
		b.fail(badImport, "", "Cannot use the STL file: %v.", err)
		return occt.Shape{}
	}
	if !m.Watertight() {
		b.fail(badImport, "Repair it, or raise the option tolerance to close small gaps.", "The STL file's mesh is open, or its triangles face both ways.")
		return occt.Shape{}
	}
	if m.Volume() < 0 {
		m.Reverse()
	}
	shells := m.Shells()
	slices.SortStableFunc(shells, func(a, b *mesh.Mesh) int { return cmp.Compare(math.Abs(b.Volume()), math.Abs(a.Volume())) })
	solid := func(shell *mesh.Mesh) occt.Shape {
		if shell.Volume() < 0 {
			shell.Reverse()
		}
		s, _ := b.Simplified(b.Faceted(shell)) // sound checks it
		return s
	}
	return b.sound("The STL file's mesh makes no valid solid.", "Repair it: its triangles cross, or have no area.", func() occt.Shape {
		s := solid(shells[0])
		for rest := shells[1:]; len(rest) > 0; { // one operation for each run of solids or of cavities
			cavity, op := rest[0].Volume() < 0, occt.Fuse
			if cavity {
				op = occt.Cut
			}
			var tools []occt.Shape
			for ; len(rest) > 0 && rest[0].Volume() < 0 == cavity; rest = rest[1:] {
				tools = append(tools, solid(rest[0]))
			}
			s = b.boolean(op, s, tools...)
		}
		return s
	})
}
