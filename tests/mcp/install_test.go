package mcp

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestInstall(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	const before = `{"theme": "dark", "mcpServers": {"other": {"command": "x", "env": {"KEY": "hunter2"}}}}`
	file := l.Write(l.H+"/.claude.json", before)
	harness.Must(t, os.Chmod(file, 0o600))

	r := l.Sh("kernelcad install --claude-code --dry-run").Exit(0).Prints("Would set", file, "mcp --workspace "+l.W)
	l.Sh("kernelcad install").Exit(2).Says("exactly one of")
	l.Sh("cd && kernelcad install --claude-code").Exit(2).Says("--server-workspace")
	l.Sh("kernelcad install --claude-code --server-workspace missing").Exit(2).Says("must exist")
	l.Sh("kernelcad install --claude-code --workspace .").Exit(2).Says("cli.sandbox-command-refused", "--server-workspace")
	if l.Read(file) != before || strings.Contains(r.Stdout, "hunter2") {
		t.Fatalf("the file was changed or shown: %s", l.Read(file))
	}

	l.Sh("cd $O && kernelcad install --claude-code --server-workspace ../w").Exit(0)
	l.Sh("kernelcad install --claude-code && stat -c %a ~/.claude.json").Exit(0).Prints("already", "\n600\n")
	var config struct {
		Theme   string
		Servers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		} `json:"mcpServers"`
	}
	harness.Must(t, json.Unmarshal([]byte(l.Read(file)), &config))
	ours := config.Servers["kernelcad"]
	if config.Theme != "dark" || config.Servers["other"].Env["KEY"] != "hunter2" || ours.Command != harness.Bin("ksupervise") {
		t.Fatalf("got %s", l.Read(file))
	}
	c := l.MCP("/", append([]string{ours.Command}, ours.Args...)...)
	if !strings.Contains(c.Instructions, l.W) {
		t.Errorf("the installed server says %q", c.Instructions)
	}
	l.Write("part.step", "earlier work")
	c.Call("export", args{"code": beam, "format": "step", "output_path": "part.step"}).OK()
	c.Close()
	l.Sh("ksupervise audit restore --call 1 && cat part.step").Exit(0).Prints("earlier work")
	sealed(l)
	if r := l.Sh("kernelcad install --cursor --dry-run --no-keep").Exit(0); strings.Contains(r.Stdout, "--keep") {
		t.Error(r.Stdout)
	}
	// A kernelcad that has no ksupervise beside it supervises itself.
	l.Sh("cp $(command -v kernelcad) $O && $O/kernelcad install --cursor --dry-run").Exit(0).Prints("mcp --keep --workspace")
	l.Sh("$O/kernelcad mcp --keep --workspace $W && ksupervise audit diff").Exit(0)
	l.Sh("kernelcad mcp --keep").Exit(2).Says("--workspace")

	for flags, file := range map[string]string{
		"--claude-desktop": l.H + "/.config/Claude/claude_desktop_config.json", "--codex": l.H + "/.codex/config.toml",
		"--gemini": l.H + "/.gemini/settings.json", "--opencode": l.H + "/.config/opencode/opencode.json",
		"--cursor": l.H + "/.cursor/mcp.json", "--cursor --config-dir .cursor": ".cursor/mcp.json",
	} {
		if l.Sh("kernelcad install " + flags).Exit(0); !strings.Contains(l.Read(file), `"--workspace", "`+l.W+`"]`) {
			t.Errorf("%s: %s", flags, l.Read(file))
		}
	}
	l.Write(file, "{broken")
	if l.Sh("kernelcad install --claude-code").Exit(2).Says(file, "line 1"); l.Read(file) != "{broken" {
		t.Error("a broken file was overwritten")
	}
}

func TestInstallKeepsAndTakesTheSupervisorsFlags(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	l.Write(l.H+"/.claude.json", `{"mcpServers": {"kernelcad": {"command": "/old/ksupervise", // by hand
		"args": ["mcp", "--hide", ".env", "--read=/usr", "--workspace", "/old", "--keep=false", "--", "/old/kernelcad", "mcp", "--workspace=/old"]}}}`)
	l.Write(l.H+"/.codex/config.toml", "[mcp_servers.kernelcad]\ncommand = 'ksupervise'\nargs = ['--hide', '.env', '--read=/usr', '--keep=false', 'kernelcad', 'mcp']\n")
	l.Write(l.H+"/.config/opencode/opencode.jsonc", `{"mcp": {"kernelcad": {"command": ["ksupervise", "--hide", ".env", "--read=/usr", "--keep=false", "kernelcad", "mcp"]}}}`)
	for _, client := range []string{"--claude-code", "--codex", "--opencode"} {
		kept, rest := harness.Bin("ksupervise")+" --hide .env --read=/usr --keep=false ", harness.Bin("kernelcad")+" mcp --workspace "+l.W+"\n"
		l.Sh("kernelcad install " + client).Exit(0).Prints(kept + rest)
		l.Sh("kernelcad install --hide .env --read /usr "+client).Exit(0).Prints("already", kept+rest)
		l.Sh("kernelcad install --read ../o --ask " + client).Exit(0).Prints(kept + "--ask --read " + l.O + " " + rest)
		l.Sh("kernelcad install --read ../missing " + client).Exit(2).Says("missing")
	}
	l.Sh("cp $(command -v kernelcad) $O && $O/kernelcad install --cursor --hide .env").Exit(2).Says("--hide", "ksupervise")
}
