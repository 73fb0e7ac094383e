package picture

import (
	"bytes"
	"context"
	"errors"
	"image"
	_ "image/jpeg" // a format of reference images
	_ "image/png"  // likewise
	"os"

	_ "golang.org/x/image/webp" // likewise

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/render"
)

const (
	maxImageBytes = 16 << 20
	maxImageSide  = 8192
)

// planes gives the axes of a plane: the image's right, its up, and the one along which the plane is offset.
var planes = map[string][3]int{"xy": {0, 1, 2}, "xz": {0, 2, 1}, "yz": {1, 2, 0}}

// underlays reads the script's reference images. One that cannot be shown gives a warning. It ends early if ctx does.
func underlays(ctx context.Context, images []model.ReferenceImage, bounds mesh.Box) (shown []render.Underlay, warnings []*diag.Diagnostic) {
	for _, reference := range images {
		file, err := cancellable.Call(ctx, func() ([]byte, error) { return readImage(reference.Path) })
		if ctx.Err() != nil {
			break
		} else if err != nil {
			warnings = append(warnings, warning("render.reference-image.unreadable", "Use a PNG, JPEG or WebP file of at most 16 MiB and 8192 pixels a side.",
				"The reference image %s is left out: %v.", reference.Path, err))
			continue
		}
		axes := planes[reference.Plane]
		u := render.Underlay{File: file, Center: reference.Anchor, Width: reference.Width, Opacity: reference.Opacity}
		if u.Width == 0 {
			u.Width, u.Height = bounds.Size()[axes[0]], bounds.Size()[axes[1]]
		}
		u.Right[axes[0]], u.Down[axes[1]] = 1, -1
		if reference.FlipU {
			u.Right = u.Right.Scale(-1)
		}
		if reference.FlipV {
			u.Down = u.Down.Scale(-1)
		}
		u.Center[axes[2]] += reference.Offset
		shown = append(shown, u)
	}
	return shown, warnings
}

func readImage(path string) (file []byte, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxImageBytes {
		return nil, errors.New("it is too large, or no file")
	}
	if file, err = os.ReadFile(path); err != nil {
		return nil, err
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	if max(config.Width, config.Height) > maxImageSide {
		return nil, errors.New("it has too many pixels")
	}
	// A broken file is found here, and does not fail the whole picture in the browser.
	_, _, err = image.Decode(bytes.NewReader(file))
	return file, err
}
