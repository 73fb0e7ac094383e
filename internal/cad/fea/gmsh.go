package fea

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/model"
)

var gmsh = helper.Gmsh

// geo takes the largest and the smallest element size. It also lists gmsh's
// surfaces, whose numbers need not be the model's.
const geo = `SetFactory("OpenCASCADE");
body() = ShapeFromFile("body.brep");
Mesh.MeshSizeMax = %.9g;
Mesh.MeshSizeMin = %.9g;
Mesh.MeshSizeFromCurvature = 12;
Mesh.ElementOrder = 2;
Mesh.MshFileVersion = 2.2;
Mesh.SaveAll = 1;
surfaces() = Surface{:};
For i In {0:#surfaces()-1}
  c() = CenterOfMass Surface{surfaces(i)};
  Printf("%%.0f %%.12g %%.12g %%.12g %%.12g", surfaces(i), Mass Surface{surfaces(i)}, c(0), c(1), c(2)) >> "surfaces.txt";
EndFor
`

// tetrahedra meshes the body in dir, with elements of at most size.
func (a *analysis) tetrahedra(ctx context.Context, dir string, size float64) (*tetMesh, error) {
	// gmsh fills space with about 4.5 tetrahedra to the cube of the size, and covers a surface with 2.3 triangles to its square.
	if max(4.5*a.body.Volume/(size*size*size), 2.3*a.body.Area/(size*size)) > maxElements {
		return nil, tooFine(size)
	}
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "body.brep"), a.brep, 0o666),
		os.WriteFile(filepath.Join(dir, "mesh.geo"), fmt.Appendf(nil, geo, size, size/5), 0o666))
	if err != nil {
		return nil, err
	}
	// With a home of its own, gmsh neither runs the user's start-up scripts nor saves preferences there.
	_, err = gmsh.Run(ctx, helper.Job{
		Args: []string{"mesh.geo", "-3", "-v", "2", "-o", "mesh.msh"},
		Dir:  dir, Env: []string{"HOME=" + dir, "GMSH_HOME=" + dir}, Limit: a.options.MeshLimit,
	})
	if err != nil {
		return nil, err
	}
	faceOf, err := readOutput(gmsh, dir, "surfaces.txt", func(r io.Reader) (map[int]int, error) { return a.matchSurfaces(ctx, r) })
	if err != nil {
		return nil, err
	}
	return readOutput(gmsh, dir, "mesh.msh", func(r io.Reader) (*tetMesh, error) {
		m, err := readMsh(r, faceOf)
		if errors.Is(err, errTooManyElements) {
			err = tooFine(size)
		}
		return m, err
	})
}

func tooFine(size float64) error {
	return diag.New(meshTooLarge, fmt.Sprintf("A mesh size of %.3g mm needs more than the limit of %d elements.", size, maxElements),
		"Use a larger mesh size, or leave out small holes and fillets that carry no load.")
}

// matchSurfaces reads lines of "surface area x y z", and gives each of the model's
// faces the surface of the same area and centroid. Equals are paired in their order.
func (a *analysis) matchSurfaces(ctx context.Context, r io.Reader) (faceOf map[int]int, err error) {
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	surfaces, err := parseNumbers(strings.Fields(string(text)))
	if err != nil {
		return nil, err
	}
	faceOf = map[int]int{}
	for _, face := range a.faces {
		if ctx.Err() != nil {
			return nil, model.Diagnose(ctx.Err())
		}
		best, least := 0, 0.02
		for rest := surfaces; len(rest) >= 5; rest = rest[5:] {
			if _, taken := faceOf[int(rest[0])]; taken {
				continue
			}
			if off := mismatch(face, rest[1], vec(rest[2:5])); off < least-1e-9 {
				best, least = int(rest[0]), off
			}
		}
		if best != 0 {
			faceOf[best] = face.Index
		}
	}
	return faceOf, nil
}

// mismatch is the difference of a face and a surface, relative to the face's size.
func mismatch(face model.Face, area float64, centroid vec) float64 {
	return math.Abs(area/face.Area-1) + centroid.Sub(face.Centroid).Len()/face.Bounds.Size().Len()
}

// readOutput parses a file that a helper should have written in dir.
func readOutput[T any](program helper.Program, dir, name string, parse func(io.Reader) (T, error)) (result T, err error) {
	file, err := os.Open(filepath.Join(dir, name))
	if err == nil {
		defer file.Close()
		result, err = parse(file)
	} else if errors.Is(err, os.ErrNotExist) {
		err = errors.New("the file is missing")
	}
	if _, explained := errors.AsType[*diag.Diagnostic](err); err != nil && !explained {
		err = diag.New(helper.Failed, fmt.Sprintf("%s left no usable %s: %v.", program.Name, name, err), "Check that the disk has room, and try another mesh size.")
	}
	return result, err
}
