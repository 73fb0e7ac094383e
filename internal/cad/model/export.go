package model

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/safefile"
	"ksupervise/internal/cad/script"
)

const notWatertight = "export.mesh.not-watertight"

// Formats are the formats of Export.
var Formats = []string{"step", "stl", "3mf", "glb", "obj", "brep"}

// ExportOptions say what to export, and where.
type ExportOptions struct {
	Format, Path string
	Part         string // only this part, placed
	FeatureID    string // only what this feature made; not together with Part
	NoVerify     bool   // write a mesh even if it is not watertight
}

// Written describes an exported file.
type Written struct {
	Name       string `json:"name"` // the part, if it is one
	Path       string `json:"path"`
	Bytes      int    `json:"bytesWritten"`
	Triangles  int    `json:"triangleCount"` // 0 for an exact format
	Watertight bool   `json:"watertight"`
}

// Export writes one file, whole or not at all, and creates missing parents. It refuses a script's name.
func (m *Model) Export(ctx context.Context, options ExportOptions) (Written, error) {
	if err := CheckOutput(options.Path); err != nil {
		return Written{}, err
	}
	data, written, err := m.encode(ctx, options)
	if err == nil {
		err = safefile.Write(ctx, options.Path, data)
	}
	if err != nil {
		return Written{}, Diagnose(err)
	}
	return written, nil
}

// ExportParts writes <part>.<format> into the directory options.Path for each
// of the named parts, or for all if names is empty. It writes all or none.
func (m *Model) ExportParts(ctx context.Context, options ExportOptions, names []string) ([]Written, error) {
	if len(m.Parts) == 0 {
		return nil, errNotBuilt
	}
	if len(names) == 0 {
		for _, p := range m.Parts {
			names = append(names, p.Name)
		}
	}
	dir, files := options.Path, map[string][]byte{}
	var all []Written
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		file := fileName(name) + "." + options.Format
		for n := 2; files[file] != nil; n++ {
			file = fmt.Sprintf("%s-%d.%s", fileName(name), n, options.Format)
		}
		options.Part, options.Path = name, strings.TrimSuffix(dir, "/")+"/"+file
		data, written, err := m.encode(ctx, options)
		if err != nil {
			return nil, err
		}
		files[file], all = data, append(all, written)
	}
	if err := writeFiles(ctx, dir, files); err != nil {
		return nil, err
	}
	return all, nil
}

// writeFiles writes all of the files, whose names may hold directories, or none.
func writeFiles(ctx context.Context, dir string, files map[string][]byte) error {
	if err := safefile.WriteAll(ctx, dir, files); err != nil {
		return Diagnose(err)
	}
	return nil
}

// fileName makes one harmless, visible component of a path from a name.
func fileName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, name)
	if name == "" || name[0] == '.' {
		name = "_" + name
	}
	return strings.ToValidUTF8(name[:min(len(name), 200)], "")
}

// stem returns a file's name without its directory and extension.
func stem(path string) string {
	name := filepath.Base(path)
	return strings.TrimSuffix(strings.TrimSuffix(name, filepath.Ext(name)), ".kcad")
}

// CheckFormat returns an error unless Export knows the format.
func CheckFormat(format string) error {
	if !slices.Contains(Formats, format) {
		return diag.New(InvalidArgs, fmt.Sprintf("This kernelcad cannot export %q.", format), "The formats are "+strings.Join(Formats, ", ")+".")
	}
	return nil
}

// selection returns the parts to export.
func (m *Model) selection(ctx context.Context, options ExportOptions) ([]*Part, error) {
	switch {
	case len(m.Parts) == 0 || m.Parts[0].Body == nil:
		return nil, errNotBuilt
	case options.Part != "" && options.FeatureID != "":
		return nil, diag.New(InvalidArgs, "Export either a part or a feature, not both.", "")
	case options.Part != "":
		p, err := m.Part(options.Part)
		return []*Part{p}, err
	case options.FeatureID != "":
		body, err := m.Shape(ctx, options.FeatureID)
		return []*Part{{Name: options.FeatureID, Body: body, Placement: mesh.Identity(), Appearance: Appearance{Roughness: 0.5, Opacity: 1}}}, err
	}
	return m.Parts, nil
}

func rgb(color string) (c [3]uint8) {
	_, _ = hex.Decode(c[:], []byte(cmp.Or(color, "#b4bac2")[1:])) // package script has checked it
	return c
}

func meshObject(name string, surface *mesh.Mesh, look Appearance) meshfile.Object {
	return meshfile.Object{Name: name, Mesh: surface, Color: rgb(look.Color), Metalness: look.Metalness, Roughness: look.Roughness, Opacity: look.Opacity}
}

// plainFormats are the mesh formats that hold no images.
var plainFormats = map[string]func([]meshfile.Object) []byte{"stl": meshfile.STL, "obj": meshfile.OBJ, "3mf": meshfile.ThreeMF}

