package occt

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"ksupervise/internal/mesh"
)

// input puts data into the kernel's directory, and returns the file's generated name.
func (w *Work) input(data []byte) tcl {
	w.do("") // there is no directory until the kernel has started
	if w.err == nil {
		w.err = os.WriteFile(filepath.Join(w.kernel.dir, "input"), data, 0o600)
	}
	return "input"
}

// output runs Tcl in which @ stands for a file to write, and returns its content.
func (w *Work) output(format tcl, args ...any) []byte {
	if w.do(tcl(strings.ReplaceAll(string(format), "@", "output")), args...); w.err != nil {
		return nil
	}
	path := filepath.Join(w.kernel.dir, "output")
	defer os.Remove(path)
	data, err := os.ReadFile(path)
	if err != nil {
		w.Fail(errGarbled)
	}
	return data
}

// ReadBREP reads OpenCASCADE's own format.
func (w *Work) ReadBREP(data []byte) Shape { return w.make("readbrep %v @", w.input(data)) }

// BREP writes OpenCASCADE's own format, in the version that every reader knows.
func (w *Work) BREP(s Shape) []byte { return w.output("writebrep %v @ -version 1 -triangles 0", s) }

const loadSTEP tcl = "pload XSDRAW OCAF XDE"

// A Product is a named solid of a STEP file.
type Product struct {
	Name  string
	Shape Shape
	// When writing: where Shape stands, and its colour in linear light, if it has one.
	Placement mesh.Transform
	Color     *mesh.Vec
}

// ReadSTEP returns the solids of a STEP file, placed and in millimetres.
func (w *Work) ReadSTEP(data []byte) []Product {
	doc := w.fresh()
	w.do("%v; ReadStep %v %v", loadSTEP, doc, w.input(data))
	var products []Product
	for _, solid := range w.Solids(w.make("XGetOneShape @ %v", doc)) {
		products = append(products, Product{Shape: solid})
	}
	var names []string
	t := tokens{words: strings.Fields(w.do(`join [lmap label [XGetFreeShapes %[1]v] {leaves %[1]v $label ""}]`, doc))}
	for len(t.words) > 0 && t.err == nil {
		name, _ := hex.DecodeString(strings.TrimPrefix(t.word(), "x"))
		if bytes.HasPrefix(name, []byte("=>")) || bytes.HasPrefix(name, []byte("Open CASCADE STEP translator")) {
			name = nil // made up by OpenCASCADE
		}
		for range t.integer() {
			names = append(names, string(name))
		}
	}
	if len(names) == len(products) {
		for i := range products {
			products[i].Name = names[i]
		}
	}
	return products
}

var placeholder = regexp.MustCompile(`'kcad(\d+)'`)

// STEP writes an AP214 file: an assembly of that name, or for "" the one product alone.
func (w *Work) STEP(assembly string, products []Product) []byte {
	// Names are put in afterwards, in place of generated ones.
	names, doc := []string{assembly}, w.fresh()
	w.do("%v; NewDocument %v MDTV-XCAF", loadSTEP, doc)
	if assembly != "" {
		w.do("set top [XNewShape %[1]v]; SetName %[1]v $top kcad0", doc)
	}
	for i, p := range products {
		names = append(names, p.Name)
		// A part must have no location of its own, or it is written as an assembly of one.
		s := p.Shape
		if assembly == "" {
			s = w.Transform(s, p.Placement)
		}
		s = w.Compound(w.Solids(w.make("tcopy %v @", s))...)
		placed := w.Transform(s, p.Placement)
		w.do("set part [XAddShape %[1]v %[2]v 0]; SetName %[1]v $part kcad%[3]v", doc, s, i+1)
		if p.Color != nil {
			w.do("XSetColor %v $part %v s", doc, *p.Color)
		}
		if assembly != "" {
			w.do("XAddComponent %[1]v $top %[2]v; SetName %[1]v [lindex [Children %[1]v $top] end] kcad%[3]v", doc, placed, i+1)
		}
	}
	data := w.output("XUpdateAssemblies %[1]v; WriteStep %[1]v @", doc)
	if !bytes.Contains(data, []byte("END-ISO-10303-21;")) {
		w.Fail(errGarbled)
	}
	return placeholder.ReplaceAllFunc(data, func(match []byte) []byte {
		i, _ := strconv.Atoi(string(placeholder.FindSubmatch(match)[1]))
		return stepString(names[i])
	})
}

// stepString quotes text as ISO 10303-21 asks.
func stepString(text string) []byte {
	quoted := []byte{'\''}
	for _, r := range text {
		if r >= ' ' && r <= '~' && r != '\'' && r != '\\' {
			quoted = append(quoted, byte(r))
			continue
		}
		quoted = append(quoted, `\X2\`...)
		for _, unit := range utf16.AppendRune(nil, r) {
			quoted = fmt.Appendf(quoted, "%04X", unit)
		}
		quoted = append(quoted, `\X0\`...)
	}
	return append(quoted, '\'')
}
