package script

import (
	"cmp"
	"regexp"
	"strings"
)

var roles = map[string]string{
	"servo": "#33373d", "gear": "#c9a648", "beam": "#7f93a8", "shaft": "#b8bec6",
	"plate": "#9aa5b1", "pin": "#d9dde2", "frame": "#566270", "tool": "#d9662b",
}

func metal(color string, roughness float64) Appearance {
	return Appearance{Color: color, Metalness: 1, Roughness: roughness, Opacity: 1}
}

func nonMetal(color string, roughness, opacity float64) Appearance {
	return Appearance{Color: color, Roughness: roughness, Opacity: opacity}
}

var finishes = map[string]Appearance{
	"default":   nonMetal("", 0.5, 1),
	"aluminium": metal("#c8ccd0", 0.35), "aluminium-brushed": metal("#bfc3c8", 0.5), "anodized": metal("#3f6fb5", 0.4),
	"anodized-black": metal("#26282c", 0.45), "steel": metal("#8f959c", 0.4), "stainless": metal("#b9bdc2", 0.25),
	"brass": metal("#cfa94e", 0.3), "copper": metal("#c27a4e", 0.3), "titanium": metal("#9b968f", 0.4),
	"abs": nonMetal("#e6e2d8", 0.55, 1), "pla": nonMetal("#e9e9e6", 0.5, 1), "nylon": nonMetal("#ebe6d6", 0.65, 1),
	"delrin": nonMetal("#f2f2ee", 0.4, 1), "polycarbonate": nonMetal("#dfeaf0", 0.1, 0.45), "rubber": nonMetal("#232425", 0.9, 1),
	"plastic-glossy": nonMetal("#e8e8e8", 0.15, 1), "glass": nonMetal("#e4f1f4", 0.05, 0.3), "glass-tinted": nonMetal("#5f7c86", 0.05, 0.5),
	"acrylic": nonMetal("#eef5f8", 0.08, 0.35), "paint-matte": nonMetal("#b8bcc2", 0.85, 1), "paint-gloss": nonMetal("#b8bcc2", 0.15, 1),
}

// gradeFinishes says how the material grades look that have no finish of their name.
var gradeFinishes = map[string]string{"mild-steel": "steel", "aluminum-6061": "aluminium", "petg": "plastic-glossy"}

var hexColor = regexp.MustCompile(`^#([0-9a-f]{3}|[0-9a-f]{6})$`)

func (v value) color() string {
	c := strings.ToLower(v.text())
	switch {
	case roles[c] != "":
		return roles[c]
	case !hexColor.MatchString(c):
		v.must("#rgb, #rrggbb, or one of " + strings.Join(keysOf(roles), ", "))
	case len(c) == 4:
		return string([]byte{'#', c[1], c[1], c[2], c[2], c[3], c[3]})
	}
	return c
}

func findFinish(name string) (Appearance, bool) {
	name = strings.ToLower(name)
	name = cmp.Or(gradeFinishes[cmp.Or(gradeAliases[name], name)], name)
	look, ok := finishes[name]
	look.Finish = name
	return look, ok
}

// ignored warns of options that only the Node kernelCAD can draw.
func (c *call) ignored(options value, keys ...string) {
	for _, key := range keys {
		if options.get(key).given() {
			c.warn("feature.appearance.ignored", "The solid is not affected.", "%s: this kernelcad does not draw the option %s.", c.name, key)
		}
	}
}

func appearances() functions {
	return functions{
		"wrapTexture": method("image projection", wrapTexture),
		"color": method("color options", func(c *call, s *shape, args []value) any {
			look, face := s.look, args[1].object("face").get("face")
			if look.Color = args[0].color(); face.given() {
				look.Textures = Textures{}
			}
			c.paint(s, face, look)
			return s
		}),
		"finish": method("name options", func(c *call, s *shape, args []value) any {
			look, ok := findFinish(args[0].text())
			if !ok {
				reject("feature.finish.unknown-token", "The finishes are "+strings.Join(keysOf(finishes), ", ")+".", "There is no finish %.60q.", args[0].text())
			}
			if color := args[1].object("color face").get("color"); color.given() {
				look.Color = color.color()
			}
			c.refinish(s, args[1].get("face"), look)
			return s
		}),
		"material": method("options", func(c *call, s *shape, args []value) any {
			o := args[0].object("baseColor name metalness roughness opacity transmission clearcoat clearcoatRoughness ior sheen face textures")
			textures, metalness, roughness := c.textures(o.get("textures")), 0.0, 0.5
			// An image is multiplied by the number, which by default leaves it as it is.
			if textures.Maps[metalnessMap].Image != "" {
				metalness = 1
			}
			if textures.Maps[roughnessMap].Image != "" {
				roughness = 1
			}
			color := o.get("baseColor")
			if o.get("textures").get("albedo").given() {
				color = color.or("#ffffff")
			}
			share := func(key string, fallback float64) float64 { return o.get(key).or(fallback).between(0, 1) }
			look := Appearance{
				Color: color.color(), Finish: o.get("name").label(), Metalness: share("metalness", metalness), Roughness: share("roughness", roughness),
				Opacity: share("opacity", 1-0.7*share("transmission", 0)), Textures: textures,
			}
			c.ignored(o, "clearcoat", "clearcoatRoughness", "ior", "sheen")
			c.refinish(s, o.get("face"), look)
			return s
		}),
	}
}

func display() functions {
	return functions{
		"setRenderEnvironment": {"options", func(c *call, args []value) any {
			o, view := args[0].object("preset url intensity rotation"), &c.result.View
			view.Preset, view.URL = "", o.get("url").label()
			if view.URL == "" {
				view.Preset = o.get("preset").oneOf("studio", "softbox", "neutral", "outdoor", "warehouse")
			}
			view.Intensity, view.Rotation = o.get("intensity").or(1.0).between(0, 100), o.get("rotation").numberOr(0)
			return nil
		}},
		"setCameraTarget": {"x y z", func(c *call, args []value) any {
			c.result.View.CameraTarget = new(triple(args, value.number))
			return nil
		}},
		"setCameraDistance": {"distance", func(c *call, args []value) any {
			c.result.View.CameraDistance = args[0].length()
			return nil
		}},
		"referenceImage": {"path options", func(c *call, args []value) any {
			o := args[1].object("plane anchor scale opacity flipU flipV")
			image := ReferenceImage{
				Path: c.asset("locate", args[0]), Opacity: o.get("opacity").or(0.5).between(0, 1), FlipU: o.get("flipU").flag(), FlipV: o.get("flipV").flag(),
			}
			image.Plane, image.Offset = o.get("plane").plane()
			if anchor := o.get("anchor"); anchor.data != "origin" {
				image.Anchor = anchor.place()
			}
			if scale := o.get("scale"); scale.data != "fit-bbox" {
				image.Width = scale.optionalPositive()
			}
			c.feature("referenceImage")
			c.result.Images = append(c.result.Images, image)
			return nil
		}},
	}
}
