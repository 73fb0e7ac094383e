package meshfile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"ksupervise/internal/mesh"
)

const (
	maxNesting  = 32       // of components within components, which ends a cycle of them
	unpackLimit = 64 << 20 // of all the parts that are read
)

var millimetres = map[string]float64{"": 1, "millimeter": 1, "micron": 0.001, "centimeter": 10, "meter": 1000, "inch": 25.4, "foot": 304.8}

// A document is one model part of a 3MF package.
type document struct {
	Unit    string     `xml:"unit,attr"`
	Objects []object   `xml:"resources>object"`
	Items   []instance `xml:"build>item"`
}

type object struct {
	ID       string `xml:"id,attr"`
	Vertices []struct {
		X float64 `xml:"x,attr"`
		Y float64 `xml:"y,attr"`
		Z float64 `xml:"z,attr"`
	} `xml:"mesh>vertices>vertex"`
	Triangles []struct {
		V1 uint `xml:"v1,attr"`
		V2 uint `xml:"v2,attr"`
		V3 uint `xml:"v3,attr"`
	} `xml:"mesh>triangles>triangle"`
	Components []instance `xml:"components>component"`
}

type instance struct {
	Object    string `xml:"objectid,attr"`
	Path      string `xml:"path,attr"` // another part of the package, as slicers write
	Transform string `xml:"transform,attr"`
}

type threeMF struct {
	*collector
	archive   *zip.Reader
	documents map[string]map[string]*object // by part, then id
	unpacked  uint64
	placed    int
}

// Read3MF reads everything on the build plate of a 3MF file, in millimetres.
// The other arguments are those of ReadSTL.
func Read3MF(data []byte, tolerance float64, limit int) (*mesh.Mesh, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("it is not a ZIP archive, or is cut short")
	}
	p := &threeMF{collector: newCollector(tolerance, limit), archive: archive, documents: map[string]map[string]*object{}}
	var relations struct {
		Relationship []struct {
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	if err := p.decode("_rels/.rels", &relations); err != nil {
		return nil, err
	}
	root := "3D/3dmodel.model"
	for _, relation := range relations.Relationship {
		if strings.HasSuffix(relation.Type, "/3dmodel") {
			root = relation.Target
		}
	}
	d, err := p.open(root)
	if err != nil {
		return nil, err
	}
	scale, known := millimetres[strings.ToLower(d.Unit)]
	if !known {
		return nil, fmt.Errorf("there is no unit %.20q", d.Unit)
	}
	for _, item := range d.Items {
		if err := p.place(item, root, mesh.Scaling(mesh.Vec{scale, scale, scale}), 0); err != nil {
			return nil, err
		}
	}
	return p.finish()
}

func (p *threeMF) decode(name string, into any) error {
	i := slices.IndexFunc(p.archive.File, func(f *zip.File) bool { return strings.EqualFold(f.Name, strings.TrimPrefix(name, "/")) })
	if i < 0 {
		return fmt.Errorf("it has no part %.80q", name)
	}
	// Package zip reads no more than the size that a part declares.
	if p.unpacked += min(p.archive.File[i].UncompressedSize64, unpackLimit+1); p.unpacked > unpackLimit {
		return fmt.Errorf("it unpacks to more than the limit of %d MiB", unpackLimit>>20)
	}
	part, err := p.archive.File[i].Open()
	if err != nil {
		return err
	}
	defer part.Close()
	decoder := xml.NewDecoder(transform.NewReader(part, textDecoder()))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return decoder.Decode(into)
}

func (p *threeMF) open(name string) (*document, error) {
	d := &document{}
	if err := p.decode(name, d); err != nil {
		return nil, err
	}
	p.documents[name] = map[string]*object{}
	for i, o := range d.Objects {
		p.documents[name][o.ID] = &d.Objects[i]
	}
	return d, nil
}

func (p *threeMF) place(in instance, part string, outer mesh.Transform, depth int) error {
	if p.placed++; depth > maxNesting || p.placed > p.limit {
		return errors.New("its components are too many, or nested too deeply")
	}
	if part = cmp.Or(in.Path, part); p.documents[part] == nil {
		if _, err := p.open(part); err != nil {
			return err
		}
	}
	o, at := p.documents[part][in.Object], outer
	if o == nil {
		return fmt.Errorf("there is no object %.20q", in.Object)
	}
	if in.Transform != "" {
		n, err := numbers(strings.Fields(in.Transform), 12)
		if err != nil {
			return fmt.Errorf("in a transform, %w", err)
		}
		at = mesh.Frame(mesh.Vec(n[9:]), mesh.Vec(n[0:]), mesh.Vec(n[3:]), mesh.Vec(n[6:])).Then(outer)
	}
	for _, component := range o.Components {
		if err := p.place(component, part, at, depth+1); err != nil {
			return err
		}
	}
	return p.addObject(o, at)
}

func (p *threeMF) addObject(o *object, at mesh.Transform) error {
	corner := func(i uint) mesh.Vec { return at.Point(mesh.Vec{o.Vertices[i].X, o.Vertices[i].Y, o.Vertices[i].Z}) }
	mirrored := at.Determinant() < 0
	for _, t := range o.Triangles {
		if last := max(t.V1, t.V2, t.V3); last >= uint(len(o.Vertices)) {
			return fmt.Errorf("there is no vertex %d", last)
		}
		if mirrored {
			t.V2, t.V3 = t.V3, t.V2
		}
		if err := p.add(corner(t.V1), corner(t.V2), corner(t.V3)); err != nil {
			return err
		}
	}
	return nil
}
