package script

import (
	"errors"
	"strings"

	"ksupervise/internal/cad/lettering"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/outline"
)

const (
	badFont   = "sketch.text.font-invalid"
	fontHint  = "Use a TrueType or OpenType file (.ttf, .otf or .ttc)."
	textLimit = 2000 // bytes
)

// A font is what fontPath returns. It is read in the worker, so that a harmful file meets the script's limits.
type font struct {
	*lettering.Font
	path string
}

func (*font) String() string     { return "a font" }
func (*font) methods() functions { return functions{} }

func fonts() functions {
	return functions{"fontPath": {"path", func(c *call, args []value) any {
		if args[0].text() == "" {
			args[0].must("a path")
		}
		var data []byte
		c.ask(request{Ask: "font", Text: args[0].text()}, &data)
		parsed, err := lettering.Parse(data)
		if err != nil {
			reject(badFont, fontHint, "Cannot use %s as a font: %v.", args[0].text(), err)
		}
		return &font{parsed, args[0].text()}
	}}}
}

func (v value) font() *font {
	name, named := v.or(lettering.BundledName).data.(string)
	if !named {
		return as[*font](v, "a font's name, or fontPath(path)")
	}
	if !strings.EqualFold(strings.TrimSpace(name), lettering.BundledName) {
		reject(Unsupported, "For a font file, write fontPath('name.ttf').", "%s: the font %.60q is not supported; only %s is bundled.", v.name, name, lettering.BundledName)
	}
	return &font{lettering.Bundled(), lettering.BundledName}
}

// letters returns a text whose first baseline is the X axis, and the box round it.
func (c *call) letters(content, size, align value, f *font) (outline.Profile, mesh.Box) {
	if n, ok := content.data.(float64); ok {
		content.data = c.vm.ToValue(n).String()
	}
	if len(content.text()) > textLimit {
		reject(Limit, "Split it into several texts.", "%s is longer than %d bytes.", content.name, textLimit)
	}
	var outlines []outline.Outline
	var err error
	if strings.TrimSpace(content.text()) != "" {
		outlines, err = f.Set(content.text(), pick(align, map[string]float64{"left": 0, "center": 0.5, "right": 1}))
	}
	switch _, missing := errors.AsType[lettering.MissingGlyph](err); {
	case missing:
		reject("sketch.text.missing-glyph", "Give a font that has it, with fontPath.", "%s: %v.", content.name, err)
	case errors.Is(err, lettering.ErrTooLong):
		reject(Limit, "Split it into several texts.", "%s is too long: %v.", content.name, err)
	case err != nil:
		reject(badFont, fontHint, "Cannot use %s as a font: %v.", f.path, err)
	case len(outlines) == 0:
		reject("sketch.text.empty-content", "", "%s has no visible character.", content.name)
	}
	if strings.ContainsFunc(content.text(), lettering.NeedsShaping) {
		c.warn("sketch.text.not-shaped", "Set it in a drawing program, and import the outlines with lib.fromSVG.",
			"%s is in a script whose letters may join or change order. Here each stands alone, from left to right.", content.name)
	}
	em := size.between(0.05, 1e5)
	for i, o := range outlines {
		outlines[i] = o.Transformed(mesh.Scaling(mesh.Vec{em, em, 1}))
	}
	p, apart := lettering.Nest(outlines)
	if !apart {
		c.ask(request{Ask: "fillOutlines", Outlines: outlines}, &p)
	}
	return p, lettering.Bounds(outlines)
}

func sketchText(c *call, args []value) any {
	o := args[1].object("size align position rotation font")
	p, _ := c.letters(args[0], o.get("size"), o.get("align").or("left"), o.get("font").font())
	turn := mesh.Rotation(zAxis, o.get("rotation").numberOr(0), mesh.Vec{})
	return c.sketchOf(p.Transformed(turn.Then(mesh.Translation(o.get("position").or([]any{0.0, 0.0}).point()))))
}

func embossText(c *call, s *shape, args []value) any {
	o := args[0].object("textContent face size depth align anchorU anchorV rotation fontFamily enabled")
	r := Recipe{Op: "emboss", Faces: []Faces{o.get("face").faces()}, Amount: o.get("depth").between(-1e7, 1e7)}
	if r.Amount > -1e-4 && r.Amount < 1e-4 {
		reject("feature.emboss-text.depth-zero", "A positive depth raises the text, and a negative one engraves it.", "embossText: depth must not be 0.")
	}
	for i, key := range []string{"anchorU", "anchorV"} {
		if r.Anchor[i] = o.get(key).numberOr(0.5); r.Anchor[i] < 0 || r.Anchor[i] > 1 {
			reject("feature.face.invalid-uv-anchor", "0.5 is the middle of the face.", "embossText: %s must be from 0 to 1; got %g.", key, r.Anchor[i])
		}
	}
	p, ink := c.letters(o.get("textContent"), o.get("size"), o.get("align").or("center"), o.get("fontFamily").font())
	r.Profile = p.Transformed(mesh.Translation(mesh.Vec{0, -ink.Center()[1], 0}).Then(mesh.Rotation(zAxis, o.get("rotation").numberOr(0), mesh.Vec{})))
	return c.modify(s, o, r)
}
