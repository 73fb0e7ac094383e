package clientconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// maxDepth keeps the parser, which recurses, off files that no client would read.
const maxDepth = 10_000

// editJSON sets mcpServers.kernelcad.
func editJSON(text []byte, argv []string, newline string) ([]byte, error) {
	return editEntry(text, "mcpServers", newline, func(entry *hujson.Object, indent string) {
		member(entry, "command", indent).Value = hujson.String(argv[0])
		setList(member(entry, "args", indent), argv[1:])
	})
}

// editOpencode sets mcp.kernelcad, whose command is one list.
func editOpencode(text []byte, argv []string, newline string) ([]byte, error) {
	return editEntry(text, "mcp", newline, func(entry *hujson.Object, indent string) {
		member(entry, "type", indent).Value = hujson.String("local")
		setList(member(entry, "command", indent), argv)
	})
}

// setList leaves a list as it is written, if it has these items.
func setList(v *hujson.Value, items []string) {
	var old []string
	if json.Unmarshal(hujson.Value{Value: v.Value}.Pack(), &old) != nil || list(old) != list(items) {
		v.Value = hujson.Literal(list(items))
	}
}

// editEntry has edit change our entry in a table of servers. Comments and trailing commas survive.
func editEntry(text []byte, table, newline string, edit func(entry *hujson.Object, indent string)) ([]byte, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}" + newline)
	}
	if tooDeep(text) {
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	object, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it does not hold a JSON object")
	}
	indent := newline
	for _, name := range []string{table, serverName} {
		if object, ok = member(object, name, indent).Value.(*hujson.Object); !ok {
			return nil, fmt.Errorf("its %q is not an object", name)
		}
		indent += "  "
	}
	if find(object, "url") != nil {
		return nil, errRemote
	}
	edit(object, indent)
	return root.Pack(), nil
}

func readJSON(text []byte) (server, error) {
	var config struct {
		Servers struct {
			Ours server `json:"kernelcad"`
		} `json:"mcpServers"`
		Opencode struct {
			Ours struct{ Command []string } `json:"kernelcad"`
		} `json:"mcp"`
	}
	if tooDeep(text) {
		return server{}, nil
	}
	text, err := hujson.Standardize(text)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if argv := config.Opencode.Ours.Command; len(argv) > 0 {
		return server{Command: argv[0], Args: argv[1:]}, err
	}
	return config.Servers.Ours, err
}

// tooDeep counts brackets, also those in strings and comments.
func tooDeep(text []byte) bool {
	depth := 0
	for _, c := range text {
		switch c {
		case '{', '[':
			if depth++; depth > maxDepth {
				return true
			}
		case '}', ']':
			depth = max(0, depth-1)
		}
	}
	return false
}

// find returns the value of the last member of that name, as JSON readers take it.
func find(object *hujson.Object, name string) (value *hujson.Value) {
	for i := range object.Members {
		if key, ok := object.Members[i].Name.Value.(hujson.Literal); ok && key.String() == name {
			value = &object.Members[i].Value
		}
	}
	return value
}

// member is find, but adds an empty object if there is none. indent starts a line at the object's own level.
func member(object *hujson.Object, name, indent string) *hujson.Value {
	if value := find(object, name); value != nil {
		return value
	}
	// What stood before the closing brace, such as a comment on the last member, stays with that member.
	before := strings.TrimRight(string(object.AfterExtra), " \t\r\n") + indent + "  "
	object.AfterExtra = hujson.Extra(indent)
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra(before), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: &hujson.Object{}},
	})
	return &object.Members[len(object.Members)-1].Value
}

// quote and list write strings in a form that both JSON and TOML read.
func quote(s string) string { return strings.ReplaceAll(string(hujson.String(s)), "\x7f", `\u007f`) }

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
