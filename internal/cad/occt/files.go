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

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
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

// STEPName is what one of the files that ReadSTEP is given calls file i.
func STEPName(i int) string { return "step" + strconv.Itoa(i) + ".stp" }

// STEPContent is what a STEP file holds.
type STEPContent struct {
	Products   []Product // its solids, placed and in millimetres
	EmptyParts int       // that have no face
	LooseFaces int       // that belong to no solid
}

// ReadSTEP reads the first file, which may refer to the others.
func (w *Work) ReadSTEP(files [][]byte) STEPContent {
	doc, copies := w.fresh(), map[string]bool{}
	w.do(loadSTEP)
	for i := 0; i < len(files) && w.err == nil; i++ {
		path := filepath.Join(w.kernel.dir, STEPName(i))
		w.err, copies[`"`+STEPName(i)+`"`] = os.WriteFile(path, files[i], 0o600), true
		defer os.Remove(path)
	}
	w.do("ReadStep %v %v", doc, tcl(STEPName(0)))
	_, opened, _ := strings.Cut(w.do("XFileList"), ":")
	for name := range strings.FieldsSeq(opened) {
		if !copies[name] {
			w.Fail(diag.New(Failed, "The STEP file refers to another in a way that is not understood.", ""))
		}
	}
	all := w.make("XGetOneShape @ %v", doc)
	var products []Product
	solids := w.Solids(all)
	for _, solid := range solids {
		products = append(products, Product{Shape: solid})
	}
	content := STEPContent{Products: products}
	content.LooseFaces = int(w.numbers(1, "expr {[countOf %v FACE] - [countOf %v FACE]}", all, w.Compound(solids...))[0])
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
		if faces := t.integer(); faces == 0 {
			content.EmptyParts++
		}
	}
	if len(names) == len(products) {
		for i := range products {
			products[i].Name = names[i]
		}
	}
	return content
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
