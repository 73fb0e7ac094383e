package model

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ksupervise/diag"
	"ksupervise/internal/cad/catalog"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/occt"
	"ksupervise/internal/cad/outlinefile"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/internal/cad/script"
)

// assetLimit is the size of the largest file that a script may read.
const assetLimit = 256 << 20

// badImport is the code of a file whose content cannot be used.
const badImport = "feature.import.invalid"

const checkPath = "Check the path."

// readFile reads at most limit bytes. A named pipe without a writer reads as empty.
func readFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	var data []byte
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		defer file.Close()
		defer context.AfterFunc(ctx, func() { file.Close() })() // a pipe or a terminal may never answer
		data, err = readAll(file, limit)
	}
	if ctx.Err() != nil {
		return nil, Diagnose(ctx.Err())
	}
	if errors.Is(err, syscall.EFBIG) {
		return nil, diag.New(FileRead, fmt.Sprintf("Cannot read %s: it is larger than %d MiB.", path, limit>>20), "")
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, diag.New(FileRead, fmt.Sprintf("Cannot read %s: %v.", path, failed.Err), checkPath)
	}
	return data, err
}

// readAll allocates the file's size once, where that is known.
func readAll(file *os.File, limit int64) ([]byte, error) {
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil {
		if info.Size() > limit {
			return nil, syscall.EFBIG
		}
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	size, err := data.ReadFrom(io.LimitReader(file, limit+1))
	if size > limit {
		return nil, syscall.EFBIG
	}
	return data.Bytes(), err
}

// decode turns text with a byte order mark into UTF-8 without one.
func decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what is not valid is replaced
	return text
}

func readText(ctx context.Context, path string, limit int64) (string, error) {
	data, err := readFile(ctx, path, limit)
	return string(decode(data)), err
}

// host serves a running script.
type host struct{ b *builder }

func (h host) Locate(path string) (string, error) {
	// Not filepath.Join: ".." after a link is for the kernel, and for Check, to resolve.
	path = sandbox.Expand(path)
	if dir, _ := filepath.Split(h.b.source.File); !filepath.IsAbs(path) && !sandbox.IsRemote(path) {
		path = dir + path
	}
	return path, h.b.check(path)
}

func (h host) Asset(path string) (string, error) {
	path, err := h.Locate(path)
	if err != nil || h.b.keys[path] != "" {
		return h.b.keys[path], err
	}
	data, err := readFile(h.b.ctx, path, assetLimit)
	if err != nil {
		return "", withScriptHint(err)
	}
	key := fmt.Sprintf("%x", sha256.Sum256(data))
	h.b.keys[path], h.b.assets[key] = key, data
	return key, nil
}

func withScriptHint(err error) error {
	if d, ok := errors.AsType[*diag.Diagnostic](err); ok && d.Hint == checkPath {
		d.Hint += " A script's files are found relative to its directory."
	}
	return err
}

func (h host) STEP(path string) (string, error) {
	path, err := h.Locate(path)
	known := "\x00step " + path // apart from the same file as a plain asset
	if err != nil || h.b.keys[known] != "" {
		return h.b.keys[known], err
	}
	set, err := h.b.loadSTEP(path, badImport)
	if err != nil {
		return "", withScriptHint(err)
	}
	key := set.key()
	h.b.keys[known], h.b.steps[key] = key, set
	return key, nil
}

func (h host) Drawing(ctx context.Context, path, format string, options outlinefile.Options) (*outlinefile.Drawing, error) {
	key, err := host{h.b.builder(ctx)}.Asset(path)
	read, code := outlinefile.ReadDXF, badImport
	if format == "svg" { // it has the codes of the Node kernelCAD
		read, code = outlinefile.ReadSVG, occt.Failed
		if err != nil && Diagnose(err).Code == FileRead {
			Diagnose(err).Code = script.InvalidArgs
		}
	}
	if err != nil {
		return nil, err
	}
	drawing, err := read(ctx, decode(h.b.assets[key]), options)
	if ctx.Err() != nil {
		return nil, Diagnose(ctx.Err())
	} else if err != nil {
		return nil, diag.New(code, fmt.Sprintf("Cannot use %s: %v.", path, err), "")
	}
	return drawing, nil
}

// measure gives each request a builder of its own, because the script may catch its error and go on.
func measure[T any](h host, n *script.Node, read func(*builder, *Body) T) (T, error) {
	b := h.b.builder(h.b.ctx)
	result := read(b, b.build(n))
	h.b.warnings = append(h.b.warnings, b.warnings...)
	return outcome(b, result)
}

func (h host) Bounds(n *script.Node) (mesh.Box, error) {
	return measure(h, n, func(b *builder, body *Body) mesh.Box { return b.Bounds(body.shape) })
}

func (h host) Volume(n *script.Node) (float64, error) {
	return measure(h, n, func(b *builder, body *Body) float64 { return b.Volume(body.shape) })
}

func (h host) Edges(n *script.Node, selector script.Edges) (any, error) {
	return measure(h, n, func(b *builder, body *Body) any { return b.matchEdges(body, selector) })
}

func (h host) Bores(n *script.Node) ([]script.Bore, error) {
	return measure(h, n, func(b *builder, body *Body) (bores []script.Bore) {
		for _, hole := range b.Holes(body.shape) {
			bores = append(bores, script.Bore{Diameter: hole.Diameter, Depth: hole.Depth, Through: hole.Kind == "through", Mouth: hole.Origin, Direction: hole.Direction})
		}
		return bores
	})
}

func (host) Catalog(id string) (string, error) {
	code, ok := catalog.Script(id)
	if !ok {
		return "", diag.New("parts.not-found", fmt.Sprintf("The bundled catalog has no part %.80q.", id), "Search it with the MCP tool find_part, or use lib.fromSTEP.")
	}
	return code, nil
}
