package model

import (
	"strconv"

	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/script"
)

// The codes of warnings about an imported file.
const (
	leftOut  = "feature.import.left-out"
	fineMesh = "feature.import.fine-mesh"
)

// imported makes the shape of a STEP, BREP, STL or 3MF file.
func (b *builder) imported(body *Body) (s occt.Shape) {
	n := body.node
	var solids []occt.Shape
	switch n.Op {
	case "stl", "3mf":
		return b.readMeshes(body)
	case "brep":
		if !b.Try(func() { solids = b.Solids(b.ReadBREP(b.assets[n.Asset])) }) || solids == nil {
			b.fail(badImport, "", "The file is no BREP file, or holds no solid.")
		}
	default:
		products, warnings := b.readSTEP(b.steps[n.Asset], badImport)
		for _, warning := range warnings {
			b.warn(n, leftOut, "Only solids are imported.", "%s", warning)
		}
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
