// Package texture checks and fetches the images of textures, and lays them on meshes.
package texture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // a format of textures
	"image/png"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // likewise
)

// The limits on an image.
const (
	FileLimit = 16 << 20
	SideLimit = 8192
	// DrawnSide is the most pixels a side that pictures use.
	DrawnSide = 2048
)

// Check reads all of an image file, and returns the number of pixels on its longer side.
// It refuses one with too many before it sets memory aside for them.
func Check(file []byte) (side int, err error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(file))
	switch side = max(config.Width, config.Height); {
	case errors.Is(err, image.ErrFormat) || err == nil && format != "png" && format != "jpeg" && format != "webp":
		return 0, errors.New("it is no PNG, JPEG or WebP file")
	case side > SideLimit:
		return 0, fmt.Errorf("it has %d x %d pixels, and the limit is %d a side", config.Width, config.Height, SideLimit)
	case err == nil && min(config.Width, config.Height) == 0:
		return 0, errors.New("it has no pixels")
	case err == nil:
		_, _, err = image.Decode(bytes.NewReader(file))
	}
	if err != nil {
		return 0, fmt.Errorf("it is damaged (%w)", err)
	}
	return side, nil
}

// decode reads a file that Check has passed.
func decode(file []byte) (picture image.Image, format string) {
	picture, format, _ = image.Decode(bytes.NewReader(file))
	return picture, format
}

func encode(picture image.Image) []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, picture) // it has pixels, and a buffer takes all
	return file.Bytes()
}

// onWhite returns a picture at the size of bounds, with white where it is transparent.
func onWhite(picture image.Image, bounds image.Rectangle) *image.RGBA {
	flat := image.NewRGBA(bounds)
	draw.Draw(flat, bounds, image.NewUniform(color.White), image.Point{}, draw.Src)
	if picture != nil {
		draw.ApproxBiLinear.Scale(flat, bounds, picture, picture.Bounds(), draw.Over, nil)
	}
	return flat
}

// Portable returns a checked file as a PNG or JPEG without transparency, and its media type.
func Portable(file []byte) (data []byte, mediaType string) {
	picture, format := decode(file)
	if o, known := picture.(interface{ Opaque() bool }); format != "webp" && known && o.Opaque() {
		return file, "image/" + format
	}
	return encode(onWhite(picture, picture.Bounds())), "image/png"
}

// Pack returns the PNG that glTF wants: the green of one checked file, and the blue of another. Either may be nil.
func Pack(green, blue []byte) []byte {
	var pictures [2]image.Image
	var bounds image.Rectangle
	for i, file := range [][]byte{green, blue} {
		if file != nil {
			pictures[i], _ = decode(file)
			bounds = bounds.Union(pictures[i].Bounds())
		}
	}
	packed, other := onWhite(pictures[0], bounds), onWhite(pictures[1], bounds)
	for i := 2; i < len(packed.Pix); i += 4 {
		packed.Pix[i] = other.Pix[i]
	}
	return encode(packed)
}
