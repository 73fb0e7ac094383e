package clientconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var argv = []string{"/bin/k", "mcp", `/é "w"`}

const (
	args      = `["mcp", "/é \"w\""]`
	jsonEntry = "\"kernelcad\": {\n      \"command\": \"/bin/k\",\n      \"args\": " + args + "\n    }"
	tomlEntry = "[mcp_servers.kernelcad]\ncommand = \"/bin/k\"\nargs = " + args + "\n"
)

func edit(t *testing.T, name, text string) (string, bool, error) {
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	edited, changed, err := WithServer(file, argv)
	return string(edited), changed, err
}

func TestEverythingElseIsKept(t *testing.T) {
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	same := func(text string) string { return text }
	for _, c := range []struct{ name, before, after string }{
		{"empty.json", "\n", "{\n  \"mcpServers\": {\n    " + jsonEntry + "\n  }\n}\n"},
		{
			"others.json",
			"{\n  \"z\": 12345678901234567890, \"a\": \"\\u00e9\",\n  \"mcpServers\": {\n    \"x\": {} // mine\n  }\n}\n",
			"{\n  \"z\": 12345678901234567890, \"a\": \"\\u00e9\",\n  \"mcpServers\": {\n    \"x\": {}, // mine\n    " + jsonEntry + "\n  }\n}\n",
		},
		{
			"again.json",
			"{\"mcpServers\": {\"kernelcad\": {\"args\": [], \"env\": {\"A\": \"1\"}, \"command\": \"npx\"}}}\n",
			"{\"mcpServers\": {\"kernelcad\": {\"args\": " + args + ", \"env\": {\"A\": \"1\"}, \"command\": \"/bin/k\"}}}\n",
		},
		{"others.toml", "# mine\nmodel = 'x'\n[mcp_servers.x]\ncommand = 'x'", "# mine\nmodel = 'x'\n[mcp_servers.x]\ncommand = 'x'\n\n" + tomlEntry},
		{
			"again.toml",
			"s = '''\n[mcp_servers.kernelcad]\n'''\n[mcp_servers.\"kernelcad\"] # ours\nargs = [\n 'a',\n] # old\nenabled = true\n[x]\ncommand = 'x'\n",
			"s = '''\n[mcp_servers.kernelcad]\n'''\n[mcp_servers.\"kernelcad\"] # ours\ncommand = \"/bin/k\"\nargs = " + args + " # old\nenabled = true\n[x]\ncommand = 'x'\n",
		},
	} {
		for _, saved := range []func(string) string{same, windows} {
			got, changed, err := edit(t, c.name, saved(c.before))
			if want := saved(c.after); got != want || !changed || err != nil {
				t.Errorf("%s: got %q, %v, %v; want %q", c.name, got, changed, err, want)
			}
			if _, changed, err := edit(t, c.name, got); changed || err != nil {
				t.Errorf("%s: a second run: changed %v, %v", c.name, changed, err)
			}
		}
	}
}

func TestFilesThatAreLeftAlone(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"c.json", "{\n\"a\": ", "line 2"},
		{"c.json", "[]", "JSON object"},
		{"c.json", `{"mcpServers": []}`, `"mcpServers" is not an object`},
		{"c.json", `{"mcpServers": {"kernelcad": {"url": "x"}}}`, "remote"},
		{"c.json", strings.Repeat("[", 1<<20), "nested"},
		{"c.json", "\xff\xfe{\x00}\x00", "UTF-8"},
		{"c.json", strings.Repeat(" ", maxFile+1), "larger than 64 MiB"},
		{"c.toml", "a = " + strings.Repeat("[", 1<<20), "nested"},
		{"c.toml", "a = 1\nb = ", "line 2"},
		{"c.toml", "[mcp_servers.kernelcad]\nurl = 'x'", "remote"},
		{"c.toml", "mcp_servers = {x = {command = 'x'}}", "not written as tables"},
		{"c.toml", "[mcp_servers]\nkernelcad = {command = 'x'}", "not written as tables"},
	} {
		if _, _, err := edit(t, c.name, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}
