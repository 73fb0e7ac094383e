package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/internal/cad/mesh"
)

// A STEPReport describes the solids of a STEP file.
type STEPReport struct {
	File          string        `json:"file"`
	SolidCount    int           `json:"solidCount"`
	HoleDetection string        `json:"holeDetection"`
	Solids        []SolidReport `json:"solids"`
	Warnings      []string      `json:"warnings,omitempty"`
}

// A SolidReport describes one solid of a STEP file.
type SolidReport struct {
	Index         int      `json:"index"`
	Name          string   `json:"name"`
	Bounds        mesh.Box `json:"bboxExact"`
	Volume        float64  `json:"volumeMm3"`
	FaceCount     int      `json:"faceCount"`
	HoleDetection string   `json:"holeDetection"`
	Holes         []Hole   `json:"holes"`
}

// InspectSTEP measures a STEP file. check is Options.Check, for the files that it refers to.
func InspectSTEP(ctx context.Context, file string, check func(path string) error) (*STEPReport, error) {
	const detection = "complete"
	b := newSession().builder(ctx)
	defer b.kernel.Close()
	b.options.Check = check
	set, err := b.loadSTEP(file, FileRead)
	b.Fail(err)
	products, warnings := b.readSTEP(set, FileRead)
	report := &STEPReport{File: file, HoleDetection: detection, Warnings: warnings}
	for i, p := range products {
		m := b.Measure(p.Shape)
		report.SolidCount++
		report.Solids = append(report.Solids, SolidReport{i, p.Name, m.Bounds, m.Volume, m.Faces, detection, b.Holes(p.Shape)})
	}
	return outcome(b, report)
}

// A Bundle is a STEP file turned into a script and its parts.
type Bundle struct {
	OutDir          string   `json:"outDir"`
	Script          string   `json:"script"`
	Manifest        string   `json:"manifest"`
	PartAssets      []string `json:"partAssets"`
	OccurrenceCount int      `json:"occurrenceCount"`
	DefinitionCount int      `json:"definitionCount"`
	Bounds          mesh.Box `json:"bbox"`
	Warnings        []string `json:"-"`
}

// ImportSTEP writes <name>.kcad.ts, manifest.json and parts/<sha256>.brep into
// outDir, which must not exist. An empty name means the file's own. check is as in InspectSTEP.
func ImportSTEP(ctx context.Context, file, outDir, name string, check func(path string) error) (*Bundle, error) {
	b := newSession().builder(ctx)
	defer b.kernel.Close()
	if _, err := os.Lstat(outDir); err == nil {
		b.fail(OutputExists, "Name a directory that does not exist yet.", "%s exists already.", outDir)
	}
	b.options.Check = check
	set, err := b.loadSTEP(file, FileRead)
	b.Fail(err)
	products, warnings := b.readSTEP(set, FileRead)
	name = cmp.Or(name, stem(file))
	inside := func(name string) string { return strings.TrimSuffix(outDir, "/") + "/" + name }
	scriptName := fileName(name) + ".kcad.ts"
	bundle := &Bundle{OutDir: outDir, Script: inside(scriptName), Manifest: inside("manifest.json"), Warnings: warnings}
	type occurrence struct {
		Name      string         `json:"name"`
		Asset     string         `json:"asset"`
		Placement mesh.Transform `json:"placement"`
	}
	var occurrences []occurrence
	var corners []mesh.Vec
	files, taken := map[string][]byte{}, map[string]bool{}
	code := fmt.Appendf(nil, "const model = assembly(%s);\n", literal(name))
	for _, p := range products {
		definition, at := b.Unplaced(p.Shape)
		brep, box := b.BREP(definition), b.Bounds(p.Shape)
		o := occurrence{cmp.Or(p.Name, "solid"), fmt.Sprintf("parts/%x.brep", sha256.Sum256(brep)), at}
		for n, first := 2, o.Name; taken[o.Name]; n++ {
			o.Name = fmt.Sprintf("%s_%d", first, n)
		}
		if files[o.Asset] == nil {
			bundle.PartAssets = append(bundle.PartAssets, inside(o.Asset))
		}
		files[o.Asset], taken[o.Name], occurrences, corners = brep, true, append(occurrences, o), append(corners, box.Min, box.Max)
		code = fmt.Appendf(code, "model.part(%s, (await lib.fromBREP(%s))%s);\n", literal(o.Name), literal(o.Asset), moves(at))
	}
	bundle.OccurrenceCount, bundle.DefinitionCount, bundle.Bounds = len(occurrences), len(bundle.PartAssets), mesh.BoxOf(corners...)
	files[scriptName] = append(code, "return model.model();\n"...)
	files["manifest.json"], err = json.MarshalIndent(map[string]any{
		"name": name, "script": scriptName, "units": "mm", "occurrences": occurrences,
		"source": map[string]any{"file": filepath.Base(file), "sha256": set.digest},
	}, "", "  ")
	if b.Fail(err); b.Err() == nil {
		if err = writeFiles(b.ctx, outDir, files); err == nil {
			return bundle, nil // it is written, even if the context has ended since
		}
		b.Fail(err)
	}
	return outcome(b, bundle)
}

// literal writes text or finite numbers as JavaScript.
func literal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

// moves writes a placement as a script's calls.
func moves(at mesh.Transform) (calls string) {
	if axis, degrees := at.AxisAngle(); degrees != 0 {
		calls = fmt.Sprintf(".rotate(%s, %v)", literal(axis), degrees)
	}
	if by := at.Column(3); by != (mesh.Vec{}) {
		calls += fmt.Sprintf(".translate(%v, %v, %v)", by[0], by[1], by[2])
	}
	return calls
}
