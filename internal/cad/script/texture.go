package script

import (
	"cmp"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/texture"
)

// TextureUnreadable is the code of a texture's file that is missing, or cannot be fetched.
const TextureUnreadable = "feature.texture.unreadable"

// TextureRoles are the properties that an image can vary, in the order of Textures.Maps.
var TextureRoles = [...]string{albedo: "albedo", normalMap: "normal", roughnessMap: "roughness", metalnessMap: "metalness", emissiveMap: "emissive"}

const (
	albedo = iota
	normalMap
	roughnessMap
	metalnessMap
	emissiveMap
)

// Textures are the images on a shape, and how they are laid on it.
type Textures struct {
	Maps [len(TextureRoles)]Texture
	Wrap texture.Wrap
}

// A Texture is one image. The zero value is none.
type Texture struct {
	Image  string // the key of an asset
	Matrix [2][3]float64
}

// An Image is a texture's file that the host has checked.
type Image struct {
	Key  string
	Side int // pixels on the longer side
}

func (c *call) texture(v value) Texture {
	if is[string](v) {
		v.data = map[string]any{"path": v.data}
	}
	path := v.object("path repeat offset rotation").get("path")
	if path.text() == "" {
		path.must("a path")
	}
	repeat, offset := v.get("repeat").or([]any{1.0, 1.0}), v.get("offset").or([]any{0.0, 0.0}).point()
	if is[float64](repeat) {
		repeat.data = []any{repeat.data, repeat.data}
	}
	times := repeat.point()
	if times[0] == 0 || times[1] == 0 {
		repeat.must("two numbers other than 0")
	}
	matrix := texture.Matrix([2]float64(times[:]), [2]float64(offset[:]), v.get("rotation").numberOr(0))
	var image Image
	if c.ask(request{Ask: "image", Text: path.text()}, &image); image.Side > texture.DrawnSide {
		c.warn("feature.texture.large", "Scale it down, for smaller GLB files.", "%s has %d pixels a side; pictures use at most %d.", path.name, image.Side, texture.DrawnSide)
	}
	return Texture{image.Key, matrix}
}

// textures reads material's option. An image that cannot be read is left out with a warning: the solid does not need it.
func (c *call) textures(v value) (t Textures) {
	for _, role := range keysOf(as[map[string]any](v.or(map[string]any{}), "an object")) {
		switch i := slices.Index(TextureRoles[:], role); {
		case !v.get(role).given():
		case i < 0:
			c.asset("locate", v.get(role).get("path"))
			c.ignored(v, role)
		default:
			failure := attempt(func() { t.Maps[i] = c.texture(v.get(role)) })
			if failure != nil && failure.Code != TextureUnreadable {
				panic(failure)
			} else if failure != nil {
				c.warn(failure.Code, failure.Hint, "%s It is left out.", failure.Message)
			}
		}
	}
	if rough, metal := t.Maps[roughnessMap], t.Maps[metalnessMap]; rough.Image != "" && metal.Image != "" && rough.Matrix != metal.Matrix {
		reject(Unsupported, "Give both the same: GLB keeps them in one image.", "material: roughness and metalness textures that differ in repeat, offset or rotation are not supported.")
	}
	return t
}

// refinish gives faces, or the whole shape, a new look. The whole shape keeps the image that
// wrapTexture put on it, unless the look has one of its own.
func (c *call) refinish(s *shape, faces value, look Appearance) {
	if old := s.look.Textures; old.Wrap.Type != "" && !faces.given() {
		look.Textures.Wrap, look.Textures.Maps[albedo] = old.Wrap, cmp.Or(look.Textures.Maps[albedo], old.Maps[albedo])
	}
	c.paint(s, faces, look)
}

func wrapTexture(c *call, s *shape, args []value) any {
	o := args[1].object("type axis onto")
	wrap := texture.Wrap{Type: o.get("type").oneOf("flat", "cylinder", "sphere", "box")}
	switch wrap.Type {
	case "flat":
		wrap.Axis = pick(o.object("type onto").get("onto").or("xy"), map[string]mesh.Vec{"xy": zAxis, "xz": {0, -1, 0}, "yz": xAxis})
	case "box":
		o.object("type")
	default:
		wrap.Axis = o.object("type axis").get("axis").or("Z").direction()
	}
	look := s.look
	look.Textures.Wrap, look.Textures.Maps[albedo] = wrap, c.texture(args[0])
	c.paintAll(s, look)
	return s
}
