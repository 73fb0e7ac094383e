package script

import (
	"fmt"
	"strings"

	"github.com/dop251/goja"

	"ksupervise/internal/cad/mesh"
)

// RootName is the name of the one part of a script that returns a lone shape.
const RootName = "(root)"

// conclude turns what the script returned into parts.
func (e *engine) conclude(returned goja.Value) {
	for _, name := range keysOf(e.job.Params) {
		if e.param(name) == nil {
			var names []string
			for _, p := range e.result.Params {
				names = append(names, p.Name)
			}
			reject(InvalidArgs, "Its parameters are: "+strings.Join(names, ", ")+".", "The script has no parameter %q.", name)
		}
	}
	v := value{"The script's result", e.plain(returned, 0, new(listLimit))}
	switch data := v.data.(type) {
	case nil:
		if len(e.shapes) == 0 {
			reject("script.no-shape", "End it with a line such as: return box(10, 10, 10);", "The script made no shape.")
		}
		last := e.shapes[len(e.shapes)-1]
		e.warn("script.no-return", "Return the shape that you mean.", "The script returns nothing, so its last shape, %s, is used.", last.feature)
		e.addPart(Part{Name: RootName}, last, mesh.Identity())
	case *assembly:
		e.addScene(e.scene("assemblyModel", data, value{}, value{}))
	case *part:
		e.addScene(e.scene("assemblyModel", data.owner, value{}, value{}))
	case *scene:
		e.addScene(data)
	case []any:
		for i, item := range v.several() {
			e.addPart(Part{Name: fmt.Sprint("part_", i+1)}, item.shape(), mesh.Identity())
		}
	case map[string]any:
		for _, name := range returned.(*goja.Object).Keys() {
			e.addPart(Part{Name: name}, v.get(name).shape(), mesh.Identity())
		}
	case *shape:
		e.addPart(Part{Name: RootName}, data, mesh.Identity())
	}
	if len(e.result.Parts) == 0 {
		v.must("a Shape, a Scene, or a list or an object of Shapes")
	}
	e.checkDFMNames()
	e.aimColorTracks()
	e.result.Shapes = map[string]int{}
	for _, s := range e.shapes {
		e.result.Shapes[s.feature] = s.node.Index
	}
}

func (e *engine) addScene(s *scene) {
	e.result.Assembly, e.result.Mates = s.name, s.mates
	for _, p := range s.parts {
		e.addPart(p.Part, p.shape, s.at[p])
	}
}

func (e *engine) addPart(p Part, s *shape, at mesh.Transform) {
	node, own := unmoved(s.node)
	p.Node, p.Placement, p.Appearance = node.Index, own.Then(at), lookOf(s, p.Material)
	p.features = append([]string{s.feature}, p.features...)
	e.result.Parts = append(e.result.Parts, p)
}

// lookOf returns a shape's own look or, if it has none, that of its part's material.
func lookOf(s *shape, material string) Appearance {
	if look, ok := findFinish(material); ok && s.look == finishes["default"] {
		return look
	}
	return s.look
}
