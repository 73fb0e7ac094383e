package clientconfig

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const tomlTable = "mcp_servers." + serverName

func (s server) runs(argv []string) bool {
	return s.Command == argv[0] && slices.Equal(s.Args, argv[1:])
}

func readTOML(text []byte) (server, error) {
	var config struct {
		Servers struct {
			Ours server `toml:"kernelcad"`
		} `toml:"mcp_servers"`
	}
	err := toml.Unmarshal(text, &config)
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return config.Servers.Ours, err
}

// editTOML sets the table mcp_servers.kernelcad.
func editTOML(text []byte, argv []string, newline string) ([]byte, error) {
	switch old, err := readTOML(text); {
	case err != nil:
		return nil, err
	case old.URL != "":
		return nil, errRemote
	case old.runs(argv):
		return text, nil
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, newline...)
	}
	if _, _, found := locate(text, tomlTable); !found {
		if len(text) > 0 {
			text = append(text, newline...)
		}
		text = append(text, "["+tomlTable+"]"+newline...)
	}
	for _, setting := range [][2]string{{"args", list(argv[1:])}, {"command", quote(argv[0])}} {
		line := setting[0] + " = " + setting[1]
		start, end, found := locate(text, tomlTable+"."+setting[0])
		if !found {
			_, header, _ := locate(text, tomlTable)
			start = header + bytes.IndexByte(text[header:], '\n') + 1
			end, line = start, line+newline
		}
		text = slices.Concat(text[:start], []byte(line), text[end:])
	}
	if now, err := readTOML(text); err != nil || !now.runs(argv) {
		return nil, errors.New("its servers are not written as tables of the form [" + tomlTable + "]")
	}
	return text, nil
}

// locate returns where a key and its value stand, or the last word of a table's header.
func locate(text []byte, dotted string) (start, end int, found bool) {
	var (
		parser unstable.Parser
		table  []string
	)
	for parser.Reset(text); parser.NextExpression(); {
		node := parser.Expression()
		var words []string
		place := node.Raw
		for keys := node.Key(); keys.Next(); {
			if words = append(words, string(keys.Node().Data)); node.Kind != unstable.KeyValue {
				place = keys.Node().Raw
			}
		}
		if node.Kind == unstable.KeyValue {
			words = slices.Concat(table, words)
		} else {
			table = words
		}
		if slices.Equal(words, strings.Split(dotted, ".")) {
			return int(place.Offset), int(place.Offset + place.Length), true
		}
	}
	return 0, 0, false
}
