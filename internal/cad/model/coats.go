package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/internal/cad/script"
	"ksupervise/internal/cad/texture"
)

// imageLimit is the number of different images that a script may use as textures.
const imageLimit = 64

// textures is what a session remembers of its textures.
type textures struct {
	images map[string]readImage // by path
	// placements has where each part stood when it was first drawn. A texture stays on a part that an animation moves.
	placements map[string]mesh.Transform
	coats      map[coatKey][]mesh.Coat
}

type readImage struct {
	script.Image
	err error
}

type coatKey struct {
	part     string
	body     *Body
	textures script.Textures
}

func newTextures() textures {
	return textures{map[string]readImage{}, map[string]mesh.Transform{}, map[coatKey][]mesh.Coat{}}
}

// Image reads each path once, also if that fails: an animation runs the script for every frame.
func (h host) Image(path string) (script.Image, error) {
	path, err := h.Locate(path)
	if err != nil {
		return script.Image{}, err
	}
	images := h.b.textures.images
	if _, known := images[path]; !known {
		if len(images) == imageLimit {
			return script.Image{}, diag.New(script.Limit, fmt.Sprintf("The script uses more than %d images as textures.", imageLimit), "")
		}
		image, err := h.readImage(path)
		images[path] = readImage{image, err}
	}
	return images[path].Image, images[path].err
}

func (h host) readImage(path string) (image script.Image, err error) {
	file, err := readTexture(h.b.ctx, path)
	if err != nil {
		return image, err
	}
	if image.Side, err = cancellable.Call(h.b.ctx, func() (int, error) { return texture.Check(file) }); h.b.ctx.Err() != nil {
		return image, Diagnose(h.b.ctx.Err())
	} else if err != nil {
		return image, badTexture(fmt.Sprintf("Cannot use %s as a texture: %v.", path, err))
	}
	image.Key = fmt.Sprintf("%x", sha256.Sum256(file))
	h.b.assets[image.Key] = file
	return image, nil
}

func badTexture(message string) *diag.Diagnostic {
	return diag.New("feature.texture.invalid", message,
		fmt.Sprintf("Use a PNG, JPEG or WebP file of at most %d MiB and %d pixels a side.", texture.FileLimit>>20, texture.SideLimit))
}

func readTexture(ctx context.Context, path string) (file []byte, err error) {
	if sandbox.IsRemote(path) { // in sandbox mode, Locate has refused it
		if file, err = texture.Fetch(ctx, strings.TrimSpace(path)); err != nil && ctx.Err() == nil {
			return nil, diag.New(script.TextureUnreadable, fmt.Sprintf("Cannot fetch the texture: %v.", err), "Download it, and give its path.")
		}
		return file, ctx.Err()
	}
	if file, err = readFile(ctx, path, texture.FileLimit); err == nil || ctx.Err() != nil {
		return file, err
	}
	if d := Diagnose(err); d.Hint == checkPath {
		return nil, diag.New(script.TextureUnreadable, d.Message, "A script's files are found relative to its directory.")
	}
	return nil, badTexture(Diagnose(err).Message)
}

// Coats returns the mesh to show of a part, not placed, and the looks of its triangles. There are no coats
// if all of it has the part's plain Appearance. Both are shared, and the same for the same part in later runs.
func (p *Part) Coats(ctx context.Context) (*mesh.Mesh, []mesh.Coat, error) {
	surface, err := p.Body.Surface(ctx)
	if err != nil {
		return nil, nil, err
	}
	if len(surface.Looks) == 0 && p.Appearance.Textures == (script.Textures{}) {
		return surface.Mesh, nil, nil
	}
	s, key := p.Body.session, coatKey{p.Name, p.Body, p.Appearance.Textures}
	if s.textures.coats[key] == nil {
		s.textures.placements[p.Name] = cmp.Or(s.textures.placements[p.Name], p.Placement)
		var coats []mesh.Coat
		for _, piece := range surface.Pieces(p.Appearance) {
			if ctx.Err() != nil {
				return nil, nil, Diagnose(ctx.Err())
			}
			coats = append(coats, s.coat(piece, s.textures.placements[p.Name]))
		}
		s.textures.coats[key] = coats
	}
	return surface.Mesh, s.textures.coats[key], nil
}

// coat lays a piece's textures on it, where it stands.
func (s *session) coat(piece Piece, placement mesh.Transform) mesh.Coat {
	look := piece.Look
	coat := mesh.Coat{Triangles: piece.Triangles, Base: !piece.Painted, Color: look.Color, Metalness: look.Metalness, Roughness: look.Roughness, Opacity: look.Opacity}
	for role, t := range look.Textures.Maps {
		if t.Image != "" {
			coat.Maps = append(coat.Maps, mesh.Map{Role: script.TextureRoles[role], Key: t.Image, File: s.assets[t.Image], Matrix: t.Matrix})
		}
	}
	if coat.Maps == nil {
		return coat
	}
	coat.UVs = look.Textures.Wrap.UVs(piece.Mesh.Transformed(placement))
	if coat.Color == "" && coat.Maps[0].Role == "albedo" {
		coat.Base, coat.Color = false, "#ffffff" // any other colour would tint the image
	}
	return coat
}
