package pathpattern

import (
	"errors"
	"strings"
)

// separators are what people put between the items of a list.
const separators = ",;|:"

const maxReadings = 256

// readings returns the line as git would read it, and then as a person may have meant
// it: as a list, and with {a,b} written out. A name may hold those characters too, so all count.
func readings(line string) ([]string, error) {
	items, err := splitList(line)
	if err != nil {
		return nil, err
	}
	all := append([]string{line}, items...)
	for i := 0; i < len(all); i++ {
		if all = append(all, expandBraces(all[i])...); len(all) > maxReadings {
			return nil, errors.New("its braces stand for too many patterns; write them one by one")
		}
	}
	return all, nil
}

// splitList returns the items of "*.a,*.b" or "*.a *.b", or nil if the line is no list.
// An exception is never one: reading it wrongly would protect less.
func splitList(line string) ([]string, error) {
	items := split(line, separators)
	if len(items) == 1 {
		items = split(strings.TrimSpace(line), " ")
		for _, item := range items {
			if item != "" && !strings.Contains(item, "*") { // a name with a space
				return nil, nil
			}
		}
	}
	if len(items) == 1 || strings.HasPrefix(line, "!") {
		return nil, nil
	}
	var patterns []string
	for _, item := range items {
		switch item = strings.TrimSpace(item); {
		case item == "":
		case strings.HasPrefix(item, "!"):
			return nil, errors.New("give an exception as a pattern of its own")
		case strings.Trim(item, "*?/.") == "": // as in "*,v"
			return nil, nil
		default:
			patterns = append(patterns, item)
		}
	}
	return patterns, nil
}

// expandBraces writes out the first {a,b} of text, or returns nil if there is none.
func expandBraces(text string) (expanded []string) {
	start := -1
	for i, depth := range unquoted(text) {
		switch {
		case depth == 0 && text[i] == '{':
			start = i
		case depth == 0 && text[i] == '}' && start >= 0:
			if choices := split(text[start+1:i], ","); len(choices) > 1 {
				for _, choice := range choices {
					expanded = append(expanded, text[:start]+strings.TrimSpace(choice)+text[i+1:])
				}
				return expanded
			}
			start = -1
		}
	}
	return nil
}

// split cuts text at each of the characters that stands outside braces.
func split(text, characters string) (parts []string) {
	start := 0
	for i, depth := range unquoted(text) {
		if depth == 0 && strings.IndexByte(characters, text[i]) >= 0 {
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// unquoted yields the index of each character that is neither escaped nor in a [class], and how many braces enclose it.
func unquoted(text string) func(yield func(i, depth int) bool) {
	return func(yield func(i, depth int) bool) {
		for i, depth := 0, 0; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
				continue
			case '[':
				i += strings.IndexByte(text[i+1:], ']') + 1
				continue
			case '}':
				depth = max(depth-1, 0)
			}
			if !yield(i, depth) {
				return
			}
			if text[i] == '{' {
				depth++
			}
		}
	}
}
