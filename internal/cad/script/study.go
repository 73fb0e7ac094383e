package script

import (
	"cmp"
	"slices"
	"strings"

	"ksupervise/internal/cad/mesh"
)

var (
	grades = map[string]Material{
		"mild-steel": {E: 200000, Nu: 0.29, Yield: 250}, "aluminum-6061": {E: 70000, Nu: 0.33, Yield: 270},
		"pla": {E: 3500, Nu: 0.36, Yield: 50}, "petg": {E: 2700, Nu: 0.40, Yield: 55},
		"abs": {E: 2300, Nu: 0.35, Yield: 40}, "nylon": {E: 1700, Nu: 0.39, Yield: 45},
	}
	gradeAliases = map[string]string{"steel": "mild-steel", "aluminum": "aluminum-6061", "aluminium": "aluminum-6061", "aluminium-6061": "aluminum-6061", "pet": "petg"}
)

// densities are those of the grades, in kg/m³.
var densities = map[string]float64{"mild-steel": 7850, "aluminum-6061": 2700, "pla": 1240, "petg": 1270, "abs": 1040, "nylon": 1140}

// findGrade returns the grade that a name or an alias stands for.
func findGrade(name string) (grade string, known bool) {
	name = strings.ToLower(name)
	grade = cmp.Or(gradeAliases[name], name)
	_, known = grades[grade]
	return grade, known
}

// ParseStudy reads the argument of feaStudy from decoded JSON.
func ParseStudy(data any) (Study, error) { return parse("study", data, value.study) }

func (v value) material() Material {
	if name, ok := v.data.(string); ok {
		v.data = cmp.Or(gradeAliases[strings.ToLower(name)], name)
		material := pick(v, grades)
		material.Name = v.oneOf(keysOf(grades)...)
		return material
	}
	as[map[string]any](v, "a grade or {E, nu, yield}")
	v.object("E nu yield name")
	return Material{Name: v.get("name").label(), E: v.get("E").positive(), Nu: v.get("nu").between(0, 0.499), Yield: v.get("yield").positive()}
}

func (v value) study() Study {
	v.object("material fixed loads meshSize minSafetyFactor name")
	s := Study{
		Name: v.get("name").or("study").text(), Material: v.get("material").material(), Fixed: v.get("fixed").faceList(),
		MeshSize: v.get("meshSize").optionalPositive(), MinSafetyFactor: v.get("minSafetyFactor").optionalPositive(),
	}
	for _, item := range v.get("loads").several() {
		item.object("faces force name")
		s.Loads = append(s.Loads, Load{Name: item.get("name").label(), Faces: item.get("faces").faceList(), Force: item.get("force").vec()})
	}
	if !slices.ContainsFunc(s.Loads, func(l Load) bool { return l.Force != mesh.Vec{} }) {
		reject(InvalidArgs, "", "%s: every force is zero.", v.name)
	}
	return s
}

// A studyHandle is what feaStudy returns.
type studyHandle struct{}

func (*studyHandle) String() string     { return "a study" }
func (*studyHandle) methods() functions { return nil }

func feaStudy(c *call, s *shape, args []value) any {
	study := args[0].study()
	study.Feature, study.Location, study.Node = c.feature("feaStudy", s), c.here(), s.node.Index
	c.result.Studies = append(c.result.Studies, study)
	return &studyHandle{}
}
