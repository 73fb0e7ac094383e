package wrap

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// addInstructions puts the constraints first in the instructions, since clients cut
// long ones short. It returns nil if the server has stated them.
func (r *Relay) addInstructions(result object) object {
	own := result.get("instructions").text()
	if strings.Contains(own, modeIsOn) {
		r.announced.Store(true)
		return nil
	}
	return result.with("instructions", paragraphs(r.config.Sandbox.Instructions(), own))
}

// addToolNotes adds a note to each tool of a page that takes a path or a URL. It returns nil if it adds none.
func (r *Relay) addToolNotes(page object) object {
	tools := page.get("tools").items()
	noted := func(tool value) bool { return strings.Contains(tool.object().get("description").text(), NotePrefix) }
	if len(tools) == 0 || r.announced.Load() || slices.ContainsFunc(tools, noted) {
		return nil
	}
	changed := false
	for i, raw := range tools {
		tool := raw.object()
		var found locationArguments
		found.search(tool.get("inputSchema").object(), "", 0)
		if len(found.paths)+len(found.urls) > 0 {
			note := r.config.Sandbox.Note(found.paths, found.urls)
			tools[i], changed = tool.with("description", paragraphs(tool.get("description").text(), note)).value(), true
		}
	}
	if !changed {
		return nil
	}
	return page.with("tools", array(tools))
}

func paragraphs(first, second string) value {
	if first == "" || second == "" {
		return encode(first + second)
	}
	return encode(first + "\n\n" + second)
}

// locationArguments are the arguments of a tool that, by their names or formats, hold paths and URLs.
// This is a guess, and only advice rests on it.
type locationArguments struct{ paths, urls []string }

var (
	wordStart = lazyPattern(`([a-z0-9])([A-Z])`)
	pathName  = lazyPattern(`(?i)(^|[^a-z])((file|dir)?(path|file|dir|folder)s?|(file|dir)_?names?|director(y|ies)|cwd|workdir|source|destination)$`)
	urlName   = lazyPattern(`(?i)(^|[^a-z])(ur[li]|endpoint|host(name)?)s?$`)
)

// lazyPattern keeps the cost of compiling out of the start of every supervised run.
func lazyPattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

const maxSchemaDepth = 12

func (p *locationArguments) search(schema object, name string, depth int) {
	if schema == nil || depth > maxSchemaDepth {
		return
	}
	for _, property := range schema.get("properties").object() {
		p.search(property.value.object(), strings.TrimPrefix(name+"."+property.key.text(), "."), depth+1)
	}
	for _, definition := range schema.get("$defs").object() {
		p.search(definition.value.object(), "", depth+1)
	}
	for _, variant := range slices.Concat([]value{schema.get("items")}, schema.get("anyOf").items(), schema.get("oneOf").items(), schema.get("allOf").items()) {
		p.search(variant.object(), name, depth+1)
	}
	if name == "" || !slices.Contains(schema.get("type").texts(), "string") || schema.get("enum") != nil ||
		slices.Contains(p.paths, name) || slices.Contains(p.urls, name) {
		return
	}
	words, format := wordStart().ReplaceAllString(name, "${1}_$2"), schema.get("format").text()
	if urlName().MatchString(words) || format == "uri" {
		p.urls = append(p.urls, name)
	} else if pathName().MatchString(words) || strings.HasSuffix(format, "path") {
		p.paths = append(p.paths, name)
	}
}
