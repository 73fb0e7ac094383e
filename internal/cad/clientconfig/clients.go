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
	// opencodeFile has a layout of its own. With a "c" at its end, it is the one that opencode prefers.
	opencodeFile = "opencode.json"
)

// A Client is a program that starts MCP servers.
type Client struct {
	Name, Flag string
	variable   string // names a directory
	fallback   string // that directory in home, if the variable is not set
	file       string // within that directory
}

// Clients are those whose configuration is known.
var Clients = []Client{
	{"Claude Desktop", "claude-desktop", "XDG_CONFIG_HOME", ".config", "Claude/claude_desktop_config.json"},
	{"Claude Code", "claude-code", "CLAUDE_CONFIG_DIR", "", ".claude.json"},
	{"Codex", "codex", "CODEX_HOME", ".codex", "config.toml"},
	{"Cursor", "cursor", "", ".cursor", "mcp.json"},
	{"Gemini CLI", "gemini", "GEMINI_CLI_HOME", "", ".gemini/settings.json"},
	{"opencode", "opencode", "XDG_CONFIG_HOME", ".config", "opencode/" + opencodeFile},
}

// File returns the path of the client's configuration: in dir, or if that is empty in the usual place.
func (c Client) File(dir string) (string, error) {
	file := filepath.Join(dir, filepath.Base(c.file))
	if dir == "" {
		home, err := os.UserHomeDir()
		if dir = os.Getenv(c.variable); dir == "" && err != nil {
			return "", fmt.Errorf("%w; give --config-dir", err)
		}
		file = filepath.Join(cmp.Or(dir, filepath.Join(home, c.fallback)), c.file)
	}
	if _, err := os.Stat(file + "c"); err == nil && isOpencode(file) {
		file += "c"
	}
	return file, nil
}

func isOpencode(file string) bool { return strings.HasPrefix(filepath.Base(file), opencodeFile) }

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
	} else if isOpencode(file) {
		edit = editOpencode
	}
	edited, err := edit(bytes.Clone(body), argv, newline)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", file, err)
	}
	return slices.Concat(old[:len(old)-len(body)], edited), !bytes.Equal(body, edited), nil
}

// Server returns the command that file has for the server, or nil. What is wrong with the file, WithServer says.
func Server(file string) []string {
	text, _ := read(file)
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	find := readJSON
	if strings.HasSuffix(file, ".toml") {
		find = readTOML
	}
	if s, err := find(text); err == nil && s.Command != "" {
		return append([]string{s.Command}, s.Args...)
	}
	return nil
}

// A server is an entry of a client's configuration.
type server struct {
	Command, URL string
	Args         []string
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
