package meshfile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/xmlfile"
)

const (
	maxNesting  = 32       // of components within components, which ends a cycle of them
	unpackLimit = 64 << 20 // of all the parts that are read
)

var millimetres = map[string]float64{"": 1, "millimeter": 1, "micron": 0.001, "centimeter": 10, "meter": 1000, "inch": 25.4, "foot": 304.8}

// knownExtensions are the namespaces, without their dates, that a file may require. Materials change no shape.
var knownExtensions = regexp.MustCompile(`^http://schemas\.microsoft\.com/3dmanufacturing/(core|production|material)/`)

// slicerVolume matches how slicers mark, in their own settings, a mesh that is not material.
var slicerVolume = regexp.MustCompile(`"(negative_part|modifier_part|support_blocker|support_enforcer|NegativeVolume|ParameterModifier|SupportBlocker|SupportEnforcer)"`)

// A document is one model part of a 3MF package.
type document struct {
	Unit       string     `xml:"unit,attr"`
	Required   string     `xml:"requiredextensions,attr"`
	Attributes []xml.Attr `xml:",any,attr"`
	Objects    []*object  `xml:"resources>object"`
	Items      []instance `xml:"build>item"`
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

	// Shapes of extensions, which not every file that uses them lists as required.
	Beams     *struct{} `xml:"mesh>beamlattice"`
	Boolean   *struct{} `xml:"booleanshape"`
	Displaced *struct{} `xml:"displacementmesh"`
	LevelSet  *struct{} `xml:"levelset"`
}

type instance struct {
	Object    string `xml:"objectid,attr"`
	Path      string `xml:"path,attr"` // another part of the package, as slicers write
	Transform string `xml:"transform,attr"`
}

type threeMF struct {
	*collector
	parts     map[string]*zip.File          // by partName
	documents map[string]map[string]*object // by part, then id
	unpacked  uint64
	placed    int
}

// read3MF reads everything on the build plate of a 3MF file.
func (c *collector) read3MF(data []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return errors.New("it is not a ZIP archive, or is cut short")
	}
	p := &threeMF{collector: c, parts: map[string]*zip.File{}, documents: map[string]map[string]*object{}}
	for _, file := range archive.File {
		p.parts[partName(file.Name)] = file
	}
	if err := p.checkSlicerSettings(); err != nil {
		return err
	}
	var relations struct {
		Relationship []struct {
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	if err := p.decode("_rels/.rels", &relations); err != nil {
		return err
	}
	root := "3D/3dmodel.model"
	for _, relation := range relations.Relationship {
		if strings.HasSuffix(relation.Type, "/3dmodel") {
			root = relation.Target
		}
	}
	d, err := p.open(root)
	if err != nil {
		return err
	}
	scale, known := millimetres[strings.ToLower(d.Unit)]
	if !known {
		return fmt.Errorf("there is no unit %.20q", d.Unit)
	}
	for _, item := range d.Items {
		if err := p.place(item, root, mesh.Scaling(mesh.Vec{scale, scale, scale}), 0); err != nil {
			return err
		}
	}
	return nil
}

// partName gives the ways of writing one part's name a single form.
func partName(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

func (p *threeMF) unpack(name string) ([]byte, error) {
	file := p.parts[partName(name)]
	if file == nil {
		return nil, fmt.Errorf("it has no part %.80q", name)
	}
	// Package zip reads no more than the size that a part declares.
	if p.unpacked += min(file.UncompressedSize64, unpackLimit+1); p.unpacked > unpackLimit {
		return nil, fmt.Errorf("it unpacks to more than the limit of %d MiB", unpackLimit>>20)
	}
	part, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer part.Close()
	return io.ReadAll(part)
}

func (p *threeMF) decode(name string, into any) error {
	data, err := p.unpack(name)
	if err != nil {
		return err
	}
	return xmlfile.Decode(p.ctx, bytes.NewReader(data), into)
}

// checkSlicerSettings refuses a slicer's project in which reading every mesh as material would give another part.
func (p *threeMF) checkSlicerSettings() error {
	for _, name := range []string{"metadata/model_settings.config", "metadata/slic3r_pe_model.config"} {
		if p.parts[name] == nil {
			continue
		}
		settings, err := p.unpack(name)
		if err != nil {
			return err
		}
		if kind := slicerVolume.Find(settings); kind != nil {
			return fmt.Errorf("it is a slicer's project with a mesh that is not material (%s); export the part from the slicer as STL", kind)
		}
	}
	return nil
}

func (p *threeMF) open(name string) (*document, error) {
	d := &document{}
	if err := p.decode(name, d); err != nil {
		return nil, err
	}
	namespaces := map[string]string{}
	for _, attribute := range d.Attributes {
		if attribute.Name.Space == "xmlns" {
			namespaces[attribute.Name.Local] = attribute.Value
		}
	}
	for prefix := range strings.FieldsSeq(d.Required) {
		if namespace := cmp.Or(namespaces[prefix], prefix); !knownExtensions.MatchString(namespace) {
			return nil, fmt.Errorf("it requires the 3MF extension %.120q, which is not supported", namespace)
		}
	}
	p.documents[name] = map[string]*object{}
	for _, o := range d.Objects {
		p.documents[name][o.ID] = o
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
	if cmp.Or(o.Beams, o.Boolean, o.Displaced, o.LevelSet) != nil {
		return fmt.Errorf("object %.20q is a beam lattice, a Boolean shape, a displaced mesh or a level set; only plain meshes are supported", o.ID)
	}
	if max(len(in.Transform), len(in.Object), len(part)) > 1024 {
		return errors.New("a component has an attribute of more than 1024 bytes")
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
	p.endObject()
	return nil
}
