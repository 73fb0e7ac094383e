package trace

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	_ "image/gif"  // a format of pictures to trace
	_ "image/jpeg" // likewise
	_ "image/png"  // likewise
	"net/url"
	"strings"

	_ "golang.org/x/image/webp" // likewise

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
)

const (
	maxFileSize = 32 << 20
	maxPixels   = 50_000_000
	useFormats  = "Use a PNG, JPEG, WebP or GIF picture of at most 32 MiB and 50 million pixels."
)

// load returns a picture in shades of grey, upright, and on white where it is transparent.
func load(ctx context.Context, source string) (*image.Gray, error) {
	data, err := read(ctx, source)
	if err != nil {
		return nil, err
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && (config.Width*config.Height > maxPixels || min(config.Width, config.Height) < 1) {
		err = fmt.Errorf("it has %d by %d pixels", config.Width, config.Height)
	}
	var decoded image.Image
	if err == nil {
		decoded, err = cancellable.Call(ctx, func() (image.Image, error) {
			picture, _, err := image.Decode(bytes.NewReader(data))
			return picture, err
		})
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, diag.New(fetchFailed, fmt.Sprintf("The picture cannot be used: %v.", err), useFormats)
	}
	grey, row := image.NewGray(image.Rect(0, 0, config.Width, config.Height)), image.NewRGBA(image.Rect(0, 0, config.Width, 1))
	for y := 0; y < config.Height && ctx.Err() == nil; y++ {
		draw.Draw(row, row.Rect, image.White, image.Point{}, draw.Src)
		draw.Draw(row, row.Rect, decoded, image.Pt(0, y), draw.Over)
		for x := range config.Width {
			grey.Pix[y*grey.Stride+x], _, _ = color.RGBToYCbCr(row.Pix[4*x], row.Pix[4*x+1], row.Pix[4*x+2])
		}
	}
	return upright(grey, orientation(data)), ctx.Err()
}

func read(ctx context.Context, source string) ([]byte, error) {
	if sandbox.IsRemote(source) {
		return nil, diag.New(sandbox.NotBuilt, "trace_from_image: this tool downloads nothing.", "Give the path of a picture, or a data: URL.")
	}
	if !sandbox.IsData(source) {
		data, err := model.ReadFile(ctx, source, maxFileSize)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, diag.New(fetchFailed, model.Diagnose(err).Message, "Check the path. "+useFormats)
		}
		return data, nil
	}
	header, content, _ := strings.Cut(source, ",")
	content, err := url.PathUnescape(content)
	data := []byte(content)
	if err == nil && strings.HasSuffix(strings.ToLower(header), ";base64") {
		data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "").Replace(content), "="))
	}
	if err != nil || len(data) == 0 {
		return nil, diag.New(invalidURL, "The data: URL is empty, or its content is not validly encoded.", "Its form is data:image/png;base64,CONTENT.")
	}
	if len(data) > maxFileSize {
		return nil, diag.New(fetchFailed, "The picture is too large.", useFormats)
	}
	return data, nil
}

// orientation returns a JPEG file's Exif orientation, from 1 to 8. Cameras store
// a picture as the sensor saw it, and note there how to turn it. 1 is upright.
func orientation(file []byte) int {
	const startOfScan, orientationTag, entrySize = 0xda, 0x112, 12
	rest, isJPEG := bytes.CutPrefix(file, []byte{0xff, 0xd8})
	for isJPEG && len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan {
		end := min(len(rest), 2+max(2, int(binary.BigEndian.Uint16(rest[2:]))))
		exif, isExif := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00"))
		if rest = rest[end:]; !isExif || len(exif) < 8 {
			continue
		}
		var order binary.ByteOrder = binary.BigEndian
		if exif[0] == 'I' {
			order = binary.LittleEndian
		}
		table := int(order.Uint32(exif[4:]))
		for i := 0; table+2+(i+1)*entrySize <= len(exif) && i < int(order.Uint16(exif[table:])); i++ {
			if entry := exif[table+2+i*entrySize:]; order.Uint16(entry) == orientationTag {
				return int(order.Uint16(entry[8:]))
			}
		}
	}
	return 1
}

// upright returns the picture as an Exif orientation says that it is to be seen.
func upright(stored *image.Gray, orientation int) *image.Gray {
	if orientation < 2 || orientation > 8 {
		return stored
	}
	transposed := orientation >= 5
	mirrorX := orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7
	mirrorY := orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8
	width, height := stored.Rect.Dx(), stored.Rect.Dy()
	if transposed {
		width, height = height, width
	}
	seen := image.NewGray(image.Rect(0, 0, width, height))
	for i, shade := range stored.Pix {
		x, y := i%stored.Stride, i/stored.Stride
		if transposed {
			x, y = y, x
		}
		if mirrorX {
			x = width - 1 - x
		}
		if mirrorY {
			y = height - 1 - y
		}
		seen.Pix[y*width+x] = shade
	}
	return seen
}
