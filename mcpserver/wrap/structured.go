package wrap

import (
	"slices"
	"strings"
)

// When a result has structuredContent, Claude Code and Codex give the model that
// and none of the text items. So a note is also made a member of
// structuredContent, and a tool's outputSchema is extended to allow that member.

// noteMember is that member's name.
const noteMember = "ksupervise_note"

// An outputRule says what a tool's structuredContent must conform to.
type outputRule int

const (
	notListed   outputRule = iota // unknown, because the client has not listed the tool
	noSchema                      // nothing
	allowsNote                    // an outputSchema that allows noteMember
	forbidsNote                   // an outputSchema that could not be extended
)

// allowNotes notes the output rule of each tool of a page, and extends the schemas
// that need it. It returns nil if it changes none.
func (r *Relay) allowNotes(page object) object {
	tools, changed := page.get("tools").items(), false
	for i, raw := range tools {
		tool, rule := raw.object(), noSchema
		if schema := tool.get("outputSchema"); schema.starts('{') {
			extended, ok := extendSchema(schema.object())
			if rule = forbidsNote; ok {
				rule = allowsNote
			}
			if extended != nil {
				tools[i], changed = tool.with("outputSchema", extended.value()).value(), true
			}
		}
		r.outputRules.Store(tool.get("name").text(), rule)
	}
	if !changed {
		return nil
	}
	return page.with("tools", array(tools))
}

// extendSchema makes a schema accept noteMember in every object that it accepts.
// It returns nil and true if the schema does so already, and false if it cannot be made to.
func extendSchema(root object) (extended object, ok bool) {
	e := extender{root: root, visited: map[string]bool{}}
	e.extend(nil)
	if e.impossible || !e.changed {
		return nil, !e.impossible
	}
	return e.root, true
}

// An extender visits every part of a schema that applies to the result's top-level object.
type extender struct {
	root                object
	visited             map[string]bool // by $ref
	changed, impossible bool
}

// unextendable are the keywords that may reject a new member even if "properties" names it.
var unextendable = []string{
	"maxProperties", "patternProperties", "const", "enum", "not", "if", "dependencies", "dependentSchemas", "$dynamicRef", "$recursiveRef",
}

// extend extends the subschema that a path of member names leads to, and those that it refers to.
func (e *extender) extend(path []string) {
	var refs []string
	var found bool
	if e.root, found = editAt(e.root, path, func(schema object) object { return e.extendInline(schema, &refs, 0) }); !found {
		e.impossible = true
	}
	for _, ref := range refs {
		if pointer, local := strings.CutPrefix(ref, "#/"); !local || len(e.visited) > maxKept {
			e.impossible = true
		} else if !e.visited[ref] {
			e.visited[ref] = true
			e.extend(strings.Split(pointer, "/"))
		}
	}
}

// extendInline extends a schema and its allOf, anyOf and oneOf. It adds their $ref values to refs.
func (e *extender) extendInline(schema object, refs *[]string, depth int) object {
	names := schema.get("propertyNames").object() // zod writes {"type": "string"} for every record
	if depth > maxSchemaDepth || len(names.without("type")) > 0 ||
		slices.ContainsFunc(unextendable, func(keyword string) bool { return schema.get(keyword) != nil }) {
		e.impossible = true
		return schema
	}
	if ref := schema.get("$ref"); ref != nil {
		*refs = append(*refs, ref.text())
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		variants := schema.get(keyword).items()
		for i, variant := range variants {
			if variant.starts('{') {
				variants[i] = e.extendInline(variant.object(), refs, depth+1).value()
			}
		}
		if variants != nil {
			schema = schema.with(keyword, array(variants))
		}
	}
	restricts := func(keyword string) bool {
		others := schema.get(keyword)
		return others.is("false") || others.object() != nil
	}
	properties := schema.get("properties").object()
	if properties.get(noteMember) != nil || !restricts("additionalProperties") && !restricts("unevaluatedProperties") {
		return schema
	}
	e.changed = true
	note := value(`{"type":"string","description":"What the sandbox refused during the call."}`)
	return schema.with("properties", properties.with(noteMember, note).value())
}

// editAt replaces the object that a path of member names leads to, and reports whether there is one.
func editAt(o object, path []string, edit func(object) object) (object, bool) {
	if len(path) == 0 {
		return edit(o), true
	}
	inner := o.get(path[0])
	if !inner.starts('{') {
		return o, false
	}
	edited, found := editAt(inner.object(), path[1:], edit)
	return o.with(path[0], edited.value()), found
}

// withStructuredNote makes a note reach a model that is given only structuredContent.
// The note is the result's last text item already.
func (r *Relay) withStructuredNote(c *call, result object, text string) object {
	structured := result.get("structuredContent")
	stored, _ := r.outputRules.Load(c.tool)
	rule, _ := stored.(outputRule)
	switch {
	case structured == nil || structured.is("null") || rule == notListed:
		return result
	case structured.starts('{') && rule != forbidsNote:
		members := structured.object()
		if earlier := members.get(noteMember).text(); earlier != "" {
			text = earlier + "\n" + text
		}
		return result.with("structuredContent", members.with(noteMember, encode(text)).value())
	}
	// There is no room for the note, so the data goes as text.
	content := result.get("content").items()
	if !slices.ContainsFunc(content, func(item value) bool { return item.object().get("text").text() == string(structured) }) {
		content = slices.Insert(content, len(content)-1, textItem(string(structured)))
	}
	result = result.without("structuredContent").with("content", array(content))
	if rule == noSchema {
		return result
	}
	return result.with("isError", value("true")) // only an error may lack what an outputSchema promises
}
