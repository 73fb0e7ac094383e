package cfd

import (
	"bytes"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"
)

//go:embed case.tmpl
var caseText string

// caseTemplates has a template for each file of a case, by its path.
var caseTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	"vector": foamVector,
	"point":  func(p vec) string { return foamVector(p.Scale(1 / metre)) },
	"metres": func(mm float64) float64 { return mm / metre },
	"counts": func(n [3]int) string { return fmt.Sprintf("(%d %d %d)", n[0], n[1], n[2]) },
	"add":    func(a, b int) int { return a + b },
}).Parse(caseText))

func foamVector(v vec) string { return fmt.Sprintf("(%.12g %.12g %.12g)", v[0], v[1], v[2]) }

// caseFiles returns the input files of OpenFOAM, by their path in the case.
func (p *plan) caseFiles() (map[string][]byte, error) {
	names := strings.Fields(`system/controlDict system/fvSchemes system/fvSolution system/blockMeshDict system/snappyHexMeshDict
		system/decomposeParDict constant/transportProperties constant/turbulenceProperties 0/U 0/p`)
	if p.Turbulent {
		names = append(names, "0/k", "0/omega", "0/nut")
	}
	files := map[string][]byte{"constant/triSurface/surface.stl": p.stl()}
	for _, name := range names {
		class := "dictionary"
		if name == "0/U" {
			class = "volVectorField"
		} else if path.Dir(name) == "0" {
			class = "volScalarField"
		}
		var text bytes.Buffer
		fmt.Fprintf(&text, "FoamFile { version 2.0; format ascii; class %s; object %s; }\n", class, path.Base(name))
		if err := caseTemplates.ExecuteTemplate(&text, name, p); err != nil {
			return nil, err
		}
		files[name] = text.Bytes()
	}
	return files, nil
}

// Regions are the patches that lie on the surface.
func (p *plan) Regions() []string {
	if p.External {
		return []string{wall}
	}
	return append(slices.Clone(p.Ports), wall)
}

// stl returns the surface in metres, as text, which unlike the binary form can name each patch.
func (p *plan) stl() []byte {
	var text bytes.Buffer
	for _, region := range p.Regions() {
		fmt.Fprintf(&text, "solid %s\n", region)
		for i, triangle := range p.surface.Triangles {
			if patch, isPort := p.patchOf[p.surface.FaceIDs[i]]; patch != region && (isPort || region != wall) {
				continue
			}
			text.WriteString("facet normal 0 0 0\nouter loop\n")
			for _, corner := range triangle {
				v := p.surface.Vertices[corner].Scale(1 / metre)
				fmt.Fprintf(&text, "vertex %.10g %.10g %.10g\n", v[0], v[1], v[2])
			}
			text.WriteString("endloop\nendfacet\n")
		}
		fmt.Fprintf(&text, "endsolid %s\n", region)
	}
	return text.Bytes()
}
