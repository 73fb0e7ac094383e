// Package clientconfig adds kernelCAD's server to the configuration of an MCP
// client. It changes that one entry's command and arguments, and no other byte.
package clientconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	serverName = "kernelcad"
	maxFile    = 64 << 20
)

// A Client is a program that starts MCP servers.
type Client struct {
	Name, Flag string
	file       string // within the directory
	variable   string // names the directory
	dir        string // in home, if the variable is not set
}

// Clients are those whose configuration is known.
var Clients = []Client{
	{"Claude Desktop", "claude-desktop", "claude_desktop_config.json", "XDG_CONFIG_HOME", ".config"},
	{"Claude Code", "claude-code", ".claude.json", "CLAUDE_CONFIG_DIR", ""},
	{"Codex", "codex", "config.toml", "CODEX_HOME", ".codex"},
	{"Cursor", "cursor", "mcp.json", "", ".cursor"},
}

// File returns the path of the client's configuration: in dir, or if that is empty in the usual place.
func (c Client) File(dir string) (string, error) {
	if dir != "" {
		return filepath.Join(dir, c.file), nil
	}
	home, err := os.UserHomeDir()
	if dir = os.Getenv(c.variable); dir == "" && err != nil {
		return "", fmt.Errorf("%w; give --config-dir", err)
	}
	dir = cmp.Or(dir, filepath.Join(home, c.dir))
	if c.variable == "XDG_CONFIG_HOME" {
		dir = filepath.Join(dir, "Claude")
	}
	return filepath.Join(dir, c.file), nil
}

var errRemote = errors.New(`its server "` + serverName + `" is a remote one; remove or rename that entry first`)

// WithServer returns the content that file must have for the client to run argv,
// and whether that is a change. The file need not exist.
func WithServer(file string, argv []string) (text []byte, changed bool, err error) {
	if slices.ContainsFunc(argv, func(arg string) bool { return !utf8.ValidString(arg) }) {
		return nil, false, fmt.Errorf("%s cannot hold a path that is not UTF-8", file)
	}
	old, err := read(file)
	if err != nil {
		return nil, false, err
	}
	body := bytes.TrimPrefix(old, []byte("\ufeff"))
	newline := "\n"
	if bytes.Contains(body, []byte("\r\n")) {
		newline = "\r\n"
	}
	edit := editJSON
	if strings.HasSuffix(file, ".toml") {
		edit = editTOML
	}
	edited, err := edit(bytes.Clone(body), argv, newline)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", file, err)
	}
	return slices.Concat(old[:len(old)-len(body)], edited), !bytes.Equal(body, edited), nil
}

func read(file string) ([]byte, error) {
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	switch {
	case len(text) > maxFile:
		return nil, fmt.Errorf("%s is larger than %d MiB", file, maxFile>>20)
	case !utf8.Valid(text):
		return nil, fmt.Errorf("%s is not UTF-8 text", file)
	}
	return text, err
}
