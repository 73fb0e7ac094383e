package compare

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/meshfile"
	"ksupervise/internal/cad/model"
)

// An Input is a mesh: a File, or else Data in base64. Format is stl, obj or 3mf;
// if it is empty, the file's extension or else the content decides.
type Input struct {
	File   string `json:"file"`
	Data   string `json:"data"`
	Format string `json:"format"`
}

// read returns a closed mesh that faces outward.
func (in Input) read(ctx context.Context, tolerance float64, limit int) (*mesh.Mesh, error) {
	format := strings.ToLower(strings.TrimSpace(in.Format))
	if format != "" && !meshfile.Readable(format) {
		return nil, diag.New(model.InvalidArgs, fmt.Sprintf("there is no format %q.", in.Format), "Use stl, obj or 3mf.")
	}
	data, err := in.content()
	if err != nil {
		return nil, err
	}
	if format == "" {
		format = guessFormat(in.File, data)
	}
	solids, err := meshfile.ReadSolids(ctx, format, data, tolerance, limit)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, meshfile.ErrOpen):
		return nil, diag.New(badMesh, err.Error()+".",
			"Repair the mesh, or raise toleranceMm if its corners only just miss each other.")
	case errors.Is(err, meshfile.ErrNoVolume):
		return nil, diag.New(badMesh, "it encloses no volume.", "")
	case err != nil:
		return nil, diag.New(badMesh, fmt.Sprintf("cannot be read as %s: %v.", strings.ToUpper(format), err), "")
	}
	all := &mesh.Mesh{}
	for _, solid := range solids {
		first := len(all.Vertices)
		all.Vertices = append(all.Vertices, solid.Vertices...)
		for _, t := range solid.Triangles {
			all.Triangles = append(all.Triangles, [3]int{first + t[0], first + t[1], first + t[2]})
		}
	}
	return all, nil
}

func (in Input) content() (data []byte, err error) {
	switch {
	case (in.File == "") == (in.Data == ""):
		return nil, diag.New(model.InvalidArgs, "give either file or data.", "")
	case in.File != "":
		if data, err = readFile(in.File); err != nil {
			return nil, diag.New(model.FileRead, err.Error()+".", "Check the path.")
		}
	default:
		if data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(in.Data, "= \r\n")); err != nil {
			return nil, diag.New(model.InvalidArgs, fmt.Sprintf("data is not base64: %v.", err), "")
		}
	}
	if len(data) > sizeLimit {
		return nil, diag.New(badMesh, fmt.Sprintf("it is larger than the limit of %d MiB.", sizeLimit>>20), "")
	}
	return data, nil
}

// readFile reads up to one byte past the limit, and does not wait for a pipe.
func readFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New(path + " is not a regular file")
	}
	return io.ReadAll(io.LimitReader(file, sizeLimit+1))
}

func guessFormat(name string, data []byte) string {
	if extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), ".")); meshfile.Readable(extension) {
		return extension
	}
	return meshfile.Sniff(data)
}