// meshFile returns the objects as a file in one of the mesh formats.
func meshFile(ctx context.Context, format string, objects []meshfile.Object) ([]byte, error) {
	return cancellable.Value(ctx, func() []byte {
		if format == "glb" {
			return meshfile.GLB(ctx, objects)
		}
		return plainFormats[format](objects)
	})
}

func (m *Model) encode(ctx context.Context, options ExportOptions) ([]byte, Written, error) {
	parts, err := m.selection(ctx, options)
	if err = cmp.Or(CheckFormat(options.Format), err); err != nil {
		return nil, Written{}, err
	}
	title := "model"
	if m.session.source.File != "" {
		title = stem(m.session.source.File)
	}
	b, written := m.session.builder(ctx), Written{Name: options.Part, Path: options.Path, Watertight: true}
	var products []occt.Product
	var objects []meshfile.Object
	var placed []occt.Shape
	for _, p := range parts {
		name, look := p.Name, p.Appearance
		if name == RootName {
			name = title
		}
		switch options.Format {
		case "brep":
			placed = append(placed, b.Transform(p.Body.shape, p.Placement))
		case "step":
			product := occt.Product{Name: name, Shape: p.Body.shape, Placement: p.Placement}
			if look.Color != "" {
				product.Color = new(meshfile.Linear(rgb(look.Color)))
			}
			products = append(products, product)
		default:
			surface, err := p.Body.Mesh(ctx)
			if err != nil {
				return nil, Written{}, err
			}
			written.Triangles, written.Watertight = written.Triangles+len(surface.Triangles), written.Watertight && surface.Watertight()
			if !written.Watertight && !options.NoVerify {
				b.fail(notWatertight, "Export STEP, or pass --no-verify to write the mesh as it is.", "The mesh of %q is not watertight, so nothing was written.", name)
			}
			object := meshObject(name, surface.Transformed(p.Placement), look)
			if options.Format == "glb" {
				painted, err := p.Body.Surface(ctx)
				if err != nil {
					return nil, Written{}, err
				}
				for _, piece := range painted.Pieces(look) {
					if ctx.Err() != nil {
						return nil, Written{}, Diagnose(ctx.Err())
					}
					coat := m.session.coat(piece, p.Placement)
					piece.Look.Color = coat.Color
					dressed := meshObject(name, piece.Mesh.Transformed(p.Placement), piece.Look)
					dressed.Maps, dressed.UVs = coat.Maps, coat.UVs
					object.Pieces = append(object.Pieces, dressed)
				}
			}
			objects = append(objects, object)
		}
	}
	var data []byte
	switch {
	case placed != nil:
		data = b.BREP(b.Compound(placed...))
	case len(products) == 1:
		data = b.STEP("", products)
	case products != nil:
		data = b.STEP(cmp.Or(m.Assembly, title), products)
	default:
		data, err = meshFile(ctx, options.Format, objects)
		b.Fail(err)
	}
	written.Bytes = len(data)
	data, err = outcome(b, data)
	return data, written, err
}

// LeftOut returns a diagnostic for what the script says of the exported shapes, and no format holds.
// Those are the named parts, or what a feature made, or with neither the whole model.
func (m *Model) LeftOut(parts []string, featureID string) []*diag.Diagnostic {
	r := m.result
	var nodes []*script.Node
	for _, p := range r.Parts {
		if len(parts) == 0 || slices.Contains(parts, p.Name) {
			nodes = append(nodes, r.Nodes[p.Node])
		}
	}
	if featureID != "" {
		nodes = []*script.Node{r.Nodes[r.Shapes[featureID]]}
	}
	features, counts := map[string]bool{}, map[string]int{}
	for n := range history(nodes...) {
		if features[n.Feature] = true; n.Hole != nil && n.Hole.Threaded {
			counts["thread"] += len(n.Hole.Positions)
		}
	}
	for _, d := range m.Declarations {
		if shape, ok := r.Shapes[d.Of]; ok && features[r.Nodes[shape].Feature] {
			counts[d.Kind]++
		}
	}
	var words []string
	for _, kind := range []string{"datum", "tolerance", "dimension", "thread"} {
		if counts[kind] > 0 {
			words = append(words, fmt.Sprintf("%s (%d)", kind, counts[kind]))
		}
	}
	if words == nil {
		return nil
	}
	d := diag.New("export.left-out", "The export holds the geometry only, and leaves out: "+strings.Join(words, ", ")+".",
		"Give these to whoever makes the part in another way, such as on a drawing.")
	if d.Severity = diag.Warn; counts["thread"] > 0 {
		d.Hint += " A threaded hole is a plain one of the thread's minor diameter."
		if len(words) == 1 { // that is how a hole for a tap is meant to be
			d.Severity = diag.Info
		}
	}
	return []*diag.Diagnostic{d}
}
