package outlinefile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A style has those properties of an element that decide whether and where it is shown.
type style map[string]string

var (
	inheritedProperties = []string{"visibility", "fill", "stroke"}
	styleProperties     = append([]string{"display", "clip-path", "mask", "transform", "transform-origin"}, inheritedProperties...)
)

func (s style) has(property string) bool { return s[property] != "" && s[property] != "none" }

func (s style) set(property, value string) {
	property, value = strings.ToLower(strings.TrimSpace(property)), strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(value), "!important"))
	if value = strings.ToLower(value); slices.Contains(styleProperties, property) && value != "" && value != "inherit" {
		s[property] = value
	}
}

func parseStyle(declarations string) style {
	s := style{}
	for declaration := range strings.SplitSeq(declarations, ";") {
		property, value, _ := strings.Cut(declaration, ":")
		s.set(property, value)
	}
	return s
}

// A styleSheet has the rules for plain selectors: an element's name, .class or #id.
type styleSheet map[string]map[string]declaration

type declaration struct {
	value string
	order int
}

var (
	cssComment    = regexp.MustCompile(`(?s)/\*.*?\*/`)
	plainSelector = regexp.MustCompile(`^[.#]?[\pL\pN_-]+$`)
)

// readStyles collects the rules of all <style> elements.
func (s *svgReader) readStyles(e *element) {
	for _, child := range e.Children {
		s.readStyles(child)
	}
	if e.XMLName.Local != "style" {
		return
	}
	for rule := range strings.SplitSeq(cssComment.ReplaceAllString(e.Text, ""), "}") {
		if s.rules++; s.ctx.Err() != nil {
			return
		}
		selectors, declarations, _ := strings.Cut(rule, "{")
		look := parseStyle(declarations)
		for selector := range strings.SplitSeq(selectors, ",") {
			if selector = strings.TrimSpace(selector); !plainSelector.MatchString(selector) || len(s.sheet) > maxSelectors {
				if look["display"]+look["visibility"]+look["transform"] != "" {
					s.warn("the style rule for %.60q was not applied, so shapes that it hides or moves were read as they stand", selector)
				}
				continue
			}
			for property, value := range look {
				if s.sheet[selector] == nil {
					s.sheet[selector] = map[string]declaration{}
				}
				s.sheet[selector][property] = declaration{value, s.rules}
			}
		}
	}
}

const maxSelectors = 100_000

// styleOf applies, in rising rank: what is inherited, attributes, rules for the name, for classes and for the id, and the attribute style.
func (sheet styleSheet) styleOf(e *element, parent style) style {
	look := style{}
	for _, property := range inheritedProperties {
		look[property] = parent[property]
	}
	for _, property := range styleProperties {
		if property != "transform" { // as an attribute it is supported
			look.set(property, e.get(property))
		}
	}
	classes := map[string]declaration{}
	for class := range strings.FieldsSeq(e.get("class")) {
		for property, d := range sheet["."+class] {
			if d.order > classes[property].order {
				classes[property] = d
			}
		}
	}
	for _, property := range styleProperties {
		look[property] = cmp.Or(sheet["#"+e.get("id")][property].value, classes[property].value, sheet[e.XMLName.Local][property].value, look[property])
	}
	maps.Copy(look, parseStyle(e.get("style")))
	return look
}
